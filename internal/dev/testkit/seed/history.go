package seed

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/oklog/ulid/v2"

	"countersign/internal/api"
	"countersign/models"
)

// history writes records as the boundary would have, and keeps those that are not stored yet.
type history struct {
	words
	workspace   models.Workspace
	credentials map[models.Actor]string
	grantors    func(scope string) []string
	entropy     *rand.ChaCha8
	now         time.Time
	err         error

	chunk
}

type chunk struct {
	runs       []*models.Run
	operations []*models.Operation
	events     []*models.Event
}

func (h *history) id(prefix string) string {
	return prefix + "_" + strings.ToLower(ulid.MustNew(ulid.Timestamp(h.now), h.entropy).String())
}

// log appends an event about a run or an operation, whose last event it becomes.
func (h *history) log(last *int64, runID, operationID string, at time.Time, event models.Event) *models.Event {
	h.workspace.Seq++
	event.Workspace, event.Seq, event.PreviousSeq, event.At = h.workspace.Name, h.workspace.Seq, *last, at
	event.RunID, event.OperationID, event.Author = runID, operationID, cmp.Or(event.Author, models.System)
	*last, h.events = event.Seq, append(h.events, &event)
	return &event
}

func (h *history) openRun(t task, intent string) (*models.Run, *models.Event) {
	run := &models.Run{
		Workspace: h.workspace.Name, ID: h.id("run"), Actor: t.actor, CredentialID: h.credentials[t.actor], State: models.RunOpen,
		CreatedAt: h.now, ActiveAt: h.now, Salt: models.NewSalt(), Intent: []byte(intent),
	}
	run.Terms = models.Terms{PolicyVersion: h.workspace.PolicyVersion, IntentRevision: 1}
	run.IntentDigest = models.PayloadDigest(run.Salt, run.Intent)
	return run, h.log(&run.LastSeq, run.ID, "", h.now, models.Event{
		Kind: models.EventRunOpened, Author: "agent:" + run.Agent, Payload: models.EventPayload{Intent: intent},
		Detail: models.EventDetail{PolicyVersion: run.PolicyVersion, IntentRevision: 1},
	})
}

// closeRun ends a run unless something in it is open, and seals it.
func (h *history) closeRun(run *models.Run, last *models.Event) {
	if run.OpenOperations == 0 {
		run.State, run.EndedAt, run.EndedBy = models.RunSucceeded, new(run.ActiveAt), "agent:"+run.Agent
		ended := models.Event{Kind: models.EventRunEnded, Author: run.EndedBy, Detail: models.EventDetail{State: string(run.State)}}
		last = h.log(&run.LastSeq, run.ID, "", run.ActiveAt, ended)
	}
	h.err = cmp.Or(h.err, run.Encode())
	last.Seal, h.runs = run.Seal(), append(h.runs, run)
}

// life is one operation being written.
type life struct {
	*history
	op   *models.Operation
	at   time.Time
	last *models.Event
}

func (l *life) move(to api.State, after time.Duration, event models.Event) {
	l.at = l.at.Add(after).Truncate(time.Microsecond)
	l.op.State = to
	if to.Ended() {
		l.op.EndedAt = new(l.at)
	}
	event.Kind, event.Detail.State = cmp.Or(event.Kind, models.EventKind(to)), string(to)
	l.last = l.log(&l.op.LastSeq, l.op.RunID, l.op.ID, l.at, event)
}

func (h *history) operate(run *models.Run, c call) {
	op := &models.Operation{
		Workspace: run.Workspace, ID: h.id("op"), RunID: run.ID, Actor: run.Actor, CredentialID: run.CredentialID,
		Tool: c.tool, Action: c.action, Scope: c.scope, Arguments: []byte(c.arguments), Salt: models.NewSalt(),
		Decision: models.Allow, CreatedAt: h.now, ExpiresAt: h.now.Add(24 * time.Hour),
		Summary: models.Summary{Target: c.target, Consequence: c.consequence},
	}
	op.Lifecycle = models.Lifecycle{PolicyVersion: run.PolicyVersion, IntentRevision: 1, RunNamed: true}
	op.ArgumentsDigest = models.PayloadDigest(op.Salt, op.Arguments)
	l := &life{history: h, op: op, at: h.now}
	l.propose(c)
	if op.State == api.Blocked {
		l.decide(c)
	}
	if op.State == api.Prepared {
		l.send(c)
	}
	if c.action != "read" {
		fingerprint := sha256.Sum256([]byte(op.ID))
		op.Fingerprint, op.HoldsBack = fingerprint[:], op.State == api.Confirmed || !op.State.Ended()
	}
	h.err = cmp.Or(h.err, op.Encode())
	l.last.Seal, h.operations = op.Seal(), append(h.operations, op)
	tally(run, op)
}

