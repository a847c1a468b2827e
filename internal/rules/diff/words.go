package diff

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxWordBytes bounds the changed text of one diff that is compared word by word.
	maxWordBytes = 64 << 10
	// longLine is the length from which a line that changes little is given once. It fills three lines of a phone.
	longLine = 120
)

// unspaced are the scripts that put no spaces between words. Each of their characters counts as a word.
var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

func inWord(r rune) bool {
	return (r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)) && (r < utf8.RuneSelf || !unicode.In(r, unspaced...))
}

func isMark(r rune) bool { return r >= utf8.RuneSelf && unicode.IsMark(r) }

// wordEnd is the length of a text's first word, run of spaces or other character.
func wordEnd(text string) int {
	first, size := utf8.DecodeRuneInString(text)
	goesOn := isMark
	switch {
	case first == '\n':
		return size
	case first == ' ':
		goesOn = func(r rune) bool { return r == ' ' }
	case inWord(first):
		goesOn = func(r rune) bool { return inWord(r) || isMark(r) }
	}
	return len(text) - len(strings.TrimLeftFunc(text[size:], goesOn))
}

// sharedWords measures the whole words with which both texts start, and those with which both end.
func sharedWords(a, b string) (start, end int) {
	splits := func(at int) bool { return at < len(a) && !utf8.RuneStart(a[at]) }
	partOfWord := func(r rune) bool { return inWord(r) || isMark(r) }
	for start = sharedPrefix(a, b); start > 0 && splits(start); {
		start--
	}
	start = len(strings.TrimRightFunc(a[:start], partOfWord))
	for end = sharedSuffix(a[start:], b[start:]); splits(len(a) - end); {
		end--
	}
	return start, len(strings.TrimLeftFunc(a[len(a)-end:], partOfWord))
}

// compareWords gives both texts as one run of words. What lies between their shared ends is compared only within the budget.
func compareWords(before, after string, budget *int) (words []Words) {
	add := func(op Op, text string) {
		if text != "" {
			words = append(words, Words{op, text})
		}
	}
	start, end := sharedWords(before, after)
	changed := stretch{before: before[start : len(before)-end], after: after[start : len(after)-end]}
	stretches := []stretch{changed}
	if size := len(changed.before) + len(changed.after); size <= *budget {
		*budget -= size
		stretches = align(changed.before, changed.after, wordEnd)
	}
	add(Kept, before[:start])
	// A single character between two changes is taken into them, since a scatter of marks is hard to read.
	var removed, added strings.Builder
	flush := func() {
		add(Removed, removed.String())
		add(Added, added.String())
		removed.Reset()
		added.Reset()
	}
	for i, s := range stretches {
		if s.same && (i == 0 || i == len(stretches)-1 || !isSlight(s.before) || stretches[i-1].blank() || stretches[i+1].blank()) {
			flush()
			add(Kept, s.before)
		} else {
			removed.WriteString(s.before)
			added.WriteString(s.after)
		}
	}
	flush()
	add(Kept, before[len(before)-end:])
	return words
}

// blank reports whether only white space changes, which shows only in a mark of its own.
func (s stretch) blank() bool {
	return strings.TrimSpace(s.before) == "" && strings.TrimSpace(s.after) == ""
}

func isSlight(text string) bool { return text != "\n" && utf8.RuneCountInString(text) == 1 }

// marked gives the words of some changed lines, or nil if they have too little in common for marks to help.
func (b *builder) marked(before, after string) []Words {
	room := MaxLines - len(b.Lines)
	if before == "" || after == "" || CountLines(before)+CountLines(after) > room {
		return nil
	}
	words := compareWords(before, after, &b.wordBudget)
	alike := 4*size(Kept, words) >= min(len(before), len(after))
	if len(words) > room || !alike && !sameButForSpacing(before, after) {
		return nil
	}
	return words
}

func size(op Op, words []Words) (bytes int) {
	for _, w := range words {
		if w.Op == op {
			bytes += len(w.Text)
		}
	}
	return bytes
}

// readsBestOnce reports whether the words are long lines that mostly stay, and that are neither split nor joined.
func readsBestOnce(words []Words) bool {
	if slices.ContainsFunc(words, func(w Words) bool { return w.Op != Kept && strings.Contains(w.Text, "\n") }) {
		return false
	}
	breaks := 0
	for _, w := range words {
		breaks += strings.Count(w.Text, "\n")
	}
	kept := size(Kept, words)
	return kept >= longLine*max(breaks, 1) && kept >= size(Removed, words)+size(Added, words)
}
