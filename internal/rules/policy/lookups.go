package policy

import (
	"cmp"
	"time"
)

// Call is a tool call whose arguments are worked out from another call.
type Call struct {
	Tool string

	arguments *shape
	line      int
}

// Arguments gives the JSON object to send.
func (c *Call) Arguments(in *Input) ([]byte, error) { return c.arguments.fill(in) }

// Precondition is a look-up of the target's state before a call.
type Precondition struct {
	Call

	holds *expression
	show  *shape
}

// Holds judges the look-up's result. It is true where the file sets no condition.
func (c *Precondition) Holds(in *Input) (bool, error) { return c.holds.holds(in) }

// HoldsText is the condition as the file has it, or "".
func (c *Precondition) HoldsText() string { return orEmpty(c.holds).source }

// Show gives the state for grantors as a JSON object in the file's order, or nil.
func (c *Precondition) Show(in *Input) ([]byte, error) {
	if c.show == nil {
		return nil, nil
	}
	return c.show.fill(in)
}

// ReadBack is a look-up that tells whether a call took effect.
type ReadBack struct {
	Call
	AbsentAfter time.Duration // 0 means that absence never proves failure

	landed *expression
}

// Landed judges the look-up's result.
func (r *ReadBack) Landed(in *Input) (bool, error) { return r.landed.holds(in) }

func (c *compiler) call(f *callFile, sees visibility) *Call {
	if f == nil {
		return nil
	}
	none := &shape{literals: [][]byte{[]byte("{}")}}
	return &Call{Tool: f.Tool.Value, arguments: cmp.Or(c.templatedShape(f.Arguments, sees), none), line: f.Tool.Line}
}

func (c *compiler) precondition(f *preconditionFile) *Precondition {
	if f == nil {
		return nil
	}
	return &Precondition{
		Call:  *c.call(&f.callFile, beforeResult),
		holds: c.condition(f.Holds, withResult),
		show:  c.templatedShape(f.Show, withResult),
	}
}

func (c *compiler) readBack(f *readBackFile) *ReadBack {
	if f == nil {
		return nil
	}
	return &ReadBack{
		Call:        *c.call(&f.callFile, beforeResult),
		AbsentAfter: positive(c, f.AbsentAfter, "absent_after", 0),
		landed:      c.condition(f.Landed, withResult),
	}
}

// checkCalls runs once all entries are known, since a call may name a later one.
func (c *compiler) checkCalls() {
	for _, entry := range c.policy.Entries {
		if entry.Precondition != nil {
			c.checkLookUp(&entry.Precondition.Call)
		}
		if entry.ReadBack != nil {
			c.checkLookUp(&entry.ReadBack.Call)
		}
		if entry.Reversal != nil {
			c.entriesOf(entry.Reversal)
		}
	}
}

func (c *compiler) checkLookUp(call *Call) {
	for _, entry := range c.entriesOf(call) {
		switch {
		case entry.AgentExecuted():
			c.addf(call.line, "a look-up needs a tool that a server runs, and the agent executes %s", call.Tool)
		case entry.Action == Write || entry.Action == Destructive:
			c.addf(call.line, "a look-up needs a read tool, and the entry on line %d makes %s a %s one", entry.Line, call.Tool,
				entry.Action)
		}
	}
}

func (c *compiler) entriesOf(call *Call) []*Entry {
	entries := c.policy.EntriesFor(call.Tool)
	switch {
	case isPattern(call.Tool):
		c.addf(call.line, "tool must name one tool, and %q is a pattern", call.Tool)
	case call.Tool != "" && len(entries) == 0:
		c.addf(call.line, "%q has no entry under tools%s", call.Tool, suggestKey(call.Tool, c.policy.tools.entries))
	}
	return entries
}
