package sql

import (
	"iter"
	"slices"
	"strings"

	"github.com/DataDog/go-sqllexer"
)

const doubtUnclosed = "a quote or a comment is never closed"

type class uint8

const (
	bare    class = iota // a keyword, or a name without quotes
	quoted               // a name in quotes
	literal              // a string
	number
	symbol
	blank // space or a comment
)

type token struct {
	text  string
	start int
	class class
}

// is reports whether the token is one of these keywords or symbols.
func (t token) is(words ...string) bool {
	for _, word := range words {
		if len(word) == len(t.text) && strings.EqualFold(word, t.text) {
			return true
		}
	}
	return false
}

func (t token) end() int { return t.start + len(t.text) }

type tokens []token

// at gives a blank beyond either end.
func (all tokens) at(i int) token {
	if i < 0 || i >= len(all) {
		return token{class: blank}
	}
	return all[i]
}

// skip drops any of these words from the front.
func (all tokens) skip(words ...string) tokens {
	for all.at(0).is(words...) {
		all = all[1:]
	}
	return all
}

// outer visits the tokens that no brackets enclose, and stops at a bracket that closes one opened earlier.
func (all tokens) outer() iter.Seq2[int, token] {
	return func(yield func(int, token) bool) {
		depth := 0
		for i, t := range all {
			if depth == 0 && !yield(i, t) {
				return
			}
			switch t.text {
			case "(":
				depth++
			case ")":
				depth--
			}
			if depth < 0 {
				return
			}
		}
	}
}

// cut parts the tokens at the first of these words that no brackets enclose.
func (all tokens) cut(words ...string) (before, after tokens, found bool) {
	for i, t := range all.outer() {
		if t.is(words...) {
			return all[:i], all[i+1:], true
		}
	}
	return all, nil, false
}

// parts visits what lies between the separators.
func (all tokens) parts(separator string) iter.Seq[tokens] {
	return func(yield func(tokens) bool) {
		for more := true; more; {
			var part tokens
			part, all, more = all.cut(separator)
			if !yield(part) {
				return
			}
		}
	}
}

func (all tokens) has(words ...string) bool {
	return slices.ContainsFunc(all, func(t token) bool { return t.is(words...) })
}

// String has a space wherever the text had space or a comment.
func (all tokens) String() string {
	var text strings.Builder
	for i, t := range all {
		if i > 0 && all[i-1].end() < t.start {
			text.WriteByte(' ')
		}
		text.WriteString(t.text)
	}
	return text.String()
}

// name reads the name at the front, which may be in parts, as `a`.`b` and [a].[b] are.
func (all tokens) name() (name string, rest tokens) {
	n := 0
	for n < len(all) && (all[n].class != symbol || all[n].is(".", "[", "]", "*")) && (n == 0 || all[n-1].end() == all[n].start) {
		n++
	}
	return all[:n].String(), all[n:]
}

// scan visits the tokens that are not blank.
func (r *reader) scan(text string) iter.Seq[token] {
	return func(yield func(token) bool) {
		var lexer *sqllexer.Lexer
		for at := 0; at < len(text); {
			if lexer == nil {
				lexer = r.lexer(text[at:])
			}
			lexed := lexer.Scan()
			length, class := r.correct(lexed, text[at:])
			if length != len(lexed.Value) {
				lexer = nil
			}
			if class != blank && !yield(token{text[at : at+length], at, class}) {
				return
			}
			at += length
		}
	}
}

func (r *reader) lexer(text string) *sqllexer.Lexer {
	if r.backslashEscapes {
		return sqllexer.New(text)
	}
	return sqllexer.New(text, sqllexer.WithDBMS(sqllexer.DBMSPostgres))
}

// correct gives the true length and the class of the token that starts rest. The lexer stops at a NUL, does not nest
// comments, knows no backticks in this dialect, and lets a name or an operator run into a comment.
func (r *reader) correct(lexed *sqllexer.Token, rest string) (int, class) {
	value := lexed.Value
	switch {
	case value == "" || rest[0] == 0:
		r.doubt("it holds a NUL")
		return 1, blank
	case strings.HasPrefix(rest, "\ufeff"):
		return len("\ufeff"), blank
	case strings.HasPrefix(rest, "/*"):
		return r.comment(rest), blank
	case rest[0] == '`':
		return strings.IndexByte(rest[1:], '`') + 2, quoted
	}
	switch lexed.Type {
	case sqllexer.SPACE:
		return len(value), blank
	case sqllexer.COMMENT:
		return len(value[:strings.IndexByte(value+"\r", '\r')]), blank
	case sqllexer.ERROR, sqllexer.INCOMPLETE_STRING:
		r.doubt(doubtUnclosed)
		return len(value), literal
	case sqllexer.STRING:
		if strings.Contains(strings.ReplaceAll(value, `\\`, ""), `\'`) {
			r.doubt("databases differ on a backslash before a quote")
		}
		return len(value), literal
	case sqllexer.DOLLAR_QUOTED_STRING, sqllexer.DOLLAR_QUOTED_FUNCTION:
		return len(value), literal
	case sqllexer.QUOTED_IDENT:
		return len(value), quoted
	case sqllexer.NUMBER:
		return len(value), number
	case sqllexer.PUNCTUATION, sqllexer.UNKNOWN, sqllexer.WILDCARD:
		if value == "\f" || value == "\v" {
			return 1, blank
		}
		return len(value), symbol
	case sqllexer.OPERATOR, sqllexer.JSON_OP:
		return beforeComment(value, rest), symbol
	}
	if quote := strings.IndexByte(value, '"'); quote > 0 && value[quote-1] != '.' {
		return quote, bare
	}
	return beforeComment(value, rest), bare
}

func beforeComment(value, rest string) int {
	for i := 1; i < len(value) && value[i] != '"'; i++ {
		if strings.HasPrefix(rest[i:], "--") || strings.HasPrefix(rest[i:], "/*") {
			return i
		}
	}
	return len(value)
}

// comment gives the length of the comment that starts text.
func (r *reader) comment(text string) int {
	if strings.HasPrefix(text, "/*!") {
		r.doubt("MySQL runs a comment that starts with /*!")
	}
	for depth, i := 1, 2; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			r.doubt("databases differ on a comment inside a comment")
			depth++
			i++
		case "*/":
			depth--
			i++
		}
		if depth == 0 {
			return i + 1
		}
	}
	r.doubt(doubtUnclosed)
	return len(text)
}
