package search

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"countersign/internal/api"
)

const (
	// MaxQuery is the length of the longest search, in characters.
	MaxQuery = 2000
	maxTerms = 32
)

// Query is a search that makes sense. Every term must hold, but of one filter's values any will do.
type Query struct {
	Terms []Term
	// Hints point out what may not have been meant.
	Hints []string

	clauses []clause
	period  period
}

// Term is a word, or a filter if it has a Field.
type Term struct {
	Field, Value string
	Quoted       bool // a word must then match whole, and a comma is part of a filter's value
	Not          bool
}

// Filter is the term for one exact value.
func Filter(field, value string) Term {
	quoted := strings.ContainsAny(strings.TrimSuffix(value, ".*"), `,"*`) || strings.ContainsFunc(value, unicode.IsSpace)
	return Term{Field: field, Value: value, Quoted: quoted}
}

func (t Term) String() string {
	text := t.Value
	if t.Quoted {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	if t.Field != "" {
		text = t.Field + ":" + text
	}
	if t.Not {
		return "-" + text
	}
	return text
}

// Join writes terms as Parse reads them.
func Join(terms ...Term) string {
	texts := make([]string, len(terms))
	for i, term := range terms {
		texts[i] = term.String()
	}
	return strings.Join(texts, " ")
}

func (q Query) String() string { return Join(q.Terms...) }

// Outline is the query without the values that could be payload, for the log to keep for ever.
func (q Query) Outline() string {
	terms := slices.Clone(q.Terms)
	for i, term := range terms {
		if term.Field == "" || term.Field == "target" || strings.HasPrefix(term.Field, argumentsField) {
			terms[i].Value, terms[i].Quoted = "…", false
		}
	}
	return Join(terms...)
}

func badQuery(format string, args ...any) error {
	return api.Refuse(api.Invalid, "invalid_query", format, args...)
}

var typographicQuotes = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`)

// Parse reads a query. Its error is a refusal that says what to write instead.
func Parse(text string) (q Query, err error) {
	if length := utf8.RuneCountInString(text); length > MaxQuery {
		return q, badQuery("The search is %d characters long, and the limit is %d.", length, MaxQuery)
	}
	if !utf8.ValidString(text) {
		return q, badQuery("The search is not valid UTF-8.")
	}
	for rest := strings.TrimSpace(typographicQuotes.Replace(text)); rest != ""; rest = strings.TrimSpace(rest) {
		var term Term
		term, rest, err = q.readTerm(rest)
		if err != nil {
			return Query{}, err
		}
		if !slices.Contains(q.Terms, term) {
			q.Terms = append(q.Terms, term)
		}
	}
	if len(q.Terms) > maxTerms {
		return Query{}, badQuery("The search has %d terms, and the limit is %d.", len(q.Terms), maxTerms)
	}
	if err := q.compile(); err != nil {
		return Query{}, err
	}
	return q, nil
}

func (q *Query) readTerm(text string) (term Term, rest string, err error) {
	// A dash before anything else is part of the word, as in -5 or --force.
	if after, dashed := strings.CutPrefix(text, "-"); dashed && after != "" {
		if first, _ := utf8.DecodeRuneInString(after); first == '"' || unicode.IsLetter(first) {
			term.Not, text = true, after
		}
	}
	name, value, found := strings.Cut(text, ":")
	if found && !strings.ContainsFunc(name, unicode.IsSpace) && !strings.HasPrefix(name, `"`) {
		if field := fold(name); isField(field) {
			term.Field, text = field, value
		} else {
			q.hintAt(field)
		}
	}
	term.Quoted = strings.HasPrefix(text, `"`)
	if term.Quoted {
		term.Value, rest, err = readQuoted(text)
	} else if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		term.Value, rest = text[:end], text[end:]
	} else {
		term.Value = text
	}
	return term, rest, err
}

// readQuoted reads up to the closing quote. Two quotes stand for one.
func readQuoted(text string) (value, rest string, err error) {
	for rest = text; strings.HasPrefix(rest, `"`); {
		part, after, closed := strings.Cut(rest[1:], `"`)
		if !closed {
			return "", "", badQuery(`A quotation mark is not closed. Write a phrase as "plan cancelled".`)
		}
		value += `"` + part
		rest = after
	}
	return value[1:], rest, nil
}

// hintAt speaks up when a word such as stat:denied looks like a filter. Others, such as billing:write, are just words.
func (q *Query) hintAt(name string) {
	for _, field := range Fields {
		if levenshtein.ComputeDistance(name, field) <= len(field)/5+1 && len(name) > 2 {
			q.Hints = append(q.Hints, fmt.Sprintf("%s: is not a filter, so it was searched for as text. Did you mean %s:?", name, field))
			return
		}
	}
}
