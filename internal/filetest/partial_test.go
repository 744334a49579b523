package filetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

// span spells a span of OTLP with "key=value" attributes. Parent 0 makes a root.
func span(id, parent int, name string, pairs ...string) string {
	var attrs []string
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		attrs = append(attrs, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%s}}`, key, marshal(value)))
	}
	return fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","parentSpanId":"%016x","name":%q,"startTimeUnixNano":"%d","endTimeUnixNano":"99","attributes":[%s]}`,
		1, id, parent, name, id, strings.Join(attrs, ","))
}

func request(spans ...string) string {
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + "]}]}]}\n"
}

func TestPartialExportProvesNoAbsence(t *testing.T) {
	root := storedRun("chain", `"prompt_tokens":30,"completion_tokens":4,"child_run_ids":null`)
	call := func(members string) string {
		return strings.Replace(storedRun("llm", `"parent_run_id":"x",`+members), `"x"`, `"y"`, 1)
	}
	page := func(next string) string {
		return `{"runs":[` + storedRun("chain", `"tags":[]`) + `],"cursors":{"prev":null,"next":` + next + `}}`
	}
	tempo := `{"trace":` + request(span(1, 0, "GET")) + `,"metrics":{"inspectedBytes":"5"},"status":%q}`
	for _, tc := range []struct{ name, file, want string }{
		{"children named but left out", storedRun("chain", `"child_run_ids":["y"]`), "leaves out 1 of the child runs"},
		{"roots alone", root, "its roots count 34 tokens, but the runs in it only 0"},
		{"one call of two", root + call(`"prompt_tokens":20,"completion_tokens":1`), "only 21"},
		{"all calls", root + call(`"prompt_tokens":30,"completion_tokens":4`), ""},
		{"a call whose usage was not exported", root + call(`"tags":[]`), ""},
		{"the first page", page(`"gt(cursor, 'x')"`), "points to more runs"},
		{"all pages", page(`"gt(cursor, 'x')"`) + page("null"), ""},
		{"a part from Tempo", fmt.Sprintf(tempo, "PARTIAL"), "only a part of the trace"},
		{"all from Tempo", fmt.Sprintf(tempo, "COMPLETE"), ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tr := read(t, tc.file)
			if held := assert.Never(&failures{TB: t}, tr, "tool:refund"); held != (tc.want == "") {
				t.Errorf("Never gave %v", held)
			}
			if got := tr.Problems(); !strings.Contains(fmt.Sprint(got), tc.want) || (len(got) == 0) != (tc.want == "") {
				t.Errorf("got the problems %v, want %q", got, tc.want)
			}
		})
	}
}

// An SDK exports each span as it ends, so a cut between requests loses the root.
func TestOTLPCutBetweenRequestsIsAProblem(t *testing.T) {
	requests := []string{
		request(span(3, 2, "SELECT")),
		request(span(2, 1, "lookup", "gen_ai.operation.name=execute_tool")),
		request(span(1, 0, "GET")),
	}
	for n := 1; n <= len(requests); n++ {
		var want []agenttrace.ProblemKind
		if n < len(requests) {
			want = append(want, agenttrace.ProblemOrphan)
		}
		same(t, fmt.Sprint(n, " requests"), problemKinds(read(t, strings.Join(requests[:n], ""))), want)
	}
}

// Padding moves the end of the reader's buffer through each sample.
func TestEndOfTheBufferMakesNoDifference(t *testing.T) {
	const buffer, lookahead = 256 << 10, 4 << 10
	pad := `"x_pad":"` + strings.Repeat("x", lookahead) + `",`
	for _, name := range samples {
		// Each record and span outgrows what the reader makes sure to have in sight.
		file := strings.ReplaceAll(eachLine(sample(t, name), func(l string) string { return "{" + pad + l[1:] }), `"traceId"`, pad+`"traceId"`)
		want := written(t, read(t, file).WriteJSON)
		for n := 0; n < len(file); n += 7 {
			if strings.HasPrefix(file[n:], "xxxxxxxx") {
				continue
			}
			if got := written(t, read(t, strings.Repeat(" ", buffer-n)+file).WriteJSON); !slices.Equal(got, want) {
				t.Fatalf("%s, split after %d bytes: got\n%s\nwant\n%s", name, n, got, want)
			}
		}
	}
}
