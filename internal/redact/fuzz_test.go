package redact

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const fuzzSecret = "hidden/0123"

func busyRedactor() *Redactor {
	r := new(Redactor)
	r.Learn(fuzzSecret)
	r.Add(regexp.MustCompile(`\b77\d|[A-Z]{3}\]|"q.`))
	return r
}

func checkText(t *testing.T, r *Redactor, s string) {
	t.Helper()
	got := r.Text(s)
	if again := r.Text(got); again != got {
		t.Fatalf("Text(%q) = %q, and then %q", s, got, again)
	}
	if strings.Contains(got, fuzzSecret) || got != s && !strings.Contains(got, Mask) {
		t.Fatalf("Text(%q) = %q", s, got)
	}
	if got := r.Text(s + " " + keys[0]); strings.HasSuffix(got, keys[0][len(keys[0])-4:]) {
		t.Fatalf("a key after %q is left in %q", s, got)
	}
	if r.plainlySafe(s) && len((finder{Redactor: r}).inText(s)) > 0 {
		t.Fatalf("the quick answer for %q is wrong", s)
	}
}

func checkJSON(t *testing.T, r *Redactor, doc string) {
	t.Helper()
	got := r.JSON([]byte(doc))
	if again := r.JSON(got); string(again) != string(got) {
		t.Fatalf("JSON(%q) = %q, and then %q", doc, got, again)
	}
	if !json.Valid([]byte(doc)) {
		return
	}
	if !json.Valid(got) {
		t.Fatalf("JSON(%q) = %q, which is not valid", doc, got)
	}
	before, after := tokens(doc), tokens(string(got))
	if len(before) != len(after) {
		t.Fatalf("JSON(%q) = %q, which has another shape", doc, got)
	}
	for i, tok := range after {
		s, _ := tok.(string)
		if strings.Contains(s, fuzzSecret) || tok != before[i] && !strings.Contains(s, Mask) {
			t.Fatalf("JSON(%q) = %q: %q became %q", doc, got, before[i], tok)
		}
	}
}

func tokens(doc string) (list []json.Token) {
	dec := json.NewDecoder(strings.NewReader(doc))
	dec.UseNumber()
	for {
		tok, err := dec.Token()
		if err != nil {
			return list
		}
		list = append(list, tok)
	}
}

func fuzz(f *testing.F, check func(*testing.T, *Redactor, string)) {
	for _, s := range slices.Concat(keys, settings, ordinary, []string{fuzzSecret, `{"secret":[771,"a"],"b":"{\"password\":1}"}`}) {
		s = marked.ReplaceAllString(s, "$1")
		f.Add(s)
		f.Add(quoteJSON(s))
	}
	plain, busy := new(Redactor), busyRedactor()
	plain.Learn(fuzzSecret)
	f.Fuzz(func(t *testing.T, s string) {
		check(t, plain, s)
		check(t, busy, s)
	})
}

func FuzzText(f *testing.F) { fuzz(f, checkText) }
func FuzzJSON(f *testing.F) { fuzz(f, checkJSON) }

var pieces = []string{
	"sk-", "AIza", "eyJ", "Bearer ", "Basic ", "password", "token", "Cookie", "Authorization", "?key=", "://", "@", pemBegin,
	"PRIVATE KEY-----", random, fuzzSecret, Mask, "771", "1", "q", " ", "\n", ":", "=", ".", ",", "; ", `"`, "'", `\`, `\"`, `\u00`,
	`\ud83d`, "%", "%5C", "%22", "{", "}", "[", "]", "é", `"secret":`,
}

func TestRandomMixtures(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	r := busyRedactor()
	for range 5000 {
		var b strings.Builder
		for range rng.IntN(12) {
			b.WriteString(pieces[rng.IntN(len(pieces))])
		}
		s := b.String()
		checkText(t, r, s)
		checkJSON(t, r, s)
		checkJSON(t, r, quoteJSON(s))
		checkJSON(t, r, quoteJSON(`{"a":`+quoteJSON(s)+`,"password":1}`))
	}
}
