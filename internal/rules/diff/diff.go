// Package diff compares texts for a person: line by line, with the changed words marked and unchanged lines folded.
//
// A Diff holds every character of both texts. Texts that are too large or too unlike to compare closely are compared
// coarsely, so the time and the number of lines are bounded, and a change is never shown as unchanged.
package diff

import (
	"slices"
	"strings"
	"unicode"
)

const (
	// Unchanged lines stay in view on each side of a change, but no paragraph that would push it off a phone.
	contextBytes = 160
	// MaxLines bounds a diff's Lines. Past it, the rest of each text is one Line.
	MaxLines = 2000
)

// Op is what became of a line or of some words.
type Op uint8

// Words are only ever kept, removed or added.
const (
	Kept Op = iota
	Removed
	Added
	Reworded // a long line that is given once, with both its removed and its added words
	Folded   // unchanged lines that are far from any change
	Heading  // a line of a patch that names a file or a place in it
	Remark   // a line of a patch that is outside its hunks
)

// Words is a stretch of a line.
type Words struct {
	Op   Op
	Text string
}

// Line is a line with its line break, or several lines if they are folded or past MaxLines.
type Line struct {
	Op    Op
	Words []Words // Kept unless they are marked
	// Unended marks a last line that has no line break, where the other text's has.
	Unended bool
	// Indent is how many bytes of white space it starts with that all the lines of its hunk share.
	Indent int
}

// Text is the line's words, whatever became of them.
func (l Line) Text() string {
	if len(l.Words) == 1 {
		return l.Words[0].Text
	}
	var text strings.Builder
	for _, w := range l.Words {
		text.WriteString(w.Text)
	}
	return text.String()
}

// Diff is how one text becomes another. It has no lines if they are the same.
type Diff struct {
	Lines          []Line
	Removed, Added int    // lines
	CRLF           bool   // every line of both texts ends in CRLF, and is given without the CR
	Ended          bool   // neither text ends in a line break, and each is given with one
	OnlySpacing    bool   // the texts differ only in white space
	Files          []File // of a patch
}

// Texts compares two texts, and folds the unchanged lines.
func Texts(before, after string) Diff { return compare(before, after, 2) }

// Close is Texts with one unchanged line on each side of a change, and not two.
func Close(before, after string) Diff { return compare(before, after, 1) }

// Unfolded is Texts with every line in view.
func Unfolded(before, after string) Diff { return compare(before, after, noFolds) }

const noFolds = -1

func compare(before, after string, context int) Diff {
	if before == after {
		return Diff{}
	}
	b := builder{context: context, wordBudget: maxWordBytes}
	b.OnlySpacing = sameButForSpacing(before, after)
	if b.CRLF = EndsLinesInCRLF(before, after); b.CRLF {
		before, after = strings.ReplaceAll(before, "\r\n", "\n"), strings.ReplaceAll(after, "\r\n", "\n")
	}
	// Or a last line would differ from itself once another follows it.
	if b.Ended = lacksEnd(before) && lacksEnd(after); b.Ended {
		before, after = before+"\n", after+"\n"
	}
	stretches := align(before, after, lineEnd)
	for i, s := range stretches {
		switch {
		case len(b.Lines) >= MaxLines:
			b.rest(stretches[i:])
			return b.Diff
		case s.same:
			b.unchanged(s.before, i == 0, i == len(stretches)-1)
		default:
			b.changed(s.before, s.after)
		}
	}
	if before != "" && after != "" && strings.HasSuffix(before, "\n") != strings.HasSuffix(after, "\n") {
		b.markUnended()
	}
	markIndents(b.Lines)
	return b.Diff
}

func lacksEnd(text string) bool { return text != "" && !strings.HasSuffix(text, "\n") }

// EndsLinesInCRLF reports whether the texts have line breaks, and each of them is CRLF.
func EndsLinesInCRLF(texts ...string) bool {
	breaks := 0
	for _, text := range texts {
		pairs := strings.Count(text, "\r\n")
		if pairs != strings.Count(text, "\n") {
			return false
		}
		breaks += pairs
	}
	return breaks > 0
}

