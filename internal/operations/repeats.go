package operations

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/rules/decide"
	"countersign/models"
)

// precedent is the earlier operations for the same action that a new one follows. With any, it must wait for a person.
type precedent struct {
	repeats string // it was done
	since   string // and this may have undone it
	moved   bool   // or it went to another destination
	reopens string // it was denied, and the denial was lifted
}

func (p precedent) applyTo(op *models.Operation) {
	if p != (precedent{}) {
		op.Repeats, op.Since, op.Reopens, op.ApprovalsNeeded = p.repeats, p.since, p.reopens, 1
		op.Moved = p.moved
	}
}

// precedentReasons tells a grantor and the agent what an operation follows.
func precedentReasons(op *models.Operation) (reasons []decide.Reason) {
	switch {
	case op.Since != "":
		reasons = because(decide.Repeat, "it repeats "+op.Repeats+", which "+op.Since+" may have undone or be about to undo, "+
			"so it is either meant or a late retry")
	case op.Moved:
		reasons = because(decide.Repeat, "it repeats "+op.Repeats+", which was done before its server's settings changed, "+
			"so it is either meant or a late retry")
	case op.Repeats != "":
		reasons = because(decide.Repeat, "it repeats "+op.Repeats+", which has already been done")
	}
	if op.Reopens != "" {
		reasons = append(reasons, because(decide.Reopened, "the same call was denied as "+op.Reopens+", and that denial was reopened")...)
	}
	return reasons
}

// Repeat proposes doing a confirmed operation again, on purpose. A grantor must agree. Asking again returns the same repeat,
// unless that came to nothing.
func (s *Service) Repeat(ctx context.Context, agent authority.Agent, id, runID, key string) (*api.Answer, error) {
	earlier, who, err := s.findFor(ctx, agent, id)
	if err == nil {
		err = who.MustHandle(earlier)
	}
	if err != nil {
		return nil, err
	}
	if earlier.Erased {
		return nil, api.Refuse(api.Conflict, "erased", "the arguments of %s have been erased, so it cannot be repeated", id)
	}
	return s.Propose(ctx, agent, Proposal{Tool: earlier.Tool, Arguments: earlier.Arguments, RunID: runID, Key: key, repeats: id})
}

// undoneBy names an operation that puts "already done" in doubt: a reversal, or a later write to the same target.
// It gives "" if there is none.
func (tx transaction) undoneBy(p *submission, done *models.Operation) (string, error) {
	since := done.SentAt
	if done.Attempts != 1 { // it was done by hand, or an earlier attempt may be the one that landed
		since = done.CreatedAt
	}
	opposites, err := tx.opposites(p, done)
	if err != nil {
		return "", err
	}
	for _, op := range opposites {
		if op.ID != done.ID && (inDoubt(op) || op.State == api.Confirmed && op.EndedAt.After(since)) {
			return op.ID, nil
		}
	}
	for _, target := range slices.Compact([]string{done.Target, p.eval.Target}) { // the file may word it otherwise by now
		if id, err := models.LaterWrite(tx.DB(), done, target, since); err != nil || id != "" {
			return id, err
		}
	}
	return "", nil
}

// wentElsewhere reports whether a confirmed operation went to another destination than the same call would now.
func (tx transaction) wentElsewhere(done *models.Operation) (bool, error) {
	if done.Destination == "" {
		return false, nil
	}
	same, err := tx.Auth.StillLeadsTo(tx.DB, done.Tool, done.Member, done.Destination, done.CreatedAt)
	return !same, err
}

// opposites lists the operations that reverse a confirmed one, whether or not they say so, and those that it reverses.
func (tx transaction) opposites(p *submission, done *models.Operation) (ops []*models.Operation, _ error) {
	fingerprints := reversalFingerprints(tx.Auth, done)
	for _, id := range slices.Concat(done.ReversedBy, []string{done.Reverses, p.Reverses}) {
		if id == "" {
			continue
		}
		op, err := tx.Operation(id)
		if errors.Is(err, models.ErrNotFound) {
			continue // the proposal's own reference is checked if it becomes an operation
		} else if err != nil {
			return nil, err
		}
		if op.Actor == done.Actor {
			ops, fingerprints = append(ops, op), append(fingerprints, op.Fingerprint)
		}
	}
	holders, err := tx.Holders(fingerprints)
	return append(ops, holders...), err
}

// Reopen lifts a person's denial. It stays denied, and the agent's same call then waits for a decision again.
func (s *Service) Reopen(ctx context.Context, person authority.Person, review Review) (*models.Operation, error) {
	return s.decideOn(ctx, person, review, func(tx transaction, access *authority.Access, op *models.Operation, _ *evaluation) error {
		switch {
		case !op.DeniedByPerson():
			return api.Refuse(api.Conflict, "not_denied", "Only an action that a person denied can be reopened.")
		case !access.AnswersForDenial(op):
			return api.Refuse(api.Forbidden, "not_the_denier",
				"Only the person who denied this action, or an owner who may grant it, can reopen it.")
		case op.ReopenedBy != "":
			return nil
		case !access.MayReopen(op):
			return api.Refuse(api.Conflict, "too_late",
				"This denial no longer holds the same call back, so the agent can propose it again.")
		}
		op.ReopenedBy = access.Member.Email
		tx.LogOperation(op, models.Event{Kind: models.EventReopened, Author: op.ReopenedBy})
		tx.Announce(op.ID)
		return nil
	})
}

// checkLink refuses what a proposal names as the operation that it reverses or repeats, unless that is confirmed.
func (tx transaction) checkLink(who authority.Bearer, id string) error {
	earlier, err := tx.operationOf(who, id)
	if errors.Is(err, models.ErrNotFound) {
		return api.Refuse(api.Invalid, "unknown_operation", "there is no operation %.80q of yours to reverse", id)
	} else if err == nil && earlier.State != api.Confirmed {
		return api.Refuse(api.Conflict, "not_confirmed",
			"only a confirmed operation can be reversed or repeated, and %s is %s", id, earlier.State)
	}
	return err
}

// checkReferences refuses a proposal that names a run or an operation which it cannot use.
func (tx transaction) checkReferences(p *submission) (*models.Run, error) {
	run, err := tx.RunFor(p.who, p.RunID)
	if id := cmp.Or(p.repeats, p.Reverses); err == nil && id != "" {
		err = tx.checkLink(p.who, id)
	}
	return run, err
}

// link ties a new operation and those that it reverses or repeats to each other.
func (tx transaction) link(op *models.Operation, opening api.State) error {
	if op.Reverses != "" {
		earlier, err := tx.Operation(op.Reverses)
		if err != nil {
			return err
		}
		earlier.ReversedBy = append(slices.Clip(earlier.ReversedBy), op.ID)
		tx.logLink(earlier, op, models.ForReversal)
	}
	if op.Repeats != "" && !opening.Ended() { // a repeat that nobody could be asked about leaves no mark
		earlier, err := tx.Operation(op.Repeats)
		if err != nil {
			return err
		}
		earlier.RepeatedBy = op.ID
		tx.logLink(earlier, op, models.ForRepeat)
	}
	return nil
}

func (tx transaction) logLink(earlier, op *models.Operation, purpose string) {
	detail := models.EventDetail{Subject: op.ID, Purpose: purpose}
	tx.LogOperation(earlier, models.Event{Kind: models.EventLinked, Author: authority.AgentAuthor(op.Agent), Detail: detail})
}
