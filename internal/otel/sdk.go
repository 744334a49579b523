package otel

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace/internal/peek"
)

// sdkStatusError is codes.Error in the Go API, which numbers its codes unlike OTLP.
const sdkStatusError = 1

// FromSDK copies a ReadOnlySpan of the OpenTelemetry Go SDK.
func FromSDK(span any) *Span {
	s := peek.Of(span)
	status := s.Result("Status")
	sp := &Span{
		Name:   []byte(s.Result("Name").Text()),
		Kind:   s.Result("SpanKind").Int(),
		Failed: status.Field("Code").Int() == sdkStatusError,
		Status: []byte(status.Field("Description").Text()),
		Attrs:  sdkAttrs(s.Result("Attributes")),
	}
	sp.Start, _ = s.Result("StartTime").Any().(time.Time)
	sp.End, _ = s.Result("EndTime").Any().(time.Time)
	for e := range s.Result("Events").Items() {
		sp.Events = append(sp.Events, Event{[]byte(e.Field("Name").Text()), sdkAttrs(e.Field("Attributes"))})
	}
	return sp
}

// IsHTTPRequest reports whether a span of the SDK is an HTTP client's own, going by what it says as it starts.
func IsHTTPRequest(span any) bool {
	s := peek.Of(span)
	if s.Result("SpanKind").Int() != kindClient {
		return false
	}
	return strings.HasPrefix(s.Result("InstrumentationScope").Field("Name").Text(), "go.opentelemetry.io/contrib/instrumentation/net/http/") ||
		sdkAttrs(s.Result("Attributes")).get("http.request.method", "http.method") != nil
}

func sdkAttrs(list peek.Value) (as Attrs) {
	for kv := range list.Items() {
		a := Attr{Key: []byte(kv.Field("Key").Text())}
		switch value := sdkValue(kv.Field("Value")).(type) {
		case nil:
		case string:
			a.Value = []byte(value)
		default:
			var err error
			if a.Value, err = json.Marshal(value); err != nil { // NaN or an infinity
				a.Value = fmt.Append(nil, value)
			}
		}
		as = append(as, a)
	}
	return as
}

// An sdkAttributeValue is an attribute.Value.
type sdkAttributeValue interface{ AsInterface() any }

// sdkValue returns an attribute.Value as plain Go values.
func sdkValue(v peek.Value) any {
	typed, ok := v.Any().(sdkAttributeValue)
	if !ok {
		return nil
	}
	plain := typed.AsInterface()
	var list []any
	members := map[string]any{}
	for item := range peek.Of(plain).Items() {
		if key := item.Field("Key"); key.Exists() {
			members[key.Text()] = sdkValue(item.Field("Value"))
		} else if _, nested := item.Any().(sdkAttributeValue); nested {
			list = append(list, sdkValue(item))
		} else {
			break
		}
	}
	switch {
	case len(members) > 0:
		return members
	case list != nil:
		return list
	}
	return plain
}
