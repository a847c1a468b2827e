// Package mcp is the MCP endpoint, for all four revisions in use.
//
// It reads and writes the wire itself. An SDK's server would decode what must pass byte for byte, and would keep
// sessions, whereas here any node answers any request: what an older client said in its handshake travels in its
// session id, and all that has to last is in the database.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/labstack/echo/v4"

	"countersign/handlers/common"
	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/node/boundary"
)

type handler struct {
	*boundary.Boundary
	publicURL *url.URL
	sessions  sessions
	// fullNames holds the full name behind each digestName. It has only tools that exist, and cannot go stale.
	fullNames sync.Map
}

func Mount(e *echo.Echo, b *boundary.Boundary, publicURL string) {
	h := &handler{Boundary: b, publicURL: &url.URL{}}
	if parsed, err := url.Parse(publicURL); err == nil {
		h.publicURL = parsed
	}
	for _, path := range []string{"/mcp", "/mcp/", "/mcp/:server"} {
		e.Any(path, h.serve)
	}
}

// exchange is one request of an agent, and its response.
type exchange struct {
	*handler
	endpoint
	ctx    context.Context
	agent  authority.Agent
	header http.Header
	out    *output
	client client
	msg    *message
	shared []byte // the result, if other requests send the same bytes
}

func (h *handler) serve(c echo.Context) error {
	r := c.Request()
	out := &output{request: r, publicURL: h.publicURL, response: c.Response()}
	x := &exchange{handler: h, ctx: r.Context(), header: r.Header, out: out, msg: &message{}}
	if err := x.route(r, strings.TrimSuffix(c.Param("server"), "/")); err != nil {
		x.finish(nil, err)
	}
	return nil
}

func (x *exchange) route(r *http.Request, server string) (err error) {
	if origin := r.Header.Get("Origin"); origin != "" && !x.trusts(origin) {
		return invalidRequest(http.StatusForbidden, "requests from the origin %.200q are not accepted", origin)
	}
	x.agent, err = x.Authority.AuthenticateAt(x.ctx, common.BearerToken(r.Header.Get("Authorization")), server)
	if err != nil {
		return err
	}
	x.endpoint, err = endpointOf(server, r.URL)
	if err != nil {
		return err
	}
	if r.Method == http.MethodPost {
		return x.post(r)
	}
	switch err := x.identify(); {
	case err != nil:
		return err
	case x.client.session == "":
	case r.Method == http.MethodGet:
		return x.listenInSession()
	case r.Method == http.MethodDelete:
		return x.endSession()
	}
	x.out.response.Header().Set("Allow", "POST")
	return invalidRequest(http.StatusMethodNotAllowed, "this endpoint takes MCP messages by POST, and GET and DELETE within a session")
}

// trusts compares an origin with the public URL, not with the Host header, which DNS rebinding controls too.
func (h *handler) trusts(origin string) bool {
	from, err := url.Parse(origin)
	if err != nil || from.Host == "" {
		return false
	}
	own := from.Scheme == h.publicURL.Scheme && strings.EqualFold(from.Host, h.publicURL.Host)
	return own || api.IsLoopback(from.Hostname()) && api.IsLoopback(h.publicURL.Hostname())
}

func (x *exchange) post(r *http.Request) error {
	body, err := readBody(x.out.response.Writer, r)
	if err != nil {
		return err
	}
	if isBatch(body) {
		return x.postBatch(body)
	}
	x.msg, err = parseMessage(body)
	if err != nil {
		return err
	}
	result, err := x.handle()
	if err == nil && !x.msg.isRequest() {
		x.out.response.WriteHeader(http.StatusAccepted)
		return nil
	}
	x.finish(result, err)
	return nil
}

func readBody(w http.ResponseWriter, r *http.Request) (body []byte, err error) {
	const presize = 64 << 10 // a header alone does not get a larger buffer allocated
	switch {
	case r.ContentLength > common.MaxBody:
		err = &http.MaxBytesError{}
	case r.ContentLength >= 0 && r.ContentLength <= presize:
		body = make([]byte, r.ContentLength)
		_, err = io.ReadFull(r.Body, body)
	default:
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, common.MaxBody))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, invalidRequest(http.StatusRequestEntityTooLarge, "the request body is too large: the limit is %d bytes", common.MaxBody)
	} else if err != nil {
		return nil, unparsable(fmt.Errorf("the request body broke off: %w", err))
	}
	return body, nil
}
