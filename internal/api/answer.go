// Package api holds what the server and its clients share: the answer about an operation, refusals, and limits on requests.
package api

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"countersign/internal/api/spell"
	"countersign/internal/rules/decide"
)

// Answer is an operation as its agent is told of it, by every endpoint.
type Answer struct {
	ID        string          `json:"id"`
	RunID     string          `json:"run_id"`
	State     State           `json:"state" enum:"blocked,prepared,sent,unknown,denied,expired,cancelled,confirmed,failed"`
	Ended     bool            `json:"ended"`
	EndedAt   *time.Time      `json:"ended_at,omitempty"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitempty" doc:"Exactly what is or would be sent."`

	AbridgedFrom int `json:"abridged_from,omitempty" doc:"The size in bytes of arguments that were too long to keep whole for a call that was never sent."`

	StopReason       string   `json:"stop_reason,omitempty"`
	ReasonCodes      []string `json:"reason_codes"`
	Reasons          []string `json:"reasons"`
	MissingScopes    []string `json:"missing_scopes"`
	EligibleGrantors []string `json:"eligible_grantors"`
	ApprovalsNeeded  int      `json:"approvals_needed"`
	Approvals        int      `json:"approvals"`

	Target      string    `json:"target,omitempty"`
	Consequence string    `json:"consequence"`
	URL         string    `json:"url" doc:"The operation's page in the console."`
	ExpiresAt   time.Time `json:"expires_at"`
	Replayed    bool      `json:"replayed" doc:"The request was a retry, and this is the operation that it retried."`
	Duplicate   bool      `json:"duplicate" doc:"The request was refused as a second one for the same action, and this is the earlier operation."`
	Claimable   bool      `json:"claimable,omitempty" doc:"The agent runs this tool itself, and may now claim the call."`

	Result     json.RawMessage `json:"result,omitempty" doc:"The tool's MCP result."`
	ResultCut  bool            `json:"result_cut,omitempty"`
	Settlement Settlement      `json:"settlement,omitempty" doc:"How the outcome is known."`
	Note       string          `json:"note,omitempty" doc:"By the person who denied, did or settled it."`

	Task       string `json:"task_id,omitempty" doc:"A remote agent's id for the work."`
	Cancelling string `json:"cancelling,omitempty" enum:"cancel_asked,cancel_confirmed,cancel_too_late" doc:"How far a request to cancel that task has come."`

	Reversal   *Reversal `json:"reversal,omitempty" doc:"The call that would undo this one."`
	Reverses   string    `json:"reverses,omitempty"`
	ReversedBy []string  `json:"reversed_by,omitempty"`
	Repeats    string    `json:"repeats,omitempty"`
	RepeatedBy string    `json:"repeated_by,omitempty"`
	ReopenedBy string    `json:"reopened_by,omitempty" doc:"The member who lifted this denial. The same call can be proposed again."`

	Next string `json:"next" doc:"What the agent should do now."`
}

// Call is one tool call.
type Call struct {
	Tool      string          `json:"tool" example:"billing.cancel_plan"`
	Arguments json.RawMessage `json:"arguments,omitempty" doc:"A JSON object. It is stored and sent exactly as given."`
}

// Reversal is a proposal that would undo a confirmed operation.
type Reversal struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Reverses  string          `json:"reverses"`
}

// Has reports whether one of the answer's reasons has this code.
func (a *Answer) Has(code decide.Code) bool { return code.In(a.ReasonCodes) }

// Size is the bytes of the parts of an answer that can be large.
func (a *Answer) Size() int {
	size := len(a.Arguments) + len(a.Result) + len(a.Target) + len(a.Consequence)
	for _, reason := range a.Reasons {
		size += len(reason)
	}
	if a.Reversal != nil {
		size += len(a.Reversal.Arguments)
	}
	return size
}

var headlines = map[State]string{
	Blocked:   "is blocked and has not been sent. It waits for a person's approval",
	Prepared:  "is permitted and has not been sent yet",
	Sent:      "has been sent and has no outcome yet",
	Unknown:   "was sent, and its outcome is unknown",
	Denied:    "was denied, and nothing was sent",
	Expired:   "expired, and nothing was sent",
	Cancelled: "was cancelled, and nothing was sent",
	Confirmed: "is confirmed",
	Failed:    "failed",
}

// Explanation says in text, for a model, what happened and what to do.
func (a *Answer) Explanation() string {
	var text strings.Builder
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "\n%s: %s", label, spell.Out(value))
		}
	}
	if a.Duplicate {
		text.WriteString("Duplicate: this request was not sent, because an earlier operation is the same action. ")
	} else if a.Replayed {
		text.WriteString("Replayed: this request is a retry of an earlier operation, and was not sent again. ")
	}
	fmt.Fprintf(&text, "The call of %s %s", a.Tool, headlines[a.State])
	if a.Settlement != "" {
		text.WriteString(", " + a.Settlement.Sentence())
	}
	text.WriteString(".")
	line("Stop reason", a.StopReason)
	line("Reasons", strings.Join(a.Reasons, "; "))
	line("Can grant", strings.Join(a.EligibleGrantors, ", "))
	line("Operation", a.ID)
	line("Link", a.URL)
	line("Next", a.Next)
	return text.String()
}

// OrEmpty keeps a list from being written as null.
func OrEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
