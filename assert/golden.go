package assert

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/atomicfile"
	"github.com/agenttrace/agenttrace/internal/text"
)

// A GoldenOption changes where [Golden] keeps its file, or what the file holds.
type GoldenOption func(*goldenOptions)

type goldenOptions struct {
	name                     string
	usage, payloads, ordered bool
}

// Named keeps the file at testdata/<name>.golden, in place of the test's name.
// Use it for a second golden file in one test.
func Named(name string) GoldenOption { return func(o *goldenOptions) { o.name = name } }

// WithUsage adds each run's model and token counts. It leaves out the cost,
// which would change with the price table.
func WithUsage() GoldenOption { return func(o *goldenOptions) { o.usage = true } }

// WithPayloads adds each run's input, output and error text. For a model call
// it adds the conversation, without the ids of its tool calls.
func WithPayloads() GoldenOption { return func(o *goldenOptions) { o.payloads = true } }

// Ordered keeps siblings in start order and adds the back-edges. Runs in one
// [agenttrace.Parallel] group, and the tool calls of one model turn, are still sorted.
func Ordered() GoldenOption { return func(o *goldenOptions) { o.ordered = true } }

// Golden compares the run tree and the topology's edges with the file
// testdata/<test name>.golden. By default the file holds nothing that
// scheduling, ids or clocks can change.
//
// Golden writes the file instead when AGENTTRACE_UPDATE=1, or when the test
// binary has an -update flag of its own that is set. A missing file fails.
func Golden(t testing.TB, src Source, opts ...GoldenOption) bool {
	t.Helper()
	var o goldenOptions
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	if o.name == "" {
		o.name = t.Name()
	}
	path := goldenPath(o.name)
	return check(t, src, filepath.ToSlash(path), func(s subject) *failure {
		if f := s.incomplete(); f != nil {
			return f
		}
		got := s.goldenLines(o)
		file, err := os.ReadFile(path)
		want := splitGolden(string(file))
		switch {
		case err == nil && slices.Equal(withoutBlanks(want), withoutBlanks(got)):
			return nil
		case updating():
			if err := atomicfile.Write(path, []byte(strings.Join(got, "\n")+"\n")); err != nil {
				return s.fail("cannot be written: %v", err)
			}
			t.Logf("wrote %s", s.claim)
			return nil
		case errors.Is(err, fs.ErrNotExist):
			return s.fail("does not exist; to create it, run the test with AGENTTRACE_UPDATE=1")
		case err != nil:
			return s.cannot("%v", err)
		}
		return s.goldenMismatch(want, got)
	})
}

func updating() bool {
	on, _ := strconv.ParseBool(os.Getenv("AGENTTRACE_UPDATE"))
	if f := flag.Lookup("update"); f != nil && !on {
		on, _ = strconv.ParseBool(f.Value.String())
	}
	return on
}

// goldenPath makes a directory of each parent test. It escapes what any common
// file system or the go command would refuse, so distinct names stay distinct.
func goldenPath(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		var b strings.Builder
		for at, c := range []byte(part) {
			if c < ' ' || strings.IndexByte("%<>:\"\\|?*'`;\x7f", c) >= 0 || c == '.' && at == len(part)-1 {
				fmt.Fprintf(&b, "%%%02X", c)
			} else {
				b.WriteByte(c)
			}
		}
		if parts[i] = b.String(); part == "" {
			parts[i] = "%"
		}
	}
	return filepath.Join("testdata", filepath.Join(parts...)+".golden")
}

// splitGolden undoes what editors and checkouts add: a BOM, CRs and trailing spaces.
func splitGolden(file string) []string {
	lines := strings.Split(strings.TrimRight(strings.TrimPrefix(file, "\ufeff"), " \t\r\n"), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t\r")
	}
	return lines
}

func withoutBlanks(lines []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "" })
}

func (s subject) goldenMismatch(want, got []string) *failure {
	first := slices.IndexFunc(want, func(line string) bool { return line != "" })
	if first < 0 {
		return s.cannot("the file is empty; to fill it, run the test with AGENTTRACE_UPDATE=1")
	}
	version, ours := strings.CutPrefix(want[first], goldenFormat)
	if !ours {
		return s.cannot("line %d: want %q; the file is damaged, is not UTF-8, or is no golden file of ours", first+1, got[0])
	}
	if version, _, _ = strings.Cut(version, " "); version != goldenVersion {
		return s.cannot("line %d: the file has format version %s, and this release of agenttrace reads version %s", first+1, version, goldenVersion)
	}
	f := s.fail("does not match the trace")
	if want[first] != got[0] {
		f.details = append(f.details, "the file was written with other options")
	}
	was, wasCalls := goldenEdges(want)
	now, nowCalls := goldenEdges(got)
	for _, edge := range was {
		if calls, ok := nowCalls[edge]; !ok {
			f.details = append(f.details, "edge gone: "+edge)
		} else if calls != wasCalls[edge] {
			f.details = append(f.details, fmt.Sprintf("count %s -> %s: %s", wasCalls[edge], calls, edge))
		}
	}
	for _, edge := range now {
		if _, ok := wasCalls[edge]; !ok {
			f.details = append(f.details, "new edge: "+edge)
		}
	}
	if len(f.details) == 0 {
		f.details = []string{"the edges are the same, and the runs differ"}
	}
	f.diff = append([]string{"diff (- file, + trace):"}, text.Diff(want, got)...)
	f.advice = "if the change is intended, run the test with AGENTTRACE_UPDATE=1"
	return f
}

// goldenEdges reads back the edges of a file, and their counts.
func goldenEdges(lines []string) (edges []string, calls map[string]string) {
	calls = map[string]string{}
	start := slices.Index(lines, edgesHeading)
	if start < 0 {
		return nil, calls
	}
	for _, line := range lines[start:] {
		if edge, count, ok := strings.CutLast(line, " ×"); ok {
			edges, calls[edge] = append(edges, edge), count
		}
	}
	return edges, calls
}
