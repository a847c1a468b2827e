package operations

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/ops/tracing"
	"countersign/internal/rules/masking"
	"countersign/internal/rules/policy"
	"countersign/internal/upstream"
	"countersign/models"
)

const (
	// lateAnswerWindow is how long after its timeout a write's answer is still listened for.
	lateAnswerWindow = 15 * time.Minute
	// timeoutSlack lets a call that could not start by its deadline say so, before it is taken for unanswered.
	timeoutSlack = 100 * time.Millisecond
	recordRetry  = 250 * time.Millisecond
)

// attempt is one sending of an operation, which the ledger has recorded.
type attempt struct {
	op       *models.Operation // as that commit left it
	number   int
	node     string
	eval     *evaluation
	auth     *authority.Snapshot
	deadline time.Time
	token    string // lent to a remote agent
	caller   Caller // only of a call that needed no approval
}

// dispatch makes the call, and returns the operation once an outcome is durable. If the caller leaves first, or the
// database is down, it returns the operation as sent, and the call and its recording go on regardless. Only a read that
// nobody will come back for is called off.
// The caller must be between life.Begin and life.Done.
func (s *Service) dispatch(ctx context.Context, a *attempt) *models.Operation {
	outcomes := make(chan *models.Operation, 1)
	tell := func(op *models.Operation) { jobs.TrySend(outcomes, op) }
	s.life.Extend()
	wanted, callOff := context.WithCancel(s.life.Alive)
	s.life.Go(func() {
		defer callOff()
		s.runAttempt(wanted, a, tell)
	})
	op := a.op
	select {
	case op = <-outcomes:
	case <-ctx.Done():
		if a.caller != nil && a.eval.Entry.Action == policy.ActionRead && !a.op.Keyed && !errors.Is(context.Cause(ctx), ErrWillReturn) {
			callOff()
		}
	}
	answered := *op
	answered.Arguments = a.eval.Arguments.Bytes()
	return &answered
}

// runAttempt sees one attempt through. At its timeout a write becomes unknown, and its answer is still awaited.
func (s *Service) runAttempt(ctx context.Context, a *attempt, tell func(*models.Operation)) {
	recorded := sync.OnceFunc(s.life.Done) // shutdown does not wait for late answers
	defer recorded()
	entry, listenUntil := a.eval.Entry, a.deadline.Add(timeoutSlack)
	if entry.Action != policy.ActionRead {
		listenUntil = listenUntil.Add(lateAnswerWindow)
	}
	ctx, cancel := context.WithDeadline(ctx, listenUntil)
	defer cancel()

	timedOut := make(chan struct{})
	timeout := time.AfterFunc(time.Until(a.deadline)+timeoutSlack, func() {
		defer close(timedOut)
		s.record(a, reply{Outcome: upstream.Outcome{Err: fmt.Errorf("no answer came within %s", entry.Timeout)}}, tell)
		recorded()
	})
	conn := s.servers.Acquire(a.auth, a.eval.server.For(a.op.Member))
	started := time.Now()
	outcome := conn.Call(ctx, upstream.Request{
		Tool: a.eval.pinned.Name, Arguments: a.eval.Arguments.Bytes(), Definition: a.eval.pinned.Pinned,
		StartBy: a.deadline, MaxResult: a.eval.maxResult(), ID: a.op.ID, Token: a.token, OnTask: s.taskStorer(a),
		Caller: a.upstreamCaller(), Repeatable: entry.Action == policy.ActionRead || entry.DuplicateWindow == 0,
	}, a.eval.trace, tracing.Facts{Agent: a.op.Agent, Run: a.op.RunID, Operation: a.op.ID, Tool: a.op.Tool, Attempt: a.number})
	conn.Release()
	a.eval.slot.Release()
	if a.caller != nil && outcome.Fate == upstream.Refused {
		a.caller.Refused(outcome.RPCError)
	}
	if outcome.Fate == upstream.NeverLeft {
		outcome.Err = conn.Unreachable(outcome.Err)
	} else if outcome.Err != nil {
		outcome.Err = maskedError(a.op, a.eval, outcome.Err)
	}
	r := reply{Outcome: outcome, took: time.Since(started)}
	if !timeout.Stop() {
		<-timedOut
		if outcome.Fate == upstream.NoAnswer {
			return
		}
	}
	s.record(a, s.verify(s.life.Alive, a, r), tell)
}

// verify adds to an answer what is worked out before the lock: its digest, the read-back and the call that would undo it.
func (s *Service) verify(ctx context.Context, a *attempt, r reply) reply {
	if r.Fate == upstream.Answered {
		r.digest = models.PayloadDigest(a.op.Salt, r.Result)
		r.readBack = s.readBack(ctx, a.op.Workspace, a.eval)
		r.reversal = reversalOf(a.eval, r.Result)
	}
	return r
}

// reversalOf works out the call that would undo a confirmed one. Its templates may read the call's own result.
func reversalOf(e *evaluation, result []byte) (offered offeredReversal) {
	if e.Entry == nil || e.Entry.Reversal == nil {
		return offered
	}
	arguments, err := e.Entry.Reversal.Arguments(e.Input.WithResult(result))
	if err != nil {
		return offered
	}
	offered.call = &models.Call{Tool: e.Entry.Reversal.Tool, Arguments: arguments}
	if e.Masks() {
		held := e.PassedOn(arguments, result)
		offered.call.Mask, offered.unforeseen = masking.AddPaths([][]string{}, held), e.rules.Unforeseen(offered.call.Tool, held)
	}
	return offered
}

// record stores what came of an attempt. While the database is down it keeps the answer and tries again.
func (s *Service) record(a *attempt, r reply, tell func(*models.Operation)) {
	for {
		op, err := s.commitReply(context.Background(), a, r)
		if err == nil {
			tell(op)
			return
		}
		tell(a.op)
		switch {
		case errors.Is(err, models.ErrNotFound): // the commit that was in doubt had not been stored
			return
		case !authority.Temporary(err) && r.Fate != upstream.NoAnswer:
			jobs.Warn("recording an answer", err)
			r = reply{Outcome: upstream.Outcome{Err: errors.New("the answer could not be recorded")}}
		case !jobs.Sleep(s.life.Alive, recordRetry):
			jobs.Warn("recording an outcome", err)
			return
		}
	}
}

// afterSendingCommit tidies up after a commit that may have started an attempt. If it was not acknowledged, nothing leaves; if it
// turns out to have been stored, the record is told so.
func (s *Service) afterSendingCommit(e *evaluation, a *attempt, err error) {
	if a == nil || err != nil {
		e.slot.Release()
	}
	if a == nil || a.node == "" || !errors.Is(err, ledger.ErrUncertain) {
		return
	}
	s.life.Extend()
	s.life.Go(func() {
		defer s.life.Done()
		never := upstream.Outcome{
			Fate: upstream.NeverLeft, Err: errors.New("the database did not acknowledge its record, so it was not sent"),
		}
		s.record(a, reply{Outcome: never}, func(*models.Operation) {})
	})
}
