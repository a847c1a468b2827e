package operations

import (
	"cmp"
	"context"
	"slices"

	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/rules/decide"
	"countersign/internal/runs"
	"countersign/models"
)

// reconsider brings an unsent operation up to date with the present: its expiry, its run, the policy and its votes.
// It logs only if something changed. Afterwards, the operation may be sent if and only if it is prepared and not paused.
func (tx transaction) reconsider(op *models.Operation, e *evaluation) error {
	run, err := tx.CurrentRun(op.RunID)
	if err != nil || !op.State.Unsent() { // a run that has just lapsed cancels it
		return err
	}
	if run.EndedAt != nil {
		return tx.move(op, api.Cancelled, []decide.Reason{runs.EndedReason(run)}, models.Event{})
	}
	before := *op
	decision, err := tx.judge(op, run, e)
	if err != nil {
		return err
	}
	if !tx.Now.Before(op.ExpiresAt) {
		return tx.end(op, api.Expired, decide.Expired, "it expired before it could be sent", models.Event{})
	}
	if decision.Verdict == decide.Deny {
		return tx.move(op, api.Denied, decision.Reasons, assessmentEvent(models.EventDenied, op))
	}
	tx.charge(op, e)
	state, reasons := api.Prepared, []decide.Reason(nil)
	if decision.Verdict == decide.Block {
		state, reasons = api.Blocked, waitingReasons(op, decision)
	}
	kind := models.EventReassessed
	if state == api.Blocked && !before.EscalatesAt.IsZero() && !tx.Now.Before(before.EscalatesAt) {
		kind, op.Escalations = models.EventEscalated, op.Escalations+1
	} else if state == before.State && sameTerms(&before, op) {
		op.PolicyVersion, op.EscalatesAt = before.PolicyVersion, before.EscalatesAt // the record changes only with an event
		return nil
	}
	return tx.move(op, state, reasons, assessmentEvent(kind, op))
}

func sameTerms(a, b *models.Operation) bool {
	return a.Digest == b.Digest && a.ApprovalsNeeded == b.ApprovalsNeeded && len(a.Votes) == len(b.Votes) &&
		slices.Equal(a.Grantors, b.Grantors) && slices.Equal(a.Rules, b.Rules) && slices.Equal(a.MissingScopes, b.MissingScopes) &&
		(a.State != api.Blocked || a.EscalatesAt.Equal(b.EscalatesAt)) && a.ExpiresAt.Equal(b.ExpiresAt) &&
		a.Action == b.Action && a.Scope == b.Scope && a.Target == b.Target && a.Consequence == b.Consequence &&
		a.Link == b.Link && a.Destination == b.Destination && a.IntentRevision == b.IntentRevision &&
		len(a.Mask) == len(b.Mask) && a.Charged == b.Charged
}

// refresh reconsiders one stored operation without sending it, and returns it as it then stands.
func (s *Service) refresh(ctx context.Context, stored *models.Operation) (op *models.Operation, err error) {
	err = s.authority.Prepare(ctx, authority.System(stored.Workspace), func(now authority.Standing) error {
		e, err := s.reevaluateWithoutLookUp(ctx, now.Auth, stored)
		if err != nil {
			return err
		}
		op, err = s.update(ctx, now, stored, 0, func(tx transaction, op *models.Operation) error { return tx.reconsider(op, e) })
		return err
	})
	return op, err
}

const reviewPage = 200

// review reconsiders a workspace's unsent operations, or only some, after its authority has changed. Nothing depends on it
// for safety, since sending checks again; it keeps the inbox and the polling agents truthful.
func (s *Service) review(ctx context.Context, workspace string, only ...func(*gorm.DB) *gorm.DB) error {
	for after := ""; ; {
		last, err := s.reviewPageAfter(ctx, workspace, after, only)
		if authority.IsUnreadable(err) {
			return nil // nothing is sent under it, and the apply that replaces it reviews them all
		} else if err != nil || last == "" {
			return err
		}
		after = last
	}
}

// reviewPageAfter names the last operation that it reviewed, if there was any.
func (s *Service) reviewPageAfter(ctx context.Context, workspace, after string, only []func(*gorm.DB) *gorm.DB) (last string, _ error) {
	ctx, release := s.backgroundRoom.Open(ctx)
	defer release()
	page, err := models.UnsentOperations(s.db.Read(ctx).Scopes(only...), workspace, after, reviewPage)
	if err != nil || len(page) == 0 {
		return "", err
	}
	return page[len(page)-1].ID, jobs.Each(page, func(stored *models.Operation) error {
		op, err := s.refresh(ctx, stored)
		if err == nil && decide.Paused.In(op.ReasonCodes) {
			s.sendApproved(ctx, op, 0) // the pause may have been lifted
		}
		return err
	})
}

// Reconsider reviews the calls with these ids.
func (s *Service) Reconsider(ctx context.Context, workspace string, ids []string) error {
	for some := range slices.Chunk(ids, reviewPage) {
		err := s.review(ctx, workspace, func(db *gorm.DB) *gorm.DB { return db.Where("id IN ?", some) })
		if err != nil {
			return err
		}
	}
	return nil
}

// CancelUnsent cancels the calls of a run that has just ended.
func (s *Service) CancelUnsent(tx authority.Tx, run *models.Run, author string) error {
	unsent, err := tx.TakeUnsent(run.ID)
	for _, op := range unsent {
		err = cmp.Or(err, s.in(tx).move(op, api.Cancelled, []decide.Reason{runs.EndedReason(run)}, models.Event{Author: author}))
	}
	return err
}
