package reading

import (
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"countersign/internal/api/spell"
)

// Trait is what the regular members of a list, or one of their values, have in common: they start and end alike.
type Trait struct {
	Key            string
	Prefix, Suffix string
	// Between is "…" for any text, "3 to 17" for a number, and empty where the prefix is the whole value.
	Between string
	// Gaps says which numbers of a range are missing or repeated, such as "without 12", where they look like a series.
	Gaps string
}

// IsRange reports whether the trait only gives the least and the most of some numbers, which any numbers have.
func (t Trait) IsRange() bool { return t.Prefix+t.Suffix == "" && strings.Contains(t.Between, " to ") }

// Shared gives the traits that are more than a range.
func (l List) Shared() []Trait { return slices.DeleteFunc(slices.Clone(l.Pattern), Trait.IsRange) }

// form is a value less the part that may vary. Values fit one pattern if their forms are equal.
type form struct {
	prefix, suffix string
	isString       bool
	holds          unusual // in the part that varies
}

// unusual is a set of things that an ellipsis must not cover up.
type unusual uint8

const (
	climbs unusual = 1 << iota
	wildcard
	punctuation
	space
	foreign
	invisible
	negative
	nothing
)

func unusualIn(text string) (found unusual) {
	for i := range len(text) {
		switch c := text[i]; {
		case c == '*' || c == '?':
			found |= wildcard
		case c == ' ':
			found |= space
		case c == '.' && i > 0 && text[i-1] == '.':
			found |= climbs
		case c >= utf8.RuneSelf:
			found |= foreign
		case c < ' ' || c > '~':
			found |= invisible
		case c < 'A' && strings.IndexByte("!\"$%&',;<>@:", c) >= 0, c == '|', c == '`', c == '\\':
			found |= punctuation
		}
	}
	if found&foreign != 0 && spell.Out(text) != text {
		found |= invisible
	}
	if text == "" {
		found |= nothing
	}
	return found
}

// splitter finds the part of a text that may vary.
type splitter func(text string) (from, to int, ok bool)

// splitters go from the pattern that says most to the one that says least.
var splitters = []splitter{
	nothingVaries, numberVaries, mailboxVaries, fileNameVaries,
	belowFolder(8), belowFolder(7), belowFolder(6), belowFolder(5), belowFolder(4), belowFolder(3), belowFolder(2), belowFolder(1),
	afterPrefix,
}

// The places of the first two splitters.
const (
	constant = iota
	numbered
)

func nothingVaries(text string) (from, to int, ok bool) { return len(text), len(text), true }

const digits = "0123456789"

// numberVaries takes all of a number, or else the last digits. They are few enough to compare as floats.
func numberVaries(text string) (from, to int, ok bool) {
	const mostDigits = 15
	if whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), "."); whole != "" && strings.Trim(whole, digits) == "" &&
		strings.Trim(fraction, digits) == "" {
		return 0, len(text), len(text) <= mostDigits
	}
	to = strings.LastIndexAny(text, digits) + 1
	from = len(strings.TrimRight(text[:to], digits))
	return from, to, to > from && to-from <= mostDigits
}

func mailboxVaries(text string) (from, to int, ok bool) {
	to = strings.LastIndexByte(text, '@')
	return 0, to, to > 0 && !strings.ContainsAny(text, "/#?")
}

func fileNameVaries(text string) (from, to int, ok bool) {
	from, to = strings.LastIndexByte(text, '/')+1, len(text)-len(path.Ext(text))
	return from, to, from > 0 && to < len(text) && !strings.HasSuffix(text[:from], "//")
}

// belowFolder keeps a path or an address up to one of its slashes.
func belowFolder(slashes int) splitter {
	return func(text string) (from, to int, ok bool) {
		for range slashes {
			next := strings.IndexByte(text[from:], '/')
			if next < 0 {
				return 0, 0, false
			}
			from += next + 1
		}
		return from, len(text), from > 1 && !strings.HasSuffix(text[:from], ":/") && !strings.HasSuffix(text[:from], "//")
	}
}

func afterPrefix(text string) (from, to int, ok bool) {
	from = strings.IndexAny(text, "_-") + 1
	return from, len(text), from > 1
}

