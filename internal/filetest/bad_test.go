package filetest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/agenttrace/agenttrace"
)

func asUTF16(text string, bigEndian bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		low, high := byte(unit), byte(unit>>8)
		if bigEndian {
			low, high = high, low
		}
		out = append(out, low, high)
	}
	return string(out)
}

func TestBadInput(t *testing.T) {
	own, smith, sage := sample(t, "version1.jsonl"), sample(t, "langsmith.jsonl"), sample(t, "tracesage.jsonl")
	edit := func(file, old, new string) string { return strings.Replace(file, old, new, 1) }
	without := func(file, part string) string {
		return eachLine(file, func(line string) string {
			if strings.Contains(line, part) {
				return ""
			}
			return line
		})
	}
	key := "sk-" + strings.Repeat("a1B2", 9)
	for _, tc := range []struct{ name, file, want string }{
		{"empty", "", "line 1: the file is empty"},
		{"blank", "\ufeff\r\n[ ]", "the file is empty"},
		{"text", "\nid,name\n", "line 2, record 1: unknown format: the file does not begin with a JSON object; the formats read are"},
		{"other JSON", `{"data":[],"total":0}`, `line 1: unknown format: the first record has the keys ["data" "total"]`},
		{"other JSON with runs", `{"runs":[{"id":"1"}]}`, "unknown format"},
		{"array of numbers", `[1]`, "unknown format"},
		{"UTF-16", asUTF16("\ufeff"+own, false), "line 1: the file is UTF-16"},
		{"UTF-16, big-endian", asUTF16("\ufeff"+own, true), "line 1: the file is UTF-16"},
		{"UTF-16 with no mark", asUTF16(smith, false), "line 1: the file is UTF-16"},
		{"Latin-1", edit(own, "ñ", "\xf1"), "line 4: the text is not UTF-8"},
		{"gzip", "\x1f\x8b\x08", "compressed"},
		{"newer", edit(own, `"version":1`, `"version":2`), "line 1: the file is in version 2 of the format, newer than version 1"},
		{"no header", without(without(without(own, `"format"`), `"tools"`), `"problem"`), "must begin with its version"},
		{"cut at a line end", without(own, `"records"`), "after record 8: the file is cut off"},
		{"line lost", without(own, `"id":"c",`), "the end counts 7 records, but the file holds 6"},
		{"two traces", own + own, "line 10: more follows the end of the trace"},
		{"id twice", edit(own, `"id":"c",`, `"id":"b",`), `line 6: two runs have the id "b"`},
		{"no id", edit(own, `"id":"c",`, ``), `line 6: a run needs an "id"`},
		{"unknown record", edit(own, `"server"`, `"link"`), `line 2: unknown record type "link"`},
		{"wrong type", edit(own, `["prod"]`, `7`), "line 4: found a number, want an array"},
		{"fault in pretty JSON", edit(eachLine(smith, indented), `"r2",`, `"r2"`), "line 25, record 2: invalid JSON"},
		{"line cut in the middle", edit(smith, `"outputs":{"output":"ok"}}`, `"outp`), "line 3: invalid JSON"},
		{"NaN", edit(smith, `"ok"`, `NaN`), "line 3: invalid JSON: it has no NaN"},
		{"bad time", edit(smith, "2026-03-01T10:00:01.500Z", "01/03/2026"), `line 3: found "01/03/2026", want a time`},
		{"time out of range", edit(smith, "2026-03-01T10:00:01.500Z", "9999-12-31T00:00:00Z"), "line 3: found \"9999-12-31T00:00:00Z\", want a time in the years"},
		{"fault far into a line", edit(sample(t, "otlp.json"), `"overloaded"`, `7`), "line 1: found a number, want a string (at byte 618 of the line)"},
		{"cut within a number", `{"id":"a","run_type":"tool","start_time":17723592001`, "line 1: the JSON is cut off"},
		{"logs alone", `{"resourceLogs":[]}`, "holds only logs or metrics"},
		{"spans that are no list", `{"resourceSpans":[{"scopeSpans":[{"spans":7}]}]}`, "line 1: found a number, want an array"},
		{"fault around the spans", `{"resourceSpans":[{"scopeSpans":[] "x":1}]}`, "want a comma or }"},
		{"secret in the fault", edit(smith, "2026-03-01T10:00:01.500Z", key), `found "[REDACTED]"`},
		{"no start", edit(smith, `"start_time"`, `"began"`), `run "r1", of record 1, has no "start_time"`},
		{"patch alone", `{"patch":[{"id":"r1","end_time":1772359200125}]}`, "is it a patch without its post?"},
		{"mixed formats", smith + sage, "line 6: the file holds LangSmith runs, but"},
		{"mixed the other way", sage + smith, "line 10: the file holds tracesage events, but"},
		{"text after the records", smith + "done", `line 6: invalid JSON: found "d", want a JSON object`},
		{"array cut", "[" + strings.SplitAfter(smith, "\n")[0], "the JSON is cut off"},
		{"array with a last comma", "[" + strings.SplitAfter(smith, "\n")[0] + ",]", "want a JSON object"},
		{"export cut at a line end", without(sage, "chain_end"), `the export is cut off: it holds 7 of the 8 events of run "a"`},
		{"unknown event", edit(sage, "agent_action", "agent_nap"), `line 6: unknown tracesage event type "agent_nap"`},
		{"too deep", edit(smith, `"ok"`, strings.Repeat("[", 1<<20)), "line 3: the JSON nests deeper than the limit of 50000 levels"},
		{"runs too deep", strings.Repeat(`{"run_type":"chain","child_runs":[`, 100_000), "line 1: the JSON nests deeper"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tr, err := agenttrace.Read(strings.NewReader(tc.file))
			if tr != nil || err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want no trace and an error with %q", err, tc.want)
			}
		})
	}
}

