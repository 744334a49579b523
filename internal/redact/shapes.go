package redact

import (
	"bytes"
	"encoding/base64"
	"strings"
	"unicode"
)

// shortestKey is a length below which no key is known by its shape alone.
const shortestKey = 20

// findShapes returns the credentials that s gives away by their form or their setting, in one pass.
// It stops only at bytes that are rare in prose, and looks around from there.
func findShapes(s string) []span {
	var spans []span
	for i := 0; ; i++ {
		if i = nextTrigger(s, i); i == len(s) {
			return spans
		}
		var sp span
		switch s[i] {
		case '-', '_', '.':
			if strings.HasPrefix(s[i:], pemBegin) {
				sp = privateKey(s, i)
			} else if is(s, i+1, keyChar) {
				sp = prefixedKey(s, i)
			}
		case 'I':
			sp = cloudKey(s, i)
		case 'J':
			sp = jwt(s, i-len("ey"))
		case 'B', 'b':
			if !is(s, i-1, alnum) {
				sp = schemeCredential(s, i)
			}
		default:
			if strings.HasPrefix(s[i:], "://") {
				sp = urlPassword(s, i+len("://"))
			} else {
				sp = namedValue(s, i)
			}
		}
		if sp.start < sp.end {
			spans = append(spans, sp)
			i = max(i, sp.end-1)
		}
	}
}

func nextTrigger(s string, from int) int {
	for i, c := range []byte(s[from:]) {
		if classes[c]&trigger != 0 {
			return from + i
		}
	}
	return len(s)
}

// prefixedKey matches a key such as sk-… or ghp_…, whose prefix ends at s[sep].
func prefixedKey(s string, sep int) span {
	start, body := skipBack(s, sep, alnum, len("github")+1), sep+1
	if at(s, start-1) == '[' && at(s, start-2) == '\x1b' || at(s, start-1) == ';' && is(s, start, digit) {
		start = min(skip(s, start, digit, glance)+len("m"), sep) // past a terminal's colour code
	}
	chars := keyChar
	switch s[start:body] {
	case "sk-", "xai-", "csk-", "pplx-", "tvly-", "nvapi-", "glpat-", "GOCSPX-",
		"xoxa-", "xoxb-", "xoxc-", "xoxd-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-",
		"sk_", "rk_", "whsec_", "gsk_", "hf_", "r8_", "fw_", "pcsk_", "npm_", "lsv2_", "ls_",
		"ghp_", "gho_", "ghu_", "ghs_", "ghr_":
	case "github_":
		if !strings.HasPrefix(s[body:], "pat_") {
			return span{}
		}
	case "ya29.":
		chars = nameChar
	default:
		// These cannot be the end of a word, so they count with no gap before them.
		start = sep - len("sk")
		if start < 0 || s[start] != 's' || !hasAnyPrefix(s[start:], "sk-ant-api0", "sk-or-v1-") {
			return span{}
		}
	}
	head := s[start:skip(s, body, chars, glance)]
	if len(head) < shortestKey || !isKey(head, head[body-start:]) {
		return span{}
	}
	return span{start: start, end: skipBack(s, skip(s, body, chars, unlimited), dot, unlimited)}
}

// isKey tells a key from a name such as sk-learn-pipeline-tutorial or hf_hub_download_timeout.
func isKey(key, body string) bool {
	if hasAnyPrefix(key, "sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-v1-", "sk-lf-", "xox", "xapp-", "lsv2_", "ya29.") {
		return true
	}
	if longestRun(body, alnum) >= 16 && classesIn(body)&(digit|upper) != 0 || longestRun(body, alnum) >= 20 {
		return true
	}
	// Random base64url may have no long run, but it changes between cases and digits far more often than words do.
	changes := 0
	for i := 1; i < len(body); i++ {
		if a, b := classes[body[i-1]]&alnum, classes[body[i]]&alnum; a != 0 && b != 0 && a != b {
			changes++
		}
	}
	return changes*3 >= len(body)
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, p := range prefixes {
		if strings.HasPrefix(s, p) {
			return true
		}
	}
	return false
}

