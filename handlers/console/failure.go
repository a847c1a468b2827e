package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"countersign/handlers/common"
	"countersign/internal/api"
	"countersign/views"
)

// failureTitles head the page of a failure. Its message names the cause.
var failureTitles = map[int]string{
	http.StatusForbidden:             "You cannot do that",
	http.StatusNotFound:              "Nothing is here",
	http.StatusGone:                  "That is no longer kept",
	http.StatusRequestEntityTooLarge: "That is too long",
	http.StatusTooManyRequests:       "Try again in a moment",
	http.StatusServiceUnavailable:    "Try again in a moment",
	http.StatusInternalServerError:   "Something went wrong",
}

var errSignedOut = echo.NewHTTPError(http.StatusForbidden,
	"Only a signed-in person can do this, so nothing was done. Sign in, and try again.")

// invalid refuses a form's input in the way that the services refuse theirs.
func invalid(format string, args ...any) error {
	return &api.Refusal{Kind: api.Invalid, Code: "invalid_form", Message: fmt.Sprintf(format, args...)}
}

// explain turns an error into a status and a message for a person.
func explain(c echo.Context, err error) common.Failure {
	var failure common.Failure
	if known, ok := errors.AsType[*echo.HTTPError](err); ok {
		failure = common.Failure{Status: known.Code, Message: fmt.Sprint(known.Message)}
	} else {
		failure = common.Explain(c.Request().Context(), err)
	}
	if failure.Status == http.StatusNotFound || failure.Status == http.StatusMethodNotAllowed {
		failure.Message = "There is no such page, or it is not yours to read."
	}
	failure.Message = asSentence(failure.Message)
	return failure
}

// asSentence finishes a message that was worded to follow "error:".
func asSentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(message[size:], ".") + "."
}

// errorPages turns whatever error a handler returns into a page, which keeps what the person had written.
func (h *Console) errorPages(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := next(c)
		if err == nil || c.Response().Committed {
			return err
		}
		failure := explain(c, err)
		failure.Header(c.Response().Header())
		title := cmp.Or(failureTitles[failure.Status], "That could not be done")
		if errors.Is(err, errSignedOut) {
			title = "You are not signed in"
		}
		body := templ.Join(views.Failure(title, failure.Message), views.UnrecordedNote(decisionInput(c).Note))
		return h.render(c, failure.Status, views.Page{Title: title}, body)
	}
}
