package mcp

import (
	"context"
	"slices"
	"time"

	"countersign/internal/api/mcpwire"
	"countersign/internal/api/rawjson"
	"countersign/internal/jobs"
	"countersign/internal/upstream"
)

type watcher struct {
	resources []string
	notify    func(upstream.Notice)
}

func (w *watcher) deliver(n upstream.Notice) {
	switch n.Method {
	case upstream.ToolsChanged, upstream.PromptsChanged, upstream.ResourcesChanged:
		w.notify(upstream.Notice{Method: n.Method})
	case upstream.ResourceUpdated:
		if slices.Contains(w.resources, n.Params.Text("uri")) {
			w.notify(n)
		}
	}
}

// A subscription to one resource is shared by all who watch it.
type subscription struct {
	watchers int
	end      context.CancelFunc
	ended    chan struct{}
}

// Watch passes on changes to the server's lists and to some of its resources, until stop. notify must not block.
// Changes to lists are received only by a client that was given OnToolsChanged.
func (c *Client) Watch(resources []string, notify func(upstream.Notice)) (stop func()) {
	w := &watcher{resources, c.redactingNotify(notify)}
	c.inbox.mu.Lock()
	c.inbox.watchers[w] = true
	c.inbox.mu.Unlock()
	c.joinHandshake()
	for _, uri := range resources {
		c.subscribe(uri)
	}
	return func() {
		c.inbox.mu.Lock()
		delete(c.inbox.watchers, w)
		c.inbox.mu.Unlock()
		for _, uri := range resources {
			c.unsubscribe(uri)
		}
	}
}

func (c *Client) subscribe(uri string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.subscriptions[uri]
	if previous != nil && previous.watchers > 0 {
		previous.watchers++
		return
	}
	if c.life.Err() != nil {
		return
	}
	ctx, end := context.WithCancel(c.life)
	sub := &subscription{watchers: 1, end: end, ended: make(chan struct{})}
	c.subscriptions[uri] = sub
	c.workers.Go(func() {
		defer close(sub.ended)
		if previous != nil {
			<-previous.ended // or its unsubscribe request could undo this one
		}
		c.keepSubscribed(ctx, uri)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.subscriptions[uri] == sub {
			delete(c.subscriptions, uri)
		}
	})
}

func (c *Client) unsubscribe(uri string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sub := c.subscriptions[uri]; sub != nil {
		sub.watchers--
		if sub.watchers == 0 {
			sub.end()
		}
	}
}

// keepSubscribed subscribes again in each new session, until ctx ends.
func (c *Client) keepSubscribed(ctx context.Context, uri string) {
	jobs.Reconnect(ctx, func() bool {
		if s, err := c.session(ctx, time.Time{}); err == nil {
			c.holdSubscription(ctx, s, uri)
		}
		return true
	})
}

func (c *Client) holdSubscription(ctx context.Context, s *session, uri string) {
	held, release := context.WithCancel(ctx)
	defer release()
	defer context.AfterFunc(s.life, release)()
	if s.info.Revision == mcpwire.StatelessRevision {
		listen := c.listenRequest(s, rawjson.Object{}.With("resourceSubscriptions", rawjson.List(rawjson.Quote(uri))))
		s.listen(held, listen, func() {})
		c.cancel(s, listen)
		return
	}
	req := controlRequest("resources/subscribe", rawjson.Texts("uri", uri))
	if r := c.roundTrip(held, s, req); !r.answered() && held.Err() == nil {
		return
	}
	<-held.Done()
	cleanup, cancel := context.WithTimeout(s.life, cleanupTimeout)
	defer cancel()
	req.method = "resources/unsubscribe"
	c.roundTrip(cleanup, s, req)
}

const listenMethod = "subscriptions/listen"

// watch listens for changes to the lists for as long as the session lasts.
// Each time it starts to listen it reports a change, since one may have been missed.
func (c *Client) watch(s *session) {
	offered := false
	jobs.Reconnect(s.life, func() bool {
		if !s.usable() {
			return false
		}
		r := s.listen(s.life, c.listenRequest(s, s.changes()), func() {
			offered = true
			c.inbox.toolsChanged.Send()
		})
		if r.fate == upstream.Refused && !offered {
			return false // the stream is optional
		}
		if r.sessionLost {
			s.retire()
			c.inbox.toolsChanged.Send()
		}
		return !r.sessionLost
	})
}

func (c *Client) listenRequest(s *session, filter rawjson.Object) *request {
	req := controlRequest(listenMethod, rawjson.Object{}.With("notifications", filter.Bytes()))
	req.id, req.revision = c.lastID.Add(1), s.info.Revision
	return &req
}
