package operations

import (
	"cmp"
	"context"
	"slices"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/upstream"
	"countersign/internal/upstream/a2a"
	"countersign/models"
)

// taskStatus is what a remote agent said when it was asked for an operation's task.
type taskStatus struct {
	reply
	lookUp        *lookUp
	uncancellable bool
}

// lendToken makes the token that goes with an attempt, if the workspace file asks for one and the caller's own can give it.
func (tx transaction) lendToken(op *models.Operation, e *evaluation) (string, error) {
	if e.server == nil || len(e.server.Delegate) == 0 {
		return "", nil
	}
	parent := authority.Bearer{Credential: e.credential, Auth: tx.Auth}
	order := authority.Delegation{
		Name: e.server.Name, RunID: op.RunID, Lifetime: min(e.Entry.Timeout+lateAnswerWindow, authority.MaxDelegation),
		Scopes: slices.DeleteFunc(slices.Clone(e.server.Delegate), func(scope string) bool { return !parent.MayUse(scope) }),
	}
	if parent.ExpiresAt != nil {
		order.Lifetime = min(order.Lifetime, parent.ExpiresAt.Sub(tx.Now))
	}
	if err := tx.revokeLent(op); err != nil || len(order.Scopes) == 0 {
		return "", err
	}
	token := authority.NewToken()
	id, err := tx.Delegate(parent, order, token)
	if refusal, fault := api.SplitRefusal(err); refusal != nil || fault != nil {
		return "", fault
	}
	op.LentToken = id
	return token, nil
}

// recallToken ends the lent token as soon as no work is wanted of the remote agent any more.
func (tx transaction) recallToken(op *models.Operation) error {
	if inDoubt(op) && op.Cancelling == "" {
		return nil
	}
	return tx.revokeLent(op)
}

func (tx transaction) revokeLent(op *models.Operation) error {
	if op.LentToken == "" {
		return nil
	}
	return tx.RevokeChain(op.LentToken, op.Agent, models.System)
}

func inDoubt(op *models.Operation) bool { return op.State == api.Sent || op.State == api.Unknown }

// taskStorer returns what makes an attempt's task id durable while the task still runs.
func (s *Service) taskStorer(a *attempt) func(string) error {
	if !a.op.Remote {
		return nil
	}
	return func(task string) error {
		_, err := s.update(s.life.Alive, authority.Recorder(a.op.Workspace), a.op, 0, func(tx transaction, op *models.Operation) error {
			tx.keepTask(op, task)
			return nil
		})
		return err
	}
}

func (tx transaction) keepTask(op *models.Operation, task string) {
	if task == "" || op.Task != "" {
		return
	}
	op.Task = task
	tx.LogOperation(op, models.Event{Kind: models.EventTaskStarted, Author: models.System, Detail: models.EventDetail{Subject: task}})
	if op.Cancelling == models.EventCancelAsked && inDoubt(op) {
		tx.Reschedule(op, &tx.Now)
	}
}

// askToCancel records the request. It is due work from this commit on, so it outlives this node.
func (tx transaction) askToCancel(op *models.Operation, author string) error {
	if op.Cancelling != "" {
		return nil
	}
	op.Cancelling, op.NoResend, op.Checks = models.EventCancelAsked, true, 0
	tx.LogOperation(op, models.Event{Kind: op.Cancelling, Author: author})
	tx.Reschedule(op, new(tx.Now.Add(firstRetry)))
	return tx.recallToken(op)
}

// closeCancelling records what came of the request to cancel, once.
func (tx transaction) closeCancelling(op *models.Operation, stopped bool) {
	if op.Cancelling != models.EventCancelAsked {
		return
	}
	op.Cancelling = models.EventCancelTooLate
	if stopped {
		op.Cancelling = models.EventCancelConfirmed
	}
	tx.LogOperation(op, models.Event{Kind: op.Cancelling, Author: models.System})
}

// askForTask returns nil unless the operation went to a remote agent that is still the one under its name.
func (s *Service) askForTask(ctx context.Context, auth *authority.Snapshot, op *models.Operation, e *evaluation) *taskStatus {
	pinned := auth.Tools[op.Tool]
	if !op.Remote || e.server == nil || pinned == nil || e.destination != op.Destination {
		return nil
	}
	conn := s.servers.Acquire(auth, e.server.For(op.Member))
	defer conn.Release()
	status := &taskStatus{lookUp: &lookUp{purpose: models.ForTask, tool: op.Tool}}
	query := a2a.Query{
		Definition: pinned.Pinned, MessageID: op.ID, SentAt: op.SentAt, Task: op.Task, Cancel: op.Cancelling == models.EventCancelAsked,
		MaxResult: e.maxResult(),
	}
	started := time.Now()
	standing, err := conn.Inquire(ctx, query)
	if err != nil {
		status.lookUp.found(models.FoundUnreachable, err)
		return status
	}
	status.lookUp.took, status.uncancellable = time.Since(started), standing.Uncancellable
	status.reply = s.verify(ctx, &attempt{op: op, eval: e}, reply{Outcome: standing.Outcome, inquired: true})
	switch {
	case standing.Fate == upstream.Answered:
		status.lookUp.finding = models.FoundFinished
	case standing.Seen:
		status.lookUp.found(models.FoundUnfinished, maskedError(op, e, standing.Err))
	default:
		status.lookUp.found(models.FoundError, maskedError(op, e, standing.Err))
	}
	return status
}

// applyTaskStatus applies the status, if any, to the operation as it stands now. stored is how it stood when the agent was asked.
func (tx transaction) applyTaskStatus(op, stored *models.Operation, status *taskStatus) error {
	if status == nil || !inDoubt(op) {
		return nil
	}
	tx.logLookUp(op, status.lookUp)
	if status.Fate == upstream.Answered {
		return tx.settle(op, latestAttempt(stored), status.reply)
	}
	tx.keepTask(op, status.Task)
	if status.uncancellable {
		tx.closeCancelling(op, false)
	}
	return nil
}

// sendCancellation passes the request to cancel on to the remote agent. While that settles nothing, the operation stays due.
func (s *Service) sendCancellation(ctx context.Context, workspace, id string) (*models.Operation, error) {
	stored, err := models.FindOperation(s.db.Read(ctx), workspace, id)
	if err != nil || stored.Cancelling != models.EventCancelAsked || !inDoubt(stored) {
		return stored, err
	}
	auth, e, err := s.reevaluateNow(ctx, stored)
	if err != nil {
		return nil, err
	}
	status := s.askForTask(ctx, auth, stored, e)
	size := len(cmp.Or(status, &taskStatus{}).Result)
	return s.update(ctx, authority.Recorder(stored.Workspace), stored, size, func(tx transaction, op *models.Operation) error {
		return tx.applyTaskStatus(op, stored, status)
	})
}
