package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"countersign/internal/audit/export"
	"countersign/internal/audit/search"
	"countersign/internal/authority"
	"countersign/internal/node"
	"countersign/models"
)

// SearchFlags are the history page's search. The filters read no environment variable: one that was set for another
// command must not narrow an export or aim an erasure.
type SearchFlags struct {
	Words    []string `arg:"" optional:"" help:"Words and filters, as on the history page."`
	Query    *string  `short:"q" env:"-" help:"The same, as one text."`
	Tool     *string  `env:"-" help:"Only calls of this tool."`
	State    *string  `env:"-" help:"Only calls in these states, separated by commas."`
	Agent    *string  `env:"-" help:"Only calls by this agent."`
	For      *string  `env:"-" help:"Only calls made for this member." placeholder:"EMAIL"`
	Approver *string  `env:"-" help:"Only calls that this member approved." placeholder:"EMAIL"`
	Scope    *string  `env:"-" help:"Only calls that need this scope."`
	Target   *string  `env:"-" help:"Only calls on this target."`
	RunID    *string  `env:"-" name:"run" help:"Only this run." placeholder:"ID"`
	After    *string  `env:"-" help:"Only from this time on, such as 2027-01-31 or 7d." placeholder:"TIME"`
	Before   *string  `env:"-" help:"Only before this time." placeholder:"TIME"`
}

func (f SearchFlags) query() (search.Query, error) {
	parts := f.Words
	if f.Query != nil {
		parts = append([]string{*f.Query}, f.Words...)
	}
	values := map[string]*string{
		"tool": f.Tool, "state": f.State, "agent": f.Agent, "for": f.For, "approver": f.Approver, "scope": f.Scope, "target": f.Target,
		"run": f.RunID, "after": f.After, "before": f.Before,
	}
	for _, field := range search.Fields {
		switch value := values[field]; {
		case value == nil:
		case *value == "": // an empty variable in a script must not widen the search
			return search.Query{}, fmt.Errorf("--%s is empty", field)
		case field == "target" || strings.Contains(*value, " "):
			parts = append(parts, search.Filter(field, *value).String())
		default:
			parts = append(parts, field+":"+*value)
		}
	}
	return search.Parse(strings.Join(parts, " "))
}

type exportCommand struct {
	Workspace string `required:"" help:"The workspace."`
	Format    string `enum:"jsonl,csv" default:"jsonl" help:"jsonl or csv."`
	SearchFlags
}

func (c *exportCommand) Run(e *env) error {
	query, err := c.query()
	if err != nil {
		return err
	}
	for _, hint := range query.Hints {
		e.say("%s", hint)
	}
	return e.inWorkspace(c.Workspace, node.Options{}, func(n *node.Node, access *authority.Access) error {
		rows, err := n.Audit.Export(e.ctx, access, query, export.Format(c.Format), e.out)
		if err == nil {
			e.say("Operations exported: %d.", rows)
		}
		return err
	})
}

type bundleCommand struct {
	Workspace string `required:"" help:"The workspace."`
	RunID     string `name:"run" required:"" help:"The run." placeholder:"ID"`
	Output    string `short:"o" help:"The file to write, which must not exist. Standard output if left out." type:"path" placeholder:"FILE"`
}

func (c *bundleCommand) Run(e *env) error {
	err := e.signing(c.Workspace, func(n *node.Node, access *authority.Access) error {
		if c.Output == "" || c.Output == standardStream {
			return n.Audit.Bundle(e.ctx, access, c.RunID, e.out)
		}
		file, err := os.OpenFile(c.Output, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(n.Audit.Bundle(e.ctx, access, c.RunID, file), file.Close()); err != nil {
			return errors.Join(err, os.Remove(c.Output))
		}
		return nil
	})
	return nameMissingRun(err, c.Workspace, c.RunID)
}

func nameMissingRun(err error, workspace, id string) error {
	if errors.Is(err, models.ErrNotFound) {
		return fmt.Errorf("the workspace %s has no run %q", workspace, id)
	}
	return err
}