func formOf(n node, split int) (f form, varying string, ok bool) {
	text := n.text()
	from, to, ok := splitters[split](text)
	if !ok || split != constant && n.isContainer() || from+len(text)-to > 2*shortLine {
		return f, "", false
	}
	f, varying = form{text[:from], text[to:], n.isString(), 0}, text[from:to]
	if split != numbered {
		f.holds = unusualIn(varying)
	} else if varying[0] == '-' {
		f.holds = negative
	}
	return f, varying, true
}

// columnPattern is the form of nearly all of a column.
type columnPattern struct {
	column, split int
	form          form
	breakers      []int     // rows
	numbers       []float64 // by row, if a number varies; NaN for a breaker
}

func (t *table) patternOf(column int) *columnPattern {
	for split := range splitters {
		if common, ok := t.commonForm(column, split); ok {
			if p := (&columnPattern{column: column, split: split, form: common}); p.holdsFor(t) {
				return p
			}
		}
	}
	return nil
}

func (t *table) commonForm(column, split int) (common form, found bool) {
	counts, tried := map[form]int{}, 0
	for i := 0; i < len(t.rows); i += 1 + len(t.rows)/sampled {
		if t.rows[i] == nil {
			continue
		}
		tried++
		if f, _, ok := formOf(t.rows[i][column], split); ok {
			counts[f]++
			if counts[f] > counts[common] {
				common = f
			}
		}
	}
	return common, 2*counts[common] > tried
}

func (p *columnPattern) holdsFor(t *table) bool {
	if p.split == numbered {
		p.numbers = slices.Repeat([]float64{math.NaN()}, len(t.rows))
	}
	for i, row := range t.rows {
		if row == nil {
			continue
		}
		if f, varying, ok := formOf(row[p.column], p.split); !ok || f != p.form {
			p.breakers = append(p.breakers, i)
		} else if p.split == numbered {
			p.numbers[i], _ = strconv.ParseFloat(varying, 64)
		}
		if len(p.breakers) > t.allowance() {
			return false
		}
	}
	if far := outliers(p.numbers); len(p.breakers)+len(far) <= t.allowance() {
		p.breakers = append(p.breakers, far...)
	}
	return true
}

// outliers finds the numbers that lie many times further out than the middle half of them is wide.
func outliers(numbers []float64) (far []int) {
	const times = 6
	var sample []float64
	for i := 0; i < len(numbers); i += 1 + len(numbers)/(10*sampled) {
		if !math.IsNaN(numbers[i]) {
			sample = append(sample, numbers[i])
		}
	}
	if len(sample) < minRows {
		return nil
	}
	slices.Sort(sample)
	quarter := len(sample) / 4
	low, high := sample[quarter], sample[len(sample)-1-quarter]
	reach := times * max(high-low, 1)
	for i, number := range numbers {
		if number < low-reach || number > high+reach {
			far = append(far, i)
		}
	}
	return far
}

// trait words the pattern for the rows that have stayed regular.
func (p *columnPattern) trait(t *table) Trait {
	trait := Trait{Prefix: p.form.prefix, Suffix: p.form.suffix, Between: "…"}
	if t.columns != nil {
		trait.Key = t.columns[p.column]
	}
	switch p.split {
	case constant:
		trait.Between = ""
	case numbered:
		trait.Between, trait.Gaps = p.span(t)
	}
	return trait
}

func (p *columnPattern) span(t *table) (between, gaps string) {
	least, most := -1, -1
	for i, number := range p.numbers {
		if t.odd[i] != nil {
			continue
		}
		if least < 0 || number < p.numbers[least] {
			least = i
		}
		if most < 0 || number > p.numbers[most] {
			most = i
		}
	}
	_, from, _ := formOf(t.rows[least][p.column], numbered)
	_, to, _ := formOf(t.rows[most][p.column], numbered)
	isSeries := t.columns == nil || p.form.prefix != "" || slices.Contains([]string{"id", "number"}, last(WordsOf(t.columns[p.column])))
	if isSeries && !t.uneven() {
		gaps = gapsIn(p.numbers, from, to)
	}
	return from + " to " + to, gaps
}
