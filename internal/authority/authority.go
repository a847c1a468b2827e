// Package authority says who may do what in a workspace, and has the one commit that checks it.
//
// A Snapshot holds the policy, the pinned tools, the pauses and the standing grants at one epoch. Slow work, such as
// evaluating rules or asking a server, is done against a snapshot with no lock held. Commit then stores the outcome only if the
// epoch is still the same. If it is not, the work is done again.
package authority

import (
	"context"
	"errors"
	"sync"
	"time"

	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/ops/database"
	"countersign/internal/ops/quotas"
)

// Service is one node's view of every workspace's authority.
type Service struct {
	// OnChange is called once a change has taken authority away, so that waiting calls are judged again at once.
	OnChange func(ctx context.Context, workspace string) error

	db     *database.Readers
	ledger *ledger.Ledger
	quotas *quotas.Limiter

	snapshots sync.Map // workspace → *snapshotSlot
	tokens    sync.Map // hash → *knownToken
}

// New reads nothing until it is asked.
func New(db *database.Readers, log *ledger.Ledger, limits *quotas.Limiter) *Service {
	return &Service{db: db, ledger: log, quotas: limits}
}

func (s *Service) Jobs() []jobs.Job {
	return []jobs.Job{{Name: "noting tokens' use", Every: 2 * time.Second, Do: s.noteTokenUse}}
}

// afterChange passes err on. A change is in force whatever OnChange makes of it, and every node notices it by itself too.
func (s *Service) afterChange(ctx context.Context, workspace string, err error) error {
	if err == nil {
		jobs.Warn("reviewing the calls that wait", s.OnChange(ctx, workspace))
	}
	return err
}

// Temporary reports whether an error says only "try again": the database, this node or the stored policy could not take the request.
func Temporary(err error) bool {
	for _, kind := range []error{ledger.ErrUnavailable, ledger.ErrUncertain, ledger.ErrBusy, jobs.ErrShuttingDown, ErrStale} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return IsUnreadable(err) || database.Unavailable(err)
}
