package console

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"countersign/internal/authority"
	"countersign/internal/ops/database"
	"countersign/internal/signin"
)

const (
	maxForm = 64 << 10

	contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

	signInKey = "sign-in"
	accessKey = "access"
)

func secureHeaders(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Frame-Options", "DENY")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		return next(c)
	}
}

// ownFormsOnly refuses a form that another site posted, or that is too large or cannot be read.
func (h *Console) ownFormsOnly() echo.MiddlewareFunc {
	protection := http.NewCrossOriginProtection()
	_ = protection.AddTrustedOrigin(h.PublicURL) // A proxy may rewrite Host. The URL was checked at start.
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			r := c.Request()
			if protection.Check(r) != nil {
				return echo.NewHTTPError(http.StatusForbidden, "This form was sent from another site, so nothing was done.")
			}
			r.Body = http.MaxBytesReader(c.Response().Writer, r.Body, maxForm)
			err := r.ParseForm()
			if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
				return echo.NewHTTPError(http.StatusRequestEntityTooLarge, "The form is larger than 64 KiB, so nothing was done.")
			} else if err != nil {
				return echo.NewHTTPError(http.StatusBadRequest, "The request cannot be read: "+err.Error()+".")
			}
			return next(c)
		}
	}
}

// signedIn admits only a person, known by their cookie. A bearer token means nothing here.
func (h *Console) signedIn(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		h.Quotas.NotePerson()
		r := c.Request().WithContext(database.Through(c.Request().Context(), h.Readers.People))
		c.SetRequest(r)
		signIn, err := h.sessions.Current(r)
		switch {
		case err != nil:
			return err
		case signIn != nil:
			c.Set(signInKey, signIn)
			return next(c)
		case r.Method == http.MethodGet && !fromScript(r):
			return c.Redirect(http.StatusSeeOther, signInPath+"?"+url.Values{"next": {r.URL.RequestURI()}}.Encode())
		}
		return errSignedOut
	}
}

func fromScript(r *http.Request) bool {
	return r.Header.Get("HX-Request") != "" || r.Header.Get("Accept") == "text/event-stream"
}

// inWorkspace admits only a member. To anyone else, the workspace does not exist.
func (h *Console) inWorkspace(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		access, err := h.Authority.Access(c.Request().Context(), authority.Member(c.Param("workspace"), signInOf(c).Email))
		if err != nil {
			return err
		}
		c.Set(accessKey, access)
		return next(c)
	}
}

// signInOf is nil on a page that needs no sign-in.
func signInOf(c echo.Context) *signin.SignIn {
	signIn, _ := c.Get(signInKey).(*signin.SignIn)
	return signIn
}

// accessOf is what the person may see and do in the request's workspace, and nil outside one.
func accessOf(c echo.Context) *authority.Access {
	access, _ := c.Get(accessKey).(*authority.Access)
	return access
}