func TestFigureOfTheWrongForm(t *testing.T) {
	call := func(members string) string { return "\n" + storedRun("llm", members) }
	chat := func(attr string) string { return "\n" + request(span(1, 0, "m", "gen_ai.operation.name=chat", attr)) }
	own := func(attr string) string { return request(span(1, 0, "m", "agenttrace.kind=llm", attr)) }
	for file, want := range map[string]string{
		call(`"total_cost":"n/a"`):                                `line 2, record 1: total_cost is "n/a", want an amount of dollars`,
		call(`"costs":{"prompt_cost":-1}`):                        `line 2, record 1: prompt_cost is -1, want an amount`,
		call(`"outputs":{"choices":[],"usage":{"cost":"n/a"}}`):   `of record 1, cost is "n/a"`,
		call(`"token_usage":7`):                                   `line 2, record 1: found a number, want an object`,
		call(`"prompt_tokens":1.5`):                               `line 2, record 1: prompt_tokens is 1.5, want a count of tokens`,
		call(`"events":[{"time":"soon","name":"new_token"}]`):     `line 2, record 1: found "soon", want a time`,
		call(`"child_run_ids":[7]`):                               `line 2, record 1: found a number, want a string`,
		call(`"outputs":{"usage_metadata":{"input_tokens":"x"}}`): `run "x", of record 1, input_tokens is "x", want a count`,
		call(`"extra":{"metadata":{"usage_metadata":{"input_token_details":{"cache_read":[]}}}}`): `of record 1, cache_read is []`,

		chat("llm.cost.total=n/a"):             `line 2, record 1: in span 0000000000000001 ("m"), llm.cost.total is "n/a", want a number`,
		chat("gen_ai.usage.input_tokens=many"): `gen_ai.usage.input_tokens is "many", want a number`,
		own("gen_ai.usage.input_tokens=many"):  `gen_ai.usage.input_tokens is "many", want a whole number`,
		chat("gen_ai.usage.cost=-1"):           `the cost is "-1", want a number that is not negative`,
		own("agenttrace.flags=priced"):         `agenttrace.flags is "priced", want a whole number`,
		own("agenttrace.start_time=soon"):      `agenttrace.start_time is "soon", want a time`,
		`{"resourceSpans":[{"scopeSpans":[{"scope":{"attributes":[{"key":"agenttrace.format","value":{"stringValue":"2.0"}}]}}]}]}`: `agenttrace.format is "2.0"`,
	} {
		if tr, err := agenttrace.Read(strings.NewReader(file)); tr != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want no trace and an error with %q", file, err, want)
		}
	}
}

