package operations

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"countersign/internal/api"
	"countersign/internal/api/spell"
	"countersign/internal/authority"
	"countersign/internal/ops/quotas"
	"countersign/internal/ops/tracing"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/assess"
	"countersign/internal/rules/decide"
	"countersign/internal/runs"
	"countersign/models"
)

// retryWait is how long a retry waits for the answer to the very call that it repeats.
const retryWait = 25 * time.Second

// Proposal is a tool call that an agent asks for.
type Proposal struct {
	Tool      string
	Arguments []byte
	RunID     string // empty: the credential's implicit run
	Key       string // the caller's idempotency key, if any
	Reverses  string // the operation that this one undoes, if any
	Caller    Caller // the agent, if it stays connected
	Trace     tracing.Context

	repeats string
}

// submission is a proposal on its way to the lock.
type submission struct {
	Proposal
	who          authority.Bearer
	eval         *evaluation
	draft        models.Operation
	fingerprints [][]byte // of a write
	request      []byte   // what the key is bound to
	keyHash      []byte
	abridged     []byte // the arguments as they are kept if the call comes to nothing
	roomToWait   bool
}

// submitted is what its commit made of it.
type submitted struct {
	op      *models.Operation
	retry   retry
	follows precedent // if no earlier operation answers it
	attempt *attempt
	refusal error // one that was logged, and so must not fail the command
}

