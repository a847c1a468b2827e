package operations

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/rules/decide"
	"countersign/models"
)

// maxEventsSinceVote is far more than can come between the two clicks of a double click.
const maxEventsSinceVote = 50

// Review is a person's answer to one action, as a page showed it.
type Review struct {
	OperationID string
	Digest      string // of what was shown; denying and revoking do not need it
	Note        string
	Reasons     []string // sentences that the page offered, which a denial puts before its note
	InBulk      bool     // the page showed several calls
	// Patience is how long to wait for a call that this approves, so as to return it with its outcome.
	Patience time.Duration

	approves bool // it is a plain vote, the only act whose commit can also send
}

// Approve casts a grantor's vote. If that makes the quorum, the call is sent from its stored bytes, whether or not the
// agent is still there. Approving twice is one vote.
func (s *Service) Approve(ctx context.Context, person authority.Person, review Review) (*models.Operation, error) {
	review.approves = true
	var again bool
	op, err := s.decideOn(ctx, person, review, func(tx transaction, access *authority.Access, op *models.Operation, e *evaluation) error {
		vote := op.VoteBy(access.Member.Email)
		again = vote != nil && vote.Digest == review.Digest
		if again {
			return nil
		}
		can := access.Can(op)
		if review.InBulk && can.Approve && !can.ApproveInBulk {
			return api.Refuse(api.Forbidden, "not_in_bulk", "A destructive call is approved only on its own page.")
		}
		if err := cmp.Or(permit(access, op, can.Approve), asShown(op, review)); err != nil {
			return err
		}
		return tx.vote(op, e, models.Vote{Member: access.Member.Email}, review.Note)
	})
	if err == nil && again {
		err = s.refuseNewNote(ctx, op, person, strings.TrimSpace(review.Note))
	}
	return op, err
}

// refuseNewNote tells a second click from a second approval that has something more to say, which would be lost.
func (s *Service) refuseNewNote(ctx context.Context, op *models.Operation, person authority.Person, note string) error {
	if note == "" {
		return nil
	}
	events, err := models.EventsOf(s.db.Read(ctx), op.Workspace, []*models.Operation{op}, maxEventsSinceVote)
	recorded := slices.ContainsFunc(events, func(event *models.Event) bool {
		return event.Kind == models.EventApproved && event.Author == person.Author() && event.Payload.Note == note
	})
	if err != nil || recorded {
		return err
	}
	return api.Refuse(api.Conflict, "too_late", "You had already approved this action, so this note was not recorded.")
}

// Deny ends an unsent call. One denial outweighs any number of approvals, and its note reaches the agent.
// Denying twice in the same words is one denial.
func (s *Service) Deny(ctx context.Context, person authority.Person, review Review) (*models.Operation, error) {
	note := strings.TrimSpace(strings.Join(review.Reasons, " ") + " " + strings.TrimSpace(review.Note))
	return s.decideOn(ctx, person, review, func(tx transaction, access *authority.Access, op *models.Operation, _ *evaluation) error {
		if op.State == api.Denied && op.EndedBy == access.Member.Email && op.Note == note {
			return nil
		}
		tx.stopResends(access, op)
		if err := permit(access, op, access.Can(op).Deny); err != nil {
			return err
		}
		op.EndedBy, op.Note = access.Member.Email, note
		reason := "denied by " + op.EndedBy
		if note != "" {
			reason += ": " + note
		}
		return tx.end(op, api.Denied, decide.DeniedByPerson, reason, tx.reviewEvent(op, op.EndedBy, note))
	})
}

// Revoke takes approval back before the call is sent: the grantor's own vote or, if they never cast one, every vote.
func (s *Service) Revoke(ctx context.Context, person authority.Person, review Review) (*models.Operation, error) {
	return s.decideOn(ctx, person, review, func(tx transaction, access *authority.Access, op *models.Operation, e *evaluation) error {
		tx.stopResends(access, op)
		if err := permit(access, op, access.Can(op).Revoke); err != nil {
			return err
		}
		email := access.Member.Email
		event := tx.reviewEvent(op, email, review.Note)
		event.Kind = models.EventRevoked
		votedToo := op.VoteBy(email) != nil
		if votedToo && !slices.Contains(op.Revokers, email) {
			op.Revokers = append(slices.Clip(op.Revokers), email)
		}
		op.Votes = slices.DeleteFunc(slices.Clone(op.Votes), func(vote models.Vote) bool {
			if votedToo && vote.Member != email {
				return false
			}
			event.Detail.Members = append(event.Detail.Members, vote.Member)
			return true
		})
		return tx.applyVotes(op, e, event)
	})
}

