package mcp

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"countersign/internal/api/jsonrpc"
	"countersign/internal/api/mcpwire"
	"countersign/internal/api/rawjson"
	"countersign/internal/upstream"
)

// maxAsks bounds how often one request's server may ask its caller for input.
const maxAsks = 32

// An activeCaller is the caller of one open request, as the inbox knows it.
type activeCaller struct {
	*upstream.Caller
	life   context.Context
	asks   atomic.Int64
	asking sync.WaitGroup // added to under the inbox's lock, while the caller is listed there
}

func (c *activeCaller) log(params rawjson.Object) {
	if c.LogLevel != "" && slices.Index(mcpwire.LogLevels, params.Text("level")) >= slices.Index(mcpwire.LogLevels, c.LogLevel) {
		c.Notify(upstream.Notice{Method: "notifications/message", Params: params})
	}
}

// roundTripForAgent lets the server notify and ask the request's caller while it waits.
func (c *Client) roundTripForAgent(ctx context.Context, s *session, req request) reply {
	if req.caller != nil && req.caller.LogLevel != "" && !req.stateless() {
		s.logging.Do(func() { c.turnOnLogging(ctx, s) })
	}
	req.wantsTask = req.call != nil && req.revision == taskRevision && requiresTask(req.call.Definition)
	unregister := c.inbox.register(ctx, &req)
	r := s.roundTrip(ctx, &req)
	asked := unregister()
	if asked {
		r = r.started()
	}
	if req.repeatable && r.fate == upstream.NoAnswer && ctx.Err() != nil {
		c.cancel(s, &req)
	}
	r.session = s
	return r
}

// turnOnLogging asks an older server for all its logs. The level is the session's, so each caller's is applied here.
func (c *Client) turnOnLogging(ctx context.Context, s *session) {
	if rawjson.Split(s.info.Capabilities).Has("logging") {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
		defer cancel()
		c.roundTrip(ctx, s, controlRequest("logging/setLevel", rawjson.Texts("level", "debug")))
	}
}

// cancel tells the server that nobody waits any more, unless closing the request's stream has done so.
func (c *Client) cancel(s *session, req *request) {
	if c.binding == overHTTP && req.stateless() {
		return
	}
	ctx, cancel := context.WithTimeout(c.life, cleanupTimeout)
	defer cancel()
	notice := jsonrpc.Request(nil, "notifications/cancelled", fmt.Appendf(nil, `{"requestId":%d}`, req.id))
	_ = s.send(ctx, req.revision, notice) // it only saves the server work
}

// redacting wraps a caller, which may be nil, so that no credential reaches it. They are hidden as a server's text leaves
// the package, and not as it arrives: a cursor, a task's id or a request's state may hold one, and must go back as it came.
func (c *Client) redacting(caller *upstream.Caller) *upstream.Caller {
	if caller == nil {
		return nil
	}
	redacting := *caller
	redacting.Notify = c.redactingNotify(caller.Notify)
	if caller.Ask != nil {
		redacting.Ask = func(ctx context.Context, requests rawjson.Object) (rawjson.Object, error) {
			return caller.Ask(ctx, c.hideIn(requests))
		}
	}
	return &redacting
}

func (c *Client) redactingNotify(notify func(upstream.Notice)) func(upstream.Notice) {
	return func(n upstream.Notice) { notify(upstream.Notice{Method: n.Method, Params: c.hideIn(n.Params)}) }
}

func (c *Client) hideIn(object rawjson.Object) rawjson.Object {
	return rawjson.Split(c.Credentials.JSON(object.Bytes()))
}
