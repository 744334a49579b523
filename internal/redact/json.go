package redact

import "strings"

// A scalar is a key, string or number in a JSON document.
type scalar struct {
	start, end int // inside the quotes, if it has any
	isNumber   bool
	secrecy    secrecy // of the field whose value it is, alone or in an array
}

// isCredential reports whether v, which decodes to text, is a credential by its field's name.
func (v scalar) isCredential(text string) bool {
	return v.secrecy.hides(text) && (!v.isNumber || v.secrecy >= secret)
}

// A credentialHolder is an object or array in which a field with an ordinary name is a credential.
type credentialHolder struct {
	field string
	end   byte // zero if there is no holder
}

// holderNamed knows those of Azure's data sources and OpenAI's containers. first begins the value.
func holderNamed(name string, first byte) credentialHolder {
	switch {
	case first == '{' && name == "authentication":
		return credentialHolder{"key", '}'}
	case first == '[' && name == "domain_secrets":
		return credentialHolder{"value", ']'}
	}
	return credentialHolder{}
}

// eachScalar calls visit for the scalars of doc in order. It reports whether doc held JSON tokens alone.
// It does not check how they nest, so it has no limit of depth and takes a sequence of documents too.
func eachScalar(doc string, visit func(scalar)) bool {
	field, arrays := public, 0
	var holder credentialHolder
	for i := 0; i < len(doc); {
		switch c := doc[i]; c {
		case '"':
			end := closingQuote(doc, i+1)
			if end < 0 {
				return false
			}
			v := scalar{start: i + 1, end: end, secrecy: field}
			if i = skipSpace(doc, end+1); at(doc, i) == ':' {
				name := backslashes.decode(doc[v.start:end])
				v.secrecy, field, arrays = public, secrecyOf(name), 0
				if h := holderNamed(name, at(doc, skipSpace(doc, i+1))); h.end != 0 {
					holder = h
				} else if holder.end != 0 && name == holder.field {
					field = secret
				}
			}
			visit(v)
			continue
		case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
			start := i
			for i < len(doc) && strings.IndexByte("0123456789+-.eE", doc[i]) >= 0 {
				i++
			}
			visit(scalar{start: start, end: i, isNumber: true, secrecy: field})
			continue
		case 't', 'f', 'n':
			end := skip(doc, i, lower, unlimited)
			if word := doc[i:end]; word != "true" && word != "false" && word != "null" {
				return false
			}
			i = end
			continue
		case '[':
			arrays++
		case ']':
			arrays--
		case ',':
			if arrays <= 0 {
				field = public
			}
		case '{', '}': // an object under "password" is a schema or a group of fields, each judged by its own name
			field = public
		case ':', ' ', '\t', '\r', '\n':
		default:
			return false
		}
		if doc[i] == holder.end {
			holder = credentialHolder{}
		}
		i++
	}
	return true
}

// closingQuote returns the place of the quote that ends the string starting at doc[i], or -1.
func closingQuote(doc string, i int) int {
	for {
		n := strings.IndexByte(doc[i:], '"')
		if n < 0 {
			return -1
		}
		before := doc[i : i+n]
		if slashes := n - len(strings.TrimRight(before, `\`)); slashes%2 == 0 {
			return i + n
		}
		i += n + 1
	}
}

// inJSON returns the spans of doc, sorted and apart, and whether doc is JSON.
func (f finder) inJSON(doc string) (spans []span, ok bool) {
	ok = eachScalar(doc, func(v scalar) {
		raw := doc[v.start:v.end]
		if v.secrecy == public && f.plainlySafe(raw) {
			return
		}
		text := backslashes.decode(raw)
		switch {
		case text == Mask:
		case v.isNumber:
			if v.isCredential(text) || len(f.inText(text)) > 0 {
				spans = append(spans, span{start: v.start, end: v.end, quoting: 1})
			}
		case v.isCredential(text):
			spans = append(spans, span{start: v.start, end: v.end})
		default:
			for _, sp := range backslashes.locate(raw, f.inString(text)) {
				spans = append(spans, span{v.start + sp.start, v.start + sp.end, sp.quoting})
			}
		}
	})
	return spans, ok
}
