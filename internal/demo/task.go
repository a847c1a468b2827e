package demo

import (
	"context"
	"fmt"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/operations"
	"countersign/internal/runs"
	"countersign/models"
)

// stepPatience is how long a scripted step waits for the boundary.
const stepPatience = 30 * time.Second

// task is one scripted agent in one run. After a step fails, the rest do nothing, and err says why.
type task struct {
	*Demo
	ctx    context.Context
	agent  authority.Agent
	run    string
	latest *api.Answer
	err    error
}

func (d *Demo) task(ctx context.Context, agent, member, intent string) *task {
	t := &task{Demo: d, ctx: ctx}
	return t.step(func() error {
		token, err := d.token(ctx, agent, member)
		if err != nil {
			return err
		}
		t.agent, err = d.Authority.Authenticate(ctx, token)
		if err != nil {
			return err
		}
		run, err := d.Runs.OpenRun(ctx, t.agent, runs.Order{Intent: intent, Budget: models.Budget{ToolCalls: new(int64(6))}}, "")
		if err == nil {
			t.run = run.ID
		}
		return err
	})
}

func (t *task) step(do func() error) *task {
	if t.err == nil {
		t.err = do()
	}
	return t
}

func (t *task) call(tool, arguments string) *task {
	return t.step(func() (err error) {
		t.latest, err = t.Operations.Propose(t.ctx, t.agent, operations.Proposal{Tool: tool, Arguments: []byte(arguments), RunID: t.run})
		return err
	})
}

type button func(context.Context, authority.Person, operations.Review) (*models.Operation, error)

// decide plays a grantor who has the action's page open.
func (t *task) decide(email, note string, press button) *task {
	return t.step(func() error {
		person := authority.Member(Workspace, email)
		op, err := t.Operations.Operation(t.ctx, person, t.latest.ID)
		if err == nil {
			_, err = press(t.ctx, person, operations.Review{OperationID: op.ID, Digest: op.Digest, Note: note})
		}
		return err
	})
}

func (t *task) approve(email, note string) *task { return t.decide(email, note, t.Operations.Approve) }

func (t *task) deny(email, note string) *task { return t.decide(email, note, t.Operations.Deny) }

// until waits for the latest call to reach a state.
func (t *task) until(state api.State) *task {
	return t.step(func() (err error) {
		for giveUp := time.Now().Add(stepPatience); time.Now().Before(giveUp); time.Sleep(10 * time.Millisecond) {
			t.latest, err = t.Operations.Wait(t.ctx, t.agent, t.latest.ID, 0)
			if err != nil || t.latest.State == state {
				return err
			}
		}
		return fmt.Errorf("the demo expected %s to be %s. %s", t.latest.Tool, state, t.latest.Explanation())
	})
}

func (t *task) finish(state models.RunState) *task {
	return t.step(func() error {
		_, err := t.Runs.EndRun(t.ctx, t.agent, t.run, state, "")
		return err
	})
}

// follow polls until a person has decided the latest call, as a real agent would, and then ends the run.
func (t *task) follow(tell func(string)) error {
	for t.err == nil && !t.latest.Ended {
		if t.latest.State == api.Unknown {
			time.Sleep(time.Second) // a poll does not wait on an unknown outcome
		}
		t.latest, t.err = t.Operations.Wait(t.ctx, t.agent, t.latest.ID, api.MaxWait)
	}
	if t.err != nil {
		return t.err
	}
	tell(t.latest.Explanation())
	if t.latest.State == api.Confirmed {
		return t.finish(models.RunSucceeded).err
	}
	return t.finish(models.RunFailed).err
}
