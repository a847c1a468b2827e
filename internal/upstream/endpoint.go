package upstream

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"
)

const (
	maxIdleConnections = 512
	// A call written just as the server closes an idle connection has no answer,
	// so we close first. Node and uvicorn wait 5 s, gunicorn 2 s.
	idleTimeout = 1500 * time.Millisecond
	// maxStaleConnections is how many closed connections one request may be handed.
	maxStaleConnections = 8
	dialTimeout         = 10 * time.Second
	maxResponseHeaders  = 256 << 10
)

// An Endpoint is the URL of a server, and the connections to it. It uses a bare Transport, which follows no redirect and here knows no
// proxy. It keeps to HTTP/1.1, where the bytes on a connection belong to one request.
type Endpoint struct {
	URL       *url.URL // nil if the configured one is unusable
	Header    http.Header
	transport *http.Transport
}

func NewEndpoint(config Config) *Endpoint {
	plain := &net.Dialer{Timeout: dialTimeout}
	secure := &tls.Dialer{NetDialer: plain, Config: &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0)}}
	e := &Endpoint{Header: http.Header{"User-Agent": {"countersign"}}, transport: &http.Transport{
		DialContext:            withDepartures(plain.DialContext),
		DialTLSContext:         withDepartures(secure.DialContext),
		MaxIdleConnsPerHost:    maxIdleConnections,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxResponseHeaders,
		DisableCompression:     true,
	}}
	if u, err := url.Parse(config.URL); err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https") {
		e.URL = u
		if password, _ := u.User.Password(); u.User != nil {
			(&http.Request{Header: e.Header}).SetBasicAuth(u.User.Username(), password)
		}
	}
	for name, value := range config.Headers {
		e.Header.Set(name, value)
	}
	e.Header.Set("Content-Type", "application/json")
	e.Header.Set("Accept", "application/json, text/event-stream")
	return e
}

// Close drops the idle connections.
func (e *Endpoint) Close() { e.transport.CloseIdleConnections() }

// An HTTPRequest is one request. The caller vouches for its URL, which gets the configured credentials.
type HTTPRequest struct {
	Method  string
	URL     *url.URL // nil for the endpoint's own
	Header  http.Header
	Body    []byte
	StartBy time.Time
}

// Send makes one HTTP request. With an error, the fate is NeverLeft if no byte was written, and otherwise NoAnswer.
func (e *Endpoint) Send(ctx context.Context, req HTTPRequest) (resp Response, fate Fate, err error) {
	for range maxStaleConnections {
		d := &departure{startBy: req.StartBy}
		resp, err = e.attempt(ctx, req, d)
		if err == nil || !d.callOff() {
			return resp, NoAnswer, err
		}
		if !d.reused.Load() || ctx.Err() != nil || errors.Is(err, ErrTooLate) {
			break
		}
	}
	return Response{}, NeverLeft, err
}

func (e *Endpoint) attempt(ctx context.Context, req HTTPRequest, d *departure) (Response, error) {
	ctx, abort := context.WithCancelCause(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: d.attach}))
	if !req.StartBy.IsZero() {
		defer time.AfterFunc(time.Until(req.StartBy), func() {
			if d.callOff() {
				abort(ErrTooLate)
			}
		}).Stop()
	}
	// With a body and no GetBody, net/http cannot resend the request by itself.
	out := http.Request{Method: req.Method, URL: cmp.Or(req.URL, e.URL), Host: req.Header.Get("Host"), Header: req.Header}
	if len(req.Body) > 0 {
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(req.Body)), int64(len(req.Body))
	}
	resp, err := e.transport.RoundTrip(out.WithContext(ctx)) //nolint:bodyclose // Response.Close does
	if err != nil {
		err = ConnectionFailure(ctx, err)
		abort(nil)
		return Response{}, err
	}
	return Response{resp, abort}, nil
}

// ConnectionFailure says in plain words why a connection ended early.
func ConnectionFailure(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return WaitEnded(ctx)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return &explanation{"the connection closed before the answer was complete", err}
	}
	return err
}

// A Response is an HTTP response whose body can be cut short.
type Response struct {
	*http.Response
	Abort context.CancelCauseFunc
}

// Close drops the rest of the response.
func (r Response) Close() {
	_ = r.Body.Close()
	r.Abort(nil)
}

// drainTimeout is how long a response may take to end once we have what we need.
const drainTimeout = 50 * time.Millisecond

// Finish reads the response to its end, which keeps its connection for reuse.
func (r Response) Finish() {
	timer := time.AfterFunc(drainTimeout, func() { r.Abort(nil) })
	_, _ = io.Copy(io.Discard, r.Body) // failing costs only the connection
	timer.Stop()
	r.Close()
}

// Fate is what a status outside 2xx proves: Refused if the request was not acted on, and otherwise NoAnswer.
func (r Response) Fate() Fate {
	switch r.StatusCode {
	case http.StatusSeeOther, // "done; the outcome is elsewhere"
		http.StatusRequestTimeout, http.StatusFailedDependency,
		444, 460, 499: // a proxy or a load balancer lost one side midway
		return NoAnswer
	}
	if r.StatusCode >= 300 && r.StatusCode < 500 {
		return Refused
	}
	return NoAnswer
}

// StatusError describes a status outside 2xx.
func (r Response) StatusError() error {
	if r.StatusCode/100 == 3 {
		return fmt.Errorf("it sent %s, and redirects are not followed; configure the final URL", r.StatusText())
	}
	return fmt.Errorf("it sent %s", r.StatusText())
}

// StatusText uses our own words, since the server's reason phrase could hold anything.
func (r Response) StatusText() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.StatusCode, http.StatusText(r.StatusCode)))
}

// Fetch makes a request at most once, and reads up to limit bytes of JSON. It returns an error unless the fate is Answered,
// which takes a status of 2xx and a whole body. The body of any other status is returned too. No credential is hidden yet.
func (e *Endpoint) Fetch(ctx context.Context, req HTTPRequest, limit int64) ([]byte, Fate, error) {
	header := e.Header.Clone()
	header.Set("Accept", "application/json")
	maps.Copy(header, req.Header)
	req.Header = header
	resp, fate, err := e.Send(ctx, req)
	if err != nil {
		return nil, fate, err
	}
	defer resp.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	switch {
	case resp.StatusCode/100 != 2:
		return body, resp.Fate(), resp.StatusError()
	case err != nil:
		return nil, NoAnswer, ConnectionFailure(ctx, err)
	case int64(len(body)) > limit:
		return nil, NoAnswer, fmt.Errorf("its answer is larger than %d bytes", limit)
	}
	return body, Answered, nil
}
