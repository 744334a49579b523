package mcpwire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/agenttrace/agenttrace/internal/wire"
)

// An inbox pairs the responses on one stream with the calls that await them. Whoever takes a call out ends it.
type inbox struct {
	server *Server

	mu      sync.Mutex
	waiting map[string]*waiter // by id
	closed  error
}

type waiter struct {
	*Call
	ctx      context.Context // the caller's, where it tells whether they still wait
	unwatch  func() bool
	tooLarge bool // a message that could not be read may have been the reply
}

var (
	unreadTooLarge = fmt.Sprintf("the reply was over %d MiB", wire.MaxEvent>>20)
	errTooLarge    = errors.New(unreadTooLarge + ", so the call is not known to have succeeded")
)

// giveUp ends a call whose response was not read.
func (w *waiter) giveUp(cause error) {
	if w.tooLarge {
		w.end(result{}, false, Outcome{Err: errTooLarge, Unread: unreadTooLarge})
	} else {
		w.failForNow(cause)
	}
}

// add awaits the response to c until ctx is done.
func (in *inbox) add(ctx context.Context, c *Call) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed != nil {
		c.Fail(in.closed)
		return
	}
	if earlier := in.remove(c.id); earlier != nil {
		earlier.Fail(errSameID)
	}
	if in.waiting == nil {
		in.waiting = map[string]*waiter{}
	}
	w := &waiter{Call: c, ctx: ctx}
	w.unwatch = context.AfterFunc(ctx, func() { in.drop(c, ctx.Err()) })
	in.waiting[c.id] = w
}

func (in *inbox) remove(id string) *waiter {
	w := in.waiting[id]
	if w != nil {
		w.unwatch()
		delete(in.waiting, id)
	}
	return w
}

// drop gives up on c, if it still waits.
func (in *inbox) drop(c *Call, cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if w := in.waiting[c.id]; w != nil && w.Call == c {
		in.remove(c.id).giveUp(cause)
	}
}

// cancel gives up on the call with this id.
func (in *inbox) cancel(id string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if w := in.remove(id); w != nil {
		w.giveUp(cmp.Or(w.ctx.Err(), context.Canceled))
	}
}

// deliver ends the call that m responds to, if there is one.
func (in *inbox) deliver(m message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	w := in.remove(m.id)
	if w == nil {
		w = in.remove("") // a request that was too large to show its id
	}
	switch {
	case w == nil:
	case w.ctx.Err() != nil: // too late, whether or not the watcher has run yet
		w.Fail(w.ctx.Err())
	default:
		w.respond(m)
	}
}

// overlook notes that a message was too large to read. If final, it is taken for the reply to a sole waiting call.
func (in *inbox) overlook(final bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	final = final && len(in.waiting) == 1
	for id, w := range in.waiting {
		if w.tooLarge = true; final {
			in.remove(id).giveUp(nil)
		}
	}
}

func (in *inbox) isEmpty() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.waiting) == 0
}

// close gives up on every call, now and later.
func (in *inbox) close(cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = cause
	for id, w := range in.waiting {
		in.remove(id).giveUp(cmp.Or(w.ctx.Err(), cause))
	}
}

func (c *Call) respond(m message) {
	if m.err != nil {
		c.Fail(m.err)
	} else {
		c.Answer(m.result)
	}
}
