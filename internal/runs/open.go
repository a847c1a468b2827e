package runs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/ledger"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// Order is the contract that an agent asks for. What it leaves out comes from the agent's entry.
type Order struct {
	Intent          string
	SuccessCriteria string
	Scopes          []string
	Budget          models.Budget
	// The deadline is a length of time or a moment.
	Within time.Duration
	By     time.Time
}

func (s *Service) OpenRun(ctx context.Context, agent authority.Agent, order Order, key string) (*RunAnswer, error) {
	err := cmp.Or(api.CheckText("the intent", order.Intent, api.MaxIntent),
		api.CheckText("the success criteria", order.SuccessCriteria, api.MaxIntent), checkBudget(order.Budget))
	if err != nil {
		return nil, err
	}
	var id string
	err = s.authority.Commit(ctx, agent, ledger.Needs{NewRun: true}, func(tx authority.Tx) (err error) {
		if tx.Bearer.Delegated() {
			return errDelegated("open a run")
		}
		id, err = authority.Once(tx, tx.Bearer, "run", key, order, func() (string, error) {
			run, err := s.in(tx).openRun(tx.Bearer, order, false)
			if err != nil {
				return "", err
			}
			return run.ID, nil
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.Run(ctx, agent, id)
}

func errDelegated(doing string) error {
	return api.Refuse(api.Forbidden, "delegated", "a delegated token works within its parent's run, and cannot %s", doing)
}

func (tx Tx) openRun(who authority.Bearer, order Order, implicit bool) (*models.Run, error) {
	entry := tx.Auth.Policy.Agent(who.Agent)
	if entry == nil {
		return nil, authority.ErrBadToken
	}
	var scopes []string
	for _, scope := range order.Scopes {
		if slices.Contains(scopes, scope) {
			continue
		}
		if !who.MayUse(scope) {
			return nil, api.Refuse(api.Invalid, "scope_too_wide", "this token neither holds nor may request the scope %.200q", scope)
		}
		scopes = append(scopes, scope)
	}
	run := &models.Run{
		Workspace: who.Workspace, ID: models.NewID("run"), Actor: who.Actor, CredentialID: who.RootID(), Implicit: implicit,
		State: models.RunOpen, CreatedAt: tx.Now, ActiveAt: tx.Now, Salt: models.NewSalt(), Terms: termsOf(entry),
	}
	run.PolicyVersion, run.Scopes = tx.Auth.Version, scopes
	if err := tx.setAllowance(run, order, entry.Runs); err != nil {
		return nil, err
	}
	if order.Intent != "" {
		setIntent(run, order.Intent)
	}
	if order.SuccessCriteria != "" {
		run.SuccessCriteria = []byte(order.SuccessCriteria)
		run.SuccessCriteriaDigest = models.PayloadDigest(run.Salt, run.SuccessCriteria)
	}
	tx.LogRun(run, models.Event{
		Kind: models.EventRunOpened, Author: who.Author(), Payload: models.EventPayload{Intent: order.Intent},
		Detail: models.EventDetail{PolicyVersion: run.PolicyVersion, IntentRevision: run.IntentRevision, Scopes: run.Scopes},
	})
	return run, nil
}

// termsOf copies what an agent's entry says about all its runs.
func termsOf(agent *policy.Agent) models.Terms {
	terms := models.Terms{Approvers: agent.Runs.Route.Approvers}
	for _, step := range agent.Runs.Route.Escalate {
		terms.Escalation = append(terms.Escalation, models.Escalation{AfterSeconds: int64(step.After.Seconds()), To: step.To})
	}
	if manifest := agent.Manifest; manifest != nil {
		terms.Manifest = &models.Manifest{
			ID: manifest.ID, Version: manifest.Version, Digest: manifest.Digest, Servers: manifest.RequiredServers,
		}
		for _, capability := range manifest.Capabilities {
			terms.Manifest.Capabilities = append(terms.Manifest.Capabilities, capability.ID)
		}
	}
	return terms
}

// setAllowance gives a new run its budget and deadline: what it asks for, else the agent's defaults, and never past its ceilings.
func (tx Tx) setAllowance(run *models.Run, order Order, terms policy.RunTerms) error {
	asked, defaults, ceilings := order.Budget, budgetOf(terms.Defaults), budgetOf(terms.Ceilings)
	for _, m := range meters {
		if amount, ceiling := m.allowed(asked), m.allowed(ceilings); amount != nil && ceiling != nil && amount.GreaterThan(*ceiling) {
			return api.Refuse(api.Invalid, "over_ceiling", "a budget of %s %s is over this agent's ceiling of %s", amount, m, ceiling)
		}
	}
	run.Budget = models.Budget{
		ToolCalls: cmp.Or(asked.ToolCalls, defaults.ToolCalls), Attempts: cmp.Or(asked.Attempts, defaults.Attempts),
		ModelCalls: cmp.Or(asked.ModelCalls, defaults.ModelCalls), Tokens: cmp.Or(asked.Tokens, defaults.Tokens),
		Spend: cmp.Or(asked.Spend, defaults.Spend),
	}
	within := cmp.Or(order.Within, terms.Defaults.Deadline)
	if !order.By.IsZero() {
		within = cmp.Or(order.By.Sub(tx.Now), -1)
	}
	switch ceiling := terms.Ceilings.Deadline; {
	case within < 0:
		return api.Refuse(api.Invalid, "deadline_passed", "the deadline has already passed")
	case ceiling > 0 && within > ceiling:
		return api.Refuse(api.Invalid, "over_ceiling",
			"a deadline of %s is over this agent's ceiling of %s", within.Round(time.Second), ceiling)
	case within > 0:
		run.DeadlineAt = new(tx.Now.Add(within).Truncate(time.Microsecond))
	}
	return nil
}

// changeRun is one command by an agent on a run that it reaches.
func (s *Service) changeRun(ctx context.Context, agent authority.Agent, id string, change func(Tx, *models.Run) error) (*RunAnswer, error) {
	if id == "" {
		return nil, models.ErrNotFound
	}
	err := s.authority.Commit(ctx, agent, ledger.Needs{Run: id}, func(tx authority.Tx) error {
		run, err := s.in(tx).RunFor(tx.Bearer, id)
		if err != nil {
			return err
		}
		return change(s.in(tx), run)
	})
	if err != nil {
		return nil, err
	}
	return s.Run(ctx, agent, id)
}
