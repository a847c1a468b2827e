package operations

import (
	"context"
	"errors"
	"time"

	"countersign/internal/api"
	"countersign/internal/api/jsonrpc"
	"countersign/internal/authority"
	"countersign/internal/ledger"
	"countersign/internal/rules/decide"
	"countersign/internal/rules/policy"
	"countersign/internal/upstream"
	"countersign/models"
)

// ErrWillReturn is the cause with which a caller ends its context when it has gone to fetch input, and still wants the
// call's outcome.
var ErrWillReturn = errors.New("the caller will return with input")

// Caller is an agent that stays connected while its call runs. A call that needed approval has none: it is sent from its
// record, and nothing that its agent says afterwards can change what was approved.
type Caller interface {
	// Attend returns nil unless the server may have something to say to the caller.
	Attend(Sending) *upstream.Caller
	// Refused is given the error with which the server turned the call down.
	Refused(*jsonrpc.Error)
}

// Sending is a call that is about to leave.
type Sending struct {
	Operation *models.Operation // must not be changed, and may lack its arguments
	Arguments []byte
	Who       authority.Bearer
	Server    *policy.Server
	Deadline  time.Time
}

func (a *attempt) upstreamCaller() *upstream.Caller {
	if a.caller == nil {
		return nil
	}
	who := authority.Bearer{Credential: a.eval.credential, Auth: a.auth}
	return a.caller.Attend(Sending{a.op, a.eval.Arguments.Bytes(), who, a.eval.server, a.deadline})
}

// Objections says why a call that is under way would not be allowed now.
func (s *Service) Objections(ctx context.Context, auth *authority.Snapshot, op *models.Operation) ([]decide.Reason, error) {
	e, err := s.reevaluateWithoutLookUp(ctx, auth, op)
	if err != nil {
		return nil, err
	}
	return decide.Decide(e.Facts).Reasons, nil
}

// maxFollow bounds one wait for a call that has been given its input. The call's own timeout usually comes first.
const maxFollow = time.Hour

// WaitUnless waits until a call that was sent has an outcome. It asks stop at each change, and returns no answer once that says so.
func (s *Service) WaitUnless(
	ctx context.Context, agent authority.Agent, id string, stop func(authority.Bearer, *models.Operation) (bool, error),
) (*api.Answer, error) {
	var stopped bool
	err := s.watchUntilAtRest(ctx, agent.Workspace(), id, maxFollow, func(*ledger.Change) (*models.Operation, error) {
		who, err := s.authority.Check(ctx, agent)
		if err != nil {
			return nil, err
		}
		lazy, err := s.findLazy(ctx, who, id)
		if err != nil || lazy.State != api.Sent {
			return nil, err
		}
		stopped, err = stop(who, &lazy.Operation)
		if stopped {
			return nil, err
		}
		return &lazy.Operation, err
	})
	if err != nil || stopped {
		return nil, err
	}
	op, who, err := s.await(ctx, agent, id, 0)
	if err != nil {
		return nil, err
	}
	return s.answer(who, op, notARetry), nil
}
