package sql

import (
	"slices"
	"strings"
)

// How many bytes an abridged statement may take before it loses anything, and how many a list or a string in it may.
const (
	briefStatement = 100
	briefPart      = 48
)

// Line is one statement without its comments and its layout.
type Line struct{ all tokens }

// OneLine reads the text of one statement.
func OneLine(statement string) Line {
	all := tokens(slices.Collect(new(reader).scan(statement)))
	if all.at(len(all) - 1).is(";") {
		all = all[:len(all)-1]
	}
	return Line{all}
}

func (t token) isValue() bool { return t.class == literal || t.class == number }

// IsLike reports whether two statements differ in nothing but strings and numbers.
func (l Line) IsLike(other Line) bool {
	return slices.EqualFunc(
		l.all,
		other.all,
		func(a, b token) bool { return a.text == b.text || a.isValue() && b.isValue() && !a.isCode() },
	)
}

// isCode reports whether a string is quoted as the body of a routine is.
func (t token) isCode() bool { return t.class == literal && t.text[0] == '$' }

// Merge writes statements that are alike as one, with an ellipsis for each value in which they differ. It also gives those
// values, with a semicolon after each statement's.
func Merge(alike []Line) (text, values string) {
	cut := differences(alike)
	var rows []string
	for _, line := range alike {
		var row []string
		for i, t := range line.all {
			if cut[i] {
				row = append(row, t.text)
			}
		}
		if row != nil {
			rows = append(rows, strings.Join(row, ", "))
		}
	}
	return alike[0].all.without(cut), strings.Join(rows, "; ")
}

// Abridge is Merge without the values. In a long statement an ellipsis also stands for long lists and strings, but for no
// verb and no part of a WHERE.
func Abridge(alike []Line) string {
	all, cut := alike[0].all, differences(alike)
	if len(all.String()) > briefStatement {
		cutLongParts(all, cut)
	}
	return all.without(cut)
}

func differences(alike []Line) []bool {
	differs := make([]bool, len(alike[0].all))
	for _, other := range alike[1:] {
		for i, t := range other.all {
			differs[i] = differs[i] || t.text != alike[0].all[i].text
		}
	}
	return differs
}

// without writes an ellipsis for each run of tokens that are cut.
func (all tokens) without(cut []bool) string {
	var text strings.Builder
	for i, t := range all {
		if i > 0 && cut[i] && cut[i-1] {
			continue
		}
		if i > 0 && all[i-1].end() < t.start {
			text.WriteByte(' ')
		}
		if cut[i] {
			t.text = "…"
		}
		text.WriteString(t.text)
	}
	return text.String()
}

// cutLongParts marks the long strings, bracketed lists and lists of results that come before a statement's first WHERE.
func cutLongParts(all tokens, cut []bool) {
	mark := func(from, length int) {
		part := all[from : from+length]
		tells := part.has("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "DROP", "WHERE") || slices.ContainsFunc(part, token.isCode)
		if !tells && len(part.String()) > briefPart {
			copy(cut[from:], slices.Repeat([]bool{true}, length))
		}
	}
	for i, t := range all.outer() {
		switch {
		case t.is("WHERE", "POLICY"), t.is("USING", "CHECK", "ON") && !all.at(0).is("CREATE"):
			return
		case t.is("("):
			mark(i+1, all[i+1:].upToClosing())
		case t.is("SELECT"):
			results, _, _ := all[i+1:].cut("FROM", "INTO", "UNION", "SELECT")
			mark(i+1, len(results))
		case t.is("VALUES"):
			rows, _, _ := all[i+1:].cut("ON", "RETURNING", "VALUES")
			mark(i+1, len(rows))
		case t.class == literal:
			mark(i, 1)
		}
	}
}

// upToClosing counts the tokens before the bracket that closes one opened earlier.
func (all tokens) upToClosing() int {
	inside, _, _ := all.cut(")")
	return len(inside)
}
