// Mutate makes small changes to Go files, one at a time, and lists those that no test notices.
// Run it from the top of the repository:
//
//	go run ./internal/mutate -tests ./assert,./internal/apitest topology.go assert/edge.go
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

var (
	tests   = flag.String("tests", "./assert,./internal/apitest", "the `packages` to test, quickest first")
	skip    = flag.String("skip", "Heap|Memory|StaysSmall|IsStable", "the `tests` to leave out, as for go test")
	timeout = flag.Duration("timeout", 30*time.Second, "how long a package's tests may take before the mutant counts as noticed")
)

func main() {
	flag.Parse()
	dir, err := os.MkdirTemp("", "mutate-")
	if err == nil {
		err = errors.Join(score(dir, flag.Args(), strings.Split(*tests, ",")), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func score(dir string, files, packages []string) error {
	mutants, err := build(dir, files, packages)
	if err != nil {
		return err
	}
	noticed := 0
	for n := range len(mutants) + 1 { // 0 is the code as it stands
		var failure error
		for i := 0; i < len(packages) && failure == nil; i++ {
			if failure, err = test(binary(dir, i), packages[i], n); err != nil {
				return err
			}
		}
		switch {
		case n == 0 && failure != nil:
			return fmt.Errorf("the tests fail with no mutant: %w", failure)
		case failure != nil:
			noticed++
		case n > 0:
			fmt.Printf("%s: %s\n", mutants[n-1].place, mutants[n-1].change)
		}
	}
	fmt.Printf("the tests noticed %d of %d mutants\n", noticed, len(mutants))
	return nil
}

func binary(dir string, i int) string { return filepath.Join(dir, fmt.Sprint(i, ".test")) }

// build compiles each package's tests into dir, over mutated copies of the files.
func build(dir string, files, packages []string) ([]mutant, error) {
	var p planter
	var errs []error
	write := func(text string) string {
		path := filepath.Join(dir, fmt.Sprint(len(errs)))
		errs = append(errs, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	replace := map[string]string{}
	for _, file := range files {
		src, err := p.plant(file)
		if err != nil {
			return nil, err
		}
		clause, _, _ := strings.Cut(src, "\n")
		replace[file] = write(src)
		replace[filepath.Join(filepath.Dir(file), "mutant_switches.go")] = write(clause + switches)
	}
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": replace})
	overlayPath := write(string(overlay))
	for i, pkg := range packages {
		cmd := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlayPath, "-o", binary(dir, i), pkg)
		cmd.Stderr = os.Stderr
		errs = append(errs, cmd.Run())
	}
	return p.mutants, errors.Join(errs...)
}

// test runs a package's tests with one mutant on, in a copy of its testdata, which a mutant might overwrite.
func test(binary, pkg string, n int) (failure, err error) {
	dir := binary + ".run"
	defer os.RemoveAll(dir)
	err = os.CopyFS(filepath.Join(dir, "testdata"), os.DirFS(filepath.Join(pkg, "testdata")))
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	defer cancel()
	// A mutant may allocate without end.
	cmd := exec.CommandContext(ctx, "sh", "-c", `ulimit -d 1500000 && exec "$@"`, "sh", binary, "-test.failfast", "-test.short", "-test.skip", *skip)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), fmt.Sprint("MUTANT=", n), "XDG_CACHE_HOME="+dir, "TMPDIR="+dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", pkg, err, out), nil
	}
	return nil, nil
}
