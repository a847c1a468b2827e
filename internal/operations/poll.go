package operations

import (
	"context"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/ledger"
	"countersign/internal/ops/room"
	"countersign/models"
)

const (
	// MaxListed bounds one page of operations.
	MaxListed = 100
	// unannouncedPoll is how often a poll reads an operation whose changes are not announced.
	unannouncedPoll = 100 * time.Millisecond
)

// Wait reads an operation. It answers as soon as it has ended, turned unknown or can be claimed, or when the wait is over.
// Waiting holds no connection to the database, and no large payload. A large answer is shared, so it must not be changed.
func (s *Service) Wait(ctx context.Context, agent authority.Agent, id string, wait time.Duration) (*api.Answer, error) {
	lazy, who, err := s.awaitLazy(ctx, agent, id, min(wait, api.MaxWait))
	if err != nil {
		return nil, err
	}
	return s.sharedAnswer(ctx, who, lazy)
}

// await is Wait for a caller that wants a record of its own.
func (s *Service) await(
	ctx context.Context, agent authority.Agent, id string, wait time.Duration,
) (*models.Operation, authority.Bearer, error) {
	lazy, who, err := s.awaitLazy(ctx, agent, id, wait)
	if err != nil {
		return nil, who, err
	}
	op, err := lazy.Read(s.db.Read(ctx), room.Encoded)
	return op, who, err
}

func (s *Service) awaitLazy(
	ctx context.Context, agent authority.Agent, id string, wait time.Duration,
) (seen *models.LazyOperation, who authority.Bearer, _ error) {
	if wait > 0 {
		done, err := s.quotas.AdmitPoll(agent.Workspace())
		if err != nil {
			return nil, who, err
		}
		defer done()
	}
	err := s.watchUntilAtRest(ctx, agent.Workspace(), id, wait, func(change *ledger.Change) (*models.Operation, error) {
		if change != nil && change.Epoch == who.Auth.Epoch && !who.Delegated() && who.Live(time.Now()) && completes(change, seen) {
			change.Operation.Arguments = seen.Arguments
			seen.Operation = change.Operation
			return &seen.Operation, nil
		}
		var err error
		if who, err = s.authority.Check(ctx, agent); err == nil {
			seen, err = s.findLazy(ctx, who, id)
		}
		if err != nil {
			return nil, err
		}
		return &seen.Operation, nil
	})
	return seen, who, err
}

// completes reports whether a change, with the arguments that were seen before, is the whole of a small operation.
func completes(change *ledger.Change, seen *models.LazyOperation) bool {
	op := &change.Operation
	small := len(seen.Arguments)+len(op.SummaryJSON)+len(op.Result) <= room.Small
	return seen.Whole() && small && !op.Erased && (op.ResultDigest == "" || op.Result != nil)
}

func (s *Service) findLazy(ctx context.Context, who authority.Bearer, id string) (*models.LazyOperation, error) {
	lazy, err := models.FindLazyOperation(s.db.Read(ctx), who.Workspace, id)
	if err == nil && !who.Reaches(&lazy.Operation) {
		return nil, models.ErrNotFound
	}
	return lazy, err
}

// watchUntilAtRest looks at an operation whenever it may have changed, until it needs no more waiting or look returns none.
func (s *Service) watchUntilAtRest(
	ctx context.Context, workspace, id string, wait time.Duration, look func(*ledger.Change) (*models.Operation, error),
) error {
	changed, stop := s.ledger.Watch(workspace, id) // before the first look, so that no change falls between
	defer stop()
	over := time.NewTimer(wait)
	defer over.Stop()
	var change *ledger.Change
	for waiting := wait > 0; ; {
		op, err := look(change)
		if err != nil || !waiting || op == nil || op.State.Ended() || op.State == api.Unknown || claimable(op) {
			return err
		}
		var again <-chan time.Time
		change = nil
		if !watchable(op) {
			again = time.After(unannouncedPoll)
		}
		select {
		case change = <-changed:
			if change != nil && change.Operation.LastSeq < op.LastSeq {
				change = nil // it came before the last read
			}
		case <-again:
		case <-over.C:
			waiting = false
		case <-s.life.Draining.Done():
			waiting = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func claimable(op *models.Operation) bool { return op.AgentExecuted && op.State == api.Prepared }

// OpenOperations lists a page of what the actor still has open, oldest first, after an id: how a restarted agent finds its work.
// If there may be more, next is the id that they follow.
func (s *Service) OpenOperations(ctx context.Context, agent authority.Agent, after string) (answers []*api.Answer, next string, err error) {
	if err := api.CheckCursor(after, "an operation"); err != nil {
		return nil, "", err
	}
	who, err := s.authority.Check(ctx, agent)
	if err != nil {
		return nil, "", err
	}
	open := models.OpenOperationsOf(who.OwnRows(s.db.Read(ctx)), who.Workspace, who.Actor, after)
	page, err := models.OperationPage(open, who.Workspace, MaxListed, room.Encoded)
	answers = s.Answers(who, page.Rows)
	if err == nil && (page.More || len(answers) == MaxListed) {
		next = answers[len(answers)-1].ID
	}
	return answers, next, err
}

// OperationByKey finds the operation, open or ended, that was proposed under an idempotency key.
func (s *Service) OperationByKey(ctx context.Context, agent authority.Agent, key string) (*api.Answer, error) {
	who, err := s.authority.Check(ctx, agent)
	if err != nil {
		return nil, err
	}
	stored, err := models.FindRequestKey(s.db.Read(ctx), who.Workspace, who.KeyHash("operation", key))
	if err != nil {
		return nil, err
	}
	lazy, err := s.findLazy(ctx, who, stored.Subject)
	if err != nil {
		return nil, err
	}
	op, err := lazy.Read(s.db.Read(ctx), room.Encoded)
	if err != nil {
		return nil, err
	}
	return s.answer(who, op, notARetry), nil
}

// sharedReadTimeout bounds a read that several polls share. It ignores the first poll's context, which may end before theirs.
const sharedReadTimeout = time.Minute

// answerKey is all that an answer to a poll depends on.
type answerKey struct {
	operation, version, credential string
	epoch                          int64
}

// sharedAnswer reads a large operation once for all the polls that have seen it in the same state.
func (s *Service) sharedAnswer(ctx context.Context, who authority.Bearer, lazy *models.LazyOperation) (*api.Answer, error) {
	if lazy.Whole() {
		return s.answer(who, &lazy.Operation, notARetry), nil
	}
	key := answerKey{lazy.ID, lazy.Version, who.ID, who.Auth.Epoch}
	return room.Share(ctx, who.Workspace, key, lazy.Size, func() (*api.Answer, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sharedReadTimeout)
		defer cancel()
		op, err := lazy.ReadNow(s.db.Read(ctx))
		if err != nil {
			return nil, err
		}
		return s.answer(who, op, notARetry), nil
	})
}
