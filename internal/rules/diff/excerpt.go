package diff

import (
	"strings"
	"unicode/utf8"
)

// How much an excerpt gives, in characters and in changes.
const (
	excerptContext = 16
	excerptChange  = 60
	excerptChanges = 3
)

// Excerpt gives the first changed words with a little of what surrounds them, for a summary of a line or two.
// An ellipsis stands wherever it leaves something out, and more counts the changes that it does not reach.
func Excerpt(before, after string) (excerpt []Words, more int) {
	if before == after {
		return nil, 0
	}
	words, changes := excerptWords(before, after), 0
	for i, w := range words {
		startsChange := w.Op != Kept && (i == 0 || words[i-1].Op == Kept)
		if startsChange {
			changes++
		}
		switch {
		case changes > excerptChanges:
			continue
		case w.Op != Kept:
			w.Text = shorten(w.Text, excerptChange, 0)
		case i == 0:
			w.Text = shorten(w.Text, 0, excerptContext)
		case i == len(words)-1 || changes == excerptChanges:
			w.Text = shorten(w.Text, excerptContext, 0)
		default:
			w.Text = shorten(w.Text, excerptContext, excerptContext)
		}
		excerpt = append(excerpt, w)
	}
	return excerpt, max(changes-excerptChanges, 0)
}

// excerptWords aligns lines first, so that changes far apart in a long text are each found.
func excerptWords(before, after string) (words []Words) {
	budget := maxWordBytes
	for _, s := range align(before, after, lineEnd) {
		next := []Words{{Kept, s.before}}
		if !s.same {
			next = compareWords(s.before, s.after, &budget)
		}
		for _, w := range next {
			if last := len(words) - 1; last >= 0 && w.Op == Kept && words[last].Op == Kept {
				words[last].Text += w.Text
			} else {
				words = append(words, w)
			}
		}
	}
	return words
}

// shorten keeps a text's first and last characters, less any part of a word where it can cut at a space.
func shorten(text string, first, last int) string {
	from, to := 0, len(text)
	for range first {
		_, size := utf8.DecodeRuneInString(text[from:])
		from += size
	}
	for range last {
		_, size := utf8.DecodeLastRuneInString(text[:to])
		to -= size
	}
	if to-from <= len("…") {
		return text
	}
	start, end := text[:from], text[to:]
	if at := strings.LastIndexAny(text[:from+1], " \n"); at > from/2 {
		start = text[:at]
	}
	if at := strings.IndexAny(text[to-1:], " \n"); at >= 0 && at < len(end)/2 {
		end = end[at:]
	}
	return start + "…" + end
}
