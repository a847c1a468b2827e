package operations

import (
	"context"
	"slices"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/models"
)

// findFor checks the agent's token, and reads an operation that it reaches.
func (s *Service) findFor(ctx context.Context, agent authority.Agent, id string) (*models.Operation, authority.Bearer, error) {
	who, err := s.authority.Check(ctx, agent)
	if err != nil {
		return nil, who, err
	}
	op, err := models.FindOperation(s.db.Read(ctx), who.Workspace, id)
	if err == nil && !who.Reaches(op) {
		return nil, who, models.ErrNotFound
	}
	return op, who, err
}

func (tx transaction) operationOf(who authority.Bearer, id string) (*models.Operation, error) {
	op, err := tx.Operation(id)
	if err == nil && !who.Reaches(op) {
		return nil, models.ErrNotFound
	}
	return op, err
}

// Operation reads an operation that the person may read.
func (s *Service) Operation(ctx context.Context, person authority.Person, id string) (*models.Operation, error) {
	access, err := s.authority.Access(ctx, person)
	if err != nil {
		return nil, err
	}
	return access.Reader.FindOperation(s.db.Read(ctx), id)
}

// Task is an operation with the times that a poller is told.
type Task struct {
	*api.Answer
	CreatedAt, UpdatedAt time.Time
}

// Task reads an operation without waiting. Its answer may be shared, as Wait's is.
func (s *Service) Task(ctx context.Context, agent authority.Agent, id string) (*Task, error) {
	lazy, who, err := s.awaitLazy(ctx, agent, id, 0)
	if err != nil {
		return nil, err
	}
	answer, err := s.sharedAnswer(ctx, who, lazy)
	return taskOf(answer, &lazy.Operation), err
}

// AsTask adds the times to an answer that the agent has been given.
func (s *Service) AsTask(ctx context.Context, agent authority.Agent, answer *api.Answer) (*Task, error) {
	lazy, _, err := s.awaitLazy(ctx, agent, answer.ID, 0)
	if err != nil {
		return nil, err
	}
	return taskOf(answer, &lazy.Operation), nil
}

func taskOf(answer *api.Answer, op *models.Operation) *Task {
	changes := []time.Time{op.CreatedAt, op.SentAt}
	for _, vote := range op.Votes {
		changes = append(changes, vote.At)
	}
	if op.EndedAt != nil {
		changes = append(changes, *op.EndedAt)
	}
	return &Task{answer, op.CreatedAt, slices.MaxFunc(changes, time.Time.Compare)}
}
