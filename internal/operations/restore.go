package operations

import (
	"cmp"
	"context"
	"errors"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/ops/room"
	"countersign/internal/rules/decide"
	"countersign/internal/upstream"
	"countersign/models"
)

// Restoration is what HoldRestored did to a workspace.
type Restoration struct {
	Workspace        string
	Waiting, Unknown int64
}

// HoldRestored makes a workspace safe to serve after its records were loaded from a backup. All that happened after the
// backup is forgotten, so an open operation may have run, and a standing grant may have been used up or revoked.
// No node may be serving. It can be repeated after a crash.
func (s *Service) HoldRestored(ctx context.Context, operator authority.Person, backedUp time.Time) (Restoration, error) {
	held := Restoration{Workspace: operator.Workspace}
	for after := ""; ; {
		open := models.OpenIn(s.db.Read(ctx), api.Blocked, api.Prepared, api.Sent, api.Unknown).Omit("arguments", "result").
			Where("workspace = ? AND id > ?", operator.Workspace, after).Order("id")
		page, err := models.OperationPage(open, operator.Workspace, reviewPage, room.Encoded)
		if err != nil {
			return held, err
		} else if len(page.Rows) == 0 {
			break
		}
		err = jobs.Each(page.Rows, func(stored *models.Operation) error {
			_, err := s.update(ctx, authority.Recorder(stored.Workspace), stored, 0, func(tx transaction, op *models.Operation) error {
				return tx.holdRestored(op, backedUp)
			})
			return err
		})
		if err != nil {
			return held, err
		}
		after = page.Rows[len(page.Rows)-1].ID
	}
	// Only now, since reviewing one operation can end its run, and cancel others before they carry the warning.
	if err := s.review(ctx, operator.Workspace); err != nil {
		return held, err
	}
	count := func(state api.State, into *int64) error {
		return models.OpenIn(s.db.Read(ctx), state).Table("operations").Where("workspace = ?", operator.Workspace).Count(into).Error
	}
	if err := cmp.Or(count(api.Blocked, &held.Waiting), count(api.Unknown, &held.Unknown)); err != nil {
		return held, err
	}
	return held, s.authority.Commit(ctx, operator, ledger.Needs{}, func(tx authority.Tx) error {
		tx.Log(models.Event{Kind: models.EventRestored, Author: operator.Author(), Detail: models.EventDetail{
			Subject: backedUp.Format(time.RFC3339), Count: held.Waiting + held.Unknown,
		}})
		for _, grant := range tx.Auth.Grants {
			if err := tx.RevokeGrant(new(*grant), operator.Author()); err != nil { // a copy, since the snapshot's own never changes
				return err
			}
		}
		return nil
	})
}

// holdRestored makes an unsent call wait for a fresh approval, and leaves one that was sent unknown for good.
func (tx transaction) holdRestored(op *models.Operation, backedUp time.Time) error {
	if op.RestoredFrom.Equal(backedUp) {
		return nil
	}
	op.RestoredFrom = backedUp
	if op.State.Unsent() {
		op.Votes, op.ApprovalsNeeded = nil, max(op.ApprovalsNeeded, 1)
		return tx.move(op, api.Blocked, nil, assessmentEvent(models.EventReassessed, op))
	}
	op.NoResend = true
	if op.State == api.Sent {
		lost := upstream.Outcome{Fate: upstream.NoAnswer, Err: errors.New("no answer had been recorded when the backup was made")}
		return tx.settle(op, latestAttempt(op), reply{Outcome: lost})
	}
	var cause []decide.Reason
	if len(op.ReasonCodes) > 0 && len(op.Reasons) > 0 {
		cause = because(decide.Code(op.ReasonCodes[0]), op.Reasons[0])
	}
	return tx.move(op, api.Unknown, cause, models.Event{Kind: models.EventReassessed})
}