// Propose takes a call through the boundary. If it is allowed, it is sent, and the answer holds its outcome.
// A call that is denied, blocked or a duplicate is an answer too, not an error.
func (s *Service) Propose(ctx context.Context, agent authority.Agent, proposal Proposal) (answer *api.Answer, err error) {
	var outcome submitted
	span := tracing.Proposing(proposal.Trace)
	defer func() { span.End(proposalFacts(agent, outcome, answer, err)) }()
	proposal.Trace = span.Context
	if err := cmp.Or(checkToolName(proposal.Tool), api.CheckText("the idempotency key", proposal.Key, api.MaxKey)); err != nil {
		return nil, err
	}
	if err := s.authority.Pace(ctx, agent); err != nil {
		return nil, err
	}
	if err := s.life.Begin(); err != nil {
		return nil, err
	}
	defer s.life.Done()
	arguments, malformed := arguments.Parse(proposal.Arguments)
	var p *submission
	err = s.authority.Prepare(ctx, agent, func(now authority.Standing) (err error) {
		if p, err = s.prepare(ctx, now.Bearer, proposal, arguments, malformed); err == nil {
			outcome, err = s.submit(ctx, p)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.countAgainstQuotas(agent, outcome)
	if outcome.refusal != nil {
		return nil, outcome.refusal
	}
	return s.finish(ctx, agent, p, outcome)
}

func checkToolName(name string) error {
	if name == "" {
		return api.Refuse(api.Invalid, "invalid_tool_name", "the call names no tool")
	}
	if spelled := spell.Out(name); spelled != name && len(name) <= api.MaxToolName {
		return api.Refuse(api.Invalid, "invalid_tool_name", "the tool name %s has invisible characters", spelled)
	}
	return api.CheckText("the tool name", name, api.MaxToolName)
}

// prepare does the slow work that needs no lock.
func (s *Service) prepare(
	ctx context.Context, who authority.Bearer, proposal Proposal, args *arguments.Arguments, malformed error,
) (*submission, error) {
	p := &submission{Proposal: proposal, who: who, keyHash: who.KeyHash("operation"+proposal.repeats, proposal.Key)}
	p.draft = models.Operation{
		Workspace: who.Workspace, ID: models.NewID("op"), Actor: who.Actor, CredentialID: who.ID, Tool: p.Tool, Salt: models.NewSalt(),
		Lifecycle: models.Lifecycle{Keyed: p.Key != "", RunNamed: p.RunID != "", Reverses: p.Reverses, Trace: p.Trace.Storable()},
	}
	if who.Delegated() {
		p.draft.Via = who.Chain()
	}
	if malformed != nil { // recorded without its arguments, which could not be masked
		p.eval = &evaluation{Assessment: &assess.Assessment{Facts: decide.Facts{Tool: p.Tool}}, credential: who.Credential}
		p.eval.Obstruct(decide.InvalidArguments, malformed.Error())
		p.request = fingerprintOf(who.Actor, p.Tool, p.Arguments)
		return p, nil
	}

	unreachable, err := s.servers.CheckTool(ctx, who.Auth, p.Tool, time.Time{})
	if err != nil {
		return nil, err
	}
	inherited, err := s.inherit(ctx, who.Auth.Policy, &p.draft, args, !isNamedTool(who.Auth, p.Tool))
	if err != nil {
		return nil, err
	}
	inherited.addTo(&p.draft, who.Auth.Policy)
	call := assess.Call{Tool: p.Tool, Arguments: args, Mask: inherited.offered, OperationID: p.draft.ID, RunID: p.RunID}
	p.eval = evaluate(who.Auth, who.Credential, call)
	p.eval.serverDown, p.eval.trace = unreachable, p.Trace
	if p.eval.server != nil && p.eval.pinned == nil {
		p.eval.unreachable = unreachable // with no definition to show, it cannot even wait for approval
	}
	p.maskDraft()
	p.draft.Arguments = p.eval.Arguments.Bytes()
	p.draft.ArgumentsDigest = models.PayloadDigest(p.draft.Salt, p.draft.Arguments)
	p.abridged = arguments.Abridge(p.draft.Arguments, quotas.MaxStoppedBytes)
	p.fingerprint(args)
	return p, nil
}

// submit commits the proposal. One with a precondition first asks whether it is a retry, which needs no look-up.
func (s *Service) submit(ctx context.Context, p *submission) (outcome submitted, err error) {
	needs := runs.Needs(p.who, p.RunID)
	needs.Fingerprints, needs.Key, needs.Bytes = p.fingerprints, p.keyHash, len(p.Arguments)
	if p.eval.needsLookUp() && p.who.Auth.PauseOn(p.who.Agent) == nil {
		err = s.authority.Commit(ctx, p.who, needs, func(locked authority.Tx) (err error) {
			tx := s.in(locked)
			outcome, err = tx.answerRetry(p)
			if err == nil && outcome.op == nil {
				_, err = tx.checkReferences(p) // so that no look-up is made for a call that will leave no record
			}
			return err
		})
		if err != nil || outcome.op != nil {
			return outcome, err
		}
		if err := s.checkPrecondition(ctx, p.who.Auth, p.eval); err != nil {
			return outcome, err
		}
	}
	countWaiting := func() (int, error) { return models.CountWaiting(s.db.Read(ctx), p.who.Workspace, p.who.Agent) }
	if p.roomToWait, err = s.quotas.HasRoomToWait(p.who.Workspace, p.who.Agent, countWaiting); err != nil {
		return outcome, err
	}
	if p.repeats == "" && decide.Decide(p.eval.Facts).Verdict == decide.Allow {
		s.takeSlot(ctx, p.who.Workspace, p.eval)
	}
	err = s.authority.Commit(ctx, p.who, needs, func(locked authority.Tx) (err error) {
		tx := s.in(locked)
		outcome, err = tx.answerRetry(p)
		if err == nil && outcome.op == nil {
			outcome, err = s.create(tx, p, outcome.follows)
		}
		return err
	})
	s.afterSendingCommit(p.eval, outcome.attempt, err)
	return outcome, err
}

// create records a new operation and takes it as far as one commit can.
func (s *Service) create(tx transaction, p *submission, follows precedent) (outcome submitted, err error) {
	run, err := tx.checkReferences(p)
	if err != nil {
		return outcome, err
	}
	op, e := new(p.draft), p.eval
	op.RunID, op.CreatedAt, outcome.op = run.ID, tx.Now, op
	follows.applyTo(op)
	decision, err := tx.judge(op, run, e)
	if err != nil {
		return outcome, err
	}
	op.Decision, op.ExpiresAt = models.Decision(decision.Verdict), cmp.Or(op.ExpiresAt, tx.Now)
	state, reasons := openingState(op, e, decision)
	if noRoom := s.lackOfRoom(p, state); noRoom != nil && e.precondition == nil {
		return outcome, noRoom
	} else if noRoom != nil { // its look-up has been made, and must be recorded
		state, reasons = api.Failed, because(decide.ServerUnavailable, noRoom.Error())
	}
	if err := tx.link(op, state); err != nil {
		return outcome, err
	}
	lookedUp := e.precondition
	if state.Ended() {
		reasons, lookedUp = s.abridgeRecord(p, op, reasons), lookedUp.abridged()
	} else {
		run.Used.ToolCalls++
		tx.charge(op, e)
	}
	if p.keyHash != nil {
		tx.SaveKey(p.keyHash, p.request, op.ID)
	}
	event := assessmentEvent(models.EventProposed, op)
	event.Author, event.Detail.Tool, event.Detail.Decision = p.who.Author(), op.StoredTool(), op.Decision
	if err := tx.move(op, state, reasons, event); err != nil {
		return outcome, err
	}
	tx.logLookUp(op, lookedUp)

	if state == api.Blocked {
		err = tx.approveByGrant(op, e)
	} else if state == api.Prepared && !op.AgentExecuted {
		outcome.attempt, err = tx.startAttempt(op, e, s.node)
	}
	return outcome, err
}

func (s *Service) lackOfRoom(p *submission, opening api.State) error {
	switch e := p.eval; {
	case opening == api.Blocked && !p.roomToWait:
		return s.quotas.TooManyWaiting(p.who.Workspace, p.who.Agent)
	case opening == api.Prepared && e.lacksSlot():
		return s.quotas.TurnAway(p.who.Workspace, "server_busy", e.serverBusy())
	}
	return nil
}

func openingState(op *models.Operation, e *evaluation, decision decide.Decision) (api.State, []decide.Reason) {
	switch {
	case decision.Verdict == decide.Deny && (op.Since != "" || op.Moved): // a late retry must still hear that it was done once
		return api.Denied, slices.Concat(decision.Reasons, precedentReasons(op))
	case decision.Verdict == decide.Deny:
		return api.Denied, decision.Reasons
	case e.unreachable != nil:
		return api.Failed, because(decide.ServerUnavailable, e.unreachable.Error())
	case decision.Verdict == decide.Block:
		return api.Blocked, waitingReasons(op, decision)
	case e.serverDown != nil:
		return api.Failed, because(decide.ServerUnavailable, e.serverDown.Error())
	}
	return api.Prepared, nil
}

// assessmentEvent records the terms that a call was judged on, and for a call that waits, what its grantors are shown.
func assessmentEvent(kind models.EventKind, op *models.Operation) models.Event {
	event := models.Event{Kind: kind, Detail: models.EventDetail{
		PolicyVersion: op.PolicyVersion, IntentRevision: op.IntentRevision, Rules: op.Rules, Scopes: op.MissingScopes, Members: op.Grantors,
		Digest: op.Digest,
	}}
	if op.Digest != "" {
		event.Payload = models.EventPayload{Consequence: op.Consequence, Shown: op.Shown}
	}
	return event
}

// finish sends what the commit let through, or finds out how the earlier operation stands.
func (s *Service) finish(ctx context.Context, agent authority.Agent, p *submission, outcome submitted) (answer *api.Answer, err error) {
	op := outcome.op
	switch {
	case outcome.attempt != nil:
		outcome.attempt.caller = p.Caller
		op = s.dispatch(ctx, outcome.attempt)
	case outcome.retry != notARetry && p.who.Reaches(op):
		wait := time.Duration(0)
		if op.State == api.Sent && !op.AgentExecuted && outcome.retry == replay {
			wait = retryWait
		}
		if op, _, err = s.await(ctx, agent, op.ID, wait); err != nil {
			return nil, err
		}
	case outcome.retry == notARetry && op.State == api.Prepared && !op.AgentExecuted: // under a standing grant
		op = s.sendApproved(ctx, op, math.MaxInt64)
	}
	return s.answer(p.who, op, outcome.retry), nil
}

func (s *Service) countAgainstQuotas(agent authority.Agent, outcome submitted) {
	switch op := outcome.op; {
	case outcome.retry != notARetry || op.State.Ended():
		agent.CountStopped()
	case op.State == api.Blocked:
		s.quotas.AddWaiting(op.Workspace, op.Agent)
	}
}
