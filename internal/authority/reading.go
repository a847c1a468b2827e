package authority

import (
	"cmp"
	"slices"

	"countersign/internal/api"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/policy"
	"countersign/internal/rules/reading"
	"countersign/models"
)

// Reading gives all that tells how to show a call, whose arguments the caller has masked. It goes by the policy and the
// pinned tools that are in force.
func (a *Access) Reading(op *models.Operation, masked []byte) reading.Call {
	call := reading.Call{Arguments: masked, OperationID: op.ID, Abridged: op.AbridgedFrom > 0}
	call.Name, call.Entry = op.Tool, a.entryOf(op)
	if pinned := a.auth.Tools[op.Tool]; pinned != nil && pinned.Pinned != nil {
		call.Definition = pinned.Pinned
		call.Schema, _ = pinned.Schema() // without one, there is only less to go by
	} else if call.Entry != nil {
		call.Schema = call.Entry.InputSchema
	}
	// A rule of the same name may have meant something else under another version.
	if len(op.Rules) > 0 && (op.State == api.Blocked || op.PolicyVersion == a.PolicyVersion) {
		call.Tripped = func(other []byte) []string { return a.rulesApplying(op, other) }
	}
	return call
}

func (a *Access) entryOf(op *models.Operation) *policy.Entry {
	entries := a.Policy.EntriesFor(op.Tool)
	if len(entries) == 1 {
		return entries[0]
	}
	if len(entries) == 0 {
		return nil
	}
	in := a.inputOf(op, op.Arguments)
	if in == nil {
		return nil
	}
	entry, _ := a.Policy.Contract(op.Tool, in)
	return entry
}

// rulesApplying names those of an operation's rules that would apply if it had other arguments.
func (a *Access) rulesApplying(op *models.Operation, other []byte) (names []string) {
	in := a.inputOf(op, other)
	for _, rule := range a.Policy.RulesFor(op.Tool) {
		if in == nil || !slices.Contains(op.Rules, rule.Name) {
			continue
		}
		if applies, err := rule.Applies(in); err == nil && applies {
			names = append(names, rule.Name)
		}
	}
	return names
}

func (a *Access) inputOf(op *models.Operation, raw []byte) *policy.Input {
	args, err := arguments.Parse(raw)
	if err != nil {
		return nil
	}
	return &policy.Input{
		Args: args, Agent: cmp.Or(a.Policy.Agent(op.Agent), &policy.Agent{Name: op.Agent}), Member: a.Policy.Member(op.Member),
		OperationID: op.ID, RunID: op.RunID, Tool: op.Tool,
	}
}
