package redact

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"
)

func TestLearntSecretInEverySpelling(t *testing.T) {
	for _, secret := range []string{"FAKEKEY0123456789", `a/b+c="d" <é😀>&`, `back\nslash%41`, "correct horse battery"} {
		var r Redactor
		r.Learn(secret)
		for _, spelt := range []string{
			secret, url.QueryEscape(secret), url.PathEscape(secret), url.QueryEscape(url.PathEscape(secret)),
			strings.Trim(quoteJSON(secret), `"`), strings.Trim(fmt.Sprintf("%+q", secret), `"`),
		} {
			if got, want := r.Text("x"+spelt+"y"), "x"+Mask+"y"; got != want {
				t.Errorf("Text of %q spelt %q = %q", secret, spelt, got)
			}
			if got, want := string(r.JSON([]byte(quoteJSON(spelt)))), quoteJSON(Mask); got != want {
				t.Errorf("JSON of %q spelt %q = %s", secret, spelt, got)
			}
		}
	}
}

func TestLearntSecretAcrossChunks(t *testing.T) {
	var r Redactor
	r.Learn(random)
	for n := searchChunk - len(random) - minSecret; n < searchChunk+2*minSecret; n++ {
		pad := strings.Repeat(" ", n)
		if r.Text(pad+random) != pad+Mask {
			t.Fatalf("missed a secret at offset %d", n)
		}
	}
}

func TestPlaceholdersAreNotLearnt(t *testing.T) {
	var r Redactor
	for _, s := range []string{"", "x", "test", "ollama", "EMPTY", "password", "Anything", "placeholder", "lm-studio", "not-needed", Mask} {
		r.Learn(s)
		if text := "a " + s + " here"; r.Text(text) != text {
			t.Errorf("learnt the placeholder %q", s)
		}
	}
}

func TestLearnRequest(t *testing.T) {
	newRequest := func() *http.Request {
		req := httptest.NewRequestWithContext(t.Context(), "POST", "https://ann:hidden-01@h.test/v1?key=hidden%2F02&alt=visible-01", nil)
		req.Header = http.Header{
			"Authorization": {
				"Bearer hidden-03", "hidden-04",
				"AWS4-HMAC-SHA256 Credential=hidden-05/20260115/visible-02, SignedHeaders=content-type;host, Signature=hidden-06",
			},
			"Proxy-Authorization":  {"Basic " + base64.StdEncoding.EncodeToString([]byte("visible-03:hidden-07"))},
			"X-Api-Key":            {"hidden-08"},
			"x-goog-api-key":       {"hidden-09"},
			"Api-Key":              {"hidden-10"},
			"X-Amz-Security-Token": {"hidden-11"},
			"Helicone-Auth":        {"Bearer hidden-12"},
			"X-Functions-Key":      {"hidden-13"},
			"X-Bf-Vk":              {"hidden-18"},
			"Cookie":               {"theme=dark-mode; sid=hidden-14"},
			"Idempotency-Key":      {"visible-04"},
			"Anthropic-Version":    {"visible-05"},
		}
		return req
	}
	var r Redactor
	req := newRequest()
	r.LearnRequest(req, []byte(`{"model":"visible-06","key":"visible-07","mcp_servers":[{"authorization_token":"hidden\u002d15"}],
		"headers":{"Authorization":"Bearer hidden-16"},"properties":{"password":{"title":"visible-08"}}}`))
	if fresh := newRequest(); !reflect.DeepEqual(req.Header, fresh.Header) || req.URL.String() != fresh.URL.String() {
		t.Error("the request was changed")
	}
	form := &http.Request{Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}}
	r.LearnRequest(form, []byte("client_id=visible-09&client_secret=hidden-17"))
	r.LearnRequest(nil, nil)

	for i := 1; i <= 18; i++ {
		hidden, visible := fmt.Sprintf("hidden-%02d", i), fmt.Sprintf("visible-%02d dark-mode content-type", i)
		if i == 2 {
			hidden = "hidden/02"
		}
		if got, want := r.Text(hidden+" "+visible), Mask+" "+visible; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var r Redactor
	const n = 3*generationSize + 10
	nth := func(i int) string { return fmt.Sprintf("credential-%07d", i) }
	for i := range n {
		r.Learn(nth(i))
		if i%1000 == 0 {
			r.Learn("still-in-use")
		}
	}
	if held := len(r.learnt.newer.hashes) + len(r.learnt.older.hashes); held > 2*generationSize {
		t.Errorf("holds %d secrets", held)
	}
	for i := n - generationSize + 100; i < n; i++ {
		if r.Text(nth(i)) != Mask {
			t.Fatalf("forgot recent secret %d", i)
		}
	}
	if r.Text("still-in-use") != Mask {
		t.Error("forgot a secret that is still in use")
	}
}

func TestConcurrentUse(t *testing.T) {
	var r Redactor
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			r.Add(regexp.MustCompile(fmt.Sprintf("user%d", g)))
			for i := range 100 {
				secret := fmt.Sprintf("hidden-%d-%03d", g, i)
				r.Learn(secret)
				if got := r.Text(fmt.Sprintf("user%d %s", g, secret)); got != Mask+" "+Mask {
					t.Errorf("got %q", got)
				}
			}
		})
	}
	wg.Wait()
}
