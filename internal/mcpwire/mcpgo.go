package mcpwire

import (
	"context"
	"encoding/json"
	"io"

	"github.com/agenttrace/agenttrace/internal/peek"
)

// A Transport is the transport.Interface of github.com/mark3labs/mcp-go.
type Transport[Req, Res, Note any] interface {
	Start(context.Context) error
	SendRequest(context.Context, Req) (Res, error)
	SendNotification(context.Context, Note) error
	SetNotificationHandler(func(Note))
	Close() error
	GetSessionId() string
}

// A Hook begins a call, if its request is to be followed.
type Hook func(ctx context.Context, method string, params any) *Call

// Intercept returns t with its requests shown to begin. H is the SDK's transport.RequestHandler.
//
// A client looks for further methods on its transport, so the result has those that t has.
// Where having one does no harm, it always has it.
func Intercept[H, Req, Res, Note any](t Transport[Req, Res, Note], begin Hook) Transport[Req, Res, Note] {
	i := &interceptor[H, Req, Res, Note]{t, begin}
	switch more := t.(type) {
	case overHTTP:
		return &httpInterceptor[H, Req, Res, Note]{i, more}
	case overStdio:
		return &stdioInterceptor[H, Req, Res, Note]{i, more}
	}
	return i
}

type (
	overHTTP  interface{ SetProtocolVersion(string) }
	overStdio interface{ Stderr() io.Reader }

	httpInterceptor[H, Req, Res, Note any] struct {
		*interceptor[H, Req, Res, Note]
		overHTTP
	}
	stdioInterceptor[H, Req, Res, Note any] struct {
		*interceptor[H, Req, Res, Note]
		overStdio
	}
	interceptor[H, Req, Res, Note any] struct {
		Transport[Req, Res, Note]
		begin Hook
	}
)

func (i *interceptor[H, Req, Res, Note]) SendRequest(ctx context.Context, req Req) (Res, error) {
	request := peek.Of(req)
	call := i.begin(ctx, request.Field("Method").Text(), request.Field("Params").Any())
	if call == nil {
		return i.Transport.SendRequest(ctx, req)
	}
	defer call.Abort()
	ctx = call.Context(ctx)
	// An in-process server is handed this very context, and its own calls over HTTP are other calls.
	if _, ok := i.Transport.(overHTTP); ok {
		ctx = call.Claim(ctx)
	}
	res, err := i.Transport.SendRequest(ctx, req)
	response := peek.Of(res)
	switch failure := response.Field("Error"); {
	case err != nil:
		call.Fail(err)
	case failure.Exists():
		call.Fail(rpcError{failure.Field("Code").Int(), failure.Field("Message").Text()})
	default:
		result, _ := response.Field("Result").Any().(json.RawMessage)
		call.Answer(result)
	}
	return res, err
}

func (i *interceptor[H, Req, Res, Note]) SetRequestHandler(handler H) {
	if t, ok := i.Transport.(interface{ SetRequestHandler(H) }); ok {
		t.SetRequestHandler(handler)
	}
}

func (i *interceptor[H, Req, Res, Note]) SetConnectionLostHandler(handler func(error)) {
	if t, ok := i.Transport.(interface{ SetConnectionLostHandler(func(error)) }); ok {
		t.SetConnectionLostHandler(handler)
	}
}

func (i *interceptor[H, Req, Res, Note]) RequiresLegacyProtocol() bool {
	t, ok := i.Transport.(interface{ RequiresLegacyProtocol() bool })
	return ok && t.RequiresLegacyProtocol()
}
