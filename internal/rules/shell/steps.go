package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxStepped bounds the command lines that are cut into steps.
const maxStepped = 32 << 10

// Steps cuts a command line after each ;, &, && and || and each line break that ends a command. A pipeline, a loop or a
// block is one step. The steps add up to the line, and one that cannot be read for certain is a single step.
func Steps(line string) (steps []string) {
	if len(line) > maxStepped || strings.ContainsAny(line, "\x00\r") {
		return []string{line}
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(line), "")
	if err != nil {
		return []string{line}
	}
	var c chain
	for _, stmt := range file.Stmts {
		c.add(stmt)
	}
	from := 0
	for i, start := range c.starts {
		if i > 0 && start > from && start < len(line) {
			steps, from = append(steps, line[from:start]), start
		}
	}
	return append(steps, line[from:])
}

// Alone is a step without the operator that joins it to the next.
func Alone(step string) string {
	bare := strings.TrimRight(step, " \t\n\\")
	if strings.HasSuffix(bare, "&&") || strings.HasSuffix(bare, "||") {
		return bare[:len(bare)-2]
	}
	return step
}

type chain struct {
	starts []int
	// documentsEnd is where the here-documents so far end. A command before that stays with the one that reads them.
	documentsEnd int
}

func (c *chain) add(stmt *syntax.Stmt) {
	start := int(stmt.Pos().Offset())
	if len(stmt.Comments) > 0 {
		start = min(start, int(stmt.Comments[0].Pos().Offset()))
	}
	c.addFrom(start, stmt)
}

func (c *chain) addFrom(start int, stmt *syntax.Stmt) {
	if joined, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (joined.Op == syntax.AndStmt || joined.Op == syntax.OrStmt) {
		c.addFrom(start, joined.X)
		c.add(joined.Y)
		return
	}
	if start >= c.documentsEnd {
		c.starts = append(c.starts, start)
	}
	syntax.Walk(stmt, func(node syntax.Node) bool {
		if redirect, ok := node.(*syntax.Redirect); ok && redirect.Hdoc != nil {
			c.documentsEnd = max(c.documentsEnd, int(redirect.Hdoc.End().Offset()))
		}
		return true
	})
}
