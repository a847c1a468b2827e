// Package rest is the JSON API under /api/v1. It describes itself at /api/v1/openapi.json.
package rest

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"

	"countersign/handlers/common"
	"countersign/internal/api/strictjson"
	"countersign/internal/audit"
	"countersign/internal/authority"
	"countersign/internal/node/boundary"
	"countersign/models"
)

const prefix = "/api/v1"

type routes struct {
	*boundary.Boundary
	history *audit.Service
}

func Mount(e *echo.Echo, b *boundary.Boundary, history *audit.Service) {
	root, a := humaecho.NewV4(e, config()), &routes{b, history}

	agents := group[authority.Agent]{api: root, authenticate: b.Authority.Authenticate}
	add(agents, "POST /preflight", "preflight", "Judge each call of a plan, sending nothing and asking nobody", a.preflight)
	add(agents, "POST /operations", "propose", "Propose a tool call", a.propose)
	add(agents, "GET /operations", "list-operations", "List the actor's open operations, or find one by its key", a.listOperations)
	add(agents, "GET /operations/{id}", "poll", "Read an operation, or wait for it", a.poll)
	add(agents, "POST /operations/{id}/cancel", "withdraw",
		"Withdraw an operation that has not been sent, or ask a remote agent to cancel it", a.withdraw)
	add(agents, "POST /operations/{id}/repeat", "repeat", "Ask to do a confirmed operation again, on purpose", a.repeat)
	add(agents, "POST /operations/{id}/claim", "claim", "Take an agent-executed call, once", a.claim)
	add(agents, "POST /operations/{id}/report", "report", "Report the outcome of a claimed call", a.report)

	add(agents, "POST /runs", "open-run", "Open a run", a.openRun)
	add(agents, "GET /runs/{id}", "read-run", "Read a run", a.readRun)
	add(agents, "GET /runs/{id}/resume", "resume", "Learn where a run stands, after losing memory of it", a.resume)
	add(agents, "POST /runs/{id}/intent", "revise-intent", "Revise the intent, which voids unspent approvals", a.reviseIntent)
	add(agents, "POST /runs/{id}/usage", "charge-usage", "Charge model use to the run's budget", a.chargeUsage)
	add(agents, "POST /runs/{id}/finish", "finish-run", "Finish a run, cancelling what it has not sent", a.finishRun)
	add(agents, "POST /runs/{id}/cancel", "cancel-run", "Cancel a run and what it has not sent", a.cancelRun)

	add(agents, "POST /runs/{id}/notes", "store-note", "Store context for the agent's own later use", a.storeNote)
	add(agents, "GET /runs/{id}/notes", "list-notes", "List the notes that a run sees", a.listNotes)
	add(agents, "PATCH /notes/{id}", "correct-note", "Correct a note, or mark an obligation as fulfilled", a.correctNote)
	add(agents, "DELETE /notes/{id}", "delete-note", "Delete a note for good", a.deleteNote)

	add(agents, "POST /credentials", "delegate", "Make a narrower, shorter-lived token for a sub-agent", a.delegate)
	add(agents, "DELETE /credentials/{id}", "revoke-delegated", "Revoke a token that was delegated from this one", a.revokeDelegated)

	readers := group[models.Reader]{root, history.Authenticate, "Takes a read-only token, not an agent's. Secrets are masked."}
	add(readers, "GET /audit/operations", "search-operations", "Search the history, newest first", a.searchOperations)
	add(readers, "GET /audit/runs", "search-runs", "Search for runs, newest match first", a.searchRuns)
	add(readers, "GET /audit/events", "follow-events", "Follow the log, without a gap", a.followEvents)
	add(readers, "GET /audit/checkpoint", "read-checkpoint", "Read the latest signed checkpoint", a.readCheckpoint)

	e.RouteNotFound("/api/*", func(c echo.Context) error {
		const message = "there is no such endpoint; " + prefix + "/openapi.json lists them"
		return WriteProblem(c, common.Failure{Status: http.StatusNotFound, Code: "not_found", Message: message})
	})
}

func config() huma.Config {
	c := huma.DefaultConfig("Countersign", "1")
	c.Info.Description = "Propose tool calls, poll for their outcome, and manage runs. " +
		"Every POST is safe to retry under an Idempotency-Key."
	c.OpenAPIPath, c.DocsPath, c.SchemasPath, c.CreateHooks = prefix+"/openapi", "", "", nil // its docs page loads from a CDN
	c.OnAddOperation = append(c.OnAddOperation, func(_ *huma.OpenAPI, op *huma.Operation) {
		op.BodyReadTimeout = 0 // the server has its own
	})
	c.RejectUnknownQueryParameters = true
	c.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	c.Security = []map[string][]string{{"token": {}}}
	format := huma.Format{Marshal: common.Encode, Unmarshal: strictjson.Decode[any]}
	// The form type is what curl sends unless told otherwise.
	c.Formats = map[string]huma.Format{"application/json": format, "json": format, echo.MIMEApplicationForm: format}
	return c
}

// A group is the endpoints that take one kind of token.
type group[Caller any] struct {
	api          huma.API
	authenticate func(ctx context.Context, token string) (Caller, error)
	description  string
}

type callerKey struct{}

// checkToken runs before the body is read.
func (g group[Caller]) checkToken(ctx huma.Context, next func(huma.Context)) {
	caller, err := g.authenticate(ctx.Context(), common.BearerToken(ctx.Header(echo.HeaderAuthorization)))
	if err != nil {
		writeProblem(ctx, err)
		return
	}
	next(huma.WithValue(ctx, callerKey{}, caller))
}

// add adds an endpoint at a route such as "GET /runs". Bodies are checked as they are decoded and where they are used,
// since huma's own check would read every number as a float.
func add[Caller, In, Out any](g group[Caller], route, id, summary string, handle func(context.Context, Caller, *In) (*Out, error)) {
	method, path, _ := strings.Cut(route, " ")
	op := huma.Operation{
		Method: method, Path: prefix + path, OperationID: id, Summary: summary, Description: g.description,
		SkipValidateBody: true, MaxBodyBytes: common.MaxBody, Middlewares: huma.Middlewares{g.checkToken},
		Responses: answerResponses(g.api, new(Out)),
	}
	huma.Register(g.api, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, ctx.Value(callerKey{}).(Caller), in)
		if err != nil {
			return nil, problemOf(ctx, err)
		}
		return out, nil
	})
}

// reply is a response with a body.
type reply[T any] struct{ Body T }

func replyWith[T any](body T, err error) (*reply[T], error) { return &reply[T]{body}, err }

// Keyed is a request that can be retried safely. It and Identified are exported so that huma can fill them in.
type Keyed struct {
	Key string `header:"Idempotency-Key" doc:"Sending the same request again under this key has no second effect."`
}

// Identified is a request about one record.
type Identified struct {
	ID string `path:"id"`
}

// pageInput is a request for a page of what belongs to one record.
type pageInput struct {
	Identified
	After string `query:"after" doc:"The next_after of the page before."`
}

// orZero reads a body that may have been left out.
func orZero[T any](body *T) T {
	if body == nil {
		return *new(T)
	}
	return *body
}
