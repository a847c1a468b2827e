package authority

import (
	"context"
	"slices"

	"countersign/internal/api"
	"countersign/internal/ledger"
	"countersign/internal/rules/decide"
	"countersign/models"
)

// SetPaused pauses or resumes one agent or, if the name is empty, all of them. A pause holds on every node from the moment
// it returns: new calls are denied, and waiting ones keep waiting, even if approved.
func (s *Service) SetPaused(ctx context.Context, person Person, agent string, paused bool) error {
	return s.Commit(ctx, person, ledger.Needs{}, func(tx Tx) error {
		if err := tx.Access.mustOwn("pause or resume agents"); err != nil {
			return err
		}
		if paused == slices.ContainsFunc(tx.Auth.pauses, func(pause *models.Pause) bool { return pause.Agent == agent }) {
			return nil
		}
		tx.AuthorityChanged()
		event := models.Event{Kind: models.EventResumed, Author: person.Author(), Detail: models.EventDetail{Agent: agent}}
		if !paused {
			tx.Log(event)
			return tx.DB().Where("workspace = ? AND agent = ?", person.Workspace, agent).Delete(&models.Pause{}).Error
		}
		if agent != "" && tx.Access.Policy.Agent(agent) == nil {
			return api.Refuse(api.Invalid, "unknown_agent", "the workspace %s has no agent %q", person.Workspace, agent)
		}
		event.Kind = models.EventPaused
		tx.Log(event)
		return tx.DB().Create(&models.Pause{Workspace: person.Workspace, Agent: agent, PausedBy: person.Author(), PausedAt: tx.Now}).Error
	})
}

func (a *Snapshot) PauseOn(agent string) *models.Pause {
	for _, pause := range a.pauses {
		if pause.Agent == "" || pause.Agent == agent {
			return pause
		}
	}
	return nil
}

// PauseOn returns the pause that holds an agent, or nil.
func (a *Access) PauseOn(agent string) *models.Pause { return a.auth.PauseOn(agent) }

func PausedReason(agent string) decide.Reason {
	return decide.Reason{Code: decide.Paused, Text: "an owner has paused the agent " + agent}
}
