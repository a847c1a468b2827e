package relay

import (
	"context"
	"fmt"
	"time"

	"countersign/internal/api/jsonrpc"
	"countersign/internal/api/rawjson"
	"countersign/internal/authority"
	"countersign/internal/ledger"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// useTimeout keeps a request for a resource or a prompt within clients' own timeouts.
const useTimeout = 50 * time.Second

// Use is an agent's request for a server's resources or prompts.
type Use struct {
	Server  string
	Feature policy.Feature
	Method  string
	Params  rawjson.Object
	RunID   string
	Caller  *Caller
}

// Used is how it ended. Only one of its parts is set.
type Used struct {
	Result []byte
	Error  *jsonrpc.Error // the server's own
	// Unreachable says why there is no answer.
	Unreachable error
	// Needs holds the server's requests for input, if the caller could neither answer them in advance nor be asked.
	Needs rawjson.Object
	Round int // how many of the caller's responses were used before that
}

// Use passes a request on if the agent holds its feature's scope. It is recorded before it leaves, and its answer before
// that is returned.
func (s *Service) Use(ctx context.Context, agent authority.Agent, use Use) (*Used, error) {
	if err := s.life.Begin(); err != nil {
		return nil, err
	}
	defer s.life.Done()
	who, runID, err := s.admitUse(ctx, agent, use, nil)
	if err != nil {
		return nil, err
	}
	started := time.Now()
	used := s.relay(ctx, who, runID, use)
	event := models.Event{
		Kind: models.EventUseAnswered, Author: models.System, Payload: models.EventPayload{Result: used.Result},
		Detail: models.EventDetail{Subject: use.Server, Purpose: use.Method, Micros: time.Since(started).Microseconds()},
	}
	if used.Error != nil {
		event.Detail.Finding, event.Payload.Reasons = models.FoundError, []string{used.Error.Error()}
	} else if used.Unreachable != nil {
		event.Detail.Finding, event.Payload.Reasons = models.FoundUnreachable, []string{used.Unreachable.Error()}
	}
	needs := ledger.Needs{Run: runID, Bytes: len(used.Result)}
	return used, s.authority.Commit(s.life.Alive, authority.Recorder(who.Workspace), needs, func(tx authority.Tx) error {
		run, err := tx.Run(runID)
		if err == nil {
			logExchange(tx, run, event)
		}
		return err
	})
}

func (s *Service) admitUse(
	ctx context.Context, agent authority.Agent, use Use, then func(authority.Tx) error,
) (who authority.Bearer, runID string, err error) {
	if err := s.authority.Pace(ctx, agent); err != nil {
		return who, "", err
	}
	err = s.authority.Prepare(ctx, authority.Fresh{Caller: agent}, func(now authority.Standing) (err error) {
		who = now.Bearer
		if scopeOf(who.Auth, use.Server, use.Feature) == "" {
			return ErrNotExposed
		}
		x := exchange{server: use.Server, features: []policy.Feature{use.Feature}, runID: use.RunID, then: then, event: models.Event{
			Kind: models.EventUsed, Detail: models.EventDetail{Purpose: use.Method},
			Payload: models.EventPayload{Arguments: use.Params.Bytes()},
		}}
		runID, err = s.admit(ctx, who, x)
		return err
	})
	if runID != "" && err != nil { // it was refused, and that was recorded
		agent.CountStopped()
	}
	return who, runID, err
}

func (s *Service) relay(ctx context.Context, who authority.Bearer, runID string, use Use) *Used {
	settings := who.Auth.Policy.Server(use.Server).For(who.Member)
	conn := s.servers.Acquire(who.Auth, settings)
	defer conn.Release()
	client, err := conn.Client()
	if err != nil {
		return &Used{Unreachable: conn.Unreachable(err)}
	}
	talk := &conversation{
		service: s, caller: use.Caller, credential: who.Credential, server: use.Server, runID: runID, deadline: time.Now().Add(useTimeout),
	}
	ctx, cancel := context.WithDeadline(ctx, talk.deadline)
	defer cancel()
	defer context.AfterFunc(s.life.Alive, cancel)()
	switch outcome := client.Relay(ctx, use.Method, use.Params, talk.upstreamCaller(who), settings.MaxResult); {
	case talk.unanswered.Load() != nil:
		return talk.unanswered.Load()
	case outcome.RPCError != nil:
		return &Used{Error: outcome.RPCError}
	case outcome.Cut:
		message := fmt.Sprintf("the result is larger than the server's max_result of %d bytes", settings.MaxResult)
		return &Used{Error: &jsonrpc.Error{Code: jsonrpc.InternalError, Message: message}}
	case outcome.Err != nil:
		return &Used{Unreachable: outcome.Err}
	default:
		return &Used{Result: outcome.Result}
	}
}
