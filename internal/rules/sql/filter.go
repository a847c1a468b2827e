package sql

import (
	"strconv"
	"strings"
)

// maxBrackets bounds how deep a condition is followed.
const maxBrackets = 8

// filterOf reads what follows the table of an UPDATE or a DELETE.
func filterOf(rest tokens) Filter {
	before, condition, found := rest.cut("WHERE")
	if _, _, limited := rest.cut("LIMIT"); limited {
		return Filtered
	}
	if !found {
		if _, _, joined := before.cut("JOIN"); joined {
			return Filtered
		}
		return NoWhere
	}
	condition, _, _ = condition.cut("RETURNING", "ORDER")
	if alwaysTrue(condition, 0) {
		return AlwaysTrue
	}
	return Filtered
}

// alwaysTrue knows only conditions that plainly are. A false answer proves nothing.
func alwaysTrue(condition tokens, depth int) bool {
	for alternative := range condition.parts("OR") {
		holds := true
		for term := range alternative.parts("AND") {
			holds = holds && termHolds(term, depth)
		}
		if holds {
			return true
		}
	}
	return false
}

func termHolds(term tokens, depth int) bool {
	if term.at(0).is("(") {
		inside, after, _ := term[1:].cut(")")
		return len(after) == 0 && depth < maxBrackets && alwaysTrue(inside, depth+1)
	}
	switch len(term) {
	case 1:
		value, _ := strconv.ParseFloat(term[0].text, 64)
		return term[0].is("TRUE") || term[0].class == number && value != 0
	case 2:
		return term[0].is("NOT") && term[1].is("FALSE")
	case 3:
		return compares(term[0], term[1], term[2])
	}
	return false
}

func compares(left, operator, right token) bool {
	if left.class != number || right.class != number {
		same := left.text == right.text && left.class != symbol && !left.is("NULL")
		return same && operator.is("=", ">=", "<=") || operator.is("LIKE", "ILIKE") && right.text == "'%'"
	}
	a, _ := strconv.ParseFloat(left.text, 64)
	b, _ := strconv.ParseFloat(right.text, 64)
	if a == b {
		return operator.is("=", ">=", "<=")
	}
	return operator.is("<>", "!=") || a < b && strings.HasPrefix(operator.text, "<") || a > b && strings.HasPrefix(operator.text, ">")
}
