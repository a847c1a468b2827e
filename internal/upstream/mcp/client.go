// Package mcp calls MCP tool servers over streamable HTTP and stdio.
//
// It is a raw client because its caller needs two things that an SDK hides: the exact bytes in both directions, and the
// fate of a call that went wrong.
package mcp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"countersign/internal/api/mcpwire"
	"countersign/internal/api/rawjson"
	"countersign/internal/jobs"
	"countersign/internal/upstream"
)

// Client is one tool server. It is safe for concurrent use.
type Client struct {
	upstream.Explainer
	transport        transport
	binding          string // the transport's name
	handshakeTimeout time.Duration
	inbox            *inbox
	lastID           atomic.Int64

	capabilities rawjson.Object

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	current atomic.Pointer[session]

	mu            sync.Mutex
	handshake     *handshake               // the one under way, if any
	subscriptions map[string]*subscription // by the resource's URI
}

// A handshake is one attempt to open a session, shared by all who wait for it.
type handshake struct {
	done    chan struct{}
	session *session
	err     error
}

const overHTTP = "streamable-http"

var errClosed = errors.New("the connection to it has been shut down")

// New returns a client that connects when it is first used.
func New(config upstream.Config) *Client {
	c := &Client{Explainer: upstream.NewExplainer(config), capabilities: config.Capabilities, subscriptions: map[string]*subscription{}}
	c.inbox = &inbox{callers: map[int64]*activeCaller{}, watchers: map[*watcher]bool{}}
	c.life, c.end = context.WithCancel(context.Background())
	if len(config.Command) > 0 {
		c.transport = &stdioTransport{command: config.Command, env: config.Env, inbox: c.inbox}
		c.binding, c.handshakeTimeout = "stdio", time.Minute // a first start may have to download its package
	} else {
		c.transport = &httpTransport{upstream.NewEndpoint(config), c.inbox}
		c.binding, c.handshakeTimeout = overHTTP, 15*time.Second
	}
	if config.OnToolsChanged != nil {
		c.inbox.toolsChanged = jobs.NewSignal()
		// Close does not wait for this goroutine, so the callback may itself call Close.
		go c.inbox.announceChanges(c.life, config.OnToolsChanged)
	}
	return c
}

// Close ends the session and stops any child with its process group. Calls still under way may lose their answers.
func (c *Client) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.workers.Wait()
	s := c.current.Swap(nil)
	if s != nil {
		s.close()
	}
	c.transport.close()
}

// Info reports what the server said of itself, and opens a session if need be.
func (c *Client) Info(ctx context.Context) (upstream.Info, error) {
	s, err := c.session(ctx, time.Time{})
	if err != nil {
		return upstream.Info{}, c.Explain("could not be reached", err)
	}
	info := s.info
	info.ServerName, info.ServerVersion = c.Credentials.Text(info.ServerName), c.Credentials.Text(info.ServerVersion)
	info.Instructions, info.Capabilities = c.Credentials.Text(info.Instructions), c.Credentials.JSON(info.Capabilities)
	info.Binding = c.binding
	return info, nil
}

// session returns the open session, or waits for a new one until startBy.
func (c *Client) session(ctx context.Context, startBy time.Time) (*session, error) {
	if s := c.current.Load(); s.usable() {
		return s, nil
	}
	h := c.joinHandshake()
	ctx, cancel := until(ctx, startBy)
	defer cancel()
	select {
	case <-h.done:
		return h.session, h.err
	case <-ctx.Done():
		return nil, upstream.WaitEnded(ctx)
	}
}

// joinHandshake starts a handshake unless one is under way. It runs in its own goroutine, so that a caller who gives up
// does not cancel a slow start for the others.
func (c *Client) joinHandshake() *handshake {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.handshake != nil {
		return c.handshake
	}
	h := &handshake{done: make(chan struct{})}
	switch s := c.current.Load(); {
	case c.life.Err() != nil:
		h.err = errClosed
		close(h.done)
	case s.usable():
		h.session = s
		close(h.done)
	default:
		c.handshake = h
		c.workers.Go(func() { c.runHandshake(h) })
	}
	return h
}

func (c *Client) runHandshake(h *handshake) {
	defer close(h.done)
	h.session, h.err = c.openSession()
	c.transport.handshakeEnded(h.err)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.handshake = nil
	if h.err != nil {
		return
	}
	old := c.current.Swap(h.session)
	if old != nil {
		old.retire()
		c.inbox.toolsChanged.Send()
	}
	mayAsk := len(c.capabilities) > 0 && h.session.info.Revision != mcpwire.StatelessRevision
	if c.inbox.toolsChanged != nil && (h.session.changes() != nil || mayAsk) {
		c.workers.Go(func() { c.watch(h.session) })
	}
}

// do sends a request in the open session. If the session turns out to be gone
// and the request provably did not run, it is sent once more in a new one.
func (c *Client) do(ctx context.Context, req request) reply {
	var r reply
	for range 2 {
		s, err := c.session(ctx, req.startBy)
		if err != nil {
			return reply{fate: upstream.NeverLeft, err: err}
		}
		r = c.roundTrip(ctx, s, req)
		if r.sessionLost {
			s.retire()
		}
		if !r.resend {
			break
		}
	}
	return r
}

func (c *Client) roundTrip(ctx context.Context, s *session, req request) reply {
	req.id, req.revision = c.lastID.Add(1), s.info.Revision
	if req.forAgent {
		return c.roundTripForAgent(ctx, s, req)
	}
	return s.roundTrip(ctx, &req)
}

// until bounds ctx by startBy, if that is set.
func until(ctx context.Context, startBy time.Time) (context.Context, context.CancelFunc) {
	if startBy.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, startBy, upstream.ErrTooLate)
}
