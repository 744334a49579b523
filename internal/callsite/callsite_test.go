package callsite

import "testing"

func TestIsOwn(t *testing.T) {
	for _, tc := range []struct {
		function, file string
		want           bool
	}{
		{"main.answer", "/src/app/main.go", true},
		{"app/agent.Answer.func1", "app/agent/answer.go", true},
		{"github.com/agenttrace/agenttrace_test.Example", "/src/agenttrace/example_test.go", true},
		{"github.com/agenttrace/agenttrace.Do", "/src/agenttrace/span.go", false},
		{"example.com/sdk.(*Client).Chat", "/go/pkg/mod/example.com/sdk@v1.2.0/chat.go", false},
		{"example.com/sdk.(*Client).Chat", "/src/app/vendor/example.com/sdk/chat.go", false},
		{"app/auth.signer.RoundTrip", "/src/app/auth/signer.go", false},
		{"net/http.(*Client).Do", "/go/src/net/http/client.go", false},
		{"iter.Pull2[...].func1", "/go/src/iter/iter.go", false},
		{"runtime.goexit", "/go/src/runtime/asm_amd64.s", false},
	} {
		if got := isOwn(tc.function, tc.file); got != tc.want {
			t.Errorf("%s in %s: got %v", tc.function, tc.file, got)
		}
	}
}
