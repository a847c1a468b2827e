package relay

import (
	"context"
	"errors"
	"slices"
	"time"

	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/models"
)

const forgetTimeout = 5 * time.Second

// Question is what a server still wants of an agent before it goes on.
type Question struct {
	ID          string
	OperationID string
	Requests    rawjson.Object // each with a method and params, by name
}

// questionOf returns nil once no more is wanted.
func questionOf(row *models.Question) *Question {
	requests := outstanding(rawjson.Split(row.Requests), rawjson.Split(row.Responses))
	if row.Declined || len(requests) == 0 {
		return nil
	}
	return &Question{row.ID, row.OperationID, requests}
}

// askCaller hands a question to the caller and waits for the responses. It is a row, since they may come to another node.
func (c *conversation) askCaller(ctx context.Context, asked exchange, requests, given rawjson.Object) (rawjson.Object, error) {
	row := &models.Question{
		Workspace: c.credential.Workspace, ID: models.NewID("ask"), Actor: c.credential.Actor, CredentialID: c.credential.ID,
		Server: c.server, Requests: requests.Bytes(), Responses: given.Bytes(), ExpiresAt: c.deadline,
	}
	if c.op != nil {
		row.OperationID = c.op.ID
	}
	changed, stop := c.service.ledger.Watch(row.Workspace, row.ID)
	defer stop()
	defer c.service.deleteQuestion(row)
	asked.then = func(tx authority.Tx) error { return tx.DB().Create(row).Error }
	if err := c.admit(ctx, asked); err != nil {
		return nil, err
	}
	c.caller.Ask(questionOf(row))
	for {
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-c.service.life.Draining.Done():
			return nil, errors.New("this node stopped before the agent gave it")
		}
		switch now, err := models.FindQuestion(c.service.db.Read(ctx), row.Workspace, row.ID); {
		case err != nil:
			return nil, errors.New("the agent's response could not be read")
		case now.Declined:
			return nil, errors.New("the agent's client declined")
		case questionOf(now) == nil:
			return rawjson.Split(now.Responses), nil
		}
	}
}

func (s *Service) deleteQuestion(row *models.Question) {
	ctx, cancel := context.WithTimeout(s.life.Alive, forgetTimeout)
	defer cancel()
	jobs.Warn("deleting a question", s.db.Read(ctx).Delete(row).Error)
}

// Reply answers some of a question's requests, each once. A response that is null declines the whole question.
// It reports whether any response was still wanted.
func (s *Service) Reply(ctx context.Context, agent authority.Agent, id string, responses rawjson.Object) (wanted bool, err error) {
	err = s.authority.Commit(ctx, agent, ledger.Needs{}, func(tx authority.Tx) error {
		row, err := models.FindQuestion(tx.DB(), tx.Bearer.Workspace, id)
		wanted = false
		if errors.Is(err, models.ErrNotFound) || err == nil && !mayAnswer(tx.Bearer, row) {
			return nil
		} else if err != nil {
			return err
		}
		fresh := responses.Where(questionOf(row).Requests.Has)
		wanted = len(fresh) > 0
		if !wanted {
			return nil
		}
		row.Declined = slices.ContainsFunc(fresh, func(response rawjson.Member) bool { return response.Value.Kind() != '{' })
		row.Responses = slices.Concat(rawjson.Split(row.Responses), fresh).Bytes()
		tx.Announce(row.ID)
		return tx.DB().Save(row).Error
	})
	return wanted, err
}

// mayAnswer reports whether a question is open, and the credential may see and answer it.
func mayAnswer(who authority.Bearer, row *models.Question) bool {
	question := questionOf(row)
	return question != nil && who.Owns(row.Actor, row.CredentialID) &&
		!slices.ContainsFunc(question.Requests, func(request rawjson.Member) bool {
			return !opens(who, row.Server, inputFeatures[rawjson.Split(request.Value).Text("method")])
		})
}

// Follow waits until a call that was sent has an outcome, or its server has a question, whichever comes first.
func (s *Service) Follow(ctx context.Context, agent authority.Agent, id string) (answer *api.Answer, question *Question, err error) {
	answer, err = s.operations.WaitUnless(ctx, agent, id, func(who authority.Bearer, op *models.Operation) (asked bool, err error) {
		question, err = s.questionFor(ctx, who, op)
		return question != nil, err
	})
	return answer, question, err
}

// questionFor finds the oldest question about a call that the credential may answer, or nil. It reads them one at a time.
func (s *Service) questionFor(ctx context.Context, who authority.Bearer, op *models.Operation) (*Question, error) {
	ids, err := models.QuestionsAbout(s.db.Read(ctx), op)
	for _, id := range ids {
		row, err := models.FindQuestion(s.db.Read(ctx), op.Workspace, id)
		if errors.Is(err, models.ErrNotFound) { // it has just been answered
			continue
		} else if err != nil {
			return nil, err
		}
		if mayAnswer(who, row) {
			return questionOf(row), nil
		}
	}
	return nil, err
}
