package selector

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "column 1: want a name, or * for any",
		"tool:":                   "column 6: want a name, or * for any",
		`tool:""`:                 "column 6: want a name, or * for any",
		"tol:x":                   `column 1: unknown kind "tol"; did you mean "tool"?`,
		"Tool:x":                  `column 1: unknown kind "Tool"; did you mean "tool"?`,
		"llama3:8b":               `column 1: unknown kind "llama3"; want one of agent, tool,`,
		`tool:"x`:                 "column 6: the quoted text is malformed or not closed",
		`"x`:                      "column 1: the quoted text is malformed or not closed",
		"tool:é[ok":               `column 10: want "]"`,
		"tool:x[fail]":            `column 8: unknown qualifier "fail"`,
		"tool:x[ok][failed]":      "column 12: no run is both ok and failed",
		"tool:x[env=]":            "column 8: want key=value",
		"tool:x[=a]":              "column 8: want key=value",
		"tool:x[env!=a]":          `column 8: the only comparison is "="`,
		"tool:x[env==a]":          `column 8: the only comparison is "="`,
		"tool:x[tag=a*]":          "column 8: a tag or metadata value is matched exactly",
		"tool:x[a=1,b=2]":         "column 8: a tag or metadata value is matched exactly",
		"tool:x[a=1][a=2]":        `column 13: "a" is given two values`,
		"mcp:a[server=b]":         "column 7: the server is given twice",
		"tool:x[ok].y":            `column 11: unexpected ".y"`,
		"tool:x]":                 `column 7: unexpected "]"`,
		"a -> b":                  "column 3: want one selector here, not an edge",
		"agent:a => tool:b":       "column 12: this looks like a second selector",
		"agent:a>tool:b":          "column 9: this looks like a second selector",
		"tool:a,tool:b":           "column 8: this looks like a second selector",
		"tool:a|tool:b":           "column 8: this looks like a second selector",
		"edge agent:a":            `column 8: want "->" and a second selector`,
		"edge agent:a ->":         "column 11: want a name",
		"edge -> b":               "column 1: want a name",
		"edge a -> b -> c":        "column 8: an edge has one arrow",
		"edge agent:a → agnt:b":   `column 11: unknown kind "agnt"; did you mean "agent"?`,
		"edge agent:a ->>> b":     "column 12: a name that starts with > must be quoted",
		"edge agent:a -> > b":     "column 12: a name that starts with > must be quoted",
		"edge a -> tool:b tool:c": "column 13: this looks like a second selector",
	} {
		_, err := Parse(text)
		if edge, ok := strings.CutPrefix(text, "edge "); ok {
			_, err = ParseEdge(edge)
		}
		if err == nil || !strings.Contains(err.Error(), ": "+want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestEdges(t *testing.T) {
	for text, want := range map[string][3]string{
		"agent:a->tool:b":                 {"agent:a", "->", "tool:b"},
		" a b  →  c[ok] ":                 {"a b", "->", "c[ok]"},
		`agent:"x -> y" ->> llm:l3:8b`:    {`agent:"x -> y"`, "->>", "llm:l3:8b"},
		"RunnableParallel<a,b> -> tool:*": {"RunnableParallel<a,b>", "->", "tool:*"},
	} {
		e, err := ParseEdge(text)
		if err != nil || e.From.Text != want[0] || e.Deep != (want[1] == "->>") || e.To.Text != want[2] || !IsEdge(text) {
			t.Errorf("%s: got %+v, %v", text, e, err)
		}
	}
	if IsEdge(`tool:"a -> b"`) {
		t.Error("an arrow in quotes makes an edge")
	}
}

func TestDistance(t *testing.T) {
	for pair, want := range map[[2]string]int{
		{"refund", "refund"}: 0, {"Refund", "rEFUND"}: 0, {"refund", "refnud"}: 1, {"refund", "refunds"}: 1,
		{"refund", "efund"}: 1, {"résumé", "resumé"}: 1, {"refund", "rfnud"}: 2, {"refund", "lookup"}: 3, {"a", "abcdefghijkl"}: 3,
	} {
		if got := Distance(pair[0], pair[1], 2); got != want {
			t.Errorf("Distance%q = %d, want %d", pair, got, want)
		}
	}
}

// FuzzParse checks that any name can be selected by what Format writes, and
// that the halves of any edge parse alone.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a", "a -> b", `x:"y"[k=v]`, " pad ", "a*b\\", "\xff", "tool:a,tool:b", "`", ">x", "a-", "\x7f\u00a0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := ParseEdge(text); err == nil {
			for _, half := range []Selector{e.From, e.To} {
				if alone, err := Parse(half.Text); err != nil || alone.Name != half.Name || alone.Kind != half.Kind {
					t.Errorf("%q alone gives %+v, %v", half.Text, alone, err)
				}
			}
		}
		if text == "" {
			return
		}
		s, err := Parse(Format("tool", text))
		if name, literal := Compile(s.Name).Literal(); err != nil || !literal || name != text {
			t.Errorf("%s selects %q, %v", Format("tool", text), name, err)
		}
	})
}

func FuzzPattern(f *testing.F) {
	for _, seed := range [][2]string{{"a*a", "a"}, {"a*a", "aa"}, {"*b*b", "abcb"}, {"*b*b", "ab"}, {"**", ""}, {"a*", "ba"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if pattern == "" || len(pattern) > 100 || strings.ContainsAny(pattern, "\\\ufffd") || !utf8.ValidString(pattern) {
			return
		}
		want := regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + `$`).MatchString(name)
		if got := Compile(pattern).Match(name); got != want {
			t.Errorf("%q on %q = %v", pattern, name, got)
		}
	})
}
