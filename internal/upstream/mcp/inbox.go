package mcp

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"countersign/internal/api/jsonrpc"
	"countersign/internal/api/rawjson"
	"countersign/internal/jobs"
	"countersign/internal/upstream"
)

const responseTimeout = 10 * time.Second

var errNobodyToAsk = errors.New("nobody can be asked")

// The inbox routes the server's own requests and notifications to the callers and watchers that they are for.
type inbox struct {
	toolsChanged jobs.Signal  // nil if nobody listens
	declined     atomic.Int64 // counts the requests that were turned down
	underWay     atomic.Int64 // counts the open requests that are made for agents

	mu       sync.Mutex
	callers  map[int64]*activeCaller
	watchers map[*watcher]bool
}

// register routes the server's messages to a request's caller until unregister, which reports whether the server asked for input.
func (in *inbox) register(ctx context.Context, req *request) (unregister func() (asked bool)) {
	in.underWay.Add(1)
	if req.caller == nil {
		return func() bool {
			in.underWay.Add(-1)
			return false
		}
	}
	life, end := context.WithCancel(ctx)
	c := &activeCaller{Caller: req.caller, life: life}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.callers[req.id] = c
	return func() bool {
		in.mu.Lock()
		delete(in.callers, req.id)
		in.underWay.Add(-1)
		in.mu.Unlock()
		end()
		c.asking.Wait()
		return c.asks.Load() > 0
	}
}

// recipient finds the caller of the request on whose stream a message came. On a channel that all share, such as a
// child's output, a message has a recipient only if just one request is under way. The lock must be held.
func (in *inbox) recipient(stream int64) *activeCaller {
	if stream == sharedChannel && in.underWay.Load() == 1 {
		for _, c := range in.callers {
			return c
		}
	}
	return in.callers[stream]
}

// sharedChannel takes the place of a request's id for a message that came on no request's stream.
const sharedChannel = 0

// receive takes a request or a notification. It calls respond, at once or later, if a response is due.
func (in *inbox) receive(m *message, stream int64, respond func([]byte)) {
	switch {
	case m.id == "":
		in.deliver(upstream.Notice{Method: m.method, Params: rawjson.Split(m.params)}, stream)
	case m.method == "ping":
		respond(jsonrpc.Result([]byte(m.id), []byte("{}")))
	default:
		if err := in.forward(m, stream, respond); err != nil {
			respond(in.decline(m, err))
		}
	}
}

func (in *inbox) deliver(n upstream.Notice, stream int64) {
	if n.Method == upstream.ToolsChanged || n.Method == "notifications/subscriptions/acknowledged" {
		in.toolsChanged.Send()
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	switch n.Method {
	case "notifications/progress":
		id, _ := strconv.ParseInt(string(n.Params.Get("progressToken")), 10, 64)
		if c := in.callers[id]; c != nil && c.Progress {
			c.Notify(n)
		}
	case "notifications/message":
		if c := in.recipient(stream); c != nil {
			c.log(n.Params)
		}
	default:
		for w := range in.watchers {
			w.deliver(n)
		}
	}
}

// forward puts a server's request to its caller, if there is one, without holding up the reader.
func (in *inbox) forward(m *message, stream int64, respond func([]byte)) error {
	const name = "input"
	in.mu.Lock()
	defer in.mu.Unlock()
	c := in.recipient(stream)
	if c == nil || c.Ask == nil || m.partial {
		return errNobodyToAsk
	}
	c.asks.Add(1)
	if c.asks.Load() > maxAsks {
		return errNobodyToAsk
	}
	request := rawjson.Texts("method", m.method).With("params", rawjson.Split(m.params).Bytes())
	c.asking.Go(func() {
		responses, err := c.Ask(c.life, rawjson.Object{}.With(name, request.Bytes()))
		if err != nil {
			respond(in.decline(m, err))
		} else {
			respond(jsonrpc.Result([]byte(m.id), responses.Get(name)))
		}
	})
	return nil
}

func (in *inbox) decline(m *message, why error) []byte {
	in.declined.Add(1)
	refusal := &jsonrpc.Error{Code: jsonrpc.MethodNotFound, Message: "Countersign did not serve this request: " + why.Error()}
	return jsonrpc.Failure([]byte(m.id), refusal)
}

func (in *inbox) announceChanges(ctx context.Context, announce func()) {
	for {
		select {
		case <-in.toolsChanged:
			if ctx.Err() == nil {
				announce()
			}
		case <-ctx.Done():
			return
		}
	}
}
