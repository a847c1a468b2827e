package mcp

import (
	_ "embed"
	"errors"
	"time"

	"countersign/handlers/common"
	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/api/strictjson"
	"countersign/internal/operations"
	"countersign/models"
)

// defaultWait is short, so that a model which polls stays free to tell its user what is going on.
const defaultWait = 4 * time.Second

//go:embed builtins.json
var builtinsJSON []byte

var builtinDefinitions = rawjson.Elements(builtinsJSON)

// A builtin is one of Countersign's own tools. The proposal holds its arguments and its run.
type builtin func(*exchange, operations.Proposal) (rawjson.Object, error)

var builtins = map[string]builtin{
	"countersign_preflight": (*exchange).preflight,
	"countersign_wait":      (*exchange).wait,
	"countersign_withdraw":  (*exchange).withdraw,
	"countersign_repeat":    (*exchange).repeat,
}

// callBuiltin answers a mistake that a model can correct with a result, since a model may not be shown errors.
func (x *exchange) callBuiltin(call builtin, p operations.Proposal) (rawjson.Object, error) {
	result, err := call(x, p)
	refusal, refused := errors.AsType[*api.Refusal](err)
	if refused && (refusal.Kind == api.Invalid || refusal.Kind == api.Conflict) || errors.Is(err, models.ErrNotFound) {
		return withText(nil, "Nothing was done: "+common.Explain(x.ctx, err).Message+".").With("isError", isTrue), nil
	}
	return result, err
}

func invalid(message string) error {
	return &api.Refusal{Kind: api.Invalid, Code: "invalid_arguments", Message: message}
}

func decodeArguments[T any](p operations.Proposal) (arguments T, err error) {
	if p.Arguments != nil {
		if err := strictjson.Decode(p.Arguments, &arguments); err != nil {
			return arguments, invalid(err.Error())
		}
	}
	return arguments, nil
}

func operationID(p operations.Proposal) (string, error) {
	arguments, err := decodeArguments[struct {
		ID string `json:"id"`
	}](p)
	if err == nil && arguments.ID == "" {
		err = invalid("id is missing")
	}
	return arguments.ID, err
}

func structured[T any](value *T, err error) (rawjson.Object, error) {
	if err != nil {
		return nil, err
	}
	encoded := encode(value)
	return withText(nil, string(encoded)).With("structuredContent", encoded), nil
}

func (x *exchange) preflight(p operations.Proposal) (rawjson.Object, error) {
	arguments, err := decodeArguments[struct {
		Calls  []api.Call `json:"calls"`
		Intent string     `json:"intent"`
	}](p)
	if err != nil {
		return nil, err
	}
	if err := operations.CheckPlanSize(len(arguments.Calls)); err != nil {
		return nil, err
	}
	for i, call := range arguments.Calls {
		arguments.Calls[i].Tool, err = x.fullName(call.Tool)
		if err != nil {
			return nil, err
		}
	}
	plan := operations.Plan{Calls: arguments.Calls, RunID: p.RunID, Intent: arguments.Intent}
	return structured(x.Operations.Preflight(x.ctx, x.agent, plan))
}

func (x *exchange) wait(p operations.Proposal) (rawjson.Object, error) {
	arguments, err := decodeArguments[struct {
		ID      string   `json:"id"`
		Seconds *float64 `json:"seconds"`
		After   string   `json:"after"`
	}](p)
	wait := defaultWait
	switch {
	case err != nil:
		return nil, err
	case arguments.ID == "":
		return structured(x.Runs.Resume(x.ctx, x.agent, p.RunID, arguments.After))
	case arguments.After != "":
		return nil, invalid("after goes on with a list of where you stand, so it cannot be given with an id")
	case arguments.Seconds != nil && *arguments.Seconds < 0:
		return nil, invalid("seconds cannot be negative")
	case arguments.Seconds != nil:
		wait = time.Duration(min(*arguments.Seconds, api.MaxWait.Seconds()) * float64(time.Second))
	}
	answer, err := x.Operations.Wait(x.ctx, x.agent, arguments.ID, wait)
	if err != nil {
		return nil, err
	}
	return x.shareResult(answer, "wait", func() rawjson.Object { return x.resultOf(answer) })
}

func (x *exchange) withdraw(p operations.Proposal) (rawjson.Object, error) {
	id, err := operationID(p)
	if err != nil {
		return nil, err
	}
	answer, err := x.Operations.Withdraw(x.ctx, x.agent, id)
	if err != nil {
		return nil, err
	}
	return x.shareResult(answer, "withdraw", func() rawjson.Object {
		return withOperation(withText(nil, answer.Explanation()), encode(answer))
	})
}

func (x *exchange) repeat(p operations.Proposal) (rawjson.Object, error) {
	id, err := operationID(p)
	if err != nil {
		return nil, err
	}
	answer, err := x.Operations.Repeat(x.ctx, x.agent, id, p.RunID, p.Key)
	if err != nil {
		return nil, err
	}
	return x.answerOrTask(answer)
}
