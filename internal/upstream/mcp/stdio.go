package mcp

import (
	"bufio"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"countersign/internal/api/jsonrpc"
	"countersign/internal/jobs"
	"countersign/internal/upstream"
)

const (
	stdoutBuffer = 64 << 10
	// maxQueuedResponses bounds the responses owed to a child that is not reading.
	maxQueuedResponses = 64
)

// A stdioConn is a session with a child: one message a line, in each direction.
type stdioConn struct {
	child     *child
	inbox     *inbox
	turn      chan struct{} // held while writing
	responses chan []byte
	stopping  chan struct{} // closed once nothing more can be written
	stopOnce  sync.Once
	gone      chan struct{} // closed once the child is dead and all it wrote is read

	mu      sync.Mutex
	waiters map[int64]waiter
}

type waiter struct {
	limit  int64
	answer chan *message
}

func newStdioConn(c *child, in *inbox) *stdioConn {
	return &stdioConn{
		child: c, inbox: in, waiters: map[int64]waiter{},
		turn:      make(chan struct{}, 1),
		responses: make(chan []byte, maxQueuedResponses),
		stopping:  make(chan struct{}),
		gone:      make(chan struct{}),
	}
}

func (c *stdioConn) roundTrip(ctx context.Context, req *request) reply {
	answer := make(chan *message, 1)
	c.mu.Lock()
	c.waiters[req.id] = waiter{req.limit, answer}
	c.mu.Unlock()
	defer c.takeWaiter(req.id)

	if written, err := c.write(ctx, req.encode(), req.startBy); err != nil {
		if written > 0 {
			return noAnswer(err)
		}
		return reply{fate: upstream.NeverLeft, err: err, resend: !c.alive()}
	}
	var err error
	select {
	case m := <-answer:
		return m.replyTo(req)
	case <-c.gone:
		err = c.child.exit
	case <-ctx.Done():
		err = upstream.WaitEnded(ctx)
	}
	if len(answer) > 0 { // it came at the same moment
		return (<-answer).replyTo(req)
	}
	return noAnswer(err)
}

func (c *stdioConn) takeWaiter(id int64) (waiter, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w, ok := c.waiters[id]
	delete(c.waiters, id)
	return w, ok
}

func (c *stdioConn) send(ctx context.Context, _ string, body []byte) error {
	_, err := c.write(ctx, jsonrpc.AsLine(body), time.Time{})
	return err
}

func (c *stdioConn) listen(ctx context.Context, subscribe *request, _ func()) reply {
	if !subscribe.stateless() {
		return reply{fate: upstream.Refused, err: errors.New("its notifications come unasked")}
	}
	return c.roundTrip(ctx, subscribe)
}

// write sends one line and returns how much of it left.
func (c *stdioConn) write(ctx context.Context, line []byte, startBy time.Time) (int, error) {
	ctx, cancel := until(ctx, startBy)
	defer cancel()
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return 0, upstream.WaitEnded(ctx)
	}
	if ctx.Err() != nil {
		<-c.turn
		return 0, upstream.WaitEnded(ctx)
	}
	n, err := c.writeInTurn(ctx, line, startBy)
	<-c.turn
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		<-ctx.Done() // it ends by the same deadline
		return n, upstream.WaitEnded(ctx)
	}
	select {
	case <-c.gone:
		return n, c.child.exit
	case <-ctx.Done():
		return n, upstream.WaitEnded(ctx)
	}
}

func (c *stdioConn) writeInTurn(ctx context.Context, line []byte, startBy time.Time) (int, error) {
	// Setting a deadline fails only on a closed pipe, which Write reports too.
	stdin := c.child.stdin
	_ = stdin.SetWriteDeadline(startBy)
	interrupted := make(chan struct{})
	disarm := context.AfterFunc(ctx, func() {
		_ = stdin.SetWriteDeadline(time.Now())
		close(interrupted)
	})
	n, err := stdin.Write(line)
	if !disarm() {
		<-interrupted // or its deadline could hit the next writer
	}
	if err != nil && (n > 0 || !errors.Is(err, os.ErrDeadlineExceeded)) {
		c.stop() // nothing can follow half a line
	}
	return n, err
}

func (c *stdioConn) stop() {
	c.stopOnce.Do(func() {
		close(c.stopping)
		closeFiles(c.child.stdin)
		go c.child.stop()
	})
}

func (c *stdioConn) alive() bool {
	select {
	case <-c.stopping:
		return false
	default:
		return true
	}
}

func (c *stdioConn) close() {
	c.stop()
	<-c.gone
}

// read hands each line of the child's output to whoever waits for it. It skips lines that are not MCP, such as a stray log.
func (c *stdioConn) read() {
	output := bufio.NewReaderSize(c.child.stdout, stdoutBuffer)
	for {
		if _, err := output.Peek(1); err != nil {
			break
		}
		if readMessages(jsonrpc.NextLine(output), c.largestLimit(), c.deliver) != nil {
			break
		}
	}
	c.stop()
	<-c.child.exited
	closeFiles(c.child.stdout)
	close(c.gone)
}

// largestLimit is how much of a line to keep, as its id may come at the end.
func (c *stdioConn) largestLimit() (limit int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.waiters {
		limit = max(limit, w.limit)
	}
	return limit
}

func (c *stdioConn) deliver(m *message) {
	if w, ok := c.takeWaiter(m.requestID()); ok {
		w.answer <- m
		return
	}
	if m.method == "" || m.malformed != nil {
		return
	}
	c.inbox.receive(m, sharedChannel, func(response []byte) { jobs.TrySend(c.responses, response) })
}

// respond writes our responses, so that reading never waits on writing.
func (c *stdioConn) respond() {
	for {
		select {
		case response := <-c.responses:
			// A failure that matters stops the connection.
			_, _ = c.write(context.Background(), jsonrpc.AsLine(response), time.Now().Add(responseTimeout))
		case <-c.stopping:
			return
		}
	}
}
