package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"countersign/internal/api/jsonrpc"
	"countersign/internal/api/rawjson"
	"countersign/internal/authority"
	"countersign/internal/operations"
	"countersign/internal/rules/policy"
	"countersign/internal/upstream"
	"countersign/models"
)

// Caller is an agent that stays connected while its request runs.
type Caller struct {
	// Progress and LogLevel say which notices are wanted. Notify takes them, and must not block.
	Progress bool
	LogLevel string
	Notify   func(upstream.Notice)

	// Capabilities are those that the client declared. The server is told of those that are open to the agent.
	Capabilities rawjson.Object
	// Given holds responses that came with the request, for the server's first question, its second, and so on.
	Given []rawjson.Object
	// Ask takes any other question, which Reply then answers on any node. It must not block.
	Ask func(*Question)

	service *Service
	refusal atomic.Pointer[jsonrpc.Error]
}

// NewCaller makes a caller that takes no notices and no questions yet.
func (s *Service) NewCaller() *Caller { return &Caller{service: s} }

// Refused keeps the error for Refusal.
func (c *Caller) Refused(refusal *jsonrpc.Error) { c.refusal.Store(refusal) }

// Refusal is the error with which the server turned the call down, if it did.
func (c *Caller) Refusal() *jsonrpc.Error { return c.refusal.Load() }

// inputFeatures are what a server can ask a client for, by method.
var inputFeatures = map[string]policy.Feature{
	"sampling/createMessage": policy.Sampling, "elicitation/create": policy.Elicitation, "roots/list": policy.Roots,
}

// A conversation carries a server's requests for input to the agent whose request it is running, and the responses back.
type conversation struct {
	service    *Service
	caller     *Caller
	credential *models.Credential
	server     string
	runID      string
	op         *models.Operation // nil for a resource or a prompt
	deadline   time.Time

	rounds     atomic.Int64
	unanswered atomic.Pointer[Used] // the requests that the caller had no way to answer
}

// Attend returns nil unless the server has something to say to the caller.
func (c *Caller) Attend(call operations.Sending) *upstream.Caller {
	if !c.Progress && c.LogLevel == "" && (len(c.Capabilities) == 0 || len(call.Server.Expose) == 0) {
		return nil
	}
	op := *call.Operation
	op.Arguments = call.Arguments
	talk := &conversation{
		service: c.service, caller: c, credential: call.Who.Credential, server: call.Server.Name, runID: op.RunID, op: &op,
		deadline: call.Deadline,
	}
	return talk.upstreamCaller(call.Who)
}

func (c *conversation) upstreamCaller(who authority.Bearer) *upstream.Caller {
	open := c.caller.Capabilities.Where(func(name string) bool {
		feature := policy.Feature(name)
		return feature != policy.Resources && feature != policy.Prompts && opens(who, c.server, feature)
	})
	return &upstream.Caller{
		Progress: c.caller.Progress, LogLevel: c.caller.LogLevel, Notify: c.caller.Notify, Capabilities: open, Ask: c.ask,
	}
}

// ask checks authority twice: before the agent sees the requests, and again before its responses leave.
func (c *conversation) ask(ctx context.Context, requests rawjson.Object) (rawjson.Object, error) {
	ctx, cancel := context.WithDeadlineCause(ctx, c.deadline, errors.New("the agent gave none in time"))
	defer cancel()
	asked, err := c.exchangeOf(requests)
	if err != nil {
		return nil, err
	}
	responses, err := c.gather(ctx, asked, requests)
	if err != nil {
		return nil, err
	}
	given := asked
	given.event.Kind, given.event.Payload = models.EventInputGiven, models.EventPayload{Result: c.masked(responses.Bytes())}
	return responses, c.admit(ctx, given)
}

func (c *conversation) exchangeOf(requests rawjson.Object) (exchange, error) {
	x := exchange{
		server: c.server, runID: c.runID, event: models.Event{
			Kind: models.EventInputAsked, Payload: models.EventPayload{Arguments: requests.Bytes()},
		},
	}
	var methods []string
	for _, request := range requests {
		method := rawjson.Split(request.Value).Text("method")
		feature, known := inputFeatures[method]
		if !known || !c.caller.Capabilities.Has(string(feature)) {
			return x, fmt.Errorf("the agent's client does not take %.100q", method)
		}
		if !slices.Contains(methods, method) {
			methods, x.features = append(methods, method), append(x.features, feature)
		}
	}
	x.event.Detail.Purpose = strings.Join(methods, ", ")
	if c.op != nil {
		x.event.Detail.Tool = c.op.Tool
	}
	x.event.Payload.Arguments = c.masked(x.event.Payload.Arguments)
	return x, nil
}

// masked hides what the call's own mask does. These events are the run's, so whoever reads them knows of no operation.
func (c *conversation) masked(payload []byte) []byte {
	if c.op == nil {
		return payload
	}
	return c.op.Masking().Result(payload, c.op.Arguments)
}

func (c *conversation) gather(ctx context.Context, asked exchange, requests rawjson.Object) (rawjson.Object, error) {
	var given rawjson.Object
	if len(requests) == 0 {
		return nil, c.admit(ctx, asked)
	}
	round := min(int(c.rounds.Add(1))-1, len(c.caller.Given))
	if round < len(c.caller.Given) {
		given = c.caller.Given[round].Where(requests.Has)
	}
	switch {
	case len(outstanding(requests, given)) == 0:
		return given, c.admit(ctx, asked)
	case c.caller.Ask != nil:
		return c.askCaller(ctx, asked, requests, given)
	}
	if err := c.admit(ctx, asked); err != nil {
		return nil, err
	}
	c.unanswered.CompareAndSwap(nil, &Used{Needs: requests, Round: round})
	return nil, errors.New("the agent has gone to fetch it")
}

func outstanding(requests, responses rawjson.Object) rawjson.Object {
	return requests.Where(func(name string) bool { return !responses.Has(name) })
}

// admit checks and records a question or its answer. Input lets a tool's call go on, so that call must still be allowed too.
func (c *conversation) admit(ctx context.Context, x exchange) error {
	s := c.service
	return s.authority.Prepare(ctx, authority.System(c.credential.Workspace), func(now authority.Standing) error {
		credential, err := models.FindCredential(s.db.Read(ctx), c.credential.Workspace, c.credential.ID)
		if err == nil && c.op != nil {
			x.obstacles, err = s.operations.Objections(ctx, now.Auth, c.op)
		}
		if err == nil {
			_, err = s.admit(ctx, authority.Bearer{Credential: credential, Auth: now.Auth}, x)
		}
		return err
	})
}
