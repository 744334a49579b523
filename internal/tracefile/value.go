package tracefile

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// readTime reads a timestamp: ISO 8601, in UTC unless it has an offset, or a number since 1970.
// Null and "" give the zero time.
func readTime(s *jsonscan.Scanner) time.Time {
	var text []byte
	if s.Peek() == jsonscan.Number {
		text = s.Raw()
	} else {
		text = s.Bytes()
	}
	var t time.Time
	ok := len(text) == 0 || t.UnmarshalText(text) == nil
	if !ok {
		t, ok = parseISO(string(text))
	}
	if !ok {
		t, ok = parseEpoch(string(text))
	}
	switch {
	case ok && (t.IsZero() || time.Unix(0, t.UnixNano()).Equal(t)):
		return t.UTC()
	case s.Lenient:
	case ok:
		s.Fail(fmt.Sprintf("found %.40q, want a time in the years 1678 to 2261", text))
	default:
		s.Fail(fmt.Sprintf("found %.40q, want a time such as 2026-01-31T09:30:00Z", text))
	}
	return time.Time{}
}

func parseISO(text string) (time.Time, bool) {
	const date = len(time.DateOnly)
	if len(text) <= date || text[4] != '-' || !strings.Contains("Tt ", text[date:date+1]) {
		return time.Time{}, false
	}
	clock := strings.ReplaceAll(strings.ToUpper(text[date+1:]), " ", "")
	text = text[:date] + " " + strings.TrimSuffix(clock, "UTC")
	for _, zone := range []string{"Z07:00", "", "Z0700", "Z07"} {
		if t, err := time.Parse(time.DateTime+zone, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// parseEpoch tells seconds, milliseconds, microseconds and nanoseconds apart by their size,
// which is right for any time since 1974.
func parseEpoch(text string) (time.Time, bool) {
	if strings.ContainsAny(text, "eE") {
		if f, err := strconv.ParseFloat(text, 64); err == nil && f < math.MaxInt64 {
			text = strconv.FormatFloat(f, 'f', -1, 64)
		}
	}
	whole, fraction, _ := strings.Cut(text, ".")
	n, err := strconv.ParseUint(whole, 10, 63)
	billionths, err2 := strconv.ParseUint((fraction + "000000000")[:9], 10, 63)
	if err != nil || err2 != nil {
		return time.Time{}, false
	}
	perSecond := uint64(1)
	for n/perSecond >= 1e11 {
		perSecond *= 1000
	}
	return time.Unix(int64(n/perSecond), int64((n%perSecond*1e9+billionths)/perSecond)), true
}

// readPayload returns a compact copy of the next value, or nil for null.
func readPayload(s *jsonscan.Scanner) []byte {
	if s.Null() {
		return nil
	}
	return compact(s.Raw())
}

func compact(value []byte) []byte {
	if len(value) == 0 {
		return nil
	}
	return jsonscan.AppendCompact(make([]byte, 0, len(value)), value)
}

// readText reads a string, or any other value as its JSON text. Null gives "".
func readText(s *jsonscan.Scanner) string {
	if s.Peek() == jsonscan.String {
		return s.Str()
	}
	return string(readPayload(s))
}

func readStrings(s *jsonscan.Scanner) []string {
	var list []string
	for range s.Array() {
		list = append(list, readText(s))
	}
	return list
}

// readMeta reads an object as text values, leaving out the nulls.
func readMeta(s *jsonscan.Scanner) map[string]string {
	var meta map[string]string
	for key := range s.Object() {
		if s.Null() {
			continue
		}
		if meta == nil {
			meta = map[string]string{}
		}
		meta[string(key)] = readText(s)
	}
	return meta
}

// words keeps one copy of each name that a file repeats.
type words map[string]string

func (w words) read(s *jsonscan.Scanner) string {
	const most = 1 << 14
	b := s.Bytes()
	word, ok := w[string(b)]
	if !ok {
		if word = string(b); len(w) < most {
			w[word] = word
		}
	}
	return word
}

// member returns the value at a path of keys, or nil. The key "0" also stands for an array's first element.
func member(value []byte, path ...string) []byte {
	for _, key := range path {
		if key == "0" && len(value) > 0 && value[0] == '[' {
			value = value[1:]
			continue
		}
		s := jsonscan.NewLenient(value)
		if !s.Find(key) {
			return nil
		}
		value = value[s.Offset():]
	}
	if len(value) == 0 || value[0] == 'n' || value[0] == ']' {
		return nil
	}
	return jsonscan.New(value).Raw()
}

// textAt returns the string at a path of keys, or "".
func textAt(value []byte, path ...string) string {
	if value = member(value, path...); value == nil {
		return ""
	}
	return jsonscan.NewLenient(value).Str()
}

func firstOf(values ...[]byte) []byte {
	for _, v := range values {
		if v != nil {
			return v
		}
	}
	return nil
}
