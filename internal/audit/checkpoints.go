package audit

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/note"

	"countersign/internal/api"
	"countersign/internal/audit/tree"
	"countersign/internal/jobs/cursor"
	"countersign/internal/ops/secretkey"
	"countersign/models"
)

// Checkpoint signs a workspace's log as it is now.
func (s *Service) Checkpoint(ctx context.Context, workspace string) (tree.Checkpoint, error) {
	key, err := s.Key(workspace)
	if err != nil {
		return tree.Checkpoint{}, err
	}
	if err := s.CheckKey(ctx, workspace); err != nil {
		return tree.Checkpoint{}, err
	}
	return tree.Sign(ctx, s.db.Pool, workspace, key)
}

// trustedKeys gives the node's former keys and, if it has one, its present key.
func (s *Service) trustedKeys(workspace string) ([]note.Verifier, error) {
	keys := slices.Clone(s.options.FormerKeys)
	if own, err := s.Key(workspace); err == nil {
		keys = append(keys, own.Public)
	}
	return tree.ParseKeys(keys...)
}

// CheckKey keeps a process with the wrong secret from signing, and the right one from continuing a forged checkpoint.
func (s *Service) CheckKey(ctx context.Context, workspace string) error {
	key, err := s.Key(workspace)
	if err != nil {
		return err
	}
	if err := secretkey.CheckFingerprint(ctx, s.db.Pool, s.options.SecretKey); err != nil {
		return err
	}
	latest, err := s.LatestCheckpoint(ctx, workspace)
	if errors.Is(err, models.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := tree.OpenNote(latest.Note, []note.Verifier{key}); err != nil {
		return api.Refuse(api.Conflict, "other_key", "The log's last checkpoint cannot be continued: %v.", err)
	}
	return nil
}

func (s *Service) LatestCheckpoint(ctx context.Context, workspace string) (tree.Checkpoint, error) {
	return tree.Latest(ctx, s.db.Pool, workspace)
}

// publisher signs the logs that have grown, and passes their checkpoints on. What fails is tried again in the next round.
type publisher struct {
	*Service
	saved map[string]int64 // by workspace; each node has a folder of its own to fill
}

func (p *publisher) signAll(ctx context.Context) error {
	err := p.forEachBehind(ctx, tree.Job, func(workspace string) error {
		_, err := p.Checkpoint(ctx, workspace)
		return err
	})
	if p.options.CheckpointDir == "" && p.options.CheckpointURL == "" {
		return err
	}
	return errors.Join(err, p.forEachFound(ctx, allWorkspaces, func(workspace string) error { return p.publish(ctx, workspace) }))
}

// postingJob is the follower that knows the size of the last checkpoint that any node posted.
const postingJob = "posting"

func (p *publisher) publish(ctx context.Context, workspace string) error {
	latest, err := tree.Latest(ctx, p.db.Pool, workspace)
	if errors.Is(err, models.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if p.options.CheckpointDir != "" && p.saved[workspace] != latest.Size {
		err = latest.Save(p.options.CheckpointDir)
		if err == nil {
			p.saved[workspace] = latest.Size
		}
	}
	if p.options.CheckpointURL == "" {
		return err
	}
	posting := cursor.Cursor{Pool: p.db.Pool, Workspace: workspace, Follower: postingJob}
	_, postErr := posting.Step(ctx, func(_ pgx.Tx, posted, _ int64) (int64, error) {
		if posted >= latest.Size {
			return posted, nil
		}
		return latest.Size, latest.Post(ctx, p.options.CheckpointURL)
	})
	return errors.Join(err, postErr)
}