// cloudKey matches a Google API key or an AWS access key id around the I at s[i].
func cloudKey(s string, i int) span {
	if start := i - 1; at(s, start) == 'A' && strings.HasPrefix(s[i:], "Iza") && !is(s, start-1, alnum) {
		if skip(s, start, keyChar, glance)-start < shortestKey {
			return span{}
		}
		return unlessInBlob(s, start, skip(s, start, keyChar, unlimited))
	}
	start := i - 2
	if at(s, start) != 'A' || is(s, start-1, alnum) || !hasAnyPrefix(s[start:], "AKIA", "ASIA") {
		return span{}
	}
	if end := skip(s, start, upper|digit, glance); end-start >= shortestKey && !is(s, end, alnum) {
		return unlessInBlob(s, start, end)
	}
	return span{}
}

// unlessInBlob returns the span unless it is a chance match in the middle of base64, such as an image.
func unlessInBlob(s string, start, end int) span {
	if at(s, start-1) != '=' && start-skipBack(s, start, base64Std, glance) == glance && is(s, end, base64Pun) {
		return span{}
	}
	return span{start: start, end: end}
}

// jwt matches a signed or encrypted JSON Web Token.
func jwt(s string, start int) span {
	if start < 0 || !strings.HasPrefix(s[start:], "eyJ") || is(s, start-1, keyChar) {
		return span{}
	}
	end := skip(s, start, keyChar, unlimited)
	if at(s, end) != '.' {
		return span{}
	}
	if end = skip(s, end+1, keyChar, unlimited); at(s, end) != '.' {
		return span{}
	}
	if end = skipBack(s, skip(s, end, nameChar, unlimited), dot, unlimited); end-start < shortestKey {
		return span{}
	}
	return span{start: start, end: end}
}

const pemBegin = "-----BEGIN "

// privateKey matches a PEM private key, or as much of one as a clipped text holds.
func privateKey(s string, start int) span {
	const dashes = "-----"
	label, rest, ok := strings.Cut(s[start+len(pemBegin):], dashes)
	if !ok || len(label) > glance || !strings.Contains(label, "PRIVATE KEY") {
		return span{}
	}
	body := len(s) - len(rest)
	footer := dashes + "END " + label + dashes
	if i := strings.Index(rest, dashes); i >= 0 && strings.HasPrefix(rest[i:], footer) {
		return span{start: start, end: body + i + len(footer)}
	}
	end := start
	for i := body; ; {
		i = skipSpace(s, i)
		lineEnd := skip(s, i, base64Std, unlimited)
		if lineEnd-i < 16 && (end == start || lineEnd == i || is(s, lineEnd, blank)) {
			return span{start: start, end: end}
		}
		i, end = lineEnd, lineEnd
	}
}

// schemeCredential matches what follows Bearer or Basic, unless it is a word.
func schemeCredential(s string, i int) span {
	switch {
	case at(s, i+len("Bearer")) == ' ' && strings.EqualFold(s[i:i+len("Bearer")], "Bearer"):
		start := skip(s, i+len("Bearer"), blank, glance)
		if head := s[start:skip(s, start, tokenChar, glance)]; looksRandom(head, 8) || s[i] == 'B' && len(head) >= 16 {
			return bareValue(s, start, unlimited)
		}
	case at(s, i+len("Basic")) == ' ' && strings.EqualFold(s[i:i+len("Basic")], "Basic"):
		start := skip(s, i+len("Basic"), blank, glance)
		end := skip(s, start, base64Std, unlimited)
		if _, _, ok := basicLogin(s[start:end]); ok {
			return span{start: start, end: end}
		}
	}
	return span{}
}

// basicLogin decodes the credential of HTTP Basic authentication.
func basicLogin(encoded string) (user, password string, ok bool) {
	login, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(encoded) < 8 ||
		bytes.ContainsFunc(login, func(r rune) bool { return r == unicode.ReplacementChar || unicode.IsControl(r) }) {
		return "", "", false
	}
	return strings.Cut(string(login), ":")
}

// urlPassword matches the password in the URL authority that starts at s[i].
func urlPassword(s string, i int) span {
	var sp span
	for ; i < len(s) && (!is(s, i, delimiter) || s[i] == '&' || s[i] == '\'') && s[i] != '/' && s[i] != '?' && s[i] != '#'; i++ {
		if s[i] == ':' && sp.start == 0 {
			sp.start = i + 1
		} else if s[i] == '@' && sp.start != 0 {
			sp.end = i
		}
	}
	return sp
}
