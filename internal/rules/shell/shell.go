// Package shell tells what a command line would run and touch, without running any of it.
//
// It follows a real parser's tree with what can be known from the text alone: the possible working folders, and the
// variables that the line sets. Whatever cannot be known becomes a doubt, never a guess, and what was read around a doubt
// is still reported. It is pure, so it sees neither symbolic links nor what a program does by itself.
package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxWork bounds one reading. A byte that is parsed or expanded costs 1, and a statement or a path costs stepCost more.
	maxWork  = 1 << 20
	stepCost = 32
	// maxNesting bounds command lines inside command lines.
	maxNesting = 16
)

// Place is where a command line runs.
type Place struct {
	Dir  string
	Home string // empty if it is not known
}

// Effects is what a command line would do.
type Effects struct {
	Commands  []Command
	Paths     []Path   // each word that could name a file, and each working folder
	Variables []string // those that it reads from the environment
	Doubts    []string // what could not be read; none quotes the line
}

// Command is one program or built-in. A wrapper and the command that it runs are two.
type Command struct {
	Program string // in lower case, without its folder
	Args    []string
	Paths   []string
	Input   string // a here-document, if it is given one
}

// Line is the command as one text.
func (c Command) Line() string { return strings.Join(append([]string{c.Program}, c.Args...), " ") }

// Path is a cleaned path, which is absolute if the place's folder is.
type Path struct {
	Name string
	Glob bool // the shell would expand it
}

// Read tells the effects of a Bash command line.
func Read(line string, place Place) Effects {
	r := &reader{home: place.Home, seen: map[Path]bool{}}
	r.script(line, r.fresh([]string{path.Clean(place.Dir)}))
	slices.Sort(r.Variables)
	r.Variables = slices.Compact(r.Variables)
	return r.Effects
}

type reader struct {
	Effects
	home          string
	seen          map[Path]bool
	work, nesting int
}

func (r *reader) doubt(what string) {
	if !slices.Contains(r.Doubts, what) {
		r.Doubts = append(r.Doubts, what)
	}
}

// spend reports whether the reading may go on.
func (r *reader) spend(work int) bool {
	r.work += work
	if r.work > maxWork {
		r.doubt("it is too long")
	}
	return r.work <= maxWork
}

// script reads the statements that come before any syntax error too, since a shell would run them.
func (r *reader) script(source string, s state) outcome {
	r.nesting++
	if r.nesting > maxNesting {
		r.doubt("it is nested too deeply")
	}
	defer func() { r.nesting-- }()
	last := either(s)
	if r.nesting > maxNesting || !r.spend(len(source)) {
		return last
	}
	// The parser passes over these, where a shell does not.
	if strings.ContainsAny(source, "\x00\r") {
		r.doubt("it holds a NUL or a carriage return")
	}
	var stmts []*syntax.Stmt
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(source)) {
		if err != nil {
			r.doubt("it is not valid Bash")
			break
		}
		stmts = append(stmts, stmt)
	}
	return r.sequence(stmts, s)
}