// CountLines counts a last line that has no line break too.
func CountLines(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
}

// sameButForSpacing reports whether two texts have the same words. One that is split or joined is another word.
func sameButForSpacing(a, b string) bool {
	for a != "" || b != "" {
		var fromA, fromB string
		fromA, a = nextField(a)
		fromB, b = nextField(b)
		if fromA != fromB {
			return false
		}
	}
	return true
}

func nextField(text string) (field, rest string) {
	text = strings.TrimLeftFunc(text, unicode.IsSpace)
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

type builder struct {
	Diff
	context    int // lines
	wordBudget int
}

func (b *builder) whole(op Op, text string) {
	if text != "" {
		b.Lines = append(b.Lines, Line{Op: op, Words: []Words{{Kept, text}}})
	}
}

// each adds a text line by line, for as long as there is room.
func (b *builder) each(op Op, text string) {
	for text != "" && len(b.Lines) < MaxLines {
		end := lineEnd(text)
		b.whole(op, text[:end])
		text = text[end:]
	}
	b.whole(op, text)
}

func (b *builder) unchanged(text string, first, last bool) {
	from, to := 0, len(text)
	for range b.context {
		if next := from + lineEnd(text[from:]); !first && next <= contextBytes {
			from = next
		}
		if previous := strings.LastIndexByte(text[:max(to-1, 0)], '\n') + 1; !last && len(text)-previous <= contextBytes {
			to = previous
		}
	}
	// A fold takes a line itself, so folding one short line would save nothing.
	if b.context == noFolds || from >= to || CountLines(text[from:to]) < 2 && to-from <= contextBytes {
		b.each(Kept, text)
		return
	}
	b.each(Kept, text[:from])
	b.whole(Folded, text[from:to])
	b.each(Kept, text[to:])
}

func (b *builder) changed(before, after string) {
	words := b.marked(before, after)
	if readsBestOnce(words) {
		b.count(before, after)
		b.split(Reworded, words)
		return
	}
	b.replaced(before, after, words)
}

// replaced adds the removed lines and then the added ones. Without words, nothing in them is marked.
func (b *builder) replaced(before, after string, words []Words) {
	b.count(before, after)
	if words == nil {
		b.each(Removed, before)
		b.each(Added, after)
		return
	}
	b.split(Removed, without(Added, words))
	b.split(Added, without(Removed, words))
}

func (b *builder) count(before, after string) {
	b.Removed += CountLines(before)
	b.Added += CountLines(after)
}

// split adds words as lines, each of which ends at a line break.
func (b *builder) split(op Op, words []Words) {
	line := Line{Op: op}
	for _, w := range words {
		for piece := range strings.Lines(w.Text) {
			line.Words = append(line.Words, Words{w.Op, piece})
			if strings.HasSuffix(piece, "\n") {
				b.Lines = append(b.Lines, line)
				line = Line{Op: op}
			}
		}
	}
	if line.Words != nil {
		b.Lines = append(b.Lines, line)
	}
}

// rest gives all that is left as one removal and one addition.
func (b *builder) rest(stretches []stretch) {
	if len(stretches) == 1 && stretches[0].same {
		b.unchanged(stretches[0].before, false, true)
		return
	}
	var before, after strings.Builder
	for _, s := range stretches {
		before.WriteString(s.before)
		after.WriteString(s.after)
	}
	b.replaced(before.String(), after.String(), nil)
}

func (b *builder) markUnended() {
	for i, line := range b.Lines {
		b.Lines[i].Unended = !strings.HasSuffix(line.Words[len(line.Words)-1].Text, "\n")
	}
}

func without(op Op, words []Words) []Words {
	return slices.DeleteFunc(slices.Clone(words), func(w Words) bool { return w.Op == op })
}
