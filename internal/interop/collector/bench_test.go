package collector_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// repeated returns one export request that holds the traces of a file many times, each under new
// ids and a minute after the last. Size 0 gives one copy.
func repeated(b *testing.B, path string, size int) []byte {
	file, err := os.ReadFile(path)
	if err != nil {
		b.Fatal(err)
	}
	var resources []string
	for line := range strings.Lines(string(file)) {
		line = strings.TrimPrefix(strings.TrimSpace(line), `{"resourceSpans":[`)
		resources = append(resources, strings.TrimSuffix(line, "]}"))
	}
	one := strings.Join(resources, ",")
	idStart := regexp.MustCompile(`((?:traceId|[sS]panId)":")[0-9a-f]{6}`)
	seconds := regexp.MustCompile(`UnixNano":"\d{10}`)
	copies := make([]string, max(size/len(one), 1))
	for i := range copies {
		copies[i] = idStart.ReplaceAllString(one, fmt.Sprintf("${1}%06x", i))
		copies[i] = seconds.ReplaceAllStringFunc(copies[i], func(match string) string {
			n, _ := strconv.Atoi(match[len(match)-10:])
			return match[:len(match)-10] + strconv.Itoa(n+60*i)
		})
	}
	return []byte(`{"resourceSpans":[` + strings.Join(copies, ",") + "]}")
}

// BenchmarkRead times Read, which also maps spans to runs and builds the trace, against the
// collector's decoder on the same file of each library's spans.
func BenchmarkRead(b *testing.B) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Shared(b, "conformance", "otlp"), "*.json*"))
	for _, path := range paths {
		if strings.HasSuffix(path, ".want.json") {
			continue
		}
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		b.Run(name+"/as_recorded", func(b *testing.B) { compare(b, repeated(b, path, 0)) })
		b.Run(name+"/8MB", func(b *testing.B) { compare(b, repeated(b, path, 8<<20)) })
	}
	b.Run("WriteOTLP", func(b *testing.B) { compare(b, otlp(b, randomTrace(1, 10_000))) })
}

// compare alternates the two, so that a busy machine slows both alike.
func compare(b *testing.B, file []byte) {
	var ours, theirs time.Duration
	for b.Loop() {
		start := time.Now()
		_, ourErr := agenttrace.Read(bytes.NewReader(file))
		middle := time.Now()
		_, theirErr := new(ptrace.JSONUnmarshaler).UnmarshalTraces(file)
		ours, theirs = ours+middle.Sub(start), theirs+time.Since(middle)
		if err := errors.Join(ourErr, theirErr); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*len(file))/1e6/ours.Seconds(), "our-MB/s")
	b.ReportMetric(float64(theirs)/float64(ours), "times-as-fast")
}
