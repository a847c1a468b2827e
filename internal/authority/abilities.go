package authority

import (
	"slices"
	"time"

	"countersign/internal/api"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// Abilities are the buttons that a person has for one operation.
type Abilities struct {
	Approve       bool
	ApproveInBulk bool // on a page that shows several calls
	Perform       bool // close it with "I did it myself"
	Grant         bool // allow more like it
	Deny          bool
	Revoke        bool
	Settle        bool // give evidence for an unknown outcome
	Check         bool // ask for another read-back or keyed resend
	ReadBack      bool // a check reads the change back
	Resend        bool // a check may send the call again
	Reopen        bool // lift a denial
}

// Can says what the person may do with an operation as it stands. The methods that act ask again, under the lock.
func (a *Access) Can(op *models.Operation) Abilities {
	covers := a.Covers(op)
	eligible := covers && slices.Contains(op.Grantors, a.Member.Email)
	mayStop := op.State.Unsent() && (eligible || covers && op.Member == a.Member.Email)
	can := Abilities{
		Perform: op.State == api.Blocked && eligible,
		Deny:    mayStop,
		Revoke:  mayStop && (op.VoteBy(a.Member.Email) != nil || len(op.Votes) > 0 && !slices.Contains(op.Revokers, a.Member.Email)),
		Settle:  op.State == api.Unknown && a.MaySettle(op),
		Reopen:  a.MayReopen(op),
	}
	can.Approve = can.Perform && op.VoteBy(a.Member.Email) == nil
	can.ApproveInBulk = can.Approve && op.Action != string(policy.Destructive)
	can.Grant = can.Approve && Grantable(op) && (op.Escalations == 0 || a.MayGrantInAdvance(op))
	if can.Settle {
		for _, entry := range a.Policy.EntriesFor(op.Tool) {
			can.ReadBack = can.ReadBack || entry.ReadBack != nil
			can.Resend = can.Resend || entry.KeyArgument != nil && op.OpenToResend(time.Now())
		}
	}
	can.Check = can.ReadBack || can.Resend
	return can
}

func (a *Access) Covers(op *models.Operation) bool {
	return op.Scope != "" && a.Member.Covers(op.Scope, op.Member)
}

func (a *Access) MaySettle(op *models.Operation) bool {
	return a.Covers(op) || a.Owner() && a.operator == ""
}

// MayReopen reports whether a denial still holds the same call back, and this person may lift it.
func (a *Access) MayReopen(op *models.Operation) bool {
	if !op.DeniedByPerson() || !op.HoldsBack || op.ReopenedBy != "" {
		return false
	}
	return a.AnswersForDenial(op) && time.Since(*op.EndedAt) < a.Policy.LongestDuplicateWindow(op.Tool)
}

func (a *Access) AnswersForDenial(op *models.Operation) bool {
	return a.Covers(op) && (op.EndedBy == a.Member.Email || a.Owner() && slices.Contains(op.Grantors, a.Member.Email))
}

// Grantable reports whether an operation is of a kind that a standing grant may approve.
func Grantable(op *models.Operation) bool {
	return op.Action != string(policy.Destructive) && op.ApprovalsNeeded == 1 && op.Repeats == "" && op.Reopens == ""
}
