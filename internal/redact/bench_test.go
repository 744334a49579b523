package redact

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

var prose = strings.Repeat("Tides follow the moon, because its pull is stronger on the near side of the Earth. "+
	"In brief: the well-known bulge moves as the planet turns, and most coasts see two high tides a day.\n", 200)

func BenchmarkName(b *testing.B) {
	var r Redactor
	for b.Loop() {
		r.Text("web_search")
	}
}

func BenchmarkProse(b *testing.B) {
	for _, n := range []int{0, 1, 1000, 1_000_000} {
		var r Redactor
		for i := range n {
			r.Learn(fmt.Sprintf("credential-%07d", i))
		}
		b.Run(fmt.Sprintf("learnt=%d", n), func(b *testing.B) {
			b.SetBytes(int64(len(prose)))
			for b.Loop() {
				r.Text(prose)
			}
		})
	}
}

var chat = []byte(`{"model":"m-5","max_tokens":100,"messages":[` +
	strings.Repeat(`{"role":"user","content":`+quoteJSON(prose[:500])+`},`, 20) + `{}]}`)

func BenchmarkJSON(b *testing.B) {
	var r Redactor
	b.SetBytes(int64(len(chat)))
	for b.Loop() {
		r.JSON(chat)
	}
}

func BenchmarkLearnRequest(b *testing.B) {
	var r Redactor
	req := &http.Request{Header: http.Header{
		"Authorization": {"Bearer " + random}, "Content-Type": {"application/json"}, "User-Agent": {"client/1.0"},
	}}
	b.SetBytes(int64(len(chat)))
	for b.Loop() {
		r.LearnRequest(req, chat)
	}
}

// BenchmarkRepetition shows that near misses take linear time: the two sizes should have the same MB/s.
func BenchmarkRepetition(b *testing.B) {
	for _, unit := range []string{
		"sk-", "eyJ.", "eyJ-", "AIza-", "token=", `"token":"`, "password:", `"secret":1`, "://a:", "Basic ", pemBegin,
		pemBegin + "PRIVATE KEY----- ", `\`, "%25", "[", "?key=.", "Cookie:", "Bearer ", "-AIza" + random + "+" + random + random,
	} {
		for _, size := range []int{1 << 16, 1 << 20} {
			b.Run(fmt.Sprintf("%.12q/%d", unit, size), func(b *testing.B) {
				var r Redactor
				s := strings.Repeat(unit, size/len(unit))
				b.SetBytes(int64(len(s)))
				for b.Loop() {
					r.Text(s)
				}
			})
		}
	}
}
