// Package audit searches, exports, verifies and erases a workspace's history.
//
// Its subpackages each do one of those jobs and know no caller. This one says who may ask for what, logs what leaves or
// is erased, and runs the log's followers behind the ledger, so that no call waits for any of them.
package audit

import (
	"context"
	"errors"
	"time"

	"countersign/models"

	"golang.org/x/sync/semaphore"
	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/internal/audit/search"
	"countersign/internal/audit/tree"
	"countersign/internal/authority"
	"countersign/internal/ledger"
	"countersign/internal/ops/database"
)

// maxLongReads bounds the exports, bundles and verifications that hold a connection at once.
const maxLongReads = 2

type Options struct {
	Stopping  <-chan struct{} // ends the requests that wait for events
	SecretKey []byte
	// FormerKeys are the verifier keys of earlier secret keys, whose checkpoints are still trusted.
	FormerKeys []string
	// CheckpointEvery is how often a log that has grown is signed; a minute if zero.
	CheckpointEvery time.Duration
	// CheckpointDir and CheckpointURL are where checkpoints go besides the database, if anywhere.
	CheckpointDir, CheckpointURL string
}

type Service struct {
	// Index finds records. It takes the reader, and needs no other permission.
	Index *search.Index

	db        *database.DB
	ledger    *ledger.Ledger
	authority *authority.Service
	options   Options
	longReads *semaphore.Weighted
}

// New makes a service that does nothing by itself until Run.
func New(db *database.DB, log *ledger.Ledger, auth *authority.Service, options Options) *Service {
	return &Service{
		Index: search.New(db.Pool), db: db, ledger: log, authority: auth, options: options, longReads: semaphore.NewWeighted(maxLongReads),
	}
}

// Key is what signs a workspace's checkpoints and bundles.
func (s *Service) Key(workspace string) (*tree.Key, error) {
	return tree.DeriveKey(s.options.SecretKey, workspace)
}

func (s *Service) read(ctx context.Context) *gorm.DB { return s.db.Gorm.WithContext(ctx) }

// asLongRead runs read once fewer than maxLongReads are running.
func (s *Service) asLongRead(ctx context.Context, read func() error) error {
	if err := s.longReads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.longReads.Release(1)
	return read()
}

func mustReadAll(access *authority.Access, doing string) error {
	if !access.Reader.All {
		return api.Refuse(api.Forbidden, "not_an_auditor",
			"Only an owner or an auditor can %s, since it covers what other members did.", doing)
	}
	return nil
}

func mustOwn(access *authority.Access, doing string) error {
	if !access.Owner() {
		return api.Refuse(api.Forbidden, "not_an_owner", "Only an owner can %s.", doing)
	}
	return nil
}

// Authenticate says what a read-only token may read.
func (s *Service) Authenticate(ctx context.Context, token string) (models.Reader, error) {
	stored, err := models.FindLiveReadToken(s.read(ctx), models.HashSecret(token))
	if errors.Is(err, models.ErrNotFound) {
		return models.Reader{}, api.Refuse(api.Unauthenticated, "invalid_token",
			"this needs a read-only token that is neither revoked nor expired; countersign read-token create makes one")
	} else if err != nil {
		return models.Reader{}, err
	}
	return models.Reader{Workspace: stored.Workspace, All: true}, nil
}
