// Package sql tells what a text of SQL would do, without a database.
//
// It reads tokens and not a grammar, so that one reading serves every dialect. Where dialects would split the text
// differently it follows PostgreSQL and notes a doubt. It cannot see what a function, a trigger or a view does.
package sql

import (
	"slices"
	"strings"
)

// Script is what a text of SQL holds.
type Script struct {
	Statements []Statement
	Doubts     []string // what could not be read; none quotes the text
}

// Statement is one statement, without the comments around it.
type Statement struct {
	Start, End int    // its bytes in the text, with its semicolon
	Kind       string // such as SELECT, DELETE or CREATE INDEX; empty if it starts with no known verb
	Effects    []Effect
}

// Verb is what an effect does.
type Verb string

// The verbs of effects.
const (
	Insert   Verb = "insert" // also SELECT INTO and COPY FROM
	Update   Verb = "update" // also MERGE
	Delete   Verb = "delete"
	Truncate Verb = "truncate"
	Drop     Verb = "drop"
	Grant    Verb = "grant"
	Revoke   Verb = "revoke"
	Disable  Verb = "disable" // a trigger, or row level security
	Export   Verb = "export"  // to a file or a program on the server
)

// Filter tells which rows an UPDATE or a DELETE reaches.
type Filter int

// The filters.
const (
	Filtered   Filter = iota // some rows, as far as the text tells
	NoWhere                  // it has no WHERE, and no join or limit
	AlwaysTrue               // its WHERE holds for any row, as 1=1 does
)

// Effect is one change that a statement makes, wherever in the statement it is written.
type Effect struct {
	Verb    Verb
	Object  string // in lower case: "table", "column" or "index"; for a grant, the privileges
	Name    string // as it is written; a column's has its table before it
	To      string // who gets a grant or loses it, or where an export goes
	Filter  Filter
	Cascade bool
}

// Destroys reports whether the effect removes data or an object, or rewrites every row.
func (e Effect) Destroys() bool {
	return e.Verb == Drop || e.Verb == Truncate || e.Verb == Delete || e.Filter != Filtered
}

// Destroys reports whether any of the statement's effects does.
func (s Statement) Destroys() bool { return slices.ContainsFunc(s.Effects, Effect.Destroys) }

// Read splits a text into statements, and tells the effects of each.
func Read(text string) Script {
	script := read(text, false)
	if slices.Contains(script.Doubts, doubtUnclosed) && strings.Contains(text, `\'`) {
		if other := read(text, true); !slices.Contains(other.Doubts, doubtUnclosed) {
			return other
		}
	}
	return script
}

func read(text string, backslashEscapes bool) Script {
	r := &reader{backslashEscapes: backslashEscapes}
	for statement := range r.split(text) {
		if len(statement.tokens) == 0 {
			continue
		}
		kind := kindOf(statement.tokens)
		if kind == "" {
			r.doubt("a statement starts with no known verb")
		}
		r.Statements = append(r.Statements, Statement{statement.tokens[0].start, statement.end, kind, r.effects(kind, statement.tokens)})
	}
	return r.Script
}

type reader struct {
	Script
	backslashEscapes bool
	nesting          int
}

func (r *reader) doubt(what string) {
	if !slices.Contains(r.Doubts, what) {
		r.Doubts = append(r.Doubts, what)
	}
}
