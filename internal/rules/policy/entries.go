package policy

import (
	"slices"
	"strings"
	"time"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/inputschema"
)

// Action is what a tool does to the world.
type Action string

// The actions, as the file spells them. The name Read is taken by the function that reads a file.
const (
	ActionRead  Action = "read"
	Write       Action = "write"
	Destructive Action = "destructive"
)

// DefaultDuplicateWindow applies when an entry sets none, and to a tool that has lost its entry.
const DefaultDuplicateWindow = 24 * time.Hour

const (
	defaultExpires      = 24 * time.Hour
	defaultTimeout      = 50 * time.Second
	defaultAgentTimeout = 15 * time.Minute
	maxApprovals        = 100
)

// Entry is the whole contract of the tools that it matches, with its defaults filled in.
type Entry struct {
	Names                             []string
	Action                            Action
	Scope                             string
	Approvals                         int
	Expires, Timeout, DuplicateWindow time.Duration
	MaxResult                         int64 // 0 means the server's
	Incidental, Mask                  []arguments.Path
	KeyArgument                       arguments.Path
	Target, Consequence, Link         *Template
	Views                             []View
	Precondition                      *Precondition
	ReadBack                          *ReadBack
	Reversal                          *Call
	Route                             Route
	InputSchema                       *inputschema.Schema
	InputSchemaJSON                   []byte
	InputSchemaFault                  error // why there is no InputSchema; only a stored file has one
	Description                       string
	Line                              int

	when            *expression
	inputSchemaLine int
}

// AgentExecuted tells whether the agent runs the tool itself and reports the outcome.
func (e *Entry) AgentExecuted() bool { return e.InputSchemaJSON != nil }

func (c *compiler) compileEntries(files []entryFile) {
	for _, f := range files {
		entry := &Entry{
			Names:           c.patterns(f.Name),
			Action:          Action(f.Action.Value),
			Scope:           c.scope(f.Scope, false),
			Approvals:       c.approvals(f.Approvals),
			Expires:         positive(c, f.Expires, "expires", defaultExpires),
			Timeout:         positive(c, f.Timeout, "timeout", defaultTimeout),
			DuplicateWindow: f.DuplicateWindow.or(DefaultDuplicateWindow),
			MaxResult:       int64(f.MaxResult.Value),
			Incidental:      c.paths(f.Incidental),
			Mask:            c.paths(f.Mask),
			KeyArgument:     c.path(f.KeyArgument),
			Target:          c.template(f.Target, beforeResult),
			Consequence:     c.template(f.Consequence, beforeResult),
			Link:            c.link(f.Link),
			Views:           c.views(f.View),
			Precondition:    c.precondition(f.Precondition),
			ReadBack:        c.readBack(f.ReadBack),
			Reversal:        c.call(f.Reversal, withResult),
			Route:           c.route(f.routeFile),
			Description:     f.Description.Value,
			Line:            f.Line,
			when:            c.condition(f.When, beforeResult),
		}
		if entry.Action == Destructive && !f.Approvals.set() {
			entry.Approvals = 1
		}
		if entry.Action == ActionRead {
			c.refuseOnRead(f)
		}
		c.checkExecutor(f)
		c.inputSchema(entry, f)
		c.policy.Entries = append(c.policy.Entries, entry)
	}
}

func (c *compiler) approvals(written count) int {
	if written.Value > maxApprovals {
		c.addf(written.Line, "approvals is above the limit of %d", maxApprovals)
	}
	return int(min(written.Value, maxApprovals))
}

func (c *compiler) path(written text) arguments.Path {
	if !written.set() {
		return nil
	}
	path, err := arguments.ParsePath(written.Value)
	if err != nil {
		c.addf(written.Line, "%v", err)
	}
	// Read as written, `mask: [args.card]` would hide nothing.
	if len(path) > 1 && path[0] == "args" {
		c.addf(written.Line, "a path starts inside the arguments: write %q", path[1:].String())
	}
	return path
}

func (c *compiler) paths(written texts) (paths []arguments.Path) {
	for _, item := range written.Value {
		paths = append(paths, c.path(item))
	}
	return paths
}

func (c *compiler) refuseOnRead(f entryFile) {
	for key, line := range map[string]int{"key_argument": f.KeyArgument.Line, "read_back": orEmpty(f.ReadBack).Line,
		"reversal": orEmpty(f.Reversal).Line} {
		if line > 0 {
			c.addf(line, "%s is for tools that change something, and this entry's action is read", key)
		}
	}
}

// checkExecutor makes sure that each name has a server or an input_schema, and not both.
func (c *compiler) checkExecutor(f entryFile) {
	for _, name := range f.Name.Value {
		served := slices.ContainsFunc(c.policy.Servers, func(s *Server) bool { return overlap(name.Value, s.Name+".*") })
		switch server, _, _ := strings.Cut(name.Value, "."); {
		case served && f.InputSchema.set():
			c.addf(f.InputSchema.Line,
				"input_schema is only for tools that the agent executes, and %q matches tools of a server", name.Value)
		case served && f.Description.set():
			c.addf(f.Description.Line, "description is only for tools that the agent executes; a server describes its own")
		case !served && !f.InputSchema.set():
			c.addf(name.Line, "%q has no server behind it: write server.tool, or add input_schema if the agent executes it%s",
				name.Value, suggestKey(server, c.policy.servers))
		}
	}
}

func (c *compiler) inputSchema(entry *Entry, f entryFile) {
	if !f.InputSchema.set() {
		return
	}
	entry.Timeout = f.Timeout.or(defaultAgentTimeout)
	raw, err := c.shape(f.InputSchema.Value, nil).fill(nil)
	if err != nil {
		c.addf(f.InputSchema.Line, "input_schema: %v", err)
		return
	}
	entry.InputSchemaJSON, entry.inputSchemaLine = raw, f.InputSchema.Line
	entry.InputSchema, entry.InputSchemaFault = inputschema.Compile(raw)
}

func (c *compiler) checkInputSchemas() {
	for _, entry := range c.policy.Entries {
		if entry.InputSchemaFault != nil {
			c.addf(entry.inputSchemaLine, "input_schema: %v", entry.InputSchemaFault)
		}
	}
}
