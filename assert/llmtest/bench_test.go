package llmtest_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// bySize times whole tests of n exchanges, set-up included, and reports the time for one exchange.
func bySize(b *testing.B, prepare func(b *testing.B, n int) (test func())) {
	for _, n := range []int{16, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for test := prepare(b, n); b.Loop(); {
				test()
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/exchange")
		})
	}
}

// askBackwards asks the n questions in the order that is worst for a scan.
func askBackwards(n int) func(context.Context, *http.Client) {
	return func(ctx context.Context, c *http.Client) {
		for i := range n {
			post(ctx, c, chatURL, chat(fmt.Sprint("question ", n-1-i)))
		}
	}
}

func BenchmarkScript(b *testing.B) {
	for _, order := range []string{"InOrder", "When", "WhenFunc"} {
		b.Run(order, func(b *testing.B) {
			bySize(b, func(b *testing.B, n int) func() {
				turns := make([]llmtest.Turn, n)
				for i := range turns {
					if turns[i] = llmtest.Say("Tides follow the moon."); order == "When" {
						turns[i] = turns[i].When(fmt.Sprint("question ", i))
					} else if order == "WhenFunc" {
						turns[i] = turns[i].WhenFunc(func(llmtest.Request) bool { return true })
					}
				}
				return func() {
					ft, tr := &testenv.FakeT{TB: b}, agenttrace.New()
					askBackwards(n)(agenttrace.NewContext(b.Context(), tr), llmtest.Script(ft, tr, turns...).Client())
					ft.Finish()
					ft.Want("")
				}
			})
		})
	}
}

func recordQuestions(tp tape, n int) {
	tp.record(llmtest.Script(tp, nil, llmtest.Say("Tides follow the moon.").Times(n)).Client().Transport, func(ctx context.Context, c *http.Client) {
		for i := range n {
			post(ctx, c, chatURL, chat(fmt.Sprint("question ", i)))
		}
	})
}

func BenchmarkRecord(b *testing.B) {
	bySize(b, func(b *testing.B, n int) func() {
		tp := newTape(b)
		return func() { recordQuestions(tp, n) }
	})
}

func BenchmarkReplay(b *testing.B) {
	bySize(b, func(b *testing.B, n int) func() {
		tp := newTape(b)
		recordQuestions(tp, n)
		return func() { tp.replay(askBackwards(n)).Want("") }
	})
}

// Each miss is also tried against recorded requests that have a mask in them.
func BenchmarkReplayAllMisses(b *testing.B) {
	bySize(b, func(b *testing.B, n int) func() {
		tp := newTape(b, agenttrace.Redact(regexp.MustCompile("question")))
		recordQuestions(tp, n)
		return func() {
			tp.replay(func(ctx context.Context, c *http.Client) {
				for i := range n {
					post(ctx, c, chatURL, chat(fmt.Sprint("changed ", i)))
				}
			})
		}
	})
}
