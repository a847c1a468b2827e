package diff

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	// maxTokens bounds the lines or words of one side that are aligned, once the shared start and end are set aside.
	maxTokens = 60_000
	// exactTokens is how many tokens the library is sure to align well. It gives up after about this many differences.
	exactTokens = 100
	// maxSearched bounds the tokens that the library is given in all, since each can cost it a hundred steps.
	maxSearched = 40_000
)

// stretch is a part of both texts, which is the same in them or is not.
type stretch struct {
	same          bool
	before, after string
}

// lineEnd is the length of a text's first line.
func lineEnd(text string) int {
	if at := strings.IndexByte(text, '\n'); at >= 0 {
		return at + 1
	}
	return len(text)
}

// align cuts two texts into stretches of whole tokens, which are the same and differ by turns.
// tokenEnd gives the length of a text's first token.
func align(before, after string, tokenEnd func(string) int) []stretch {
	start, end := sharedEnds(before, after)
	ids := map[string]rune{}
	a := aligner{
		before: cut(before, start, len(before)-end, tokenEnd, ids),
		after:  cut(after, start, len(after)-end, tokenEnd, ids),
	}
	a.advance(true, start, start)
	if a.before.ids != nil && a.after.ids != nil {
		a.alignTokens(len(ids))
	}
	a.advance(false, len(before)-end, len(after)-end)
	a.advance(true, len(before), len(after))
	return a.stretches
}

// sharedEnds measures the whole lines with which both texts start, and those with which both end.
func sharedEnds(a, b string) (start, end int) {
	start = strings.LastIndexByte(a[:sharedPrefix(a, b)], '\n') + 1
	end = sharedSuffix(a[start:], b[start:])
	startsLine := func(text string) bool { return len(text)-end == start || text[len(text)-end-1] == '\n' }
	if !startsLine(a) || !startsLine(b) {
		end -= lineEnd(a[len(a)-end:])
	}
	return start, end
}

func sharedPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func sharedSuffix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// tokens is a part of a text as numbers, which are equal where the tokens are. It has none if there are too many.
type tokens struct {
	text   string
	ids    []rune
	starts []int // of each token, and then the end of the last
}

func cut(text string, from, to int, tokenEnd func(string) int, ids map[string]rune) tokens {
	t := tokens{text: text, starts: []int{from}}
	for from < to {
		if len(t.ids) == maxTokens {
			return tokens{text: text}
		}
		token := text[from : from+tokenEnd(text[from:to])]
		id, known := ids[token]
		if !known {
			id = rune(len(ids))
			ids[token] = id
		}
		from += len(token)
		t.ids, t.starts = append(t.ids, id), append(t.starts, from)
	}
	return t
}

type aligner struct {
	before, after tokens
	stretches     []stretch
	x, y          int // the bytes of each text that the stretches hold
	searched      int
}

// advance takes the texts up to x and y into the stretches.
func (a *aligner) advance(same bool, x, y int) {
	fromX, fromY := a.x, a.y
	if fromX == x && fromY == y {
		return
	}
	// Nothing is called the same on the library's word alone.
	same = same && a.before.text[fromX:x] == a.after.text[fromY:y]
	if last := len(a.stretches) - 1; last >= 0 && a.stretches[last].same == same {
		fromX, fromY = fromX-len(a.stretches[last].before), fromY-len(a.stretches[last].after)
		a.stretches = a.stretches[:last]
	}
	a.stretches = append(a.stretches, stretch{same, a.before.text[fromX:x], a.after.text[fromY:y]})
	a.x, a.y = x, y
}

// place is a token of each text.
type place struct{ x, y int }

func (a *aligner) advanceTo(same bool, p place) {
	a.advance(same, a.before.starts[p.x], a.after.starts[p.y])
}

func (a *aligner) alignTokens(distinct int) {
	from, end := place{}, place{len(a.before.ids), len(a.after.ids)}
	if end.x+end.y > exactTokens {
		for _, anchor := range anchors(a.before.ids, a.after.ids, distinct) {
			a.search(from, anchor)
			from = place{anchor.x + 1, anchor.y + 1}
			a.advanceTo(true, from)
		}
	}
	a.search(from, end)
}

func (a *aligner) search(from, to place) {
	before, after := a.before.ids[from.x:to.x], a.after.ids[from.y:to.y]
	if !slices.Equal(before, after) {
		a.searched += len(before) + len(after)
		if a.searched > maxSearched {
			a.advanceTo(false, to)
			return
		}
		for _, d := range lcs.DiffRunes(before, after) {
			a.advanceTo(true, place{from.x + d.Start, from.y + d.ReplStart})
			a.advanceTo(false, place{from.x + d.End, from.y + d.ReplEnd})
		}
	}
	a.advanceTo(true, to)
}

// anchors finds the most tokens that stand once in each text and in the same order, as a patience diff does.
func anchors(before, after []rune, distinct int) []place {
	type tally struct{ before, after, y int }
	tallies := make([]tally, distinct)
	for _, id := range before {
		tallies[id].before++
	}
	for y, id := range after {
		tallies[id].after++
		tallies[id].y = y
	}
	// ends[n] is the token of before that ends the best chain of n+1 anchors, and previous links each chain backwards.
	var ends []int
	previous := make([]int, len(before))
	for x, id := range before {
		if t := tallies[id]; t.before == 1 && t.after == 1 {
			n, _ := slices.BinarySearchFunc(ends, t.y, func(end, y int) int { return tallies[before[end]].y - y })
			if n == len(ends) {
				ends = append(ends, x)
			}
			ends[n], previous[x] = x, ends[max(n-1, 0)]
		}
	}
	chain := make([]place, len(ends))
	for n := len(ends) - 1; n >= 0; n-- {
		chain[n] = place{ends[n], tallies[before[ends[n]]].y}
		ends[max(n-1, 0)] = previous[ends[n]]
	}
	return chain
}
