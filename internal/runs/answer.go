package runs

import (
	"context"
	"encoding/json"
	"time"

	"github.com/shopspring/decimal"

	"countersign/internal/authority"
	"countersign/models"
)

// RunAnswer is a run as its agent is told of it.
type RunAnswer struct {
	ID              string          `json:"id"`
	State           models.RunState `json:"state" enum:"open,succeeded,failed,cancelled,expired,idle"`
	Ended           bool            `json:"ended"`
	EndReason       string          `json:"end_reason,omitempty"`
	Implicit        bool            `json:"implicit"`
	Agent           string          `json:"agent"`
	ActsFor         string          `json:"acts_for,omitempty"`
	Intent          string          `json:"intent"`
	IntentRevision  int             `json:"intent_revision"`
	SuccessCriteria string          `json:"success_criteria,omitempty"`
	Scopes          []string        `json:"scopes,omitempty"`
	PolicyVersion   int             `json:"policy_version"`

	Budget    map[string]json.Number `json:"budget" doc:"By tool_calls, attempts, model_calls, tokens and spend. What is absent is unlimited."`
	Used      map[string]json.Number `json:"used"`
	Remaining map[string]json.Number `json:"remaining"`

	Deadline       *time.Time          `json:"deadline,omitempty"`
	DeadlinePaused bool                `json:"deadline_paused,omitempty" doc:"The deadline moves on for as long as a call waits for a person."`
	Escalation     []models.Escalation `json:"escalation,omitempty"`
	Manifest       *models.Manifest    `json:"manifest,omitempty"`

	Operations       int64  `json:"operations"`
	OpenOperations   int    `json:"open_operations"`
	PendingApprovals int    `json:"pending_approvals"`
	Record           string `json:"record" doc:"The run in one sentence."`
	URL              string `json:"url"`
}

func (s *Service) Run(ctx context.Context, agent authority.Agent, id string) (*RunAnswer, error) {
	who, err := s.authority.Check(ctx, agent)
	if err != nil {
		return nil, err
	}
	run, err := s.runOf(ctx, who, id)
	if err != nil {
		return nil, err
	}
	return s.runAnswer(ctx, who, run)
}

func (s *Service) runOf(ctx context.Context, who authority.Bearer, id string) (*models.Run, error) {
	run, err := models.FindRun(s.db.Read(ctx), who.Workspace, id)
	if err == nil && !who.ReachesRun(run) {
		return nil, models.ErrNotFound
	}
	return run, err
}

func (s *Service) runAnswer(ctx context.Context, who authority.Bearer, run *models.Run) (_ *RunAnswer, err error) {
	a := &RunAnswer{
		ID: run.ID, State: run.State, Ended: run.EndedAt != nil, EndReason: run.State.Sentence(), Implicit: run.Implicit,
		Agent: run.Agent, ActsFor: run.Member, Intent: string(run.Intent), IntentRevision: run.IntentRevision,
		SuccessCriteria: string(run.SuccessCriteria), Scopes: run.Scopes, PolicyVersion: run.PolicyVersion,
		Budget: map[string]json.Number{}, Used: map[string]json.Number{}, Remaining: map[string]json.Number{},
		Deadline: run.DeadlineAt, DeadlinePaused: run.PausedAt != nil, Escalation: run.Escalation, Manifest: run.Manifest,
		Operations: run.Operations, OpenOperations: run.OpenOperations, PendingApprovals: run.Waiting,
		URL: s.publicURL + "/w/" + run.Workspace + "/runs/" + run.ID,
	}
	for _, m := range meters {
		used := m.used(run.Used)
		a.Used[string(m)] = json.Number(used.String())
		if limit := limitOn(who.Auth, run, m); limit != nil {
			a.Budget[string(m)] = json.Number(limit.String())
			a.Remaining[string(m)] = json.Number(decimal.Max(limit.Sub(used), decimal.Zero).String())
		}
	}
	a.Record, err = models.RunRecord(who.OwnRows(s.db.Read(ctx)), run)
	return a, err
}
