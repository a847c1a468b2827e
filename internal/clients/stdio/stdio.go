// Package stdio lets an MCP client that can only start a command use Countersign's endpoint.
//
// It carries each line of its input to the endpoint and each message back, byte for byte, and adds what HTTP needs: the
// token and the headers. It decides nothing and never sends a request twice.
package stdio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"countersign/internal/api/jsonrpc"
)

const (
	// maxUnderWay bounds the requests that are open at once. Further ones are refused, since waiting would also hold up
	// the responses and cancellations behind them.
	maxUnderWay = 256
	// drainTimeout is how long requests may go on after the input has ended.
	drainTimeout      = time.Minute
	endSessionTimeout = time.Second
)

type Options struct {
	URL, Token string
	RunID      string // if any, the run that every call joins
	// Warn takes what goes wrong when no request is waiting to be told.
	Warn func(error)
}

type proxy struct {
	Options
	transport *http.Transport
	out       *jsonrpc.Writer

	// listening ends the streams that have no end of their own.
	listening context.Context
	workers   sync.WaitGroup

	mu          sync.Mutex
	session     string
	revision    string            // that the handshake settled on
	definitions map[string][]byte // of the tools listed, which may ask for headers
	underWay    map[*message]context.CancelFunc
}

// Run passes messages on until the input or ctx ends.
func Run(ctx context.Context, options Options, in io.Reader, out io.Writer) error {
	if address, err := url.Parse(options.URL); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("the URL must be the endpoint's http or https address, such as http://127.0.0.1:8080/mcp")
	}
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	listening, stopListening := context.WithCancel(ctx)
	p := &proxy{
		Options: options, out: &jsonrpc.Writer{To: out}, listening: listening,
		transport: http.DefaultTransport.(*http.Transport).Clone(), definitions: map[string][]byte{},
		underWay: map[*message]context.CancelFunc{},
	}
	p.transport.MaxIdleConns, p.transport.MaxIdleConnsPerHost = maxUnderWay, maxUnderWay
	defer p.transport.CloseIdleConnections()
	err := p.read(ctx, in)
	stopListening()
	defer time.AfterFunc(drainTimeout, giveUp).Stop()
	p.workers.Wait()
	p.endSession()
	return err
}

func (p *proxy) read(ctx context.Context, in io.Reader) error {
	lines, ended := make(chan *message), make(chan error, 1)
	go func() { // a read of standard input cannot be interrupted, so nothing waits for this
		ended <- jsonrpc.EachLine(in, func(m *message) {
			select {
			case lines <- m:
			case <-ctx.Done():
			}
		})
	}()
	for {
		select {
		case m := <-lines:
			p.dispatch(ctx, m)
		case err := <-ended:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

type message = jsonrpc.Line

func isRequest(m *message) bool { return m.Method != "" && m.Members.Has("id") }

// dispatch sends requests side by side, and all else in order, since what follows may depend on it.
func (p *proxy) dispatch(ctx context.Context, m *message) {
	switch {
	case len(m.Text) == 0:
	case m.Method == "notifications/cancelled":
		p.cancel(string(m.Params.Get("requestId")))
	case m.Method == "subscriptions/listen":
		p.start(p.listening, m)
	case isRequest(m) && m.Method != "initialize":
		p.start(ctx, m)
	default:
		p.post(ctx, m)
		if m.Method == "notifications/initialized" {
			p.workers.Go(p.listen)
		}
	}
}

func (p *proxy) start(ctx context.Context, m *message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.underWay) == maxUnderWay {
		p.fail(m, fmt.Errorf("it was not sent, because %d requests are under way", maxUnderWay))
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	p.underWay[m] = cancel
	p.workers.Go(func() {
		defer cancel()
		p.post(ctx, m)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.underWay, m)
	})
}

// cancel closes a request's connection, which the endpoint takes for a cancellation in every revision.
func (p *proxy) cancel(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for m, cancel := range p.underWay {
		if string(m.ID) == id {
			cancel()
		}
	}
}

func (p *proxy) fail(m *message, cause error) {
	if !isRequest(m) {
		p.Warn(cause)
		return
	}
	failure := &jsonrpc.Error{Code: jsonrpc.InternalError, Message: "countersign connect: " + cause.Error()}
	p.out.Send(jsonrpc.AsLine(jsonrpc.Failure(m.ID, failure)))
}
