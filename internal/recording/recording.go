// Package recording stores HTTP exchanges as text for review, and finds the one that answers a request.
// docs/llmtest.md describes the file.
package recording

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"time"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// The limits of a recording.
const (
	MaxBody = wire.MaxRequest // of one request or response
	MaxFile = 1 << 30
)

// A Mask hides the secrets in a text. Valid JSON stays valid.
type Mask func(string) string

// An Exchange is a request and what came of it.
type Exchange struct {
	Line int // of the request in its file
	Request

	Status int // 0 if no response came
	Header map[string]string
	Pieces []Piece

	// At most one of these is set, if the response did not come to its end.
	Broken    string        // the connection's error
	Abandoned time.Duration // how long after the request the caller left
}

// A Request is what is kept of an HTTP request. It is compared, and never sent.
type Request struct {
	Method, URL string
	Body        Piece // JSON or Text
}

// NewRequest returns what is kept of req, with its secrets masked. No header is.
func NewRequest(req *http.Request, body []byte, mask Mask) Request {
	u := *req.URL
	u.User, u.Fragment, u.RawFragment = nil, "", ""
	r := Request{Method: req.Method, URL: u.String(), Body: Piece{Form: Text, Data: body}}
	if r.Method == "" {
		r.Method = http.MethodGet
	}
	if doc, ok := document(body); ok {
		r.Body = Piece{Form: JSON, Data: doc}
	} else if fields, ok := formFields(req.Header.Get("Content-Type"), body, mask); ok {
		doc, _ := jsonscan.Marshal(fields) // strings always encode
		r.Body = Piece{Form: JSON, Data: doc}
	} else {
		r.Body.Data = []byte(textOrDigest(body))
	}
	return r.masked(mask)
}

func (r Request) masked(mask Mask) Request {
	r.URL, r.Body = mask(r.URL), r.Body.masked(mask)
	return r
}

// formFields reads a form, leaving out the order of its fields, and a multipart one's boundary and file names.
func formFields(contentType string, body []byte, mask Mask) (fields url.Values, ok bool) {
	switch kind, params, _ := mime.ParseMediaType(contentType); kind {
	case "application/x-www-form-urlencoded":
		fields, err := url.ParseQuery(mask("?" + string(body))[1:]) // as a query, where more names are secret
		return fields, err == nil
	case "multipart/form-data":
		fields = url.Values{}
		for parts := multipart.NewReader(bytes.NewReader(body), params["boundary"]); ; {
			part, err := parts.NextRawPart()
			if err != nil {
				return fields, err == io.EOF // a wrapped EOF means a form cut short
			}
			value, _ := io.ReadAll(part) // the next part has any error
			fields.Add(part.FormName(), textOrDigest(value))
		}
	}
	return nil, false
}

func textOrDigest(b []byte) string {
	if utf8.Valid(b) {
		return string(b)
	}
	return fmt.Sprintf("%d bytes, SHA-256 %x", len(b), sha256.Sum256(b))
}

// document returns b without white space, if it is a JSON object or array.
func document(b []byte) ([]byte, bool) {
	if kind := jsonscan.New(b).Peek(); kind != jsonscan.Object && kind != jsonscan.Array || !jsonscan.Valid(b) || !utf8.Valid(b) {
		return nil, false
	}
	return jsonscan.AppendCompact(nil, b), true
}

// keptHeaders are those of a response that clients act on. The rest identify accounts and requests, or vary.
var keptHeaders = []string{
	"Content-Type", "Link", "Location", "Mcp-Session-Id", "Retry-After", "Retry-After-Ms", "X-Should-Retry",
	"X-Amzn-Errortype", "X-Amzn-Bedrock-Input-Token-Count", "X-Amzn-Bedrock-Output-Token-Count",
	"X-Amzn-Bedrock-Cache-Read-Input-Token-Count", "X-Amzn-Bedrock-Cache-Write-Input-Token-Count",
	"X-Goog-Upload-Status", "X-Goog-Upload-Url",
}

// SetResponse keeps a response in x, with its secrets masked. The body has no content encoding.
func (x *Exchange) SetResponse(status int, header http.Header, body []byte, mask Mask) {
	x.Status, x.Header = status, map[string]string{}
	for _, name := range keptHeaders {
		if value := header.Get(name); value != "" {
			x.Header[name] = mask(value)
		}
	}
	if x.Header["Mcp-Session-Id"] != "" { // whoever has it can use the session
		x.Header["Mcp-Session-Id"] = "recorded"
	}
	_, isCall := x.endpoint()
	x.Pieces = split(header.Get("Content-Type"), body, isCall || rpcID(x.Body) != nil)
	if isCall || len(x.Pieces) > 1 { // the items of a tool's list are no stream
		maskAcross(x.Pieces, mask)
	}
	for i, p := range x.Pieces {
		x.Pieces[i] = p.masked(mask)
	}
}

// endpoint reports whether r is a model call, and to where.
func (r Request) endpoint() (wire.Endpoint, bool) {
	u, _ := url.Parse(r.URL) // Detect takes nil
	e, ok := wire.Detect(r.Method, u)
	if ok {
		_, ok = e.Request(r.Body.Data)
	}
	return e, ok
}

// Answer returns the body of x's response to r, in the pieces that it came in.
func (x *Exchange) Answer(r Request) [][]byte {
	was, now := rpcID(x.Body), rpcID(r.Body)
	pieces := make([][]byte, len(x.Pieces))
	for i, p := range x.Pieces {
		if end, ok := p.rpcReply(was); ok && now != nil {
			p.Data = bytes.Join([][]byte{p.Data[:end-len(was)], p.Data[end:]}, now)
		}
		pieces[i] = p.bytes()
	}
	return pieces
}

// Replied reports whether x is a JSON-RPC call, as MCP makes, whose reply is in the response.
func (x *Exchange) Replied() bool {
	id := rpcID(x.Body)
	for _, p := range x.Pieces {
		if _, ok := p.rpcReply(id); ok {
			return true
		}
	}
	return false
}

// rpcID returns the id of a JSON-RPC call, or nil.
func rpcID(p Piece) []byte {
	if s := jsonscan.NewLenient(p.Data); p.has("jsonrpc") && p.has("method") && s.Find("id") {
		return s.Raw()
	}
	return nil
}

// rpcReply reports whether p is the reply to the JSON-RPC call with that id, and where in p the id ends.
func (p Piece) rpcReply(id []byte) (end int, ok bool) {
	if id == nil || p.Form == Text || p.Form == Binary || p.has("method") {
		return 0, false
	}
	s := jsonscan.NewLenient(p.Data)
	ok = s.Find("id") && bytes.Equal(s.Raw(), id)
	return s.Offset(), ok
}

func (p Piece) has(member string) bool { return jsonscan.NewLenient(p.Data).Find(member) }