// stopResends handles a grantor's denial that came after the call was sent: it is not sent again, even if it never left.
func (tx transaction) stopResends(access *authority.Access, op *models.Operation) {
	if inDoubt(op) && !op.NoResend && slices.Contains(op.Grantors, access.Member.Email) {
		op.NoResend = true
		tx.LogOperation(op, models.Event{Kind: models.EventCancelTooLate, Author: access.Member.Email})
	}
}

// Perform closes a waiting call whose grantor did the thing by hand. Nothing is sent, and a retry is then a duplicate.
func (s *Service) Perform(ctx context.Context, person authority.Person, review Review) (*models.Operation, error) {
	return s.decideOn(ctx, person, review, func(tx transaction, access *authority.Access, op *models.Operation, _ *evaluation) error {
		if err := cmp.Or(permit(access, op, access.Can(op).Perform), asShown(op, review)); err != nil {
			return err
		}
		op.EndedBy, op.Note, op.Settlement = access.Member.Email, review.Note, api.ByHand
		var reasons []decide.Reason
		if alone := op.ClosedAlone(); alone != "" {
			reasons = because(decide.ClosedAlone, alone)
		}
		return tx.move(op, api.Confirmed, reasons, tx.reviewEvent(op, op.EndedBy, review.Note))
	})
}

func errNotAGrantor() error {
	return api.Refuse(api.Forbidden, "not_a_grantor", "You are not one of the people who may decide this action.")
}

// permit explains why a button is not there: the action has moved on, or it is not this person's to press.
func permit(access *authority.Access, op *models.Operation, able bool) error {
	switch {
	case able:
		return nil
	case inDoubt(op) && op.NoResend:
		return api.Refuse(api.Conflict, "too_late",
			"This action is already %s. Your decision came too late, but it will not be sent again.", op.State)
	case op.DeniedByPerson():
		return api.Refuse(api.Conflict, "too_late",
			"This action was already decided: %s denied it. Your decision changed nothing.", op.EndedBy)
	case !op.State.Unsent() && len(op.Reasons) > 0:
		return api.Refuse(api.Conflict, "too_late",
			"This action is already %s: %s. Your decision changed nothing.", op.State, strings.TrimRight(op.Reasons[0], "."))
	case !op.State.Unsent():
		return api.Refuse(api.Conflict, "too_late", "This action is already %s. Your decision came too late.", op.State)
	case !slices.Contains(op.Grantors, access.Member.Email):
		return errNotAGrantor()
	}
	return api.Refuse(api.Conflict, "stale", "This action has moved on since the page was loaded. Review it as it is now.")
}

func asShown(op *models.Operation, review Review) error {
	if review.Digest != op.Digest {
		return api.Refuse(api.Conflict, "stale",
			"This action has changed since the page was loaded, so nothing was approved. Review it as it is now.")
	}
	return nil
}

// reviewEvent records what a person had before them.
func (tx transaction) reviewEvent(op *models.Operation, email, note string) models.Event {
	return models.Event{
		Author: email,
		Detail: models.EventDetail{
			Digest: op.Digest, PolicyVersion: op.PolicyVersion, IntentRevision: op.IntentRevision, Settlement: op.Settlement,
		},
		Payload: models.EventPayload{Note: note, Consequence: op.Consequence, Shown: op.Shown, Findings: tx.seen},
	}
}

func (tx transaction) vote(op *models.Operation, e *evaluation, vote models.Vote, note string) error {
	vote.Digest, vote.At = op.Digest, tx.Now
	op.Votes, op.Checks = append(slices.Clip(op.Votes), vote), 0
	if vote.GrantID != "" { // its grantor never saw this call
		tx.seen = nil
	}
	event := tx.reviewEvent(op, vote.Member, note)
	event.Kind, event.Detail.Subject = models.EventApproved, vote.GrantID
	return tx.applyVotes(op, e, event)
}

// applyVotes moves an operation to where its votes now put it.
func (tx transaction) applyVotes(op *models.Operation, e *evaluation, event models.Event) error {
	run, err := tx.Run(op.RunID)
	if err != nil {
		return err
	}
	decision, err := tx.judge(op, run, e)
	switch {
	case err != nil:
		return err
	case decision.Verdict == decide.Allow:
		return tx.move(op, api.Prepared, nil, event)
	case decision.Verdict == decide.Block:
		return tx.move(op, api.Blocked, waitingReasons(op, decision), event)
	}
	return tx.move(op, api.Denied, decision.Reasons, event)
}

// PreviewPerform returns the call that Perform would close, or the refusal that it would give. It stores nothing.
func (s *Service) PreviewPerform(ctx context.Context, access *authority.Access, review Review) (*models.Operation, error) {
	op, err := models.FindOperation(s.db.Read(ctx), access.Workspace, review.OperationID)
	if err != nil {
		return nil, err
	} else if !access.Covers(op) {
		return nil, errNotAGrantor()
	}
	return op, cmp.Or(permit(access, op, access.Can(op).Perform), asShown(op, review))
}
