package mcp

import (
	"context"
	"slices"
	"strings"
	"time"

	"countersign/internal/api/jsonrpc"
	"countersign/internal/api/mcpwire"
	"countersign/internal/api/rawjson"
	"countersign/internal/jobs"
	"countersign/internal/operations"
	"countersign/internal/relay"
	"countersign/internal/upstream"
)

const (
	// maxQueuedNotices is how far a client can fall behind a server's progress and logs before it misses some.
	maxQueuedNotices = 256
	// maxQueuedQuestions is more than a server may ask in one exchange.
	maxQueuedQuestions = 64
	keepAliveEvery     = 15 * time.Second
)

// caller reads what the client wants to be told of while its request runs, and what it can be asked.
func (x *exchange) caller() (*relay.Caller, error) {
	c := x.Relay.NewCaller()
	streams := x.takesStream()
	if streams || x.client.stateless() {
		c.Capabilities = x.client.capabilities.Where(isInputCapability)
	}
	if !streams {
		return c, nil
	}
	c.Progress = x.msg.meta.Has("progressToken")
	if !x.client.stateless() {
		c.LogLevel = x.sessions.get(x.session()).logLevel
		return c, nil
	}
	c.LogLevel = x.msg.meta.Text(mcpwire.LogLevelKey)
	if x.msg.meta.Has(mcpwire.LogLevelKey) {
		return c, checkLogLevel(c.LogLevel)
	}
	return c, nil
}

func isInputCapability(name string) bool {
	return name == "sampling" || name == "elicitation" || name == "roots"
}

func checkLogLevel(level string) error {
	if !slices.Contains(mcpwire.LogLevels, level) {
		return invalidParams("the log level must be one of %s", strings.Join(mcpwire.LogLevels, ", "))
	}
	return nil
}

func (x *exchange) takesStream() bool {
	accept := strings.Join(x.header["Accept"], ",")
	return !x.out.batched && (accept == "" || strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "*/*"))
}

// runStreaming runs work and meanwhile passes on what its server says. The server's reader never waits for this client.
// A client with a handshake is asked on the stream. A stateless one cannot be: its question is returned, and a tool's
// call goes on without it.
func (x *exchange) runStreaming(caller *relay.Caller, work func(context.Context)) *relay.Question {
	ctx := x.ctx
	if x.client.session != "" {
		var done func()
		ctx, done = x.sessions.cancellable(ctx, x.session(), x.msg.id)
		defer done()
	}
	if !caller.Progress && caller.LogLevel == "" && len(caller.Capabilities) == 0 {
		work(ctx)
		return nil
	}
	var notices chan upstream.Notice
	if caller.Progress || caller.LogLevel != "" {
		notices = make(chan upstream.Notice, maxQueuedNotices)
		caller.Notify = func(n upstream.Notice) { jobs.TrySend(notices, n) }
	}
	questions := make(chan *relay.Question, maxQueuedQuestions)
	if !x.client.stateless() || x.msg.method == "tools/call" {
		caller.Ask = func(q *relay.Question) { jobs.TrySend(questions, q) }
	}
	ctx, leave := context.WithCancelCause(ctx)
	finished := make(chan struct{})
	var fault any
	go func() {
		defer close(finished)
		defer func() { fault = recover() }()
		work(ctx)
	}()
	question := x.forwardUntil(notices, questions, finished)
	leave(operations.ErrWillReturn)
	<-finished
	if fault != nil {
		panic(fault) // in this goroutine a panic ends only the request
	}
	for range len(notices) {
		x.forwardNotice(<-notices)
	}
	return question
}

func (x *exchange) forwardUntil(notices chan upstream.Notice, questions chan *relay.Question, finished chan struct{}) *relay.Question {
	ticker := time.NewTicker(keepAliveEvery)
	defer ticker.Stop()
	for {
		select {
		case n := <-notices:
			x.forwardNotice(n)
		case q := <-questions:
			if x.client.stateless() {
				return q
			}
			x.askOnStream(q)
		case <-ticker.C:
			if x.takesStream() {
				x.out.keepAlive()
			}
		case <-finished:
			return nil
		}
	}
}

func (x *exchange) forwardNotice(n upstream.Notice) {
	params := stripMeta(n.Params)
	if params.Get("progressToken") != nil {
		params = params.With("progressToken", x.msg.meta.Get("progressToken"))
	}
	x.notify(n.Method, params)
}

// askOnStream names each request after its question, so that the response can be taken by any node.
func (x *exchange) askOnStream(q *relay.Question) {
	for _, request := range q.Requests {
		asked := rawjson.Split(request.Value)
		x.out.send(jsonrpc.Request(rawjson.Quote(q.ID+"."+request.Name), asked.Text("method"), stripMeta(asked.Object("params")).Bytes()))
	}
}

// takeResponse takes a client's response to askOnStream. An error declines.
func (x *exchange) takeResponse() error {
	question, name, _ := strings.Cut(rawjson.Unquote(x.msg.id), ".")
	response := x.msg.envelope.Get("result")
	if response == nil {
		response = []byte("null")
	}
	_, err := x.Relay.Reply(x.ctx, x.agent, question, rawjson.Object{}.With(name, response))
	return err
}
