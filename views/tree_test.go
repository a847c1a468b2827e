package views

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATreeShowsAllThatWasWritten(t *testing.T) {
	t.Parallel()
	deep := strings.Repeat("[", 40) + `"bottom"` + strings.Repeat("]", 40)
	wide := "[" + strings.Repeat("0,", maxTreeNodes) + `"last"]`
	for json, want := range map[string]string{
		`{"b":1.50,"a":1e400,"b":null}`: "b 1.50 a 1e400 b null",
		`{"s":"\ud800x","\udfff":[]}`:   `s \ud800x \udfff []`,
		"{\"s\":\"\xff\"}":              "s ⟨0xFF⟩",
		`["<b>\u202e"]`:                 "[0] <b> ⟨U+202E⟩",
		`{"cut":`:                       `{"cut":`,
		`1 2`:                           "1 2",
		deep:                            `["bottom"]`,
		wide:                            `0,"last"]`,
	} {
		var page strings.Builder
		require.NoError(t, Tree([]byte(json)).Render(t.Context(), &page))
		text := html.UnescapeString(regexp.MustCompile(`(<[^>]*>)+`).ReplaceAllString(page.String(), " "))
		require.Contains(t, text, want)
	}
}
