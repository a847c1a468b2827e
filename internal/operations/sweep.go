package operations

import (
	"context"
	"errors"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/ops/room"
	"countersign/models"
)

const (
	heartbeatEvery = 2 * time.Second
	// deadAfter is how long a node must be silent before others take over what it sent.
	deadAfter = 10 * time.Second
	// leaseFor keeps other nodes off a due operation while one works on it, and no longer if that one dies.
	leaseFor  = 10 * time.Second
	sweepPage = 500
	// maxDueAtOnce bounds the due operations that one node works on at once.
	maxDueAtOnce = 256
)

// Heartbeat tells the other nodes that this one still waits for the answers to the calls that it has sent.
func (s *Service) Heartbeat() jobs.Job {
	beat := func(ctx context.Context) error { return models.Heartbeat(s.db.Read(ctx), s.node) }
	return jobs.Job{Name: "the heartbeat", Every: heartbeatEvery, Do: beat}
}

// Retire lets the other nodes take over at once.
func (s *Service) Retire(ctx context.Context) error {
	return models.RetireNode(s.db.Read(ctx), s.node)
}

// Jobs lists its background work. Each job reads its work from the database, so any node can do any of it.
func (s *Service) Jobs() []jobs.Job {
	reviewed, working := map[string]*lastReview{}, make(chan struct{}, maxDueAtOnce)
	follow := func(ctx context.Context) error { return s.followAuthority(ctx, reviewed) }
	return []jobs.Job{
		{Name: "following authority", Every: 500 * time.Millisecond, Do: follow},
		{Name: "finding due work", Every: 250 * time.Millisecond, Do: func(ctx context.Context) error { return s.findDue(ctx, working) }},
		{Name: "recovering calls", Every: heartbeatEvery, Do: s.recoverOrphans},
	}
}

// lastReview says whether a workspace's waiting calls need another.
type lastReview struct {
	epoch        int64 // 0 if it failed, or there has been none
	revokedSince <-chan *ledger.Change
}

// followAuthority keeps each workspace's servers listed, and reviews its waiting calls when its authority has changed.
func (s *Service) followAuthority(ctx context.Context, reviewed map[string]*lastReview) error {
	workspaces, err := models.Workspaces(s.db.Read(ctx))
	for _, workspace := range workspaces {
		if reviewed[workspace.Name] == nil {
			revoked, _ := s.ledger.Watch(workspace.Name, ledger.RevocationTopic) // for as long as the node runs
			reviewed[workspace.Name] = &lastReview{revokedSince: revoked}
		}
		auth, failure := s.authority.At(ctx, workspace)
		if failure == nil {
			s.servers.ListInBackground(auth)
			failure = s.reviewIfNeeded(ctx, auth, reviewed[workspace.Name])
		}
		err = errors.Join(err, failure)
	}
	return err
}

func (s *Service) reviewIfNeeded(ctx context.Context, auth *authority.Snapshot, last *lastReview) (err error) {
	if last.epoch != auth.Epoch {
		err = s.review(ctx, auth.Workspace)
	} else {
		select {
		case <-last.revokedSince:
			err = s.review(ctx, auth.Workspace, models.OfRevokedCredentials)
		default:
		}
	}
	last.epoch = auth.Epoch
	if err != nil {
		last.epoch = 0
	}
	return err
}

func (s *Service) findDue(ctx context.Context, slots chan struct{}) error {
	due, err := models.DueOperations(s.db.Read(ctx), sweepPage)
	for _, op := range due {
		ref := op.Ref
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		_, busy := s.working.LoadOrStore(ref, struct{}{})
		if busy || s.life.Begin() != nil {
			<-slots
			continue
		}
		go func() {
			defer s.life.Done()
			jobs.Warn("doing what is due on an operation", s.doDueInTurn(op))
			s.working.Delete(ref)
			<-slots
		}()
	}
	return err
}

// doDueInTurn waits for room before it takes the lease, which would otherwise run out meanwhile.
func (s *Service) doDueInTurn(op models.Due) error {
	claimed, release := s.backgroundRoom.Open(s.life.Draining)
	defer release()
	if err := room.Take(claimed, op.Workspace, op.Size, room.Parsed); err != nil {
		return err
	}
	return s.doDue(s.life.Alive, op.Ref)
}

// doDue does what is due on one operation: expire or escalate it, send it, give up on its report, or look for its outcome.
func (s *Service) doDue(ctx context.Context, ref models.Ref) error {
	var leased time.Time
	named := &models.Operation{Workspace: ref.Workspace, ID: ref.ID}
	_, err := s.update(ctx, authority.Recorder(ref.Workspace), named, 0, func(tx transaction, op *models.Operation) error {
		leased = time.Time{}
		if op.DueAt != nil && !op.DueAt.After(tx.Now) {
			leased = tx.Now
			tx.Reschedule(op, new(tx.Now.Add(leaseFor)))
		}
		return nil
	})
	if err != nil || leased.IsZero() {
		return err
	}
	op, err := models.FindOperation(s.db.Read(ctx), ref.Workspace, ref.ID)
	switch {
	case err != nil:
	case op.State == api.Prepared && !op.AgentExecuted && leased.Before(op.ExpiresAt):
		_, err = s.send(ctx, op)
	case op.State.Unsent():
		_, err = s.refresh(ctx, op)
	case op.State == api.Sent && op.AgentExecuted && !leased.Before(op.AttemptDeadline):
		err = s.giveUpOn(ctx, op, "the agent claimed it and reported no outcome in time")
	case op.State == api.Sent && op.Remote:
		_, err = s.sendCancellation(ctx, op.Workspace, op.ID)
	case op.State == api.Unknown:
		_, err = s.reconcile(ctx, op, leased, false)
	}
	return err
}
