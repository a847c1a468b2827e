// Package operations is the life of a tool call. Read it in this order:
//
//   - propose.go takes a call in. evaluate.go does the slow work before the lock, and judge.go decides under it.
//   - votes.go is what people do with a call that waits.
//   - send.go makes the last checks and records the sending, and dispatch.go makes the call.
//   - settle.go records what came of it, and reconcile.go looks into an unknown outcome.
//
// move.go is the only place where a state changes. Calls to tool servers happen between commits, never inside one.
package operations

import (
	"context"
	"sync"

	"countersign/internal/audit/search"
	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/ops/database"
	"countersign/internal/ops/quotas"
	"countersign/internal/ops/room"
	"countersign/internal/rules/findings"
	"countersign/internal/runs"
	"countersign/internal/upstream/pool"
	"countersign/models"
)

// Service takes calls through the boundary on one node.
type Service struct {
	authority *authority.Service
	servers   *pool.Pool
	quotas    *quotas.Limiter
	db        *database.Readers
	ledger    *ledger.Ledger // only to watch: changes go through authority
	index     *search.Index  // only to read
	life      *jobs.Lifetime
	publicURL string
	node      string

	working sync.Map // models.Ref → struct{}: due operations that this node is working on
	// backgroundRoom holds the large calls that are being reviewed or sent with no request waiting for them.
	backgroundRoom room.Room
}

// New sets auth.OnChange, so that waiting calls are reviewed when authority is taken away.
func New(
	auth *authority.Service, servers *pool.Pool, limits *quotas.Limiter, db *database.Readers, log *ledger.Ledger, life *jobs.Lifetime,
	publicURL string,
) *Service {
	s := &Service{
		authority: auth, servers: servers, quotas: limits, db: db, ledger: log, life: life, publicURL: publicURL,
		index: search.New(db.People.Pool), node: models.NewID("node"),
	}
	auth.OnChange = func(ctx context.Context, workspace string) error { return s.review(ctx, workspace) }
	return s
}

// transaction is a change to operations, under their workspace's lock.
type transaction struct {
	runs.Tx
	seen []findings.Finding // what was pointed out to the person whose act this is
}

func (s *Service) in(tx authority.Tx) transaction {
	return transaction{Tx: runs.Tx{Tx: tx, Operations: s}}
}

// update commits a change to one operation, and returns the operation as that left it. bytes is roughly how much it will write.
func (s *Service) update(
	ctx context.Context, caller authority.Caller, known *models.Operation, bytes int, apply func(transaction, *models.Operation) error,
) (op *models.Operation, err error) {
	needs := ledger.Needs{Operation: known.ID, Run: known.RunID, Bytes: bytes}
	if known.Via != nil && known.State.Unsent() {
		needs.Revocation = known.CredentialID
	}
	err = s.authority.Commit(ctx, caller, needs, func(tx authority.Tx) (err error) {
		if op, err = tx.Operation(known.ID); err != nil {
			return err
		}
		return apply(s.in(tx), op)
	})
	return op, err
}
