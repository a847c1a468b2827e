package rest

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"countersign/handlers/common"
	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/operations"
	"countersign/internal/ops/tracing"
	"countersign/internal/rules/decide"
	"countersign/models"
)

// answerResponses describes the replies that hold an operation's answer, which huma cannot tell from their types.
func answerResponses(root huma.API, reply any) map[string]*huma.Response {
	var meanings map[string]string
	switch reply.(type) {
	case *encodedReply:
		meanings = map[string]string{"200": "OK"}
	case *proposalReply:
		meanings = map[string]string{
			"200": "Confirmed or failed", "202": "Open", "403": "Denied",
			"409": "A duplicate: this is the earlier operation", "422": "Invalid arguments",
		}
	default:
		return nil
	}
	body := func(mediaType string, of reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{mediaType: {Schema: root.OpenAPI().Components.Schemas.Schema(of, true, "")}}
	}
	responses := map[string]*huma.Response{"default": {Description: "Error", Content: body(problemType, reflect.TypeFor[Problem]())}}
	for status, meaning := range meanings {
		responses[status] = &huma.Response{Description: meaning, Content: body("application/json", reflect.TypeFor[api.Answer]())}
	}
	return responses
}

type proposalReply struct {
	Status int
	Body   *api.Answer
}

func replyToProposal(answer *api.Answer, err error) (*proposalReply, error) {
	if err != nil {
		return nil, err
	}
	status := http.StatusOK
	switch {
	case answer.Duplicate:
		status = http.StatusConflict
	case answer.Has(decide.InvalidArguments):
		status = http.StatusUnprocessableEntity
	case answer.State == api.Denied:
		status = http.StatusForbidden
	case !answer.Ended:
		status = http.StatusAccepted
	}
	return &proposalReply{status, answer}, nil
}

type proposeInput struct {
	Keyed
	TraceParent string `header:"Traceparent" doc:"W3C trace context, which is passed on to the tool server."`
	TraceState  string `header:"Tracestate"`
	Body        struct {
		api.Call
		RunID    string `json:"run_id,omitempty" doc:"Left out, the call joins the token's implicit run."`
		Reverses string `json:"reverses,omitempty" doc:"The confirmed operation that this call undoes."`
	}
}

func (a *routes) propose(ctx context.Context, agent authority.Agent, in *proposeInput) (*proposalReply, error) {
	return replyToProposal(a.Operations.Propose(ctx, agent, operations.Proposal{
		Tool: in.Body.Tool, Arguments: in.Body.Arguments, RunID: in.Body.RunID, Reverses: in.Body.Reverses, Key: in.Key,
		Trace: tracing.Context{Parent: in.TraceParent, State: in.TraceState},
	}))
}

type preflightInput struct {
	Body struct {
		Calls  []api.Call `json:"calls"`
		RunID  string     `json:"run_id,omitempty"`
		Intent string     `json:"intent,omitempty" doc:"What the user asked for. It becomes the run's intent."`
	}
}

func (a *routes) preflight(ctx context.Context, agent authority.Agent, in *preflightInput) (*reply[*operations.PlanReport], error) {
	return replyWith(a.Operations.Preflight(ctx, agent, operations.Plan(in.Body)))
}

type pollInput struct {
	Identified
	Wait float64 `query:"wait" minimum:"0" doc:"Seconds to wait until it has ended, turned unknown or can be claimed. At most 50 are waited."`
}

// encodedReply is JSON that huma sends as it is, with no copy.
type encodedReply struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (a *routes) poll(ctx context.Context, agent authority.Agent, in *pollInput) (*encodedReply, error) {
	if math.IsNaN(in.Wait) {
		return nil, invalid("wait must be a number of seconds")
	}
	answer, err := a.Operations.Wait(ctx, agent, in.ID, time.Duration(min(in.Wait, api.MaxWait.Seconds())*float64(time.Second)))
	return replyToPoll(ctx, agent, answer, err)
}

func replyToPoll(ctx context.Context, agent authority.Agent, answer *api.Answer, err error) (*encodedReply, error) {
	if err != nil {
		return nil, err
	}
	body, err := common.Encoded(ctx, agent, answer, "rest", func() ([]byte, error) { return common.Marshal(answer) })
	return &encodedReply{"application/json", body}, err
}

type listInput struct {
	State string `query:"state" enum:"open" doc:"Implied unless a key is given."`
	Key   string `query:"key" doc:"Only the operation that was proposed under this idempotency key."`
	After string `query:"after" doc:"The next_after of the page before."`
}

// OperationList is one page of operations, oldest first.
type OperationList struct {
	Operations []*api.Answer `json:"operations"`
	NextAfter  string        `json:"next_after,omitempty" doc:"Absent on the last page. A page of large operations is short, and may still not be the last."`
}

func (a *routes) listOperations(ctx context.Context, agent authority.Agent, in *listInput) (*reply[OperationList], error) {
	if in.Key != "" {
		answer, err := a.Operations.OperationByKey(ctx, agent, in.Key)
		if errors.Is(err, models.ErrNotFound) || err == nil && in.State != "" && answer.Ended {
			return replyWith(OperationList{Operations: []*api.Answer{}}, nil)
		}
		return replyWith(OperationList{Operations: []*api.Answer{answer}}, err)
	}
	open, next, err := a.Operations.OpenOperations(ctx, agent, in.After)
	return replyWith(OperationList{open, next}, err)
}

// emptyInput takes no body but an empty object, so that an unknown key is refused.
type emptyInput struct {
	Identified
	Keyed
	Body *struct{}
}

func (a *routes) withdraw(ctx context.Context, agent authority.Agent, in *emptyInput) (*encodedReply, error) {
	answer, err := a.Operations.Withdraw(ctx, agent, in.ID)
	return replyToPoll(ctx, agent, answer, err)
}

func (a *routes) claim(ctx context.Context, agent authority.Agent, in *emptyInput) (*reply[*api.Answer], error) {
	return replyWith(a.Operations.Claim(ctx, agent, in.ID, in.Key))
}

type repeatInput struct {
	Identified
	Keyed
	Body *struct {
		RunID string `json:"run_id,omitempty"`
	}
}

func (a *routes) repeat(ctx context.Context, agent authority.Agent, in *repeatInput) (*proposalReply, error) {
	return replyToProposal(a.Operations.Repeat(ctx, agent, in.ID, orZero(in.Body).RunID, in.Key))
}

type reportInput struct {
	Identified
	Body struct {
		Outcome api.State       `json:"outcome" enum:"confirmed,failed"`
		Result  json.RawMessage `json:"result,omitempty" doc:"A JSON object, such as an MCP result."`
	}
}

func (a *routes) report(ctx context.Context, agent authority.Agent, in *reportInput) (*reply[*api.Answer], error) {
	if in.Body.Outcome != api.Confirmed && in.Body.Outcome != api.Failed {
		return nil, invalid(`the outcome must be "confirmed" or "failed"`)
	}
	report := operations.Report{Succeeded: in.Body.Outcome == api.Confirmed, Result: in.Body.Result}
	return replyWith(a.Operations.Report(ctx, agent, in.ID, report))
}
