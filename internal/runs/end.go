package runs

import (
	"context"
	"errors"
	"slices"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/rules/decide"
	"countersign/models"
)

// implicitRunIdle is how long an implicit run lasts with nothing open and no call.
const implicitRunIdle = 30 * time.Minute

const maxEndedAtOnce = 500

// EndRun finishes a run as succeeded or failed, or cancels it. Ending it the same way again changes nothing.
func (s *Service) EndRun(ctx context.Context, agent authority.Agent, id string, state models.RunState, note string) (*RunAnswer, error) {
	if !slices.Contains([]models.RunState{models.RunSucceeded, models.RunFailed, models.RunCancelled}, state) {
		return nil, api.Refuse(api.Invalid, "invalid_outcome", "a run cannot be ended as %q", state)
	}
	if err := api.CheckText("the note", note, api.MaxNote); err != nil {
		return nil, err
	}
	return s.changeRun(ctx, agent, id, func(tx Tx, run *models.Run) error {
		if tx.Bearer.Delegated() {
			return errDelegated("end it")
		}
		if run.State == state {
			return nil
		}
		if err := mustBeOpen(run); err != nil {
			return err
		}
		if state == models.RunSucceeded {
			if err := tx.mustOweNothing(run); err != nil {
				return err
			}
		}
		return tx.endRun(run, state, tx.Bearer.Author(), note)
	})
}

// endRun cancels what has not been sent. What has been sent goes on to its outcome. Calls that are too large for one commit
// are cancelled a moment later, and cannot be sent meanwhile, since sending reconsiders them.
func (tx Tx) endRun(run *models.Run, state models.RunState, author, note string) error {
	run.State, run.EndedAt, run.EndedBy = state, &tx.Now, author
	if run.OpenOperations > 0 {
		if err := tx.Operations.CancelUnsent(tx.Tx, run, author); err != nil {
			return err
		}
	}
	tx.LogRun(run, models.Event{
		Kind: models.EventRunEnded, Author: author, Detail: models.EventDetail{State: string(state)},
		Payload: models.EventPayload{Note: note},
	})
	return nil
}

func (tx Tx) endIfLapsed(run *models.Run) error {
	switch {
	case run.EndedAt != nil:
	case run.DeadlineAt != nil && run.PausedAt == nil && !tx.Now.Before(*run.DeadlineAt):
		return tx.endRun(run, models.RunExpired, models.System, "")
	case run.Implicit && run.OpenOperations == 0 && tx.Now.Sub(run.ActiveAt) >= implicitRunIdle:
		return tx.endRun(run, models.RunIdle, models.System, "")
	}
	return nil
}

func (s *Service) endLapsedRuns(ctx context.Context) error {
	lapsed, err := models.LapsedRuns(s.db.Read(ctx), implicitRunIdle, maxEndedAtOnce)
	return errors.Join(err, jobs.Each(lapsed, func(ref models.Ref) error {
		return s.authority.Commit(ctx, authority.Recorder(ref.Workspace), ledger.Needs{Run: ref.ID}, func(tx authority.Tx) error {
			_, err := s.in(tx).CurrentRun(ref.ID)
			return err
		})
	}))
}

// EndedReason says why nothing more is done in a run.
func EndedReason(run *models.Run) decide.Reason {
	return decide.Reason{Code: decide.RunEnded, Text: "the run has ended: " + run.State.Sentence()}
}

func mustBeOpen(run *models.Run) error {
	if run.EndedAt != nil {
		return api.Refuse(api.Conflict, "run_ended", "%s", EndedReason(run).Text)
	}
	return nil
}
