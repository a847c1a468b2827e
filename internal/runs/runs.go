// Package runs keeps an agent's tasks: each run's intent, budget, deadline and notes, and the tokens that it delegates.
package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/ops/database"
	"countersign/models"
)

// Service answers agents' requests about their runs.
type Service struct {
	authority  *authority.Service
	db         *database.Readers
	operations Operations
	publicURL  string
}

// Operations is what runs need of the calls that are made in them.
type Operations interface {
	// CancelUnsent cancels the calls of a run that has just ended.
	CancelUnsent(tx authority.Tx, run *models.Run, author string) error
	// Reconsider brings calls up to date with a revised intent.
	Reconsider(ctx context.Context, workspace string, ids []string) error
	// Answers describes calls to their agent.
	Answers(who authority.Bearer, ops []*models.Operation) []*api.Answer
}

// New links to runs' pages under publicURL.
func New(auth *authority.Service, db *database.Readers, calls Operations, publicURL string) *Service {
	return &Service{auth, db, calls, publicURL}
}

// Tx is a change that reads runs. Reading one whose time is up ends it, and so cancels its calls.
type Tx struct {
	authority.Tx
	Operations Operations
}

func (s *Service) in(tx authority.Tx) Tx { return Tx{tx, s.operations} }

func (s *Service) Jobs() []jobs.Job {
	deleteNotes := func(ctx context.Context) error { return models.DeleteLapsedNotes(s.db.Read(ctx)) }
	return []jobs.Job{
		{Name: "ending runs", Every: time.Second, Do: s.endLapsedRuns},
		{Name: "deleting old notes", Every: time.Minute, Do: deleteNotes},
	}
}

// Needs names the run that a request joins: the one that it gives, the credential's own, or the implicit one.
func Needs(who authority.Bearer, runID string) ledger.Needs {
	runID = cmp.Or(runID, who.RunID)
	if runID != "" {
		return ledger.Needs{Run: runID}
	}
	return ledger.Needs{ImplicitRun: who.RootID()}
}

// RunFor returns the run that a request belongs to: the one it names, else the credential's own.
func (tx Tx) RunFor(who authority.Bearer, named string) (*models.Run, error) {
	if id := cmp.Or(named, who.RunID); id != "" {
		run, err := tx.CurrentRun(id)
		if errors.Is(err, models.ErrNotFound) || err == nil && !who.ReachesRun(run) {
			return nil, fmt.Errorf("the run %.80q was %w", id, models.ErrNotFound)
		}
		return run, err
	}
	run, err := tx.ImplicitRun(who.RootID())
	if err == nil {
		err = tx.endIfLapsed(run)
		if run.EndedAt == nil {
			return run, err
		}
	}
	if err != nil && !errors.Is(err, models.ErrNotFound) {
		return nil, err
	}
	return tx.openRun(who, Order{}, true)
}

// CurrentRun reads a run, first ending it if its time is up.
func (tx Tx) CurrentRun(id string) (*models.Run, error) {
	run, err := tx.Run(id)
	if err != nil {
		return nil, err
	}
	return run, tx.endIfLapsed(run)
}

// Delegate makes a narrower, shorter-lived token, which dies with its parent.
func (s *Service) Delegate(
	ctx context.Context, agent authority.Agent, order authority.Delegation, key string,
) (issued authority.Issued, err error) {
	issued.Token = agent.DeriveToken(key)
	err = s.authority.Commit(ctx, agent, ledger.Needs{Run: order.RunID}, func(tx authority.Tx) error {
		id, err := authority.Once(tx, tx.Bearer, "delegation "+tx.Bearer.ID, key, order, func() (string, error) {
			return s.in(tx).Delegate(tx.Bearer, order, issued.Token)
		})
		if err == nil {
			issued.Credential, err = models.FindCredential(tx.DB(), tx.Bearer.Workspace, id)
		}
		return err
	})
	return issued, err
}

// Delegate makes a token that works in an open run, or in its parent's own.
func (tx Tx) Delegate(parent authority.Bearer, order authority.Delegation, token string) (string, error) {
	if runID := cmp.Or(order.RunID, parent.RunID); runID != "" {
		run, err := tx.RunFor(parent, runID)
		if err != nil {
			return "", err
		} else if err := mustBeOpen(run); err != nil {
			return "", err
		}
	}
	return tx.StoreDelegated(parent, order, token)
}
