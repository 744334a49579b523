package apitest

import (
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	at "github.com/agenttrace/agenttrace"
)

func traced(opts ...at.Option) (context.Context, *at.Tracer) {
	tr := at.New(opts...)
	return at.NewContext(context.Background(), tr), tr
}

func all(src interface{ Snapshot() *at.Trace }) at.Runs { return src.Snapshot().Runs(at.Filter{}) }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func sameText(t *testing.T, got, want string) {
	t.Helper()
	if got, want := strings.Trim(got, "\n"), strings.Trim(want, "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func wantProblems(t *testing.T, src interface{ Snapshot() *at.Trace }, want ...string) {
	t.Helper()
	var got []string
	for _, p := range src.Snapshot().Problems() {
		got = append(got, p.String())
	}
	equal(t, "problems", got, want)
}

func permutations[T any](list []T, visit func([]T)) {
	var permute func(from int)
	permute = func(from int) {
		if from == len(list) {
			visit(list)
		}
		for i := from; i < len(list); i++ {
			list[from], list[i] = list[i], list[from]
			permute(from + 1)
			list[from], list[i] = list[i], list[from]
		}
	}
	permute(0)
}
