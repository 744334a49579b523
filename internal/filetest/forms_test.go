package filetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/agenttrace/agenttrace"
)

var samples = []string{"version1.jsonl", "langsmith.jsonl", "tracesage.jsonl", "otlp.json"}

func sample(t testing.TB, name string) string {
	return string(readFile(t, filepath.Join("testdata", name)))
}

func eachLine(file string, change func(line string) string) string {
	var out strings.Builder
	for line := range strings.Lines(file) {
		out.WriteString(change(strings.TrimSpace(line)) + "\n")
	}
	return out.String()
}

func indented(line string) string {
	var buf bytes.Buffer
	if err := json.Indent(&buf, []byte(line), "", "\t"); err != nil {
		panic(err)
	}
	return buf.String()
}

// reversed spells JSON with the members of each object in the opposite order.
func reversed(value string) string {
	if value[0] != '{' && value[0] != '[' {
		return value
	}
	dec := json.NewDecoder(strings.NewReader(value))
	dec.Token() //nolint:errcheck // the samples are valid
	var items []string
	for dec.More() {
		item := ""
		if value[0] == '{' {
			key, _ := dec.Token()
			item = fmt.Sprintf("%q:", key)
		}
		var raw json.RawMessage
		if err := dec.Decode(&raw); err != nil {
			panic(err)
		}
		items = append(items, item+reversed(string(raw)))
	}
	if value[0] == '{' {
		slices.Reverse(items)
	}
	return value[:1] + strings.Join(items, ",") + value[len(value)-1:]
}

func respellTimes(spell func(time.Time) string) func(string) string {
	return func(file string) string {
		return regexp.MustCompile(`"2026-[^"]*Z"`).ReplaceAllStringFunc(file, func(quoted string) string {
			at, _ := time.Parse(`"`+time.RFC3339+`"`, quoted)
			return spell(at)
		})
	}
}

func inLayout(layout string, zone *time.Location) func(string) string {
	return respellTimes(func(at time.Time) string { return strconv.Quote(at.In(zone).Format(layout)) })
}

func TestFormsOfAFileGiveTheSameTrace(t *testing.T) {
	east := time.FixedZone("", 2*60*60)
	numbers := regexp.MustCompile(`("(?:\w*_seq|seq|version|records|input|output|cost|total_cost|\w*_tokens|token_\w*|total_steps|intValue)":)([\d.]+)([,}])`)
	forms := map[string]func(string) string{
		"BOM":             func(f string) string { return "\ufeff" + f },
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"CR":              strings.NewReplacer("\n", "\r").Replace,
		"blank lines":     func(f string) string { return "\n \n" + strings.ReplaceAll(f, "\n", "\n\t\n\n") },
		"no last newline": strings.TrimSpace,
		"one line":        strings.NewReplacer("\n", "").Replace,
		"pretty":          func(f string) string { return eachLine(f, indented) },
		"array": func(f string) string {
			return indented("[" + strings.ReplaceAll(strings.TrimSpace(f), "\n", ",") + "]")
		},
		"key order": func(f string) string { return eachLine(f, reversed) },
		"escapes":   strings.NewReplacer("ñ", `\u00f1`, `"name":`, `"n\u0061me":`).Replace,
		"unknown fields": func(f string) string {
			return eachLine(f, func(l string) string { return `{"x_new":{"id":[1,{"type":null}]},` + l[1:] })
		},
		"records past the buffer": func(f string) string {
			return eachLine(f, func(l string) string { return `{"x_pad":"` + strings.Repeat(`}\"`, 100_000) + `",` + l[1:] })
		},
		"numbers as strings":   func(f string) string { return numbers.ReplaceAllString(f, `$1"$2"$3`) },
		"time with offset":     inLayout("2006-01-02T15:04:05.000000-07:00", east),
		"time with +00:00":     inLayout("2006-01-02T15:04:05.000000-07:00", time.UTC),
		"time with +0200":      inLayout("2006-01-02T15:04:05.999-0700", east),
		"time with +02":        inLayout("2006-01-02 15:04:05.999-07", east),
		"time with a space":    inLayout("2006-01-02 15:04:05.000000-07:00", time.UTC),
		"time with no zone":    inLayout("2006-01-02T15:04:05.999999", time.UTC),
		"time in lower case":   inLayout("2006-01-02t15:04:05.999z", time.UTC),
		"time in seconds":      respellTimes(func(at time.Time) string { return fmt.Sprint(float64(at.UnixMilli()) / 1000) }),
		"time in milliseconds": respellTimes(func(at time.Time) string { return fmt.Sprint(at.UnixMilli()) }),
		"time in microseconds": respellTimes(func(at time.Time) string { return fmt.Sprintf(`"%d"`, at.UnixMicro()) }),
		"time in nanoseconds":  respellTimes(func(at time.Time) string { return fmt.Sprint(at.UnixNano()) }),
	}
	// Numbers inside metadata are text, and keep their spelling.
	spell := func(b []byte) string { return strings.ReplaceAll(canonically(b), `"`, "") }
	for _, name := range samples {
		file := sample(t, name)
		want := describe(read(t, file), spell)
		for form, change := range forms {
			t.Run(name+"/"+form, func(t *testing.T) {
				same(t, "trace", describe(read(t, change(file)), spell), want)
			})
		}
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			tr, err := agenttrace.Read(wrap(strings.NewReader(file)))
			if err != nil {
				t.Fatal(err)
			}
			same(t, name+" read in pieces", describe(tr, spell), want)
		}
	}
}

