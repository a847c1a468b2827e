package operations

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/rules/policy"
	"countersign/models"
)

const (
	// aheadPatience is how long a vote can be kept waiting for its call's server, in the hope of sharing a commit with the sending.
	aheadPatience   = 250 * time.Millisecond
	decisionTimeout = time.Minute
)

// personsAct is what a person does to an operation that is up to date.
type personsAct func(transaction, *authority.Access, *models.Operation, *evaluation) error

// decided is what a person's commit made of an operation.
type decided struct {
	op      *models.Operation
	refusal error
	sends   bool // the same commit made the last checks before sending
	attempt *attempt
}

// decideOn brings an operation up to date and then lets a person act on it, in one commit. If they are refused, the
// update stands, so that their page shows why.
func (s *Service) decideOn(ctx context.Context, person authority.Person, review Review, do personsAct) (*models.Operation, error) {
	review.Note = strings.TrimSpace(review.Note)
	if err := api.CheckTyped("The note", review.Note, api.MaxNote); err != nil {
		return nil, err
	}
	maySend := review.approves && review.Patience > 0 && s.life.Serving.Load() && s.life.Begin() == nil
	if maySend {
		defer s.life.Done()
	}
	// Closing the tab right after the click must not lose the decision.
	regardless, cancel := context.WithTimeout(context.WithoutCancel(ctx), decisionTimeout)
	defer cancel()
	d, err := s.storeDecision(regardless, person, review, maySend, do)
	if err = cmp.Or(err, d.refusal); err != nil {
		return nil, err
	}
	switch {
	case d.attempt != nil:
		ctx, cancel := context.WithTimeout(ctx, review.Patience)
		defer cancel()
		return s.dispatch(ctx, d.attempt), nil
	case d.sends: // it is held, and the sweep tries again
		return d.op, nil
	}
	return s.sendApproved(ctx, d.op, review.Patience), nil
}

func (s *Service) storeDecision(
	ctx context.Context, person authority.Person, review Review, maySend bool, do personsAct,
) (d decided, err error) {
	err = s.authority.Prepare(ctx, person, func(now authority.Standing) error {
		access := now.Access
		stored, err := models.FindOperation(s.db.Read(ctx), person.Workspace, review.OperationID)
		if err != nil {
			return err
		} else if !access.Covers(stored) {
			return errNotAGrantor()
		}
		seen, err := s.findingsSeen(ctx, access, stored, review)
		if err != nil {
			return err
		}
		var ahead *evaluation
		if maySend && isLastVote(stored, access, review) {
			ahead = s.evaluateAhead(ctx, now.Auth, stored)
		}
		d, err = s.commitDecision(ctx, now, stored, ahead, do.having(seen))
		return err
	})
	return d, err
}

// isLastVote is a guess, which the commit checks.
func isLastVote(op *models.Operation, access *authority.Access, review Review) bool {
	return op.State == api.Blocked && !op.AgentExecuted && review.Digest == op.Digest &&
		slices.Contains(op.Grantors, access.Member.Email) && len(op.Votes)+1 >= op.ApprovalsNeeded
}

// evaluateAhead is evaluateForSending before the vote is stored, or nil if that would need a look-up or take long.
func (s *Service) evaluateAhead(ctx context.Context, auth *authority.Snapshot, op *models.Operation) *evaluation {
	if slices.ContainsFunc(auth.Policy.EntriesFor(op.Tool), hasPrecondition) {
		return nil
	}
	ctx, giveUp := context.WithCancel(ctx) // a deadline would be held against the server
	defer giveUp()
	defer time.AfterFunc(aheadPatience, giveUp).Stop()
	e, err := s.evaluateForSending(ctx, auth, op)
	if err != nil || e.lacksSlot() {
		return nil
	}
	return e
}

func hasPrecondition(entry *policy.Entry) bool { return entry.Precondition != nil }

// commitDecision also starts the attempt, if it is given an evaluation for sending.
func (s *Service) commitDecision(
	ctx context.Context, now authority.Standing, stored *models.Operation, e *evaluation, do personsAct,
) (d decided, err error) {
	d.sends = e != nil
	if !d.sends && stored.State.Unsent() {
		if e, err = s.reevaluateWithoutLookUp(ctx, now.Auth, stored); err != nil {
			return d, err
		}
	}
	apply := func(tx transaction, op *models.Operation) (err error) {
		if op.State.Unsent() && e == nil {
			return authority.ErrStale // it came back from an attempt that never left
		} else if op.State.Unsent() {
			if err := tx.reconsider(op, e); err != nil {
				return err
			}
		}
		d.refusal, err = api.SplitRefusal(do(tx, now.Access, op, e))
		return err
	}
	applyAndRelease := func(tx transaction, op *models.Operation, e *evaluation) (*attempt, error) {
		if err := apply(tx, op); err != nil || d.refusal != nil {
			return nil, err
		}
		return tx.startIfAllowed(op, e, s.node)
	}
	if d.sends {
		d.op, d.attempt, err = s.commitSending(ctx, now, stored, e, applyAndRelease)
	} else {
		d.op, err = s.update(ctx, now, stored, 0, apply)
	}
	if err == nil {
		d.op.Arguments = stored.Arguments
	}
	return d, err
}
