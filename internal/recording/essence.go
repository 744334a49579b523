package recording

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agenttrace/agenttrace/internal/match"
	"github.com/agenttrace/agenttrace/internal/redact"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// Volatile names the parts of a request that a user knows to vary.
type Volatile struct {
	Fields   []string // members or parameters, each a name or the end of a path such as "metadata.run"
	Patterns []*regexp.Regexp
}

// An essence is a request without what varies from run to run or from machine to machine.
type essence struct {
	value          map[string]any // as match.Decode would give
	host, provider string         // of a model call, whose value has neither
}

// bookkeeping lists the members of a model call that name the caller, and do not change the answer.
var bookkeeping = []string{"user", "user_id", "metadata", "labels", "requestMetadata", "safety_identifier", "prompt_cache_key", "request_id", "session_id"}

func (v Volatile) essence(r Request) essence {
	u, err := url.Parse(r.URL)
	if err != nil { // a mask can spoil an address
		u = &url.URL{Path: r.URL}
	}
	host := steadyHost(u)
	var body any = string(r.Body.Data)
	if r.Body.Form == JSON {
		if decoded, ok := match.Decode(r.Body.Data); ok {
			body = decoded
		}
	}

	e, address := essence{}, r.Method+" "+host+u.Path
	members, _ := body.(map[string]any)
	if endpoint, ok := r.endpoint(); ok {
		// The rest of the path names a gateway, project or region.
		inPath, _ := endpoint.Request(nil)
		e.host, e.provider = host, endpoint.Provider
		address = strings.Join(strings.Fields(string(endpoint.API)+" "+inPath.Model+" "+path.Base(u.Path)), " ")
		settleCall(members, endpoint.Messages(r.Body.Data))
	} else if members["jsonrpc"] != nil && members["method"] != nil {
		delete(members, "id")
		if params, ok := members["params"].(map[string]any); ok {
			delete(params, "_meta") // progress tokens and trace ids
		}
	}
	e.value = map[string]any{"address": v.text(address), "query": v.strip(query(u), nil), "body": v.strip(body, nil)}
	return e
}

// steadyHost returns u's host, without the port if that is one that a test's server was given by chance.
func steadyHost(u *url.URL) string {
	const firstEphemeral = 10000 // on FreeBSD; other systems begin higher
	if name := strings.ToLower(u.Hostname()); name != "localhost" && !net.ParseIP(name).IsLoopback() {
		return strings.ToLower(u.Host)
	}
	if port, err := strconv.Atoi(u.Port()); err == nil && port < firstEphemeral {
		return "localhost:" + u.Port()
	}
	return "localhost"
}

// query returns the parameters that are no credentials, whether those were masked or never set.
func query(u *url.URL) any {
	values, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return u.RawQuery
	}
	params := map[string]any{}
	for name, values := range values {
		var list []any
		for _, value := range values {
			list = append(list, value)
		}
		if len(values) > 1 {
			params[name] = list
		} else if values[0] != "" && values[0] != redact.Mask || !hidden("?"+url.QueryEscape(name)+"="+probe) {
			params[name] = values[0]
		}
	}
	return params
}

// probe is masked only where the name before it is a credential's.
const probe = "a1B2c3D4e5F6g7H8i9J0"

func hidden(text string) bool { return new(redact.Redactor).Text(text) != text }

// strip removes the volatile parts of the value at a path, and returns the rest.
func (v Volatile) strip(value any, at []string) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			at := append(at, key)
			if slices.ContainsFunc(v.Fields, func(field string) bool { return endsWith(at, field) }) {
				delete(value, key)
			} else {
				value[key] = v.strip(member, at)
			}
		}
	case []any:
		for i, element := range value {
			value[i] = v.strip(element, at)
		}
	case string:
		// Tool arguments and results travel as JSON within a string.
		if value = v.text(value); strings.HasPrefix(value, "{") || strings.HasPrefix(value, "[") {
			if inner, ok := match.Decode([]byte(value)); ok {
				return map[string]any{embedded: v.strip(inner, at)}
			}
		}
		return value
	}
	return value
}

// embedded is the one key of an object that stands for a string holding JSON.
const embedded = "(json)"

func (v Volatile) text(s string) string {
	for _, re := range v.Patterns {
		s = re.ReplaceAllLiteralString(s, "(ignored)")
	}
	return s
}

// endsWith reports whether the keys, joined by dots, end in field.
func endsWith(keys []string, field string) bool {
	for _, key := range slices.Backward(keys) {
		rest, ok := strings.CutSuffix(field, "."+key)
		if field == key || !ok {
			return field == key
		}
		field = rest
	}
	return false
}

// settleCall removes from a model call what a program leaves to chance: the order of
// tools kept in a map, the ids that it gives to tool calls, and which of them ends first.
func settleCall(call map[string]any, messages []wire.Message) {
	for _, key := range bookkeeping {
		delete(call, key)
	}
	ids := map[string]string{}
	for _, m := range messages {
		for _, c := range m.ToolCalls {
			if c.ID != "" && ids[c.ID] == "" {
				ids[c.ID] = "(call " + strconv.Itoa(len(ids)+1) + ")"
			}
		}
	}
	for key, member := range call {
		if key == "tools" || key == "functions" || key == "toolConfig" {
			sortTools(key, member)
		} else {
			settleResults(member, ids)
		}
	}
}

func sortTools(key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			sortTools(key, member)
		}
	case []any:
		for _, element := range value {
			sortTools("", element)
		}
		if slices.Contains([]string{"tools", "functions", "functionDeclarations", "required", "enum"}, key) {
			keys := make([]string, len(value))
			for i, element := range value {
				keys[i] = match.Key(element)
			}
			sortBy(value, keys)
		}
	}
}

// settleResults renames the ids of tool calls, and sorts each run of results by the call that it answers.
func settleResults(value any, ids map[string]string) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			switch id, _ := member.(string); {
			case ids[id] != "" && slices.Contains([]string{"id", "call_id", "tool_call_id", "tool_use_id", "toolUseId"}, key):
				value[key] = ids[id]
			case key == "args", key == "response", key == "input": // the tool's own data
			default:
				settleResults(member, ids)
			}
		}
	case []any:
		answers, start := make([]string, len(value)+1), 0
		for i, element := range value {
			settleResults(element, ids)
			answers[i] = answered(element)
		}
		for i, id := range answers {
			if id == "" {
				sortBy(value[start:i], answers[start:i])
				start = i + 1
			}
		}
	}
}

// answered returns the id of the call that value is the result of, or "". Gemini's calls may have only a name.
func answered(value any) string {
	member := func(value any, key string) any {
		members, _ := value.(map[string]any)
		return members[key]
	}
	text := func(value any, key string) string {
		s, _ := member(value, key).(string)
		return s
	}
	if member(value, "output") != nil {
		return text(value, "call_id")
	}
	return cmp.Or(text(value, "tool_call_id"), text(value, "tool_use_id"),
		text(member(value, "functionResponse"), "id"), text(member(value, "functionResponse"), "name"),
		text(member(value, "toolResult"), "toolUseId"))
}

// sortBy sorts values by the keys at the same positions.
func sortBy(values []any, keys []string) {
	if len(values) < 2 {
		return
	}
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(keys[a], keys[b]) })
	unsorted := slices.Clone(values)
	for i, from := range order {
		values[i] = unsorted[from]
	}
}
