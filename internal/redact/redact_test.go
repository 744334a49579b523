package redact

import (
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// random is made-up key material. Keys are put together at run time so that no secret scanner trips on this file.
const random = "Zq7Lm2Xv9Rt4Bn6Kc1Wd8Hs3Jf5Gp0YaTe7Ui2Oo"

var keys = []string{
	"sk-" + random, "sk-" + strings.Repeat("a", 40), "sk-proj-" + random[:9] + "_-" + random[:9], "sk-ant-api03-" + random,
	"sk-or-v1-" + random, "sk-test-1234567890abcdef", "sk-" + random[:12] + "-" + random[12:24], "sk_live_" + random[:24],
	"AIza" + random[:35], "ya29." + random + "." + random, "AKIA" + "ABCDEFGH23456789", "ASIA" + "ABCDEFGH23456789",
	"gsk_" + random, "xai-" + random, "hf_" + random[:34], "ghp_" + random[:36], "github_pat_" + random[:22] + "_" + random,
	"lsv2_pt_" + random[:32] + "_" + random[:10], "ls__" + random[:32], "xoxb-" + "1234567890-1234567890-" + random[:24],
	"pplx-" + random, "csk-" + random, "glpat-" + random[:20],
	"eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + random,
	"-----BEGIN RSA PRIVATE" + " KEY-----\n" + random + "\n" + random + "+/==\n-----END RSA PRIVATE KEY-----",
}

func quoteJSON(s string) string {
	b, _ := json.Marshal(s)
	return string(b)
}

var readableURL = strings.NewReplacer("+", "%20", "%5B", "[", "%5D", "]")

// spellings are the ways a text may have been escaped by the time it is masked.
var spellings = map[string]func(string) string{
	"plain":      func(s string) string { return s },
	"JSON":       quoteJSON,
	"JSON twice": func(s string) string { return quoteJSON(quoteJSON(s)) },
	"Go":         strconv.QuoteToASCII,
	"URL":        func(s string) string { return readableURL.Replace(url.QueryEscape(s)) },
}

func TestKeyShapes(t *testing.T) {
	var r Redactor
	for _, key := range keys {
		for _, around := range []string{"§", "use § now.", "a\n§\tb", "(§)", "<§>", "é§é", "v=§&x", "it is §."} {
			for name, spell := range spellings {
				in, want := spell(strings.Replace(around, "§", key, 1)), spell(strings.Replace(around, "§", Mask, 1))
				if got := r.Text(in); got != want {
					t.Errorf("%s: Text(%q) = %q, want %q", name, in, got, want)
				}
			}
		}
	}
}

// In settings, «» marks what must be masked.
var settings = []string{
	`Post "https://h.test/v1/m:generate?key=«FAKEKEY0123456789»&alt=sse": EOF`,
	`https://h.test/?alt=sse&api_key=«abc»&access_token=«d.e-f»&pageToken=Cg4xMjM0NTY3ODkwMTIz&max_tokens=5`,
	`see https://h.test/o?X-Amz-Signature=«0a1b»&X-Amz-Date=20260115&sig=«q».`,
	`<a href="/x?a=1&amp;key=«abc»">`,
	`postgres://app:«p@ss:w0rd»@db.test:5432/app`,
	`redis://:«hunter»@cache`,
	`Authorization: Bearer «opaque»`,
	`authorization: Token «abcdef»`,
	`map[Accept:[*/*] Authorization:[Bearer «abc»] X-Api-Key:[«abc123xyz»]]`,
	`sent bearer «a1b2c3d4e5», got 401`,
	`with Basic «dXNlcjpwYXNzd29yZA==» too`,
	`x-api-key: «0123456789abcdef»`,
	`Cookie: «sid=abc; theme=dark» sent`,
	`OPENAI_API_KEY=«whatever» ./run`,
	`host=db password=«swordfish» user=app`,
	`client_secret=«abc»&grant_type=client_credentials`,
	`Client(api_key="«two words»", n=1)`,
	`{'password': '«it is me»', 'user': 'ann'}`,
	`body: {"clientSecret" : "«a b»", "key": "colour"}`,
	`clipped {"api_key":"«abc»`,
	`{APIKey:«abc123def» Model:m-5}`,
	`Credential=«AKID1234567890/20260115/us-east-1», SignedHeaders=host, Signature=«0123456789abcdef0123»`,
	"k=«-----BEGIN PRIVATE" + " KEY-----\n" + random + "\nabc»… and more",
	"private_key=\"«-----BEGIN PRIVATE" + " KEY-----\n" + random + "\n-----END PRIVATE KEY-----»\"",
	"\x1b[31m«sk-" + random + "»\x1b[1;31m«gsk_" + random + "»",
	"key«sk-ant-api03-" + random + "»",
	"api_key: «my-own-key»\npassword: «123456»",
	`apiKey := "«abc»"`,
	`got Bearer «my-very-own-token»`,
}

var marked = regexp.MustCompile(`(?s)«(.*?)»`)

func TestCredentialsByTheirSetting(t *testing.T) {
	var r Redactor
	for _, c := range settings {
		for name, spell := range spellings {
			in, want := spell(marked.ReplaceAllString(c, "$1")), spell(marked.ReplaceAllString(c, Mask))
			if got := r.Text(in); got != want {
				t.Errorf("%s: Text(%q)\n got %q\nwant %q", name, in, got, want)
			}
		}
	}
}

var ordinary = []string{
	"", "risk-assessment-for-the-third-quarter", "disk-usage-report", "text/event-stream", "m-5-mini-20260115",
	"task-" + random, "sk-learn-pipeline-tutorial-2024", "hf_hub_download_timeout_seconds", "xai-grok-4-fast-reasoning",
	"npm_config_registry_timeout", "ls_model_name_and_provider", "github_repository_administration",
	"call_" + random[:24], "toolu_01" + random[:22], "550e8400-e29b-41d4-a716-446655440000",
	"the bearer of bad news", "Bearer authentication is common", "Basic information", "basic arithmetic", "Basic Auth",
	"max_tokens=100", "max_tokens: 4096", "key=value", "the key: patience", "token: the smallest unit", "token=hello",
	"Enter your password: it must be long", `input("Password: ") + name + "!"`, "if password == other",
	"for _, cookie := range jar", "secret = tls13.New(h)", "password: case-sensitive", "api_key: string", "the bearer responsibilities",
	`api_key=os.environ["KEY"]`, "api_key=api_key", "api_key=self.api_key", "API_KEY=$API_KEY", "api_key=None", "password=${PW}",
	"Authorization: required for all staff", "cookie: chocolate chip", "100% sure, 5%d", `C:\new\table`,
	"https://h.test:8080/a@b", "mailto:ann@h.test", "https://ann@h.test/", "https://h.test/?monkey=1&alt=sse",
	"-----BEGIN CERTIFICATE-----\n" + random + "\n-----END CERTIFICATE-----", "It starts -----BEGIN PRIVATE" + " KEY----- as a rule",
	random + random + "/AIza" + random[:30] + "+" + random, "ASIA PACIFIC", "eyJ" + random,
	`{"max_tokens":5,"key":"` + random + `","next_page_token":"` + random + `","token":"Hello","signature":"` + random + `"}`,
	`{"password":{"type":"string"},"required":["password","user"],"api_key":"","secret":null,"has_password":true}`,
	`{"thoughtSignature":"` + random + `","progressToken":"` + random + `","prior_authorization":"approved"}`,
}

func TestOrdinaryTextIsUntouched(t *testing.T) {
	var r Redactor
	r.Learn(random + "!")
	for _, s := range ordinary {
		for name, spell := range spellings {
			if got := r.Text(spell(s)); got != spell(s) {
				t.Errorf("%s: Text(%q) = %q", name, spell(s), got)
			}
		}
		for _, doc := range [][]byte{[]byte(s), []byte(quoteJSON(s))} {
			if got := r.JSON(doc); string(got) != string(doc) || len(doc) > 0 && &got[0] != &doc[0] {
				t.Errorf("JSON(%s) = %s, want the same slice", doc, got)
			}
		}
	}
}

func TestJSON(t *testing.T) {
	var r Redactor
	r.Add(regexp.MustCompile(`\b4000\d{4}\b`))
	r.Add(regexp.MustCompile(`^Zoë "Z" 😀$`))
	for _, c := range []struct{ why, in, want string }{
		{"layout and escapes stay", "{ \"a\" :\t\"\\u00e9\\/ sk-" + random + "\\n\" , \"n\":1.50 }\n", "{ \"a\" :\t\"\\u00e9\\/ §\\n\" , \"n\":1.50 }\n"},
		{"an escaped key", `"\u0073k\u002d` + random + `"`, `"§"`},
		{"an escaped name", `{"api\u005fkey":"x","b":"y"}`, `{"api\u005fkey":"§","b":"y"}`},
		{"a value ending in a backslash", `{"password":"a\"\\","b":"y"}`, `{"password":"§","b":"y"}`},
		{"a number", `{"password":-12.5e3,"n":7}`, `{"password":"§","n":7}`},
		{"a header map", `{"Authorization":["a","b"],"Accept":["c"]}`, `{"Authorization":["§","§"],"Accept":["c"]}`},
		{"secrecy ends with the object", `[{"password":"a"},"b"]`, `[{"password":"§"},"b"]`},
		{"a token that looks like one", `{"token":"` + random + `"}`, `{"token":"§"}`},
		{"nested JSON", `{"args":"{\"password\":\"a\\\\\",\"q\":\"b\"}"}`, `{"args":"{\"password\":\"§\",\"q\":\"b\"}"}`},
		{"a nested list", `"{\"password\":[\n\"a\"]}"`, `"{\"password\":[\n\"§\"]}"`},
		{"a nested number stays JSON", `{"args":"{\"card\":40001111}"}`, `{"args":"{\"card\":\"§\"}"}`},
		{"patterns see decoded text", `["Zo\u00eb \"Z\" \ud83d\ude00"]`, `["§"]`},
		{"patterns see keys and numbers", `{"40001111":40002222.5}`, `{"§":"§"}`},
		{"JSON Lines", "{\"secret\":\"a\"}\n\"b\"\n", "{\"secret\":\"§\"}\n\"b\"\n"},
		{"not JSON", `data: {"api_key":"a"} sk-` + random, `data: {"api_key":"§"} §`},
		{"clipped", `{"a":"sk-` + random, `{"a":"§`},
	} {
		in := []byte(c.in)
		if got, want := string(r.JSON(in)), strings.ReplaceAll(c.want, "§", Mask); got != want {
			t.Errorf("%s: JSON(%s)\n got %s\nwant %s", c.why, c.in, got, want)
		}
		if string(in) != c.in {
			t.Errorf("%s: JSON changed its argument", c.why)
		}
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct{ why, pattern, in, want string }{
		{"every match", `\d{3}`, "a 123 b 456", "a § b §"},
		{"the mask is no match", `[A-Z]{3,}`, "id ABC", "id §"},
		{"empty matches hide nothing", `x*`, "abxc", "ab§c"},
		{"overlap with a key", `id sk-Z`, "id sk-" + random, "§"},
		{"through escapes", `a<b`, `"a\u003cb"`, `"§"`},
		{"a match that masking uncovers", `\b\d\d`, "1234 x", "§§ x"},
		{"matches without end", `\ba`, "x " + strings.Repeat("a", 100), "§"},
	} {
		var r Redactor
		r.Add(nil)
		r.Add(regexp.MustCompile(c.pattern))
		if got, want := r.Text(c.in), strings.ReplaceAll(c.want, "§", Mask); got != want {
			t.Errorf("%s: Text(%q) = %q, want %q", c.why, c.in, got, want)
		}
	}
}

func TestOrdinaryTextDoesNotAllocate(t *testing.T) {
	var r Redactor
	if n := testing.AllocsPerRun(10, func() {
		r.Text("cite_sources")
		r.Text("agent:answer -> tool:cite_sources held in 2 of 3 runs. I see.")
	}); n != 0 {
		t.Errorf("%v allocations, want 0", n)
	}
}
