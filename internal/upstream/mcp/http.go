package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"countersign/internal/api/jsonrpc"
	"countersign/internal/api/mcpwire"
	"countersign/internal/upstream"
)

type httpTransport struct {
	endpoint *upstream.Endpoint
	inbox    *inbox
}

func (t *httpTransport) connect(context.Context) (conn, error) {
	if t.endpoint.URL == nil {
		return nil, errors.New("it has neither a command nor a valid http or https URL")
	}
	return &httpConn{httpTransport: t}, nil
}

func (t *httpTransport) handshakeEnded(error) {}
func (t *httpTransport) close()               { t.endpoint.Close() }

type httpConn struct {
	*httpTransport
	// Both are set during the handshake, before the connection is shared.
	sessionID string
	revision  string
}

func (c *httpConn) alive() bool { return true }

func (c *httpConn) header(revision string) http.Header {
	header := maps.Clone(c.endpoint.Header)
	if revision != "" {
		header[mcpwire.RevisionHeader] = []string{revision}
	}
	if c.sessionID != "" {
		header[mcpwire.SessionHeader] = []string{c.sessionID}
	}
	return header
}

func (c *httpConn) post(req *request) upstream.HTTPRequest {
	header := c.header(req.revision)
	if req.stateless() { // this revision repeats parts of a request in headers, so that proxies can route it
		header["Mcp-Method"] = []string{req.method}
		if req.call != nil {
			header["Mcp-Name"] = []string{mcpwire.EncodeHeader(req.call.Tool)}
			mcpwire.SetParamHeaders(header, req.call.Definition, req.call.Arguments)
		} else if member := mcpwire.NameMember(req.method); member != "" {
			header["Mcp-Name"] = []string{mcpwire.EncodeHeader(req.params.Text(member))}
		}
	}
	return upstream.HTTPRequest{Method: http.MethodPost, Header: header, Body: req.encode(), StartBy: req.startBy}
}

// open sends an HTTP request. Unless the server accepts it, the reply says why.
func (c *httpConn) open(ctx context.Context, out upstream.HTTPRequest) (upstream.Response, reply) {
	resp, fate, err := c.endpoint.Send(ctx, out)
	switch {
	case err != nil:
		return upstream.Response{}, reply{fate: fate, err: err}
	case resp.StatusCode/100 != 2:
		defer resp.Close()
		return upstream.Response{}, c.replyToStatus(resp)
	}
	return resp, reply{}
}

func (c *httpConn) roundTrip(ctx context.Context, req *request) reply {
	resp, failure := c.open(ctx, c.post(req))
	if failure.err != nil {
		return failure
	}
	if req.method == "initialize" {
		c.sessionID = resp.Header.Get(mcpwire.SessionHeader)
	}
	if jsonrpc.IsEventStream(resp.Header) {
		return c.follow(ctx, req, resp)
	}
	defer resp.Close()
	return c.readAnswer(ctx, req, resp)
}

// readAnswer reads an answer that is the whole body of the response.
func (c *httpConn) readAnswer(ctx context.Context, req *request, resp upstream.Response) reply {
	var answer *message
	err := readMessages(resp.Body, req.limit, func(m *message) {
		// An error has no id when the server could not read the request's.
		if m.requestID() == req.id || m.malformed != nil || m.id == "" && m.rpcError != nil {
			answer = m
		}
	})
	switch {
	case err != nil:
		return noAnswer(upstream.ConnectionFailure(ctx, err))
	case answer == nil:
		return noAnswer(fmt.Errorf("it sent %s without an answer to the request", resp.StatusText()))
	}
	return answer.replyTo(req)
}

func (c *httpConn) send(ctx context.Context, revision string, body []byte) error {
	if c.sessionID != "" && c.revision == "" {
		c.revision = revision // from the handshake's last message
	}
	resp, failure := c.open(ctx, upstream.HTTPRequest{Method: http.MethodPost, Header: c.header(revision), Body: jsonrpc.AsLine(body)})
	if failure.err == nil {
		resp.Finish()
	}
	return failure.err
}

func (c *httpConn) listen(ctx context.Context, subscribe *request, opened func()) reply {
	out := upstream.HTTPRequest{Method: http.MethodGet, Header: c.header(subscribe.revision)}
	if subscribe.stateless() {
		out = c.post(subscribe)
	}
	resp, failure := c.open(ctx, out)
	if failure.err != nil {
		return failure
	}
	defer resp.Close()
	if !jsonrpc.IsEventStream(resp.Header) {
		return reply{fate: upstream.Refused, err: errors.New("it offers no stream")}
	}
	opened()
	return c.readStream(ctx, subscribe, resp.Body, &jsonrpc.Events{})
}

// close tells the server that it may forget the session.
func (c *httpConn) close() {
	if c.sessionID == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	if resp, failure := c.open(ctx, upstream.HTTPRequest{Method: http.MethodDelete, Header: c.header(c.revision)}); failure.err == nil {
		resp.Close()
	}
}
