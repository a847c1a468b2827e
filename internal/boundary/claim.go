package boundary

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/upstream"
	"countersign/models"
)

// defaultMaxReport bounds a reported result whose entry sets no max_result.
const defaultMaxReport = 8 << 20

// Claim hands an agent-executed call to the agent, once. It passes the same last checks as any sending.
// Only a retry under the same key gets the claim again; any other second claim is refused.
func (b *Boundary) Claim(ctx context.Context, agent Agent, id, key string) (answer *Answer, err error) {
	err = b.asAgent(ctx, agent, func(who bearer) error {
		stored, err := b.agentExecuted(ctx, who, id)
		if err != nil {
			return err
		}
		var claimed bool
		var again retry
		op, _, err := b.passGateUnder(ctx, who.auth, stored, func(c commit, op *models.Operation, e *exam) (*attempt, error) {
			return nil, c.actFor(who, func(c commit) (err error) {
				claimed, again, err = c.claim(who, op, e, key)
				return err
			})
		})
		if err != nil {
			return err
		}
		op.Arguments = stored.Arguments
		if answer = b.answer(who, op, again); !claimed {
			return refuse(Conflict, "not_claimable", "%s cannot be claimed, so do not run it. %s", id, answer.Explanation())
		}
		answer.Next = "You have the claim. Run the call once, with exactly these arguments, then report its outcome."
		if answer.Replayed {
			answer.Next = "You claimed this before, under the same key. If it may have run, do not run it again. Otherwise run it once. Then report its outcome."
		}
		return nil
	})
	return answer, err
}

func (c commit) claim(who bearer, op *models.Operation, e *exam, key string) (claimed bool, _ retry, _ error) {
	hash := who.keyHash("claim "+op.ID, key)
	if earlier, err := c.Key(hash); err != nil || earlier != nil {
		c.LogOperation(op, models.Event{Kind: models.EventReplayed, Author: who.author(), Detail: models.EventDetail{Subject: who.ID}})
		return op.State == models.Sent, replay, err
	}
	started, err := c.release(op, e, "")
	if started != nil && hash != nil {
		c.SaveKey(hash, hash, op.ID)
	}
	return started != nil, notARetry, err
}

// Report is what an agent says came of a call that it claimed.
type Report struct {
	Succeeded bool
	Result    []byte // a JSON object; empty for none
}

// Report records the outcome of a claimed call, as reported by the agent. A late report settles an unknown one.
func (b *Boundary) Report(ctx context.Context, agent Agent, id string, report Report) (answer *Answer, err error) {
	result := jsontext.Value(append([]byte(nil), report.Result...))
	if len(result) == 0 {
		result = jsontext.Value("{}")
	}
	if err := result.Compact(); err != nil || result.Kind() != '{' || !result.IsValid() {
		return nil, refuse(Invalid, "invalid_result", "the result must be a JSON object")
	}
	err = b.asAgent(ctx, agent, func(who bearer) error {
		stored, err := b.agentExecuted(ctx, who, id)
		if err != nil {
			return err
		}
		if err := checkReport(stored, report); err != nil {
			return err
		}
		a, limit := latestAttempt(stored), int64(defaultMaxReport)
		if a.exam, err = b.reexamineQuickly(ctx, who.auth, stored); err != nil {
			return err
		} else if a.exam.Entry != nil {
			limit = cmp.Or(a.exam.Entry.MaxResult, limit)
		}
		outcome := upstream.Outcome{Fate: upstream.Answered, IsError: !report.Succeeded}
		outcome.Result, outcome.Cut = upstream.CutResult(result, !report.Succeeded, limit)
		r := b.verify(ctx, a, reply{Outcome: outcome})
		if _, err := b.commitOn(ctx, stored, len(r.Result), func(c commit, op *models.Operation) error { return c.settle(op, a, r) }); err != nil {
			return err
		}
		answer, err = b.answerFor(ctx, who, id)
		return err
	})
	return answer, err
}

func checkReport(op *models.Operation, report Report) error {
	reported := op.Settlement == models.ByReport
	switch {
	case op.Attempts == 0:
		return refuse(Conflict, "not_claimed", "%s has not been claimed, so there is nothing to report", op.ID)
	case reported && op.State == models.Confirmed && !report.Succeeded:
		return refuse(Conflict, "already_reported", "%s has already been reported as confirmed", op.ID)
	}
	return nil
}

func (b *Boundary) agentExecuted(ctx context.Context, who bearer, id string) (*models.Operation, error) {
	op, err := b.operationOf(ctx, who, id)
	switch {
	case err != nil:
		return nil, err
	case !op.AgentExecuted:
		return nil, refuse(Conflict, "not_agent_executed", "Countersign sends %s itself, so it is neither claimed nor reported", op.Tool)
	}
	return op, who.mustHandle(op)
}
