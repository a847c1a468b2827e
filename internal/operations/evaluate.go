package operations

import (
	"context"

	"gorm.io/gorm"

	"countersign/internal/authority"
	"countersign/internal/ops/quotas"
	"countersign/internal/ops/tracing"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/assess"
	"countersign/internal/rules/decide"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// evaluation is all that was found out about a call before the lock.
type evaluation struct {
	*assess.Assessment
	rules       *policy.Policy
	credential  *models.Credential // the proposing one
	server      *policy.Server     // nil for an agent-executed tool
	pinned      *authority.PinnedTool
	definition  string
	destination string
	rewritten   []string // rules that a stored call was last judged by in another wording
	// unreachable says why the facts are incomplete: a server that had to be asked could not be.
	unreachable error
	// serverDown says why a new call cannot be sent now, though it could wait for approval.
	serverDown   error
	slot         quotas.Slot // held while the call has room at its server
	precondition *lookUp
	shown        []byte
	trace        tracing.Context // the proposal's
}

// maxResult is the limit on a served tool's result.
func (e *evaluation) maxResult() int64 {
	if e.Entry != nil && e.Entry.MaxResult > 0 {
		return e.Entry.MaxResult
	}
	return e.server.MaxResult
}

// evaluate reads a call against the policy and the pinned tools.
func evaluate(auth *authority.Snapshot, credential *models.Credential, call assess.Call) *evaluation {
	e := &evaluation{rules: auth.Policy, credential: credential, server: auth.ServerOf(call.Tool)}
	call.Agent, call.Member, call.Scopes = credential.Agent, credential.Member, credential.Scopes
	objection := auth.ObjectionTo(call.Tool)
	if e.server != nil && objection == nil {
		var err error
		e.pinned = auth.Tools[call.Tool]
		if call.Schema, err = e.pinned.Schema(); err != nil {
			objection = &decide.Reason{
				Code: decide.ToolUnusable, Text: "the input schema of " + call.Tool + " cannot be used: " + err.Error(),
			}
		}
		e.definition = e.pinned.PinnedDigest
	}
	if e.server != nil {
		e.destination = e.server.For(credential.Member).DestinationDigest
	}
	e.Assessment = assess.Assess(auth.Policy, call)

	switch {
	case e.Entry != nil && e.Entry.AgentExecuted():
		e.definition = arguments.Sum(e.Entry.InputSchemaJSON).String()
	case e.server == nil && len(auth.Policy.EntriesFor(call.Tool)) > 0:
		// An agent-executed tool whose entries do not cover this call; Assess has said so.
	case e.server != nil && !auth.Reached[e.server.Name]:
		// Nothing is known of its tools, so the call can only be denied by the file or fail as unreachable.
	case objection != nil && objection.Code == decide.UnknownTool:
		e.Facts = decide.Facts{Tool: call.Tool, Obstacles: []decide.Reason{*objection}}
	case objection != nil:
		e.Obstruct(objection.Code, objection.Text)
	}
	return e
}

// reevaluate reads a stored operation, with its arguments, against the present authority.
func (s *Service) reevaluate(ctx context.Context, auth *authority.Snapshot, op *models.Operation) (*evaluation, error) {
	credential, err := s.authority.Credential(ctx, auth, op.CredentialID)
	if err != nil {
		return nil, err
	}
	args, err := arguments.Parse(op.Arguments)
	if err != nil {
		return nil, err
	}
	call := assess.Call{Tool: op.Tool, Arguments: args, Stored: true, Mask: op.MaskingForGrantors().Paths, OperationID: op.ID}
	if op.RunNamed {
		call.RunID = op.RunID
	}
	e := evaluate(auth, credential, call)
	e.trace = tracing.Context{Parent: op.Trace, Resumed: true}
	db := func() *gorm.DB { return s.db.Read(ctx) }
	if same, err := auth.StillLeadsTo(db, op.Tool, op.Member, op.Destination, op.CreatedAt); err != nil {
		return nil, err
	} else if same {
		e.destination = op.Destination
	}
	if e.rewritten, err = auth.RulesRewritten(db(), op); err != nil {
		return nil, err
	}
	if e.definition != op.Definition && !e.Denied() {
		e.Obstruct(decide.ToolChanged, "the definition of "+op.Tool+" has changed since the call was proposed")
	}
	if e.Entry != nil && e.Entry.Action != policy.ActionRead && op.Action == string(policy.ActionRead) { // it has no fingerprint
		e.Obstruct(decide.ToolChanged, op.Tool+" is no longer a read, so the call must be proposed again")
	}
	if models.PayloadDigest(op.Salt, op.Arguments) != op.ArgumentsDigest {
		e.Obstruct(decide.InvalidArguments, "the stored arguments are not those that were proposed")
	}
	return e, nil
}

// reevaluateWithoutLookUp is reevaluate for when nothing is about to be sent, and so no look-up is made.
func (s *Service) reevaluateWithoutLookUp(ctx context.Context, auth *authority.Snapshot, op *models.Operation) (*evaluation, error) {
	e, err := s.reevaluate(ctx, auth, op)
	if err == nil {
		e.Assume(op.Rules)
	}
	return e, err
}

// reevaluateNow is reevaluateWithoutLookUp under the current authority.
func (s *Service) reevaluateNow(ctx context.Context, op *models.Operation) (*authority.Snapshot, *evaluation, error) {
	auth, err := s.authority.Current(ctx, op.Workspace)
	if err != nil {
		return nil, nil, err
	}
	e, err := s.reevaluateWithoutLookUp(ctx, auth, op)
	return auth, e, err
}

func (e *evaluation) needsLookUp() bool {
	return e.Entry != nil && e.Entry.Precondition != nil && e.unreachable == nil && !e.Denied()
}
