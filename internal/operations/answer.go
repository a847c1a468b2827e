package operations

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/rules/decide"
	"countersign/models"
)

// Answers describes calls to their agent.
func (s *Service) Answers(who authority.Bearer, ops []*models.Operation) []*api.Answer {
	answers := make([]*api.Answer, len(ops))
	for i, op := range ops {
		answers[i] = s.answer(who, op, notARetry)
	}
	return answers
}

// answer tells a credential no more than it may read. One that does not reach the operation can only have met it as a
// duplicate, and learns that it exists.
func (s *Service) answer(who authority.Bearer, op *models.Operation, retry retry) *api.Answer {
	a := &api.Answer{
		ID: op.ID, RunID: op.RunID, State: op.State, Ended: op.State.Ended(), Tool: op.Tool, URL: op.URL(s.publicURL),
		ExpiresAt: op.ExpiresAt.UTC(), ReasonCodes: api.OrEmpty(op.ReasonCodes), Reasons: []string{}, MissingScopes: []string{},
		EligibleGrantors: []string{}, Replayed: retry == replay, Duplicate: retry == duplicate,
	}
	if op.EndedAt != nil {
		a.EndedAt = new(op.EndedAt.UTC())
	}
	if who.Reaches(op) && who.Handles(op) {
		describe(a, op)
		if who.MayUse(op.Scope) {
			a.Result, a.ResultCut = op.Result, op.ResultCut
			if op.Reversal != nil && op.State == api.Confirmed {
				a.Reversal = &api.Reversal{Tool: op.Reversal.Tool, Arguments: json.RawMessage(op.Reversal.Arguments), Reverses: op.ID}
			}
		}
	}
	a.Next = nextStep(a, op)
	return a
}

func describe(a *api.Answer, op *models.Operation) {
	a.Arguments, a.Reasons, a.Target, a.Consequence = op.Arguments, api.OrEmpty(op.Reasons), op.Target, op.ConsequenceSentence()
	a.ApprovalsNeeded, a.Approvals, a.Claimable = op.ApprovalsNeeded, len(op.Votes), claimable(op)
	a.Settlement, a.Note, a.Task, a.Cancelling = op.Settlement, op.Note, op.Task, string(op.Cancelling)
	a.Reverses, a.ReversedBy, a.Repeats, a.RepeatedBy = op.Reverses, op.ReversedBy, op.Repeats, op.RepeatedBy
	a.ReopenedBy, a.AbridgedFrom = op.ReopenedBy, op.AbridgedFrom
	if op.State == api.Blocked || a.Has(decide.MissingScope) {
		a.StopReason, a.MissingScopes = op.StopReason(), api.OrEmpty(op.MissingScopes)
	}
	if op.State == api.Blocked {
		a.EligibleGrantors = api.OrEmpty(op.Grantors)
	}
}

const underNewKey = ", under a new idempotency key if you used one."

// nextStep tells an agent what to do now.
func nextStep(a *api.Answer, op *models.Operation) string {
	switch {
	case a.Duplicate && a.State == api.Confirmed:
		return alreadyDone(a)
	case a.Duplicate && !a.Ended:
		return "The same action is already open, so it was not sent again. Wait for this operation."
	case a.State == api.Blocked && a.Has(decide.NoGrantor):
		return "Not enough people can approve this now. Tell the user, or withdraw it. Do not try another way round."
	case a.State == api.Blocked:
		return "Give the user the link and wait for this operation. It runs by itself once approved, so do not send it again. " +
			"Other work may go on."
	case a.Cancelling == string(models.EventCancelAsked) && !a.Ended:
		return "The remote agent is being asked to cancel it, and may still finish. Check this operation later."
	case a.Cancelling == string(models.EventCancelConfirmed) && a.State == api.Failed:
		return "It was stopped. Part of the work may have been done, so tell the user."
	case claimable(op):
		return "Claim this operation, run it once, and report the outcome."
	case a.State == api.Sent && op.AgentExecuted:
		return "It has been claimed. Do not run it again; report its outcome."
	case a.State == api.Prepared, a.State == api.Sent:
		return "Wait for this operation. Do not send it again."
	case a.State == api.Unknown:
		return "It may or may not have happened. Do not send it again or assume either. Check this operation later, and tell the user."
	case a.State == api.Confirmed:
		return "It is done. Do not send it again."
	case a.Has(decide.InvalidArguments):
		return "Correct the arguments and propose the call again" + underNewKey
	case op.ReopenedBy != "":
		return "A person denied this, and the denial has been reopened. If it is still wanted, propose it again" + underNewKey
	case a.Has(decide.DeniedByPerson):
		return "A person denied this. Do not send it again. Tell the user, or propose something different that meets their reason. " +
			"If the denial was a mistake, they can reopen it at the link."
	case a.State == api.Denied:
		return "This call is not permitted. Do not retry it or try another way round; tell the user why."
	case a.Has(decide.ServerUnavailable):
		return "Nothing was sent. Try again later" + underNewKey
	case a.State == api.Failed:
		return "It did not succeed. You may propose it again" + underNewKey
	}
	return "Nothing was sent. If it is still wanted, propose it again" + underNewKey
}

func alreadyDone(a *api.Answer) string {
	age := "less than a second ago"
	if time.Since(*a.EndedAt) >= time.Second {
		age = humanize.Time(*a.EndedAt)
	}
	return fmt.Sprintf("This action has already been done, so it was not sent again. That was %s, at %s, and any result is from then. "+
		`If the user wants it done a second time, ask to repeat this operation, which a person must approve: `+
		`call the tool countersign_repeat with {"id": %q}, or POST /api/v1/operations/%[3]s/repeat.`, age, a.EndedAt.Format(time.RFC3339),
		a.ID)
}
