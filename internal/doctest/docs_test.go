package doctest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/testenv"
)

// files returns the text of the repository's files that have this extension, by path.
func files(t *testing.T, ext string) map[string]string {
	texts := map[string]string{}
	root := os.DirFS(testenv.Root())
	err := fs.WalkDir(root, ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.Name() == "node_modules" || d.Name() == ".git" && d.IsDir():
			return fs.SkipDir
		case filepath.Ext(path) == ext:
			b, err := fs.ReadFile(root, path)
			texts[path] = string(b)
			return err
		}
		return nil
	})
	if err != nil || len(texts) == 0 {
		t.Fatalf("found %d %s files: %v", len(texts), ext, err)
	}
	return texts
}

// flatten drops indentation, alignment and blank lines.
func flatten(code string) string {
	var b strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			b.WriteString("\n" + strings.Join(words, " "))
		}
	}
	return b.String() + "\n"
}

var goBlock = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")

func TestCodeInDocsIsCompiled(t *testing.T) {
	// A module zip leaves out the nested modules, where some of the code is.
	if _, err := os.Stat(filepath.Join(testenv.Root(), "internal", "interop")); err != nil {
		t.Skipf("this test needs a checkout: %v", err)
	}
	var sources []string
	for _, code := range files(t, ".go") {
		sources = append(sources, flatten(code))
	}
	blocks := 0
	for path, doc := range files(t, ".md") {
		for _, m := range goBlock.FindAllStringSubmatch(doc, -1) {
			blocks++
			block := flatten(m[1])
			if !slices.ContainsFunc(sources, func(code string) bool { return strings.Contains(code, block) }) {
				t.Errorf("%s has code that no Go file has:\n%s", path, m[1])
			}
		}
	}
	if blocks == 0 {
		t.Error("found no code in the docs")
	}
}

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```|`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	unspelt   = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	docs := files(t, ".md")
	for path, doc := range docs {
		for _, m := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(doc, ""), -1) {
			target := path
			if m[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(path), m[1]))
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(), target)); err != nil {
				t.Errorf("%s links to %s: %v", path, m[1], err)
			}
			if m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(docs[target], -1), func(h []string) bool {
				return strings.ReplaceAll(unspelt.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}) {
				t.Errorf("%s links to #%s, which is no heading of %s", path, m[2], target)
			}
		}
	}
}
