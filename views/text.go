package views

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/a-h/templ"
	"github.com/dustin/go-humanize"

	"countersign/internal/api/spell"
	"countersign/models"
)

const (
	// textPiece is how much of a text is spelled out at a time.
	textPiece = 4 << 10
	// textPage is how much of a long text a browser lays out at a time.
	textPage = 8 << 10
	// maxSetApart bounds the stretches of one text that get markup of their own. The rest are still spelled out.
	maxSetApart = 10_000
)

// Text shows outside text in full, with each invisible character spelled out and set apart.
func Text(text string) templ.Component {
	return byHand(func(html *spelledWriter) { html.element(`<span class="text">`, text, `</span>`) })
}

// Lines is Text with real line breaks and tabs. Put it in a box of its own, so that no line can pass for a part of the page.
func Lines(text string) templ.Component {
	return byHand(func(html *spelledWriter) {
		html.laidOut = true
		if len(text) <= textPage {
			html.element(`<span class="text lines">`, text, `</span>`)
			return
		}
		for rest := text; rest != ""; {
			page := firstPage(rest)
			html.element(`<span class="text lines page">`, page, `</span>`)
			rest = rest[len(page):]
		}
	})
}

// firstPage ends at a line break if it can, and otherwise at a space.
func firstPage(text string) string {
	page := firstBytes(text, textPage)
	for _, gap := range []byte("\n ") {
		if at := strings.LastIndexByte(page, gap); at >= len(page)/2 && len(page) < len(text) {
			return page[:at+1]
		}
	}
	return page
}

// byHand is for markup inside a text, where a template would put spaces between the elements.
func byHand(write func(*spelledWriter)) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		html := &spelledWriter{to: w}
		html.room, _ = ctx.Value(typesetKey{}).(*int)
		write(html)
		return html.err
	})
}

// inElement escapes an element's content. Quotes need no escape there, and JSON is full of them.
var inElement = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

type spelledWriter struct {
	to       io.Writer
	laidOut  bool // line breaks and tabs stay what they are
	room     *int // for typeset
	setApart int
	err      error // the first
}

func (w *spelledWriter) write(html string) {
	if w.err == nil {
		_, w.err = io.WriteString(w.to, html)
	}
}

func (w *spelledWriter) escape(text string) {
	if w.err == nil {
		_, w.err = inElement.WriteString(w.to, text)
	}
}

func (w *spelledWriter) element(start, text, end string) {
	w.write(start)
	w.spell(text)
	w.write(end)
}

func (w *spelledWriter) spell(text string) {
	for text != "" && w.err == nil {
		plain := w.plainStart(text)
		w.typeset(text[:plain])
		piece := firstBytes(text[plain:], textPiece)
		if at := strings.IndexAny(piece, "\n\t"); w.laidOut && at >= 0 {
			piece = piece[:at]
		}
		text = text[plain+len(piece):]
		for _, segment := range spell.Segments(piece) {
			w.segment(segment)
		}
	}
}

// plainStart measures the ASCII at the start of a text that is shown as it is.
func (w *spelledWriter) plainStart(text string) int {
	for at := range len(text) {
		if c := text[at]; c > '~' || c < ' ' && (!w.laidOut || c != '\n' && c != '\t') {
			return at
		}
	}
	return len(text)
}

func (w *spelledWriter) segment(segment spell.Segment) {
	if !segment.Spelled || w.setApart >= maxSetApart {
		w.typeset(segment.Text)
		return
	}
	w.setApart++
	w.write(`<span class="spelled">`)
	w.escape(segment.Text)
	w.write(`</span>`)
}

// firstBytes gives about length bytes of a text, and cuts no character in two.
func firstBytes(text string, length int) string {
	if len(text) <= length {
		return text
	}
	for end := length; end > length-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end]
		}
	}
	return text[:length]
}

// shortened is as much of a long text as a row of a list shows.
func shortened(text string) string {
	if len(text) <= models.MaxRowText {
		return text
	}
	return firstBytes(text, models.MaxRowText) + "…"
}

// count is a number and its noun, such as "1 call" or "1,200 calls".
func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func namesOrNobody(names []string) string { return cmp.Or(strings.Join(names, ", "), "nobody") }

// authorName is how a sentence names an event's author.
func authorName(author string) string {
	if name, ok := strings.CutPrefix(author, "agent:"); ok {
		return "The agent " + name
	}
	if user, ok := strings.CutPrefix(author, "cli:"); ok {
		return user + " (command line)"
	}
	if cause, ok := strings.CutPrefix(author, "oauth:"); ok {
		return "OAuth (" + strings.ReplaceAll(cause, "-", " ") + ")"
	}
	if author == "countersign" {
		return "Countersign"
	}
	return author
}

func machineTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// duration writes a length of time in at most two units.
func duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Millisecond:
		return "under 1 ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.3g s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm %ds", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%dh %dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd %dh", d/day, d%day/time.Hour)
}

func timeAgo(t time.Time) string {
	if time.Since(t) < time.Minute {
		return "just now"
	}
	first, _, _ := strings.Cut(duration(time.Since(t)), " ")
	return first + " ago"
}

func timeLeft(t time.Time) string {
	if time.Until(t) < time.Second {
		return "expired"
	}
	return duration(time.Until(t).Truncate(time.Second)) + " left"
}
