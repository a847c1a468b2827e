// Package authserver serves the OAuth endpoints that clients call. The one that people see is the console's.
//
// None of them reads a cookie, so pages of any origin may call them.
package authserver

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"countersign/handlers/common"
	"countersign/internal/signin/oauth"
)

const maxForm = 16 << 10

type endpoints struct{ server *oauth.Server }

func Mount(e *echo.Echo, server *oauth.Server) {
	h := endpoints{server}
	add := func(method, path string, handler echo.HandlerFunc) {
		e.Match([]string{method, http.MethodOptions}, path, handler, middleware.CORS(), inProtocolTerms)
	}
	add(http.MethodGet, oauth.ServerMetadataPath, h.describeServer)
	add(http.MethodGet, oauth.ResourceMetadataPath, h.describeResource)
	add(http.MethodGet, oauth.ResourceMetadataPath+"/*", h.describeResource)
	add(http.MethodPost, oauth.RegisterPath, h.register)
	add(http.MethodPost, oauth.TokenPath, h.token)
	add(http.MethodPost, oauth.RevokePath, h.revoke)
}

// inProtocolTerms answers an error as RFC 6749 says. A fault of ours is never invalid_grant, on which a client would
// throw its tokens away.
func inProtocolTerms(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		err := next(c)
		if err == nil || c.Response().Committed {
			return err
		}
		if refusal, ok := errors.AsType[*oauth.Error](err); ok {
			if refusal.Status() == http.StatusUnauthorized {
				header.Set("WWW-Authenticate", `Basic realm="countersign"`)
			}
			return c.JSON(refusal.Status(), refusal)
		}
		failure := common.Explain(c.Request().Context(), err)
		failure.Header(header)
		return c.JSON(failure.Status, oauth.Error{Code: "server_error", Description: failure.Message})
	}
}

func (h endpoints) describeServer(c echo.Context) error {
	return c.JSON(http.StatusOK, h.server.Metadata())
}

func (h endpoints) describeResource(c echo.Context) error {
	metadata := h.server.ResourceMetadata(strings.TrimPrefix(c.Request().URL.RequestURI(), oauth.ResourceMetadataPath))
	if metadata == nil {
		return c.NoContent(http.StatusNotFound)
	}
	return c.JSON(http.StatusOK, metadata)
}

func (h endpoints) register(c echo.Context) error {
	body, err := io.ReadAll(io.LimitReader(c.Request().Body, oauth.MaxMetadata+1))
	if err != nil {
		return malformed("the request body broke off")
	}
	registered, err := h.server.Register(body)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, registered)
}

func (h endpoints) token(c echo.Context) error {
	caller, form, err := readForm(c)
	if err != nil {
		return err
	}
	tokens, err := h.server.Token(c.Request().Context(), caller, form)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, tokens)
}

func (h endpoints) revoke(c echo.Context) error {
	caller, form, err := readForm(c)
	if err != nil {
		return err
	}
	if err := h.server.Revoke(c.Request().Context(), caller, form); err != nil {
		return err
	}
	return c.NoContent(http.StatusOK)
}

// readForm takes parameters from the body alone, since addresses end up in logs.
func readForm(c echo.Context) (oauth.Caller, url.Values, error) {
	r := c.Request()
	r.Body = http.MaxBytesReader(c.Response().Writer, r.Body, maxForm)
	if r.ParseForm() != nil || len(r.PostForm) == 0 {
		return oauth.Caller{}, nil, malformed("the body must be application/x-www-form-urlencoded, of at most 16 KiB")
	}
	caller := oauth.Caller{ID: r.PostForm.Get("client_id"), Secret: r.PostForm.Get("client_secret")}
	if id, secret, ok := r.BasicAuth(); ok {
		caller.ID, _ = url.QueryUnescape(id) // what cannot be read names no client
		caller.Secret, _ = url.QueryUnescape(secret)
	}
	return caller, r.PostForm, nil
}

func malformed(description string) error {
	return &oauth.Error{Code: "invalid_request", Description: description}
}
