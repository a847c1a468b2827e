package rest

import (
	"cmp"
	"context"
	"time"

	"countersign/internal/authority"
	"countersign/internal/runs"
	"countersign/models"
)

type runReply = reply[*runs.RunAnswer]

// Budget is what a run may use. What is left out comes from the agent's defaults.
type Budget struct {
	ToolCalls  *int64  `json:"tool_calls,omitempty"`
	Attempts   *int64  `json:"attempts,omitempty" doc:"Sendings, with every retry and resend."`
	ModelCalls *int64  `json:"model_calls,omitempty"`
	Tokens     *int64  `json:"tokens,omitempty"`
	Spend      *amount `json:"spend,omitempty"`
}

type openRunInput struct {
	Keyed
	Body *struct {
		Intent          string   `json:"intent,omitempty" doc:"What the user asked for. Grantors see it as the agent's own words."`
		SuccessCriteria string   `json:"success_criteria,omitempty"`
		Scopes          []string `json:"scopes,omitempty" doc:"If given, the only scopes that the run may use."`
		Budget          Budget   `json:"budget,omitzero"`
		Deadline        deadline `json:"deadline,omitzero" doc:"A length of time or an RFC 3339 time. It stands still while a call waits for a person."`
	}
}

func (a *routes) openRun(ctx context.Context, agent authority.Agent, in *openRunInput) (*runReply, error) {
	body := orZero(in.Body)
	if body.Scopes != nil && len(body.Scopes) == 0 {
		return nil, invalid("scopes is empty; name those that the run may use, or leave it out")
	}
	budget := body.Budget
	order := runs.Order{
		Intent: body.Intent, SuccessCriteria: body.SuccessCriteria, Scopes: body.Scopes, Within: body.Deadline.length, By: body.Deadline.by,
		Budget: models.Budget{ToolCalls: budget.ToolCalls, Attempts: budget.Attempts, ModelCalls: budget.ModelCalls, Tokens: budget.Tokens},
	}
	if budget.Spend != nil {
		order.Budget.Spend = &budget.Spend.value
	}
	return replyWith(a.Runs.OpenRun(ctx, agent, order, in.Key))
}

func (a *routes) readRun(ctx context.Context, agent authority.Agent, in *Identified) (*runReply, error) {
	return replyWith(a.Runs.Run(ctx, agent, in.ID))
}

func (a *routes) resume(ctx context.Context, agent authority.Agent, in *pageInput) (*reply[*runs.Resumption], error) {
	return replyWith(a.Runs.Resume(ctx, agent, in.ID, in.After))
}

type intentInput struct {
	Identified
	Keyed
	Body struct {
		Intent string `json:"intent"`
	}
}

func (a *routes) reviseIntent(ctx context.Context, agent authority.Agent, in *intentInput) (*runReply, error) {
	return replyWith(a.Runs.ReviseIntent(ctx, agent, in.ID, in.Body.Intent, in.Key))
}

type usageInput struct {
	Identified
	Keyed
	Body struct {
		ModelCalls int64  `json:"model_calls,omitempty"`
		Tokens     int64  `json:"tokens,omitempty"`
		Spend      amount `json:"spend,omitzero"`
	}
}

func (a *routes) chargeUsage(ctx context.Context, agent authority.Agent, in *usageInput) (*runReply, error) {
	usage := models.Usage{ModelCalls: in.Body.ModelCalls, Tokens: in.Body.Tokens, Spend: in.Body.Spend.value}
	return replyWith(a.Runs.ChargeUsage(ctx, agent, in.ID, usage, in.Key))
}

type finishInput struct {
	Identified
	Body *struct {
		Outcome models.RunState `json:"outcome,omitempty" enum:"succeeded,failed" doc:"succeeded if left out."`
		Note    string          `json:"note,omitempty"`
	}
}

func (a *routes) finishRun(ctx context.Context, agent authority.Agent, in *finishInput) (*runReply, error) {
	body := orZero(in.Body)
	outcome := cmp.Or(body.Outcome, models.RunSucceeded)
	if outcome != models.RunSucceeded && outcome != models.RunFailed {
		return nil, invalid(`the outcome must be "succeeded" or "failed"`)
	}
	return replyWith(a.Runs.EndRun(ctx, agent, in.ID, outcome, body.Note))
}

type cancelRunInput struct {
	Identified
	Body *struct {
		Note string `json:"note,omitempty"`
	}
}

func (a *routes) cancelRun(ctx context.Context, agent authority.Agent, in *cancelRunInput) (*runReply, error) {
	return replyWith(a.Runs.EndRun(ctx, agent, in.ID, models.RunCancelled, orZero(in.Body).Note))
}

type delegateInput struct {
	Keyed
	Body *struct {
		Name     string   `json:"name,omitempty" doc:"Shown to people as a link in the chain of delegation."`
		Scopes   []string `json:"scopes,omitempty" doc:"Some of those that this token holds or may request; all of them if left out."`
		Lifetime duration `json:"lifetime,omitzero" doc:"An hour if left out, and never past this token's own expiry."`
		RunID    string   `json:"run_id,omitempty" doc:"The run whose budget it shares; this token's own if left out."`
	}
}

// DelegatedToken is a new token. It is not stored, and is shown again only to a retry under the same key.
type DelegatedToken struct {
	ID        string     `json:"id"`
	Token     string     `json:"token"`
	Scopes    []string   `json:"scopes"`
	RunID     string     `json:"run_id,omitempty"`
	ExpiresAt *time.Time `json:"expires_at"`
}

func (a *routes) delegate(ctx context.Context, agent authority.Agent, in *delegateInput) (*reply[DelegatedToken], error) {
	body := orZero(in.Body)
	order := authority.Delegation{Name: body.Name, Scopes: body.Scopes, Lifetime: body.Lifetime.length, RunID: body.RunID}
	issued, err := a.Runs.Delegate(ctx, agent, order, in.Key)
	if err != nil {
		return nil, err
	}
	return replyWith(DelegatedToken{issued.ID, issued.Token, issued.Scopes, issued.RunID, issued.ExpiresAt}, nil)
}

func (a *routes) revokeDelegated(ctx context.Context, agent authority.Agent, in *Identified) (*struct{}, error) {
	return nil, a.Authority.RevokeDelegated(ctx, agent, in.ID)
}
