package redact

import (
	"net/http"
	"net/url"
	"strings"
)

// Learn makes r mask secret wherever it appears, escaped or not.
// It ignores a placeholder: anything under 8 bytes, or a plain word, whose masking would spoil ordinary text.
// r remembers at least the 32,768 secrets it was most recently given.
func (r *Redactor) Learn(secret string) {
	secret = strings.TrimSpace(secret)
	if len(secret) < minSecret || len(secret) > maxSecret || isPlaceholder(secret) {
		return
	}
	r.learnt.add(secret)
	if strings.Contains(secret, " ") {
		r.learnt.add(strings.ReplaceAll(secret, " ", "+")) // as a form or query spells it
	}
}

func isPlaceholder(s string) bool {
	switch s {
	case "lm-studio", "not-needed", "not-required", "not-used", "not_needed", "not needed":
		return true
	}
	isWord := is(s, 0, letter) && (skip(s, 1, lower, unlimited) == len(s) || skip(s, 0, upper, unlimited) == len(s))
	return isWord && len(s) < 12 || strings.Contains(s, Mask)
}

// LearnRequest learns the credentials in req's headers and URL, and in body, which is JSON or a form.
// It changes nothing in req and does not read req.Body. Either argument may be nil.
func (r *Redactor) LearnRequest(req *http.Request, body []byte) {
	if req != nil {
		for name, values := range req.Header {
			r.learnHeader(name, values)
		}
		if u := req.URL; u != nil {
			password, _ := u.User.Password()
			r.learnLogin(u.User.Username(), password)
			r.learnQuery(u.RawQuery)
		}
	}
	doc := string(body)
	if req != nil && strings.HasPrefix(req.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		r.learnQuery(doc)
	}
	eachScalar(doc, func(v scalar) {
		if v.secrecy < ambiguous {
			return
		}
		if text := backslashes.decode(doc[v.start:v.end]); v.isCredential(text) {
			r.learnValue(v.secrecy, text)
		}
	})
}

func (r *Redactor) learnHeader(name string, values []string) {
	c := secrecyOf(name)
	if c == public && !isKeyHeader(name) {
		return
	}
	for _, v := range values {
		r.learnValue(c, v)
	}
}

// isKeyHeader reports whether name is a gateway's own key header, such as X-Functions-Key.
func isKeyHeader(name string) bool {
	if strings.EqualFold(name, "x-bf-vk") { // Bifrost's virtual key
		return true
	}
	if len(name) < len("-key") || !strings.EqualFold(name[len(name)-len("-key"):], "-key") {
		return false
	}
	name = strings.ToLower(name)
	for _, use := range [...]string{"idempotency", "websocket", "cache", "partition", "routing"} {
		if strings.Contains(name, use) {
			return false
		}
	}
	return true
}

func (r *Redactor) learnValue(c secrecy, value string) {
	scheme, credential, spaced := strings.Cut(strings.TrimSpace(value), " ")
	switch {
	case c == cookie:
		r.learnParameters(value)
	case strings.HasPrefix(scheme, "AWS4-"):
		r.learnParameters(credential)
	case spaced && (c == withScheme || isScheme(scheme)):
		r.Learn(credential)
		if strings.EqualFold(scheme, "Basic") {
			user, password, _ := basicLogin(credential)
			r.learnLogin(user, password)
		}
	default:
		r.Learn(value)
	}
}

// learnParameters learns the random-looking values in a list such as a=1; b=2.
func (r *Redactor) learnParameters(list string) {
	for pair := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ';' || c == ',' }) {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if name == "Credential" {
			value, _, _ = strings.Cut(value, "/") // AWS puts the date and region after the key id
		}
		if value = strings.Trim(value, `"`); looksRandom(value, minSecret) {
			r.Learn(value)
		}
	}
}

func (r *Redactor) learnLogin(user, password string) {
	if password == "" && looksRandom(user, 16) {
		password = user // some services take the key as the user's name
	}
	r.Learn(password)
}

func (r *Redactor) learnQuery(query string) {
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if secrecyOf(percents.decode(name)) == public {
			continue
		}
		r.Learn(value)
		if plain, err := url.QueryUnescape(value); err == nil && plain != value {
			r.Learn(plain)
		}
	}
}
