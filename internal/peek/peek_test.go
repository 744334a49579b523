package peek

import (
	"errors"
	"io"
	"slices"
	"testing"
)

type inner struct{ N uint8 }

type sample struct {
	*inner
	Name   string
	Err    error
	Items  []*inner
	hidden int
}

func (s *sample) First() *inner { return s.Items[0] }
func (s *sample) Nth(int) int   { return s.hidden }

func TestReads(t *testing.T) {
	v := Of(&sample{Name: "a", Err: io.EOF, Items: []*inner{{7}, nil}})
	items := slices.Collect(v.Field("Items").Items())
	if v.Field("Name").Text() != "a" || !errors.Is(v.Field("Err").Err(), io.EOF) || v.Result("First").Field("N").Int() != 7 {
		t.Error("a field or a result is wrong")
	}
	if len(items) != 2 || items[1].Or(items[0]).Field("N").Int() != 7 {
		t.Errorf("the items are %v", items)
	}
}

func TestWhatIsNotThereReadsAsZero(t *testing.T) {
	var loop any
	loop = &loop
	v := Of(&sample{hidden: 1})
	for name, missing := range map[string]Value{
		"nil": Of(nil), "a nil pointer": Of((*sample)(nil)).Result("First"), "no such field": v.Field("Name", "X"),
		"unexported": v.Field("hidden"), "under a nil pointer": v.Field("N"), "a method with arguments": v.Result("Nth"),
		"a pointer to itself": Of(loop).Field("Name"),
	} {
		if missing.Exists() || missing.Text() != "" || missing.Int() != 0 || missing.Any() != nil || missing.Err() != nil {
			t.Errorf("%s reads as something", name)
		}
	}
}
