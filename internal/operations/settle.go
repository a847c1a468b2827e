package operations

import (
	"cmp"
	"context"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/rules/decide"
	"countersign/internal/rules/policy"
	"countersign/internal/upstream"
	"countersign/models"
)

// reply is what came of an attempt.
type reply struct {
	upstream.Outcome
	took     time.Duration
	digest   string // of the result
	readBack *lookUp
	reversal offeredReversal
	inquired bool // it came from asking for the task
}

func (r reply) succeeded() bool { return r.Fate == upstream.Answered && !r.IsError }

// settle applies what came of an attempt to the operation as it stands now, which may have moved on: it may have been
// taken for unknown, resent, or settled by a person. It can safely be applied twice.
func (tx transaction) settle(op *models.Operation, a *attempt, r reply) error {
	tx.keepTask(op, r.Task)
	if r.Fate != upstream.NoAnswer && op.Resends == 0 || r.Fate == upstream.Answered {
		tx.closeCancelling(op, r.Stopped || r.Fate != upstream.Answered)
	}
	return tx.applyReply(op, a, r)
}

func (tx transaction) applyReply(op *models.Operation, a *attempt, r reply) error {
	// The time tells this attempt from one that took its number after a commit in doubt turned out to be lost.
	latest := op.Attempts == a.number && op.Node == a.node && op.SentAt.Equal(a.op.SentAt)
	inDoubt := inDoubt(op)
	event := models.Event{Detail: models.EventDetail{Attempt: a.number, Micros: r.took.Microseconds()}}
	if op.AgentExecuted && r.Fate == upstream.Answered {
		event.Author = authority.AgentAuthor(op.Agent)
	}
	if r.Fate == upstream.Answered && r.digest == op.ResultDigest && r.succeeded() == (cmp.Or(op.Answered, op.State) == api.Confirmed) {
		return nil // this very answer has been recorded
	}
	tx.logLookUp(op, r.readBack)

	switch {
	case r.succeeded() && inDoubt && r.readBack.is(models.FoundAbsent):
		return tx.dispute(op, r, api.Confirmed, "the tool answered with success, but a read-back does not show the change", event)
	case r.succeeded() && (inDoubt || corrects(op, r)):
		keepResult(op, r)
		op.Settlement, op.EndedBy, op.Note = settlementOf(op, r, latest), "", ""
		tx.offer(op, r.reversal)
		event.Detail.Settlement = op.Settlement
		return tx.move(op, api.Confirmed, nil, event)
	case latest && op.State == api.Sent && op.Resends > 0: // the first attempt may have landed, whatever this one did
		event.Payload.Result = r.Result
		return tx.end(op, api.Unknown, decide.NoAnswer,
			"the first attempt got no answer, and a resend settled nothing: "+r.trouble(), event)
	case latest && inDoubt && op.Resends == 0:
		return tx.settleOnlyAttempt(op, r, event)
	case r.Fate == upstream.Answered:
		if r.succeeded() && op.State == api.Confirmed && op.ResultDigest == "" {
			keepResult(op, r)
		} else if !op.Erased {
			event.Payload.Result = r.Result
		}
		event.Kind, event.Author = models.EventAnswered, models.System
		tx.LogOperation(op, event)
	}
	return nil
}

// corrects reports whether a success overturns a failure. An agent's word does not, against a read-back.
func corrects(op *models.Operation, r reply) bool {
	return op.State == api.Failed && (!op.AgentExecuted || !r.readBack.is(models.FoundAbsent))
}

// settleOnlyAttempt handles all but success for an attempt that is the only one that can have landed.
func (tx transaction) settleOnlyAttempt(op *models.Operation, r reply, event models.Event) error {
	switch {
	case r.Fate == upstream.Answered && r.readBack.is(models.FoundLanded):
		return tx.dispute(op, r, api.Failed, "the tool answered with an error, but a read-back shows the change", event)
	case r.Fate == upstream.Answered:
		keepResult(op, r)
		op.Settlement = settlementOf(op, r, true)
		event.Detail.Settlement = op.Settlement
		if r.Stopped && op.Cancelling != "" {
			return tx.end(op, api.Failed, decide.Withdrawn,
				"the remote agent cancelled its task, as it was asked to; what it had done by then is not undone", event)
		}
		return tx.end(op, api.Failed, decide.ToolError, r.trouble(), event)
	case r.Fate == upstream.Refused:
		return tx.end(op, api.Failed, decide.ServerRefused, r.trouble(), event)
	case r.Fate == upstream.NeverLeft && op.State == api.Sent && op.ApprovalsNeeded > 0 && !op.NoResend:
		op.Checks++
		event.Kind = models.EventNeverLeft
		return tx.move(op, api.Prepared, because(decide.ServerUnavailable, r.trouble()), event)
	case r.Fate == upstream.NeverLeft:
		return tx.end(op, api.Failed, decide.ServerUnavailable, r.trouble(), event)
	case op.State == api.Unknown:
		return nil
	case op.Action == string(policy.ActionRead):
		return tx.end(op, api.Failed, decide.NoAnswer, r.trouble(), event)
	}
	op.Checks = 0
	return tx.end(op, api.Unknown, decide.NoAnswer, r.trouble(), event)
}

// dispute holds an answer that its read-back contradicts. Only a read-back that comes to agree, or a person, settles it.
func (tx transaction) dispute(op *models.Operation, r reply, answered api.State, text string, event models.Event) error {
	keepResult(op, r)
	op.Answered, op.Checks = answered, 0
	return tx.end(op, api.Unknown, decide.ReadBackDisagrees, text, event)
}

func settlementOf(op *models.Operation, r reply, latest bool) api.Settlement {
	switch {
	case op.State == api.Failed:
		return api.ByCorrection
	case op.AgentExecuted:
		return api.ByReport
	case r.inquired:
		return api.ByTask
	case latest && op.Resends > 0:
		return api.ByResend
	case op.State == api.Unknown || !latest:
		return api.ByLateAnswer
	case r.readBack.is(models.FoundLanded) || r.readBack.is(models.FoundAbsent):
		return api.ByVerified
	}
	return api.ByAnswer
}

func keepResult(op *models.Operation, r reply) {
	if !op.Erased {
		op.Result, op.ResultDigest, op.ResultCut = r.Result, r.digest, r.Cut
	}
}

func (r reply) trouble() string {
	if r.Err != nil {
		return r.Err.Error()
	}
	return "the tool answered with an error"
}

// commitReply stores what came of an attempt. That has happened, so it rests on no authority.
func (s *Service) commitReply(ctx context.Context, a *attempt, r reply) (*models.Operation, error) {
	return s.update(ctx, authority.Recorder(a.op.Workspace), a.op, len(r.Result), func(tx transaction, op *models.Operation) error {
		return tx.settle(op, a, r)
	})
}