// Of these formats only LangSmith's lines do not say how many records follow.
func TestEveryCutIsAnError(t *testing.T) {
	place := regexp.MustCompile(`(line|record) \d+: .*(cut off|empty)`)
	for _, name := range samples {
		file := strings.TrimSpace(sample(t, name))
		for n := range len(file) {
			cut := file[:n]
			if name == "langsmith.jsonl" && (file[n] == '\n' || strings.HasSuffix(cut, "\n")) {
				continue
			}
			if _, err := agenttrace.Read(strings.NewReader(cut)); err == nil || !place.MatchString(err.Error()) {
				t.Fatalf("%s cut after %d bytes: got %v, want an error that says so, and where", name, n, err)
			}
		}
	}
}

func TestErrorOfTheSourceIsNoEnd(t *testing.T) {
	src := io.MultiReader(strings.NewReader(sample(t, "langsmith.jsonl")), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := agenttrace.Read(src); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, want the source's error", err)
	}
}

func TestLineOfAFaultFarIntoAFile(t *testing.T) {
	file := string(written(t, syntheticTrace(8000).WriteJSON))
	at := strings.LastIndex(file, `"start":`)
	_, err := agenttrace.Read(iotest.HalfReader(strings.NewReader(file[:at] + "?" + file[at:])))
	if err == nil || !strings.Contains(err.Error(), "line 8001: invalid JSON") {
		t.Errorf("got %v, want a fault on line 8001", err)
	}
}

func TestTenThousandLevels(t *testing.T) {
	const depth = 10_000
	var file strings.Builder
	for i := range depth {
		fmt.Fprintf(&file, `{"id":"r%d","name":"step","run_type":"chain","start_time":1772359200125,"end_time":1772359200125,"child_runs":[`, i)
	}
	tr := read(t, written(t, read(t, file.String()+strings.Repeat("]}", depth)).WriteJSON))
	runs := all(tr)
	if parent, _ := runs[depth-1].Parent(); len(runs) != depth || parent != runs[depth-2] || len(tr.Problems()) > 0 {
		t.Errorf("got %d runs and the problems %v, want one chain of %d", len(runs), tr.Problems(), depth)
	}
}

// fuzzReader holds that whatever is read can be queried, and survives our own format.
func fuzzReader(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		tr, err := agenttrace.Read(strings.NewReader(string(file)))
		if err != nil {
			return
		}
		describe(tr, exactly)
		back := read(t, written(t, tr.WriteJSON))
		same(t, "totals", all(back).Totals(), all(tr).Totals())
		same(t, "problems", problemKinds(back), problemKinds(tr))
		same(t, "totals through OTLP", all(read(t, written(t, tr.WriteOTLP))).Totals(), all(tr).Totals())
	})
}

func FuzzReadJSON(f *testing.F)      { fuzzReader(f, sample(f, "version1.jsonl")) }
func FuzzReadTracesage(f *testing.F) { fuzzReader(f, sample(f, "tracesage.jsonl")) }

func FuzzReadOTLP(f *testing.F) {
	fuzzReader(f, sample(f, "otlp.json"), string(written(f, read(f, sample(f, "version1.jsonl")).WriteOTLP)),
		`{"result":`+request(span(2, 1, "x", "langsmith.span.kind=llm", `gen_ai.prompt={"messages":[["human","Hi"]]}`))+`}`)
}

func FuzzReadLangSmith(f *testing.F) {
	seeds := []string{sample(f, "langsmith.jsonl"), batches}
	for _, tc := range modelCalls {
		seeds = append(seeds, storedRun("llm", tc.members))
	}
	fuzzReader(f, seeds...)
}
