package tracefile

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/redact"
)

// A Masker masks the secrets in what is about to be written to one file.
type Masker struct {
	redactor *redact.Redactor
	ids      map[string]string // those that could not be written as they are
}

// NewMasker returns a Masker for one file.
func NewMasker(r *redact.Redactor) *Masker { return &Masker{r, map[string]string{}} }

// ID masks an id, and keeps it distinct from others that mask alike.
func (m *Masker) ID(id string) string {
	clean := strings.ToValidUTF8(m.text(id), "\uFFFD")
	if clean == id {
		return id
	}
	if _, ok := m.ids[id]; !ok {
		m.ids[id] = clean + "#" + strconv.Itoa(len(m.ids)+1)
	}
	return m.ids[id]
}

// Trace returns what belongs to no run of t, masked.
func (m *Masker) Trace(t *Trace) *Trace {
	masked := &Trace{Dropped: t.Dropped, Servers: map[string][]string{}}
	for server, tools := range t.Servers {
		server = m.text(server)
		all := append(masked.Servers[server], m.texts(tools)...)
		slices.Sort(all)
		masked.Servers[server] = all
	}
	for _, p := range t.Problems {
		masked.Problems = append(masked.Problems, Problem{m.text(p.Kind), m.ID(p.RunID), m.text(p.Text)})
	}
	return masked
}

// Run masks all of r but its ids. Messages, documents and notes are changed in place,
// and the rest is replaced.
func (m *Masker) Run(r *Run) {
	m.each(&r.Name, &r.Err, &r.Model, &r.Server, &r.Caller, &r.Invalid)
	r.Input, r.Output = m.json(r.Input), m.json(r.Output)
	r.Tags, r.Meta = m.texts(r.Tags), m.meta(r.Meta)
	m.messages(r.Prompt)
	m.messages(r.Reply)
	for i := range r.Documents {
		doc := &r.Documents[i]
		m.each(&doc.ID, &doc.Content)
		doc.Meta = m.meta(doc.Meta)
	}
	for i := range r.Notes {
		note := &r.Notes[i]
		m.each(&note.Type, &note.Name)
		note.Input, note.Output = m.json(note.Input), m.json(note.Output)
	}
}

func (m *Masker) messages(list []Message) {
	for i := range list {
		turn := &list[i]
		m.each(&turn.Role, &turn.Content, &turn.ToolCallID, &turn.FinishReason)
		for j := range turn.ToolCalls {
			call := &turn.ToolCalls[j]
			m.each(&call.ID, &call.Name)
			call.Args = m.json(call.Args)
		}
	}
}

func (m *Masker) text(s string) string {
	if s == "" {
		return ""
	}
	return m.redactor.Text(s)
}

func (m *Masker) json(value []byte) []byte {
	if len(value) == 0 {
		return nil
	}
	return m.redactor.JSON(value)
}

func (m *Masker) each(fields ...*string) {
	for _, field := range fields {
		*field = m.text(*field)
	}
}

func (m *Masker) texts(list []string) []string {
	list = slices.Clone(list)
	for i, s := range list {
		list[i] = m.text(s)
	}
	return list
}

// meta masks metadata as a JSON object, since a key such as "api_key" is what gives some values away.
func (m *Masker) meta(meta map[string]string) map[string]string {
	if len(meta) == 0 {
		return nil
	}
	masked := make(map[string]string, len(meta))
	var item []byte
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		item = append(jsonscan.AppendString(append(item[:0], '{'), key), ':')
		item = append(jsonscan.AppendString(item, meta[key]), '}')
		s := jsonscan.New(m.json(item))
		for key := range s.Object() {
			masked[string(key)] = s.Str()
		}
	}
	return masked
}
