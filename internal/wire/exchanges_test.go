package wire_test

import (
	"bytes"
	"cmp"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"testing"

	"github.com/agenttrace/agenttrace/internal/wire"
	"github.com/agenttrace/agenttrace/internal/wire/wiretest"
)

func endpoint(t testing.TB, address string) wire.Endpoint {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	e, ok := wire.Detect(http.MethodPost, u)
	if !ok {
		t.Fatalf("%s is not detected", address)
	}
	return e
}

// feed gives o the body in pieces of the given size, as a reader would up to EOF.
func feed(o wire.Observer, body []byte, size int) {
	for piece := range slices.Chunk(body, size) {
		if o.Observe(bytes.Clone(piece)) {
			o.End(nil)
			return
		}
	}
	o.End(io.EOF)
}

func decodeExchange(t *testing.T, x wiretest.Exchange, body []byte, size int) wire.Reply {
	t.Helper()
	e := endpoint(t, x.Request.URL)
	r, _ := e.Request([]byte(x.Request.Body))
	d := e.NewDecoder(r, &http.Response{StatusCode: x.Response.Status, Header: http.Header{"Content-Type": {x.Response.ContentType}}})
	feed(d, body, size)
	return d.Reply
}

func modelCalls(t *testing.T) []wiretest.Exchange {
	return slices.DeleteFunc(wiretest.Exchanges(t), func(x wiretest.Exchange) bool { return x.Want.Kind == "none" })
}

// The counts and costs of these exchanges are checked through the Transport.
func TestExchanges(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, x := range modelCalls(t) {
		e := endpoint(t, x.Request.URL)
		r, ok := e.Request([]byte(x.Request.Body))
		if !ok || string(e.API) != x.API || e.Provider != x.Want.Provider || r.Stream != x.Stream {
			t.Errorf("%s: got %+v, %+v, %v", x.ID, e, r, ok)
		}
		if !e.API.Embeds() && len(e.Messages([]byte(x.Request.Body))) == 0 {
			t.Errorf("%s: no messages in %.200s", x.ID, x.Request.Body)
		}
		whole := decodeExchange(t, x, x.Body(), 1<<30)
		if got := cmp.Or(whole.Model, r.Model); got != x.Want.Model {
			t.Errorf("%s: model %q, want %q", x.ID, got, x.Want.Model)
		}
		if (whole.Err != nil) != x.Want.Error || whole.HasUsage != (x.Want.Input != nil || x.Want.Output != nil) {
			t.Errorf("%s: error %v, usage %v (%s)", x.ID, whole.Err, whole.HasUsage, whole.Unread)
		}
		for _, size := range []int{1, 2 + rng.IntN(200)} {
			if got := decodeExchange(t, x, x.Body(), size); !reflect.DeepEqual(got, whole) {
				t.Errorf("%s in pieces of %d:\n got %+v\nwant %+v", x.ID, size, got, whole)
			}
		}
	}
}

func TestCutBodyGivesTheTrueUsageOrNone(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, x := range modelCalls(t) {
		body := x.Body()
		whole := decodeExchange(t, x, body, 1<<30)
		cuts := []int{0, rng.IntN(len(body)), rng.IntN(len(body))}
		for range 8 { // where an event ends nothing is malformed, so the cut is hardest to notice
			at := rng.IntN(len(body))
			cuts = append(cuts, at+bytes.IndexByte(body[at:], '\n')+1)
		}
		for _, n := range cuts {
			got := decodeExchange(t, x, body[:n], 1<<30)
			if got.HasUsage && got.Usage != whole.Usage {
				t.Errorf("%s cut at %d: usage %+v, want %+v or none", x.ID, n, got.Usage, whole.Usage)
			}
			if !got.HasUsage && got.Err == nil && got.Unread == "" {
				t.Errorf("%s cut at %d: no usage and no reason", x.ID, n)
			}
		}
	}
}
