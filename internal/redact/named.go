package redact

import "strings"

// A secrecy is what the name of a field, parameter or header says about its value.
type secrecy uint8

const (
	public     secrecy = iota
	inQuery            // a credential in a URL, and ordinary anywhere else: key, sig
	signature          // also a credential after an equals sign; models' reasoning has signatures that replay needs
	ambiguous          // a credential if it looks like one: token
	cookie             // a credential if it has the form name=value
	secret             // a credential: api_key, password
	withScheme         // a credential, perhaps after a word such as Bearer
)

// secrecyOf judges a name by its ending, whatever its case and word separators.
func secrecyOf(name string) secrecy {
	var buf [32]byte
	n := len(buf)
	if !is(name, len(name)-1, letter) {
		return public
	}
	for i := len(name) - 1; i >= 0 && n > 0; i-- {
		if is(name, i, alnum) {
			n--
			buf[n] = name[i] | lowerBit
			if tail := buf[n:]; len(tail) == 3 && !endsSecretName(tail) {
				return public
			}
		} else if !is(name, i, joiner|dot|blank) {
			return public
		}
	}
	folded := buf[n:]
	endsIn := func(endings ...string) bool {
		for _, e := range endings {
			if len(folded) >= len(e) && string(folded[len(folded)-len(e):]) == e {
				return true
			}
		}
		return false
	}
	switch string(folded) {
	case "key", "sig":
		return inQuery
	case "authorization", "proxyauthorization", "xauthorization", "httpauthorization":
		return withScheme
	case "cookie", "setcookie":
		return cookie
	case "idtoken", "apikeystring":
		return secret
	}
	switch {
	case endsIn("key"):
		if endsIn("apikey", "secretkey", "accesskey", "privatekey", "subscriptionkey", "accountkey", "masterkey",
			"signingkey", "encryptionkey", "authkey") {
			return secret
		}
	case endsIn("token"):
		if endsIn("accesstoken", "refreshtoken", "authtoken", "authorizationtoken", "apitoken", "sessiontoken",
			"securitytoken", "bearertoken", "bottoken", "privatetoken", "secrettoken") {
			return secret
		}
		if !endsIn("pagetoken", "nexttoken", "paginationtoken", "pagingtoken", "continuationtoken", "cursortoken", "skiptoken",
			"synctoken", "deltatoken", "resumetoken", "progresstoken", "idempotencytoken", "requesttoken") {
			return ambiguous
		}
	case endsIn("password", "passwd", "passphrase", "secret"):
		return secret
	case endsIn("signature"):
		return signature
	case endsIn("auth", "authorization", "credential", "credentials"):
		return ambiguous
	}
	return public
}

// endsSecretName reports whether three letters end any name that secrecyOf knows. Most fields fail it, and so cost little.
func endsSecretName(tail []byte) bool {
	switch string(tail) {
	case "key", "sig", "ion", "kie", "ken", "ord", "swd", "ase", "ret", "ure", "uth", "ial", "als", "ing":
		return true
	}
	return false
}

// hides reports whether a field with such a name and the given string value holds a credential.
func (c secrecy) hides(value string) bool {
	switch c {
	case ambiguous:
		return looksRandom(value, 16)
	case cookie:
		return strings.Contains(value[:min(len(value), glance)], "=")
	}
	return c >= secret && value != ""
}

