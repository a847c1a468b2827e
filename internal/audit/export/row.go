// Package export writes operations, runs and events for other tools to read, masked and in constant memory.
package export

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api"
	"countersign/internal/audit/records"
	"countersign/internal/rules/masking"
	"countersign/models"
)

// JSON is a stored value, passed on with its exact numbers.
type JSON []byte

// MarshalJSON writes null for a value that is absent or erased.
func (j JSON) MarshalJSON() ([]byte, error) {
	if len(j) == 0 {
		return []byte("null"), nil
	}
	return records.Strict(j), nil
}

// MarshalJSONTo spares an export a copy of each value.
func (j JSON) MarshalJSONTo(enc *jsontext.Encoder) error {
	value, _ := j.MarshalJSON()
	return enc.WriteValue(value)
}

// OperationRow is one row of an export.
type OperationRow struct {
	ID             string          `json:"id"`
	RunID          string          `json:"run_id"`
	CreatedAt      time.Time       `json:"created_at"`
	EndedAt        *time.Time      `json:"ended_at"`
	Agent          string          `json:"agent"`
	ActsFor        string          `json:"acts_for"`
	Via            []string        `json:"via" doc:"For a delegated token, the ids of its chain from the root down."`
	Tool           string          `json:"tool"`
	Action         string          `json:"action"`
	Scope          string          `json:"scope"`
	Target         string          `json:"target"`
	Consequence    string          `json:"consequence"`
	Decision       models.Decision `json:"decision" doc:"The verdict when it was proposed."`
	State          api.State       `json:"state" doc:"Where it stands now."`
	PolicyVersion  int             `json:"policy_version"`
	IntentRevision int             `json:"intent_revision"`
	RunIntent      string          `json:"run_intent" doc:"The run's latest intent, in the agent's own words."`
	Rules          []string        `json:"rules"`
	MissingScopes  []string        `json:"missing_scopes"`
	ReasonCodes    []string        `json:"reason_codes"`
	Reasons        []string        `json:"reasons"`
	Approvers      []string        `json:"approvers"`
	EndedBy        string          `json:"ended_by" doc:"The member who denied it, did it by hand or settled it."`
	Note           string          `json:"note"`
	Settlement     api.Settlement  `json:"settlement"`
	Attempts       int             `json:"attempts"`
	Erased         bool            `json:"erased"`
	Arguments      JSON            `json:"arguments"`
	Shown          JSON            `json:"shown" doc:"The target's state as its grantors saw it."`
	Result         JSON            `json:"result"`
}

// OperationOf masks a stored operation.
func OperationOf(stored *models.Operation, runIntent []byte, run *masking.RunValues) *OperationRow {
	veil := records.VeilOf(stored, run)
	op := veil.Operation(stored)
	row := &OperationRow{
		ID: op.ID, RunID: op.RunID, CreatedAt: op.CreatedAt, EndedAt: op.EndedAt, Agent: op.Agent, ActsFor: op.Member,
		Tool: op.Tool, Action: op.Action, Scope: op.Scope, Target: op.Target, Consequence: op.Consequence,
		Decision: op.Decision, State: op.State, PolicyVersion: op.PolicyVersion, IntentRevision: op.IntentRevision,
		Rules: list(op.Rules), MissingScopes: list(op.MissingScopes), ReasonCodes: list(op.ReasonCodes), Reasons: list(op.Reasons),
		Via: []string{}, Approvers: []string{}, EndedBy: op.EndedBy, Note: op.Note, Settlement: op.Settlement, Attempts: op.Attempts,
		Erased: op.Erased, Arguments: op.Arguments, Shown: JSON(op.Shown), Result: op.Result,
	}
	if !op.Erased {
		row.RunIntent = string(veil.RunText(runIntent))
	}
	for _, link := range op.Via {
		row.Via = append(row.Via, link.ID)
	}
	for _, vote := range op.Votes {
		row.Approvers = append(row.Approvers, vote.Member)
	}
	return row
}

func list(values []string) []string { return append([]string{}, values...) }

// RunRow is a run as a search lists it.
type RunRow struct {
	ID            string          `json:"id"`
	CreatedAt     time.Time       `json:"created_at"`
	EndedAt       *time.Time      `json:"ended_at"`
	Agent         string          `json:"agent"`
	ActsFor       string          `json:"acts_for"`
	State         models.RunState `json:"state"`
	Intent        string          `json:"intent"`
	PolicyVersion int             `json:"policy_version"`
	Operations    int64           `json:"operations"`
	Erased        bool            `json:"erased"`
}

// RunOf describes a run that has been masked.
func RunOf(run *models.Run) *RunRow {
	return &RunRow{
		run.ID, run.CreatedAt, run.EndedAt, run.Agent, run.Member, run.State,
		string(run.Intent), run.PolicyVersion, run.Operations, run.Erased,
	}
}

// EventRow is one entry of the log.
type EventRow struct {
	Seq         int64            `json:"seq"`
	At          time.Time        `json:"at"`
	Kind        models.EventKind `json:"kind"`
	RunID       string           `json:"run_id,omitempty"`
	OperationID string           `json:"operation_id,omitempty"`
	Author      string           `json:"author"`
	Detail      JSON             `json:"detail"`
	Payload     *EventPayload    `json:"payload,omitempty" doc:"Masked. Absent if there was none or it has been erased."`
	Leaf        []byte           `json:"leaf" doc:"The event as the log's Merkle tree holds it."`
}

// EventPayload is the part of an event that can be erased.
type EventPayload struct {
	Note        string   `json:"note,omitempty"`
	Intent      string   `json:"intent,omitempty"`
	Reasons     []string `json:"reasons,omitempty"`
	Consequence string   `json:"consequence,omitempty"`
	Shown       JSON     `json:"shown,omitempty"`
	Arguments   JSON     `json:"arguments,omitempty"`
	Result      JSON     `json:"result,omitempty"`
	Findings    []string `json:"findings,omitempty" doc:"What the page pointed out to the person who decided, each after its level."`
}

// EventOf masks an event with the veil of its operation or run.
func EventOf(e *models.Event, veil *records.Veil) *EventRow {
	event := &EventRow{
		Seq: e.Seq, At: e.At, Kind: e.Kind, RunID: e.RunID, OperationID: e.OperationID,
		Author: e.Author, Detail: JSON(e.DetailJSON), Leaf: e.Leaf(),
	}
	if e.PayloadJSON != nil {
		p := veil.Payload(e)
		event.Payload = &EventPayload{p.Note, p.Intent, p.Reasons, p.Consequence, JSON(p.Shown), JSON(p.Arguments), JSON(p.Result), nil}
		for _, finding := range p.Findings {
			event.Payload.Findings = append(event.Payload.Findings, finding.String())
		}
	}
	return event
}
