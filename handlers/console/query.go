package console

import (
	"math"
	"net/url"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"countersign/internal/api"
	"countersign/views"
)

// listLength is how many rows a page of a list has.
const listLength = 50

// cursorParam reads the id at which a page of a list starts, if there is one.
func cursorParam(c echo.Context, name string) (string, error) {
	id := c.QueryParam(name)
	if id != "" && !api.ValidID(id) {
		return "", invalid("The address is wrong: %s is not an id.", name)
	}
	return id, nil
}

// newestFirst reads the page of a list that the request asks for, and the links to its first and its next.
func newestFirst[T any](
	c echo.Context, read func(before string, limit int) ([]T, error), idOf func(T) string,
) (rows []T, newest, older views.PageLink, err error) {
	before, err := cursorParam(c, "before")
	if err == nil {
		rows, err = read(before, listLength+1)
	}
	newest = views.LinkIf(before != "", "Newest", c.Request().URL.EscapedPath())
	if len(rows) > listLength {
		rows = rows[:listLength]
		older = views.PageLink{Label: "Older", URL: "?" + url.Values{"before": {idOf(rows[listLength-1])}}.Encode()}
	}
	return rows, newest, older, err
}

func chosenSpan(spans []views.Span, value string) (views.Span, error) {
	i := slices.IndexFunc(spans, func(span views.Span) bool { return span.Value == value })
	if i < 0 {
		return views.Span{}, invalid("Choose how long it lasts from the list.")
	}
	return spans[i], nil
}

// positionParam reads the number at which a page starts, or 0.
func positionParam(c echo.Context, name string) (int64, error) {
	if c.QueryParam(name) == "" {
		return 0, nil
	}
	position, err := strconv.ParseInt(c.QueryParam(name), 10, 64)
	if err != nil || position < 0 {
		return 0, invalid("The address is wrong: %s is not a whole number.", name)
	}
	return position, nil
}

// wholeNumber reads a number field, which also takes forms such as 10.0 and 1e2. It gives 0 for any other text.
func wholeNumber(text string) int {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) > math.MaxInt32 {
		return 0
	}
	return int(number)
}