// namedValue matches the value after the colon or equals sign at s[sep], if the name before it is a credential's.
func namedValue(s string, sep int) span {
	nameEnd := skipBack(s, sep, blank, glance)
	quotedName := isQuote(at(s, nameEnd-1))
	if quotedName {
		nameEnd--
	}
	nameStart := skipBack(s, nameEnd, nameChar, glance)
	name := s[nameStart:nameEnd]
	c := secrecyOf(name)
	if c == public || at(s, sep+1) == s[sep] {
		return span{}
	}
	start := sep + 1
	if strings.HasPrefix(s[sep:], ":=") {
		start++
	}
	assigned := s[sep] == '=' && nameEnd == sep
	if assigned && startsParameter(s, nameStart) && !isQuote(at(s, start)) {
		return bareValue(s, start, unlimited)
	}
	if !assigned {
		start = skip(s, start, blank, glance)
	}
	if at(s, start) == '[' && !strings.HasPrefix(s[start:], Mask) { // a header's list of values
		start = skip(s, start+1, blank, glance)
	}
	switch {
	case c == signature && assigned:
		c = ambiguous
	case c < ambiguous:
		return span{}
	}
	if isQuote(at(s, start)) {
		return quotedValue(s, start, c, quotedName)
	}
	if quotedName && s[sep] == ':' && (is(s, start, digit) || at(s, start) == '-') {
		if end := skip(s, start, nameChar, unlimited); c >= secret && !is(s, skip(s, start+1, digit|dot, end-start), letter) {
			return span{start: start, end: end, quoting: 1}
		}
	}
	return unquotedValue(s, start, c, name, assigned)
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

func startsParameter(s string, i int) bool {
	return at(s, i-1) == '?' || at(s, i-1) == '&' || strings.HasSuffix(s[:i], "&amp;")
}

// quotedValue matches the inside of the string that opens at s[open], up to the end of the line if it never closes.
func quotedValue(s string, open int, c secrecy, quotedName bool) span {
	start := open + 1
	closing := func(limit int) int {
		i := start
		for ; i < len(s) && i-start < limit && s[i] != s[open] && s[i] != '\n'; i++ {
			if s[i] == '\\' {
				i++
			}
		}
		return min(i, len(s))
	}
	head := s[start:closing(glance)]
	// In prompt("Password: ") the quote closes a string.
	closes := !quotedName && strings.IndexByte(" ),;+}]", at(head, 0)) >= 0
	if closes || !c.hides(head) || strings.HasPrefix(head, pemBegin) {
		return span{}
	}
	return span{start: start, end: closing(unlimited)}
}

// unquotedValue matches a value in a header line, setting or log line, where prose and code must be told from secrets.
func unquotedValue(s string, start int, c secrecy, name string, assigned bool) span {
	sp := bareValue(s, start, glance)
	head := s[sp.start:sp.end]
	if i, _, _ := percents.next(nil, head, 0); i >= 0 {
		head = head[:i] // the digits of %20 do not make words random; the decoded text is judged too
	}
	switch {
	case strings.HasPrefix(s[start:], pemBegin):
		return span{}
	case c == cookie && c.hides(head):
		for sp = bareValue(s, start, unlimited); strings.HasPrefix(s[sp.end:], "; ") && is(s, sp.end+2, keyChar); {
			sp.end = bareValue(s, sp.end+2, unlimited).end
		}
		return sp
	case c == withScheme && at(s, sp.end) == ' ' && isScheme(head):
		return bareValue(s, skip(s, sp.end, blank, glance), unlimited)
	case c == cookie || isCode(head, name):
		return span{}
	case c.hides(head) && (assigned || !couldBeProse(head, name)):
		return bareValue(s, start, unlimited)
	}
	return span{}
}

// couldBeProse reports whether word, after name and a colon, may be the start of a sentence or a type.
func couldBeProse(word, name string) bool {
	seen := classesIn(word)
	isKeyName := name[len(name)-1]|lowerBit == 'y'
	return len(word) < 6 || seen&digit == 0 && len(word) < shortestKey && (seen&joiner == 0 || !isKeyName)
}

func isScheme(word string) bool {
	switch strings.ToLower(word) {
	case "bearer", "basic", "token", "apikey", "api-key", "key", "bot", "negotiate":
		return true
	}
	return false
}

// isCode reports whether value is an expression that stands for a secret, as in api_key=os.getenv("KEY").
func isCode(value, name string) bool {
	switch value {
	case "", "None", "null", "nil", "true", "false", "True", "False":
		return true
	}
	end := skip(value, 0, nameChar, unlimited)
	plain := classesIn(value[:end])&digit == 0
	return hasAnyPrefix(value, "${", "$(", "{", "%s", "%v", "%q") ||
		value[0] == '$' && skip(value, 1, upper|joiner, unlimited) == len(value) ||
		(plain || strings.Contains(value[:end], ".")) && (at(value, end) == '(' || at(value, end) == '[') ||
		plain && end == len(value) && (strings.EqualFold(value, name) || strings.Contains(value, ".") && secrecyOf(value) != public)
}

// bareValue matches at most limit bytes of the value at s[start], less the punctuation of the sentence around it.
func bareValue(s string, start, limit int) span {
	end := start
	for end < len(s) && end-start < limit && !is(s, end, delimiter) && s[end] >= ' ' {
		end++
	}
	return span{start: start, end: start + len(strings.TrimRight(s[start:end], ".,;:)]}"))}
}
