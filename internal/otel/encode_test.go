package otel

import (
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agenttrace/agenttrace/internal/tracefile"
)

func write(w io.Writer, trace *tracefile.Trace) error {
	return Write(w, trace, func(tracefile.Level) iter.Seq[*run] {
		return func(yield func(*run) bool) {
			for i := 0; i < len(trace.Runs) && yield(trace.Runs[i]); i++ {
			}
		}
	})
}

func written(t testing.TB, trace *tracefile.Trace) string {
	t.Helper()
	var b strings.Builder
	if err := write(&b, trace); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// randomTrace has every field, with orphans, cycles, open runs and times that OTLP cannot hold.
func randomTrace(seed uint64, runs int) *tracefile.Trace {
	rng := rand.New(rand.NewPCG(seed, 0))
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	text := func() string { return pick("", "a", "m", "say \"hi\"\n", "é 世界", "[1]", "12") }
	sometimes := func(f func()) {
		if rng.IntN(3) == 0 {
			f()
		}
	}
	trace := new(tracefile.Trace)
	sometimes(func() { trace.Servers = map[string][]string{"docs": {"search", "a"}, "idle": nil} })
	sometimes(func() {
		trace.Dropped, trace.Problems = 3, []tracefile.Problem{{Kind: "conflict", RunID: "r0", Text: text()}}
	})
	for i := range runs {
		r := run{
			ID: fmt.Sprint("r", i), ParentID: pick("", "gone", fmt.Sprint("r", rng.IntN(runs)), fmt.Sprint("r", i/2)),
			Kind: pick("", "chain", "agent", "tool", "llm", "llm", "retriever", "prompt", "parser", "embedding"), Name: text(),
			Start: time.Unix([]int64{1.8e9, 1.8e9, 0, -1e10}[rng.IntN(4)], 0).UTC(), StartSeq: uint64(i + 1), Open: rng.IntN(5) == 0,
			Model: text(), Server: text(), Caller: text(), Group: rng.Uint64N(3), Attempts: rng.IntN(3), Flags: tracefile.Flags(rng.IntN(4)),
		}
		if !r.Open {
			r.End, r.EndSeq = r.Start.Add(time.Duration(rng.IntN(3))*time.Millisecond), uint64(runs+i+1)
		}
		sometimes(func() { r.Failed, r.Err = true, text() })
		sometimes(func() {
			r.Input, r.Output = []byte(pick(`"x"`, `{"n":12345678901234567890}`)), []byte(pick("null", "[]"))
		})
		sometimes(func() {
			r.Usage = &tokens{Input: rng.IntN(3), Output: rng.IntN(3), CacheRead: 7, CacheWrite: rng.IntN(2), Reasoning: 9}
		})
		sometimes(func() { r.Cost, r.HasCost = rng.Float64()*float64(rng.IntN(2)), true })
		sometimes(func() { r.Tags, r.Meta = []string{text(), "t"}, map[string]string{text(): text()} })
		sometimes(func() { r.FirstChunk, r.Chunks = time.Duration(rng.Int64N(1e11)), 4 })
		sometimes(func() { r.Documents = []tracefile.Document{{ID: text(), Content: text(), Score: 0.1, Meta: r.Meta}} })
		sometimes(func() {
			r.Prompt = []message{{Role: "user", Content: text()}, {Role: "tool", ToolCallID: "c", Content: text()}}
			r.Reply = []message{{Role: "assistant", Content: text(), FinishReason: text(), ToolCalls: []toolCall{{ID: "c", Name: "f", Args: []byte(`{"a":1}`)}}}}
		})
		trace.Runs = append(trace.Runs, &r)
	}
	return trace
}

func TestRoundTrip(t *testing.T) {
	for seed := range uint64(300) {
		want := randomTrace(seed, 1+int(seed%20))
		if diff := cmp.Diff(want, read(t, written(t, want))); diff != "" {
			t.Fatalf("seed %d (-want +got):\n%s", seed, diff)
		}
	}
}

func TestExportsJoin(t *testing.T) {
	of := func(name string) string {
		return written(t, &tracefile.Trace{Runs: []*run{
			{ID: "1", Name: name, StartSeq: 1, EndSeq: 4},
			{ID: "2", ParentID: "1", Name: name + "'s", StartSeq: 2, EndSeq: 3},
		}})
	}
	runs := read(t, of("a")+of("b")+of("a")).Runs
	names := map[string]string{}
	var got []string
	for _, r := range runs {
		names[r.ID] = r.Name
		got = append(got, names[r.ParentID]+">"+r.Name)
	}
	if diff := cmp.Diff([]string{">a", "a>a's", ">b", "b>b's"}, got); diff != "" {
		t.Errorf("exports that share run ids must stay apart, and a repeated one count once (-want +got):\n%s", diff)
	}
}

func TestOnlyBilledUsageFollowsTheConventions(t *testing.T) {
	u := &tokens{Input: 5}
	file := written(t, &tracefile.Trace{Runs: []*run{
		{ID: "1", Kind: "agent", Usage: u}, {ID: "2", ParentID: "1", Kind: "llm", Usage: u},
		{ID: "3", ParentID: "2", Kind: "chain"}, {ID: "4", ParentID: "3", Kind: "llm", Usage: u},
	}})
	if n := strings.Count(file, "gen_ai.usage.input_tokens"); n != 1 {
		t.Errorf("one model call has gen_ai.usage on %d spans, which a backend would add up", n)
	}
}

func TestVersion1StillOpens(t *testing.T) {
	file, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	got := read(t, string(file))
	const want = "1< agent:answer; 2<1 llm:m-5 in=100; 3<1 tool:search @docs true; 4<gone :late"
	if outline(got) != want || got.Runs[1].Cost != 0.25 || got.Runs[2].Group != 1 || !got.Runs[3].Open || len(got.Servers["docs"]) != 2 {
		t.Errorf("got %s, want %s; in full:\n%+v", outline(got), want, got)
	}
}