func tally(run *models.Run, op *models.Operation) {
	run.Operations, run.Used.ToolCalls, run.Used.Attempts = run.Operations+1, run.Used.ToolCalls+1, run.Used.Attempts+int64(op.Attempts)
	if op.EndedAt == nil {
		run.OpenOperations++
	} else if op.EndedAt.After(run.ActiveAt) {
		run.ActiveAt = *op.EndedAt
	}
}

func (l *life) propose(c call) {
	op, state := l.op, api.Prepared
	if c.rule != "" {
		op.Rules = []string{c.rule}
	}
	if c.lent {
		op.MissingScopes = []string{c.scope}
	}
	switch {
	case c.forbidden:
		op.Decision, state = models.Deny, api.Denied
		op.ReasonCodes, op.Reasons = []string{"denied_by_rule"}, []string{"Secrets are changed by hand."}
	case c.lent || c.rule != "":
		op.Decision, state, op.Reasons = models.Block, api.Blocked, []string{"missing approval record for " + c.tool}
		op.ApprovalsNeeded, op.Grantors, op.Digest = 1, l.grantors(c.scope), models.PayloadDigest(op.Salt, []byte(op.ID))
	}
	proposed := models.Event{Kind: models.EventProposed, Author: "agent:" + op.Agent, Payload: models.EventPayload{Reasons: op.Reasons}}
	proposed.Detail = models.EventDetail{
		Decision: op.Decision, Tool: op.Tool, PolicyVersion: op.PolicyVersion, IntentRevision: 1,
		Rules: op.Rules, Scopes: op.MissingScopes, Members: op.Grantors,
	}
	l.move(state, 0, proposed)
}

func (l *life) decide(c call) {
	op := l.op
	delay, chance := time.Duration(l.ExpFloat64()*l.ExpFloat64()*float64(10*time.Minute)), l.IntN(100)
	review := models.Event{
		Author: pick(&l.words, op.Grantors), Detail: models.EventDetail{Digest: op.Digest, PolicyVersion: op.PolicyVersion},
		Payload: models.EventPayload{Consequence: op.Consequence, Shown: fmt.Appendf(nil, `{"status":"active","seats":%d}`, 1+l.IntN(200))},
	}
	switch {
	case op.Target == Landmark || c.tool == "mail.send" || chance < 80: // so that one rule is always approved
		op.Reasons, op.Votes = nil, []models.Vote{{Member: review.Author, Digest: op.Digest, At: l.at.Add(delay)}}
		review.Kind = models.EventApproved
		l.move(api.Prepared, delay, review)
	case chance < 94:
		op.EndedBy, op.Note = review.Author, l.sentence()
		review.Payload.Note = op.Note
		l.move(api.Denied, delay, review)
	default:
		l.move(api.Expired, delay, models.Event{})
	}
}

func (l *life) send(c call) {
	op, took := l.op, time.Duration((5+l.ExpFloat64()*120)*float64(time.Millisecond))
	op.Attempts, op.SentAt = 1, l.at
	l.move(api.Sent, 0, models.Event{Detail: models.EventDetail{Attempt: 1}})
	outcome := models.Event{Detail: models.EventDetail{Attempt: 1, Micros: took.Microseconds()}}
	state, chance := api.Confirmed, l.IntN(10_000)
	switch {
	case c.action == "destructive":
	case chance < 3 && c.action == "write":
		l.move(api.Unknown, took, outcome)
		return
	case chance < 200:
		state, c.result, op.ReasonCodes = api.Failed, "The service is busy.", []string{"tool_error"}
	}
	op.Result = fmt.Appendf(nil, `{"content":[{"type":"text","text":%q}],"isError":%t}`, c.result, state == api.Failed)
	op.ResultDigest, op.Settlement, outcome.Detail.Settlement = models.PayloadDigest(op.Salt, op.Result), api.ByAnswer, api.ByAnswer
	l.move(state, took, outcome)
}

func copyInto[R any](ctx context.Context, tx pgx.Tx, table string, columns models.Columns[R], records []*R) error {
	rows := pgx.CopyFromSlice(len(records), func(i int) ([]any, error) { return columns.Fields(records[i]), nil })
	_, err := tx.CopyFrom(ctx, pgx.Identifier{table}, strings.Split(columns.List(""), ", "), rows)
	return err
}

func (c chunk) store(ctx context.Context, tx pgx.Tx) error {
	return cmp.Or(
		copyInto(ctx, tx, "runs", models.ColumnsOf[models.Run](), c.runs),
		copyInto(ctx, tx, "operations", models.OperationColumns, c.operations),
		copyInto(ctx, tx, "events", models.ColumnsOf[models.Event](), c.events))
}