func TestOrderOfRecordsMakesNoDifference(t *testing.T) {
	for _, name := range []string{"langsmith.jsonl", "tracesage.jsonl"} {
		lines := slices.Collect(strings.Lines(sample(t, name)))
		slices.Reverse(lines)
		same(t, name, describe(read(t, strings.Join(lines, "")), exactly), describe(read(t, sample(t, name)), exactly))
	}
}

// testdata/version1.jsonl is frozen: files like it must open in every later release.
func TestVersion1(t *testing.T) {
	file := sample(t, "version1.jsonl")
	tr := read(t, file)
	same(t, "tree", tr.String(), `agent:support
├─ llm:plan     812 in, 40 out, $0.002430, 2 attempts
└─ tool:refund  on mcp:billing, ✗ no such order
llm:gpt-4o      10 in, 1 out, no parent, still open
embedding:embed cost unknown, no parent
`)
	same(t, "problems", problemKinds(tr), []agenttrace.ProblemKind{
		agenttrace.ProblemDropped, agenttrace.ProblemBadEvent,
		agenttrace.ProblemConflict, agenttrace.ProblemChangedAfterEnd, agenttrace.ProblemBadPayload,
		agenttrace.ProblemUnfinished, agenttrace.ProblemOrphan,
		agenttrace.ProblemBadEvent, agenttrace.ProblemLostContext, agenttrace.ProblemBadEvent,
	})
	plan := only(t, tr, "plan")
	same(t, "messages", conversation(plan), []string{"tool(c0): paid", `assistant: [c1 refund {"order":"A17"}] (tool_calls)`})
	stream, _ := plan.Stream()
	same(t, "stream", stream, agenttrace.Stream{FirstChunk: 500 * time.Millisecond, Chunks: 5, TokensPerSecond: 80})
	same(t, "totals", all(tr).Totals().Usage, agenttrace.Usage{Input: 822, Output: 41, CacheRead: 500, CacheWrite: 12, Reasoning: 8})
	same(t, "file written again", string(written(t, tr.WriteJSON)), file)
}

func TestReadWithPrices(t *testing.T) {
	price := agenttrace.WithPrice("gpt-4o", agenttrace.Price{Input: 1e6})
	for name, want := range map[string]float64{"tracesage.jsonl": 812, "version1.jsonl": 0.00243} {
		tr, err := agenttrace.ReadWith(strings.NewReader(sample(t, name)), price, agenttrace.MaxRuns(1))
		if err != nil {
			t.Fatal(err)
		}
		same(t, name, all(tr).Totals().Cost, want)
	}
}
