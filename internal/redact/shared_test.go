package redact

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/testenv"
)

// TestRealTrafficIsUntouched guards against masking too much: the recordings hold ids, signatures and base64, but no credentials.
func TestRealTrafficIsUntouched(t *testing.T) {
	var r Redactor
	size := 0
	err := filepath.WalkDir(testenv.Shared(t)+string(filepath.Separator), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasPrefix(filepath.Ext(path), ".json") {
			return err
		}
		data, err := os.ReadFile(path)
		size += len(data)
		for line := range bytes.Lines(data) {
			for _, got := range []string{string(r.JSON(line)), r.Text(string(line))} {
				if got != string(line) {
					before, _, _ := strings.Cut(got, Mask)
					t.Errorf("%s: masked in %s", path, line[max(0, len(before)-60):min(len(line), len(before)+60)])
				}
			}
		}
		return err
	})
	if err != nil || size == 0 {
		t.Fatalf("read %d bytes: %v", size, err)
	}
	t.Logf("%d bytes", size)
}
