package findings

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"countersign/internal/rules/masking"
)

// Level is how much a finding is worth a look.
type Level string

// The levels, from the worst.
const (
	Warning Level = "warning" // it goes against the request, or is disguised
	Caution Level = "caution" // it goes beyond the request, or is hard to undo
	Note    Level = "note"
)

func (l Level) rank() int { return slices.Index([]Level{Warning, Caution, Note}, l) }

// slot stands for a value in a sentence.
const slot = "{}"

// Finding is one sentence. What it quotes is kept apart from its own words, so that no value can pass for them.
type Finding struct {
	Level  Level    `json:"level"`
	Says   string   `json:"says"` // with {} for each of Values
	Values []string `json:"values,omitempty"`
}

// Parts visits the pieces of the sentence, and tells which are values.
func (f Finding) Parts() iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for i, words := range strings.Split(f.Says, slot) {
			if !yield(words, false) || i < len(f.Values) && !yield(shorten(f.Values[i]), true) {
				return
			}
		}
	}
}

// String starts with the level, and sets the values in backticks.
func (f Finding) String() string {
	var text strings.Builder
	text.WriteString(string(f.Level) + ": ")
	for part, isValue := range f.Parts() {
		if isValue {
			part = "`" + part + "`"
		}
		text.WriteString(part)
	}
	return text.String()
}

// Masked gives copies of findings in which each value has been through a mask.
func Masked(all []Finding, mask func(string) string) (masked []Finding) {
	for _, f := range all {
		f.Values = slices.Clone(f.Values)
		for i, value := range f.Values {
			f.Values[i] = mask(value)
		}
		masked = append(masked, f)
	}
	return masked
}

// Kept is the report as a record may hold it. A value may be any part of a secret, which no later mask would know. So
// it stays only if public, the report for a reader who is shown no secret, quotes it too.
func (r Report) Kept(public Report) []Finding {
	kept := Masked(slices.Concat(r.Findings, r.Figures), func(value string) string {
		if slices.ContainsFunc(
			slices.Concat(public.Findings, public.Figures),
			func(f Finding) bool { return slices.Contains(f.Values, value) },
		) {
			return value
		}
		return masking.Masked
	})
	if r.More > 0 {
		kept = append(kept, Finding{Level: Note, Says: "And " + comma(r.More) + " more, not listed."})
	}
	return kept
}

const (
	// maxShown is the most characters of a value that a sentence shows.
	maxShown = 72
	// maxQuoted is the most that it holds. That is more, so that a later mask and an erasure find an address whole.
	maxQuoted = 400
)

func shorten(value string) string { return cutMiddle(value, maxShown) }

// cutMiddle keeps both ends, since the end of a host or a path says most.
func cutMiddle(value string, length int) string {
	if len(value) <= length || len(value) <= utf8.UTFMax*length && utf8.RuneCountInString(value) <= length {
		return value
	}
	window := min(len(value), utf8.UTFMax*length)
	start, end := []rune(value[:window]), []rune(value[len(value)-window:])
	return string(start[:length/2]) + "…" + string(end[len(end)-length/2+1:])
}

// phrase is a part of a sentence.
type phrase struct {
	says   string
	values []string
}

// words makes a phrase. Only the values may come from a call, a request or an earlier call.
func words(says string, values ...string) phrase {
	values = slices.Clone(values)
	for i, value := range values {
		values[i] = strings.ToValidUTF8(cutMiddle(value, maxQuoted), "\uFFFD")
	}
	return phrase{says, values}
}

func (p phrase) String() string { return p.says + "\x00" + strings.Join(p.values, "\x00") }

func join(separator string, phrases ...phrase) (joined phrase) {
	for _, p := range phrases {
		if joined.says != "" && p.says != "" {
			joined.says += separator
		}
		joined.says += p.says
		joined.values = append(joined.values, p.values...)
	}
	return joined
}

// list joins clauses as "a, b, and c".
func list(clauses []phrase) phrase {
	last := len(clauses) - 1
	return join(", and ", join(", ", clauses[:last]...), clauses[last])
}

// some quotes the first few values, and counts the rest.
func some(values []string) phrase { return upTo(3, values) }

func upTo(few int, values []string) phrase {
	shown := values[:min(len(values), few)]
	p := words(strings.Repeat(", "+slot, len(shown))[len(", "):], shown...)
	if more := len(values) - len(shown); more > 0 {
		p.says += " and " + comma(more) + " more"
	}
	return p
}
