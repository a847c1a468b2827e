package operations

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/upstream"
	"countersign/models"
)

// defaultMaxReport bounds a reported result whose entry sets no max_result.
const defaultMaxReport = 8 << 20

// Claim hands an agent-executed call to the agent, once. It passes the same last checks as any sending.
// Only a retry under the same key gets the claim again; any other second claim is refused.
func (s *Service) Claim(ctx context.Context, agent authority.Agent, id, key string) (*api.Answer, error) {
	stored, who, err := s.agentExecuted(ctx, agent, id)
	if err != nil {
		return nil, err
	}
	var claimed bool
	var again retry
	op, _, err := s.checkAndCommit(ctx, agent, stored, func(tx transaction, op *models.Operation, e *evaluation) (_ *attempt, err error) {
		who = tx.Bearer
		if err := who.MustHandle(op); err != nil {
			return nil, err
		}
		claimed, again, err = tx.claim(who, op, e, key)
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	op.Arguments = stored.Arguments
	answer := s.answer(who, op, again)
	switch {
	case !claimed:
		return answer, api.Refuse(api.Conflict, "not_claimable", "%s cannot be claimed, so do not run it. %s", id, answer.Explanation())
	case answer.Replayed:
		answer.Next = "You claimed this before, under the same key. If it may have run, do not run it again. " +
			"Otherwise run it once. Then report its outcome."
	default:
		answer.Next = "You have the claim. Run the call once, with exactly these arguments, then report its outcome."
	}
	return answer, nil
}

func (tx transaction) claim(who authority.Bearer, op *models.Operation, e *evaluation, key string) (claimed bool, _ retry, _ error) {
	hash := who.KeyHash("claim "+op.ID, key)
	if earlier, err := tx.Key(hash); err != nil || earlier != nil {
		tx.LogOperation(op, models.Event{Kind: models.EventReplayed, Author: who.Author(), Detail: models.EventDetail{Subject: who.ID}})
		return op.State == api.Sent, replay, err
	}
	started, err := tx.startIfAllowed(op, e, "")
	if started != nil && hash != nil {
		tx.SaveKey(hash, hash, op.ID)
	}
	return started != nil, notARetry, err
}

// Report is what an agent says came of a call that it claimed.
type Report struct {
	Succeeded bool
	Result    []byte // a JSON object; empty for none
}

// Report records the outcome of a claimed call, as reported by the agent. A late report settles an unknown one.
func (s *Service) Report(ctx context.Context, agent authority.Agent, id string, report Report) (*api.Answer, error) {
	result := jsontext.Value(append([]byte(nil), report.Result...))
	if len(result) == 0 {
		result = jsontext.Value("{}")
	}
	if err := result.Compact(); err != nil || result.Kind() != '{' || !result.IsValid() {
		return nil, api.Refuse(api.Invalid, "invalid_result", "the result must be a JSON object")
	}
	stored, who, err := s.agentExecuted(ctx, agent, id)
	if err != nil {
		return nil, err
	}
	if err := checkReport(stored, report); err != nil {
		return nil, err
	}
	a, limit := latestAttempt(stored), int64(defaultMaxReport)
	if a.eval, err = s.reevaluateWithoutLookUp(ctx, who.Auth, stored); err != nil {
		return nil, err
	} else if a.eval.Entry != nil {
		limit = cmp.Or(a.eval.Entry.MaxResult, limit)
	}
	outcome := upstream.Outcome{Fate: upstream.Answered, IsError: !report.Succeeded}
	outcome.Result, outcome.Cut = upstream.CutResult(result, !report.Succeeded, limit)
	r := s.verify(ctx, a, reply{Outcome: outcome})
	if _, err := s.commitReply(ctx, a, r); err != nil {
		return nil, err
	}
	op, err := models.FindOperation(s.db.Read(ctx), who.Workspace, id)
	if err != nil {
		return nil, err
	}
	return s.answer(who, op, notARetry), nil
}

func checkReport(op *models.Operation, report Report) error {
	reported := op.Settlement == api.ByReport
	switch {
	case op.Attempts == 0:
		return api.Refuse(api.Conflict, "not_claimed", "%s has not been claimed, so there is nothing to report", op.ID)
	case reported && op.State == api.Confirmed && !report.Succeeded:
		return api.Refuse(api.Conflict, "already_reported", "%s has already been reported as confirmed", op.ID)
	}
	return nil
}

func (s *Service) agentExecuted(ctx context.Context, agent authority.Agent, id string) (*models.Operation, authority.Bearer, error) {
	op, who, err := s.findFor(ctx, agent, id)
	switch {
	case err != nil:
		return nil, who, err
	case !op.AgentExecuted:
		return nil, who, api.Refuse(api.Conflict, "not_agent_executed",
			"Countersign sends %s itself, so it is neither claimed nor reported", op.Tool)
	}
	return op, who, who.MustHandle(op)
}
