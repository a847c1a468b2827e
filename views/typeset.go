package views

import (
	"context"
	"regexp"
	"strings"
)

const (
	// typesetBytes is how much of a call's text is typeset. It fills several screens, and bounds the markup.
	typesetBytes = 16 << 10
	// longestWhole is the longest word that is sure to fit on a line of a phone.
	longestWhole = 30
)

type typesetKey struct{}

// withTypesetting lets the first Lines that are drawn under it be typeset.
func withTypesetting(ctx context.Context) context.Context {
	room := typesetBytes
	return context.WithValue(ctx, typesetKey{}, &room)
}

var wordOrBlankLine = regexp.MustCompile(`\n\n|[,:]"|[^\s"]*(-|@|://)[^\s"]*`)

// typeset writes plain text. It marks blank lines, addresses, and the words that a browser would break at a hyphen.
// JSON without spaces may break before each string, so that it need not inside one.
func (w *spelledWriter) typeset(text string) {
	if !w.laidOut || w.room == nil || len(text) > *w.room {
		w.escape(text)
		return
	}
	*w.room -= len(text)
	written := 0
	for _, at := range wordOrBlankLine.FindAllStringIndex(text, -1) {
		from, to := at[0], at[1]
		var class string
		switch word := text[from:to]; {
		case strings.HasSuffix(word, `"`):
			w.escape(text[written : from+1])
			w.write("<wbr>")
			written = from + 1
			continue
		case word == "\n\n":
			class, from = "blank", from+1
		case strings.Contains(word, "@"), strings.Contains(word, "://"):
			class = "address"
		case len(word) > 1 && len(word) <= longestWhole:
			class = "word"
		default:
			continue
		}
		w.escape(text[written:from])
		w.write(`<span class="` + class + `">`)
		w.escape(text[from:to])
		w.write(`</span>`)
		written = to
	}
	w.escape(text[written:])
}
