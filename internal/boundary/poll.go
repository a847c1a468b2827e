package boundary

import (
	"context"
	"time"

	"countersign/internal/decide"
	"countersign/internal/ledger"
	"countersign/models"
)

const (
	// MaxWait is the longest that one poll waits, which keeps it within clients' and proxies' timeouts.
	MaxWait = 50 * time.Second
	// MaxListed bounds one page of operations.
	MaxListed = 100
	// unannouncedPoll is how often a poll reads an operation whose changes are not announced.
	unannouncedPoll = 100 * time.Millisecond
)

// Wait reads an operation. It answers as soon as it has ended, turned unknown or can be claimed, or when the wait is over.
// Waiting holds no connection to the database.
func (b *Boundary) Wait(ctx context.Context, agent Agent, id string, wait time.Duration) (*Answer, error) {
	op, who, err := b.await(ctx, agent, id, min(wait, MaxWait))
	if err != nil {
		return nil, err
	}
	return b.answer(who, op, notARetry), nil
}

func (b *Boundary) await(ctx context.Context, agent Agent, id string, wait time.Duration) (op *models.Operation, who bearer, err error) {
	if wait > 0 {
		done, err := b.admitPoll(agent.Workspace())
		if err != nil {
			return nil, who, err
		}
		defer done()
	}
	err = b.watchUntilAtRest(ctx, agent.Workspace(), id, wait, func(change *ledger.Change) (*models.Operation, error) {
		if change != nil && change.Epoch == who.auth.epoch && !who.Delegated() && who.Live(time.Now()) && isWhole(&change.Operation) {
			change.Operation.Arguments, op = op.Arguments, &change.Operation
			return op, nil
		}
		err := b.asAgent(ctx, agent, func(current bearer) (err error) {
			who = current
			op, err = b.operationOf(ctx, who, id)
			return err
		})
		return op, err
	})
	return op, who, err
}

// isWhole reports whether an operation from the ledger lacks nothing but its arguments.
func isWhole(op *models.Operation) bool {
	return !op.Erased && (op.ResultDigest == "" || op.Result != nil)
}

// watchUntilAtRest looks at an operation whenever it may have changed, until it needs no more waiting or look returns none.
func (b *Boundary) watchUntilAtRest(ctx context.Context, workspace, id string, wait time.Duration, look func(*ledger.Change) (*models.Operation, error)) error {
	changed, stop := b.ledger.Watch(workspace, id) // before the first look, so that no change falls between
	defer stop()
	over := time.NewTimer(wait)
	defer over.Stop()
	var change *ledger.Change
	for waiting := wait > 0; ; {
		op, err := look(change)
		if err != nil || !waiting || op == nil || op.State.Ended() || op.State == models.Unknown || claimable(op) {
			return err
		}
		var again <-chan time.Time
		if change = nil; !watchable(op) {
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
		case <-b.draining.Done():
			waiting = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func claimable(op *models.Operation) bool { return op.AgentExecuted && op.State == models.Prepared }

// Watch returns a channel that receives whenever something that a reviewer would see may have changed, on any node.
func (b *Boundary) Watch(workspace string) (changed <-chan *ledger.Change, stop func()) {
	return b.ledger.Watch(workspace, ledger.AnyTopic)
}

// Draining is closed once the node is stopping, when long requests should end.
func (b *Boundary) Draining() <-chan struct{} { return b.draining.Done() }

// OpenOperations lists what the actor still has open, oldest first, after an id: how a restarted agent finds its work.
func (b *Boundary) OpenOperations(ctx context.Context, agent Agent, after string) (answers []*Answer, err error) {
	if after != "" && !models.ValidID(after) {
		return nil, refuse(Invalid, "invalid_cursor", "%q is not an operation's id", after)
	}
	err = b.asAgent(ctx, agent, func(who bearer) (err error) {
		answers, err = b.openOperations(ctx, who, after)
		return err
	})
	return answers, err
}

func (b *Boundary) openOperations(ctx context.Context, who bearer, after string) ([]*Answer, error) {
	open, err := models.OpenOperationsOf(who.ownRows(b.read(ctx)), who.Workspace, who.Actor, after, MaxListed)
	return b.answers(who, open), err
}

// OperationByKey finds the operation, open or ended, that was proposed under an idempotency key.
func (b *Boundary) OperationByKey(ctx context.Context, agent Agent, key string) (answer *Answer, err error) {
	err = b.asAgent(ctx, agent, func(who bearer) error {
		stored, err := models.FindRequestKey(b.read(ctx), who.Workspace, who.keyHash("operation", key))
		if err == nil {
			answer, err = b.answerFor(ctx, who, stored.Subject)
		}
		return err
	})
	return answer, err
}

// Withdraw cancels an operation that has not been sent. For one that has, it records that the request came too late and
// stops any resend; undoing it takes a reversal. Only a remote agent can still be asked to stop.
func (b *Boundary) Withdraw(ctx context.Context, agent Agent, id string) (*Answer, error) {
	var tooLate error
	var asked bool
	err := b.commitAs(ctx, agent, ledger.Needs{Operation: id}, func(c commit, who bearer) error {
		tooLate = nil
		op, err := c.operationOf(who, id)
		if err != nil {
			return err
		}
		if err := who.mustHandle(op); err != nil {
			return err
		}
		if asked = op.Cancelling != "" || op.Remote && inDoubt(op); asked {
			return c.askToCancel(op, who.author())
		}
		event := models.Event{Author: who.author()}
		switch op.State {
		case models.Blocked, models.Prepared:
			return c.end(op, models.Cancelled, decide.Withdrawn, "the agent withdrew it", event)
		case models.Sent, models.Unknown, models.Confirmed:
			tooLate = errTooLateToCancel(op)
			op.NoResend, event.Kind = true, models.EventCancelTooLate
			c.LogOperation(op, event)
		}
		return nil
	})
	if err != nil {
		return nil, err
	} else if tooLate != nil {
		return nil, tooLate
	}
	if asked {
		if op, err := b.pressCancellation(ctx, agent.Workspace(), id); err != nil {
			return nil, err
		} else if op.Cancelling == models.EventCancelTooLate {
			return nil, errTooLateToCancel(op)
		}
	}
	return b.Wait(ctx, agent, id, 0)
}

func errTooLateToCancel(op *models.Operation) error {
	return refuse(Conflict, "too_late", "%s is %s, so it can no longer be cancelled; to undo it, propose a call that reverses it", op.ID, op.State)
}
