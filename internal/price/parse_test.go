package price

import (
	"reflect"
	"strings"
	"testing"
)

func TestBuiltinTable(t *testing.T) {
	text := strings.ReplaceAll(builtinText, "\r\n", "\n")
	lf, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	if lf.asOf != AsOf {
		t.Errorf("prices.txt is as of %q, but AsOf is %q", lf.asOf, AsOf)
	}
	crlf, err := parse(strings.ReplaceAll(text, "\n", "\r\n"))
	if err != nil || !reflect.DeepEqual(lf.providers, crlf.providers) {
		t.Errorf("a CRLF checkout has other prices (error %v)", err)
	}
}

const oneModel = "provider p\nmodel m\n"

var malformed = map[string]string{
	"format 2":                              `1: unknown format "2"`,
	"provider":                              `1: nothing follows "provider"`,
	"provider p q":                          `1: provider "q" is not listed above`,
	"model m":                               `1: a model before any provider`,
	"standard input=1":                      `1: rates before any model`,
	oneModel + "model M":                    `3: "M" names two models`,
	oneModel + "cheap input=1":              `3: unknown keyword or tier "cheap"`,
	oneModel + "flex>many input=1":          `3: bad token count "many"`,
	oneModel + "flex input=-1":              `3: bad rate "input=-1"`,
	oneModel + "flex input=NaN":             `3: bad rate "input=NaN"`,
	oneModel + "flex inptu=1":               `3: bad rate "inptu=1"`,
	oneModel + "flex output=1":              `3: no input rate`,
	oneModel + "flex input=1\nflex input=1": `4: "flex" is repeated or out of order`,
}

func TestParseErrors(t *testing.T) {
	for text, want := range malformed {
		if _, err := parse(text); err == nil || err.Error() != "prices.txt:"+want {
			t.Errorf("parse(%q): got error %v, want prices.txt:%s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(oneModel + "standard input=1\nstandard>5 input=2 output=3\nunstated p")
	for text := range malformed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parse(text)
		if err != nil {
			return
		}
		if e := c.find("p", "m").entry; e != nil {
			if usd, _ := e.cost(flex, Tokens{Input: 10}, &Extras{}); !validRate(usd) {
				t.Errorf("cost %v", usd)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		if _, err := parse(builtinText); err != nil {
			b.Fatal(err)
		}
	}
}
