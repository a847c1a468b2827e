package authority

import (
	"context"
	"errors"

	"countersign/internal/ledger"
	"countersign/models"
)

// maxStaleTries bounds how often one request starts over because authority changed under it.
const maxStaleTries = 20

// ErrStale says that authority has changed since it was read, so the work that rested on it must be done again.
var ErrStale = errors.New("the workspace's authority kept changing")

// Caller is whoever makes a change. An Agent, a Person and the System are checked anew whenever authority has changed.
// A Standing and a Bearer come from an earlier check, so a change makes the Prepare that gave them start over.
// A Recorder is not checked.
type Caller interface {
	// standing may use what the node remembers, unless fresh is set.
	standing(ctx context.Context, s *Service, fresh bool) (Standing, error)
}

// Standing is a caller as one snapshot sees them.
type Standing struct {
	Auth   *Snapshot // nil for a Recorder
	Bearer Bearer    // of an agent
	Access *Access   // of a person

	workspace string
}

// Tx is a change in progress, under the workspace's lock.
type Tx struct {
	*ledger.Tx
	Standing
}

// Commit is the one way to change a workspace. It applies the change only if the caller's standing still holds under the lock.
// apply may run more than once, and must do nothing slow.
func (s *Service) Commit(ctx context.Context, caller Caller, needs ledger.Needs, apply func(Tx) error) error {
	if agent, ok := caller.(Agent); ok {
		if err := s.PaceStoring(ctx, agent); err != nil {
			return err
		}
	}
	return s.Prepare(ctx, caller, func(now Standing) error {
		if now.Bearer.Credential != nil && now.Bearer.Delegated() {
			needs.Revocation = now.Bearer.ID
		}
		return s.ledger.Do(ctx, now.workspace, needs, func(locked *ledger.Tx) error {
			tx := Tx{locked, now}
			if tx.stale() {
				return ErrStale
			}
			return apply(tx)
		})
	})
}

func (tx Tx) stale() bool {
	if tx.Auth != nil && tx.Workspace.Epoch != tx.Auth.Epoch {
		return true
	}
	return tx.Bearer.Credential != nil && tx.RevokedSinceRead(tx.Bearer.Credential)
}

// Prepare runs slow work that ends in a Commit, and runs it again for as long as that finds that authority has changed.
// The first try may see a snapshot that is out of date, so only the Commit can act on it.
func (s *Service) Prepare(ctx context.Context, caller Caller, work func(Standing) error) error {
	for try := range maxStaleTries {
		now, err := caller.standing(ctx, s, try > 0)
		if err != nil {
			return err
		}
		if err := work(now); !errors.Is(err, ErrStale) {
			return err
		}
	}
	return ErrStale
}

// Fresh is a caller whose first try is not made from memory, for work that may answer without a Commit.
type Fresh struct{ Caller }

func (f Fresh) standing(ctx context.Context, s *Service, _ bool) (Standing, error) {
	return f.Caller.standing(ctx, s, true)
}

// System is Countersign itself, acting in a workspace under its authority.
type System string

func (workspace System) standing(ctx context.Context, s *Service, fresh bool) (now Standing, err error) {
	now.workspace = string(workspace)
	if fresh {
		now.Auth, err = s.Current(ctx, now.workspace)
	} else {
		now.Auth, err = s.Remembered(ctx, now.workspace)
	}
	return now, err
}

// Recorder stores in a workspace what has already happened, such as a tool's answer, or what the operator orders.
// Neither rests on the workspace's authority.
type Recorder string

func (workspace Recorder) standing(context.Context, *Service, bool) (Standing, error) {
	return Standing{workspace: string(workspace)}, nil
}

func (now Standing) standing(_ context.Context, _ *Service, fresh bool) (Standing, error) {
	if fresh {
		return now, ErrStale
	}
	return now, nil
}

// Record logs something that has happened, such as a sign-in or an export.
func (s *Service) Record(ctx context.Context, workspace string, event models.Event) error {
	return s.Commit(ctx, Recorder(workspace), ledger.Needs{}, func(tx Tx) error {
		tx.Log(event)
		return nil
	})
}
