// Package relay passes on what MCP has beside tool calls: lists of tools, resources, prompts, notifications, and the
// questions that a server asks an agent. Each needs a scope, and is recorded before it passes.
package relay

import (
	"context"
	"time"

	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/operations"
	"countersign/internal/ops/database"
	"countersign/internal/ops/quotas"
	"countersign/internal/upstream/pool"
	"countersign/models"
)

// Service stands between agents and servers on one node.
type Service struct {
	authority  *authority.Service
	operations *operations.Service
	servers    *pool.Pool
	quotas     *quotas.Limiter
	db         *database.Readers
	ledger     *ledger.Ledger // only to watch: changes go through authority
	life       *jobs.Lifetime
}

// New does nothing until it is asked.
func New(
	auth *authority.Service, calls *operations.Service, servers *pool.Pool, limits *quotas.Limiter, db *database.Readers,
	log *ledger.Ledger, life *jobs.Lifetime,
) *Service {
	return &Service{auth, calls, servers, limits, db, log, life}
}

func (s *Service) Jobs() []jobs.Job {
	deleteLapsed := func(ctx context.Context) error { return models.DeleteLapsedRelayRows(s.db.Read(ctx)) }
	return []jobs.Job{{Name: "deleting lapsed questions and subscriptions", Every: time.Minute, Do: deleteLapsed}}
}
