package transporttest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

func TestKeyInTheQueryAndTheError(t *testing.T) {
	const key, headerKey = "FAKEKEY0123456789", "HEADERKEY9876543210"
	ctx, tr := traced(t)
	rt := agenttrace.Transport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Query().Get("key") != key {
			t.Errorf("the server got %s", req.URL)
		}
		return nil, fmt.Errorf("%s refused %s", req.URL, headerKey)
	}))
	err := agenttrace.Do(ctx, agenttrace.Agent, "ask", func(ctx context.Context) error {
		req := post(ctx, geminiURL+"?key="+key+"&alt=sse", question)
		req.Header.Set("X-Goog-Api-Key", headerKey)
		_, err := (&http.Client{Transport: rt}).Do(req) //nolint:bodyclose // there is no response
		return err
	})
	if err == nil || !strings.Contains(err.Error(), key) {
		t.Fatalf("the caller got %v", err)
	}
	for name, out := range outputs(t, tr.Snapshot()) {
		if strings.Contains(out, key) || strings.Contains(out, headerKey) || !strings.Contains(out, "alt=sse") {
			t.Errorf("%s: %.2000s", name, out)
		}
	}
}

// The provider quotes the key back in a reply, in a tool call and in an error.
func TestKeyWhereverItIsAdded(t *testing.T) {
	const key = "FAKEKEY0123456789"
	provider := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp := respond(http.StatusOK, strings.NewReader(
			`data: {"choices":[{"delta":{"content":"is `+key[:8]+`"}}]}`+"\n\n"+
				`data: {"choices":[{"delta":{"content":"`+key[8:]+`","tool_calls":[{"function":{"name":"f","arguments":"{\"q\":\"`+key+`\"}"}}]}}]}`+"\n\n"+
				`data: {"error":{"message":"`+key+` has expired"}}`+"\n\n"))
		resp.Request = req
		return resp, nil
	})
	signing := func(base http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set("Authorization", "Bearer "+key)
			return base.RoundTrip(req)
		})
	}
	forgetful := roundTripFunc(func(*http.Request) (*http.Response, error) { return provider(nil) })
	for where, rt := range map[string]http.RoundTripper{
		"above":       signing(agenttrace.Transport(forgetful)),
		"below":       agenttrace.Transport(signing(provider)),
		"between two": agenttrace.Transport(signing(agenttrace.Transport(forgetful))),
	} {
		ctx, tr := traced(t)
		fetch(t, rt, post(ctx, chatURL, question))
		for name, out := range outputs(t, tr.Snapshot()) {
			if strings.Contains(out, key) || !strings.Contains(out, "has expired") {
				t.Errorf("added %s, %s: %.2000s", where, name, out)
			}
		}
	}
}

// outputs returns each form in which a trace that has a failed run leaves memory.
func outputs(t *testing.T, trace *agenttrace.Trace) map[string]string {
	all := map[string]string{"tree": trace.String()}
	for name, write := range map[string]func(io.Writer) error{"JSON": trace.WriteJSON, "OTLP": trace.WriteOTLP, "page": trace.WriteHTML} {
		var b strings.Builder
		if err := write(&b); err != nil {
			t.Fatal(err)
		}
		all[name] = b.String()
	}

	fake := testenv.Fake(t)
	assert.NoErrors(fake, trace)
	assert.Answered(fake, trace)
	assert.Output(fake, trace, "llm:*", "something else")
	all["failures"] = fake.Failures()

	t.Chdir(t.TempDir())
	t.Setenv("AGENTTRACE_UPDATE", "1")
	assert.Golden(t, trace, assert.WithPayloads())
	golden, err := os.ReadFile(filepath.Join("testdata", t.Name()+".golden"))
	if err != nil {
		t.Fatal(err)
	}
	all["golden"] = string(golden)
	return all
}

// The provider's own tools take their credentials in the request's body.
func TestKeyInTheBody(t *testing.T) {
	const key = "q7Zp2mXv9Lk4Rt8Wn3Bc"
	for _, tool := range []string{
		`{"authorization_token":"KEY"}`,
		`{"server_url":"https://mcp.test/?apiKey=KEY"}`,
		`{"authentication":{"type":"api_key","key":"KEY"}}`,
		`{"apiKeyConfig":{"apiKeyString":"KEY"}}`,
		`{"domain_secrets":[{"name":"A","value":"KEY"},{"name":"B","value":"KEY2"}]}`,
	} {
		ctx, tr := traced(t)
		body := `{"model":"m","tools":[` + strings.ReplaceAll(tool, "KEY", key) + `],"key":"kept1","value":"kept2"}`
		fetch(t, serving(answer), post(ctx, chatURL, body))
		kept := false
		for name, out := range outputs(t, tr.Snapshot()) {
			if kept = kept || strings.Contains(out, "kept1") && strings.Contains(out, "kept2"); strings.Contains(out, key) {
				t.Errorf("%s leaks in %s", tool, name)
			}
		}
		if !kept {
			t.Errorf("%s: the fields after it were masked", tool)
		}
	}
}
