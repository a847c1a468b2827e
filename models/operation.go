package models

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api"
	"countersign/internal/rules/decide"
	"countersign/internal/rules/masking"
)

// Decision is the verdict on an operation when it was proposed.
type Decision string

const (
	Allow Decision = "allow"
	Block Decision = "block"
	Deny  Decision = "deny"
)

// Operation is one proposed tool call and all that happened to it.
type Operation struct {
	Workspace string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	RunID     string
	Actor
	CredentialID string
	Tool         string
	Action       string `use:"changing"` // read, write or destructive; empty if the tool has no entry
	Scope        string `use:"changing"`
	Decision     Decision
	State        api.State `use:"changing"`
	Node         string    `use:"changing"` // the process that made the latest attempt; empty if the agent did
	CreatedAt    time.Time
	ExpiresAt    time.Time  `use:"changing"`
	DueAt        *time.Time `use:"changing"` // when the boundary next has work to do on it
	EndedAt      *time.Time `use:"changing"`
	LastSeq      int64      `use:"changing"` // its latest event

	// HoldsBack is set while a call with one of these fingerprints could be a retry of this one.
	HoldsBack        bool   `use:"changing"`
	Fingerprint      []byte `use:"changing"`
	ExactFingerprint []byte `use:"changing"` // with the incidental arguments, if it has any

	Lifecycle     `gorm:"-"`
	LifecycleJSON string `gorm:"column:course" use:"changing,json"`
	Summary       `gorm:"-"`
	SummaryJSON   []byte `gorm:"column:summary" use:"changing"`

	Salt      []byte `use:"changing"`
	Arguments []byte `use:"bulky"`
	Result    []byte `use:"bulky"`
}

// Lifecycle is what has been decided and done about an operation. It holds no payload.
type Lifecycle struct {
	PolicyVersion  int        `json:"policy_version,omitzero"`
	IntentRevision int        `json:"intent_revision,omitzero"`
	Definition     string     `json:"definition,omitzero"`  // digest of the tool's definition
	Destination    string     `json:"destination,omitzero"` // digest of where its server is, and as whom it is reached
	Digest         string     `json:"digest,omitzero"`      // what an approval covers; set once one is needed
	AgentExecuted  bool       `json:"agent_executed,omitzero"`
	Mask           [][]string `json:"mask,omitempty"`
	ForGrantors    [][]string `json:"for_grantors,omitempty"` // the paths of Mask that its grantors see while it waits
	MaskedLate     bool       `json:"masked_late,omitzero"`   // Mask grew after its summary was written
	HoldsSecret    bool       `json:"holds_secret,omitzero"`  // its arguments have a secret outside Mask
	Via            []Delegate `json:"via,omitempty"`          // for a delegated credential: the chain, from the root down to it
	Keyed          bool       `json:"keyed,omitzero"`
	RunNamed       bool       `json:"run_named,omitzero"`
	Charged        bool       `json:"charged,omitzero"` // counts against a limit

	ReasonCodes     []string  `json:"reason_codes,omitempty"`
	MissingScopes   []string  `json:"missing_scopes,omitempty"` // what the credential lacked, even if it was then lent
	Rules           []string  `json:"rules,omitempty"`
	ApprovalsNeeded int       `json:"approvals_needed,omitzero"`
	Grantors        []string  `json:"grantors,omitempty"`
	EscalatesAt     time.Time `json:"escalates_at,omitzero"`
	Escalations     int       `json:"escalations,omitzero"`
	Tightenings     int       `json:"tightenings,omitzero"` // how often a rule or a missing scope came to apply while it waited
	Votes           []Vote    `json:"votes,omitempty"`
	Revokers        []string  `json:"revokers,omitempty"` // who have taken their own vote back

	Attempts        int            `json:"attempts,omitzero"`
	Resends         int            `json:"resends,omitzero"`
	SentAt          time.Time      `json:"sent_at,omitzero"`
	AttemptDeadline time.Time      `json:"attempt_deadline,omitzero"`
	Checks          int            `json:"checks,omitzero"`    // tries that settled nothing, for backing off
	Answered        api.State      `json:"answered,omitzero"`  // what the tool's answer said, where the read-back disagreed
	NoResend        bool           `json:"no_resend,omitzero"` // it was cancelled too late, or has lost its authority
	Settlement      api.Settlement `json:"settlement,omitzero"`
	EndedBy         string         `json:"ended_by,omitzero"` // the member who denied, did or settled it
	ResultCut       bool           `json:"result_cut,omitzero"`
	AbridgedFrom    int            `json:"abridged_from,omitzero"` // the size of arguments that were not kept whole

	Remote     bool      `json:"remote,omitzero"`     // it went to a remote agent
	Task       string    `json:"task,omitzero"`       // that agent's id for the work
	LentToken  string    `json:"lent_token,omitzero"` // the id of the token that was delegated to it
	Cancelling EventKind `json:"cancelling,omitzero"` // how far a request to cancel the task has come
	Trace      string    `json:"trace,omitzero"`      // the proposal's W3C traceparent

	RestoredFrom time.Time `json:"restored_from,omitzero"` // when the backup was made, if it was open in one that was restored

	Reverses   string   `json:"reverses,omitzero"`
	ReversedBy []string `json:"reversed_by,omitempty"`
	Repeats    string   `json:"repeats,omitzero"`
	RepeatedBy string   `json:"repeated_by,omitzero"` // its latest repeat that reached a grantor
	// Since names what came after the operation that this one repeats, and may have undone it.
	Since string `json:"since,omitzero"`
	// Reopens names the denial of the same call, which ReopenedBy has lifted.
	Reopens    string `json:"reopens,omitzero"`
	Moved      bool   `json:"moved,omitzero"` // the call that it repeats went to another destination
	ReopenedBy string `json:"reopened_by,omitzero"`

	ArgumentsDigest string `json:"arguments_digest,omitzero"`
	SummaryDigest   string `json:"summary_digest,omitzero"`
	ResultDigest    string `json:"result_digest,omitzero"`
	Erased          bool   `json:"erased,omitzero"`
	// ErasedValues says where in its run the values that it hid may still stand.
	ErasedValues *masking.Erased `json:"erased_values,omitzero"`
}

// Summary is the payload that explains an operation to a person. Its texts have blanks for the masked arguments that they name.
type Summary struct {
	Target      string         `json:"target,omitzero"` // first, where the index by target looks for it
	Consequence string         `json:"consequence,omitzero"`
	Link        string         `json:"link,omitzero"` // to the target in its own system
	Reasons     []string       `json:"reasons,omitempty"`
	Shown       jsontext.Value `json:"shown,omitzero"`        // the target's state; for people only, and not masked
	ShownBefore jsontext.Value `json:"shown_before,omitzero"` // the state that earlier votes were cast on
	Note        string         `json:"note,omitzero"`         // by whoever ended it
	Reversal    *Call          `json:"reversal,omitzero"`     // not masked

	// Names that an agent made up are payload too. Decode puts them back in Tool and Via.
	MadeUpTool string   `json:"tool,omitzero"`
	ViaNames   []string `json:"via_names,omitempty"`
}

// Call is a tool call that has not been proposed.
type Call struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	// Mask has the paths at which it passes on a masked value. It is nil if that was not worked out.
	Mask [][]string `json:"mask,omitzero"`
}

// Vote is one grantor's approval of one digest. Votes that fell away remain in the log.
type Vote struct {
	Member  string    `json:"member"`
	Digest  string    `json:"digest"`
	At      time.Time `json:"at"`
	GrantID string    `json:"grant_id,omitzero"` // the standing grant that cast it
}

// VoteBy returns a member's standing vote, or nil.
func (o *Operation) VoteBy(email string) *Vote {
	if i := slices.IndexFunc(o.Votes, func(vote Vote) bool { return vote.Member == email }); i >= 0 {
		return &o.Votes[i]
	}
	return nil
}

// DeniedByPerson reports whether a member ended the operation with a denial.
func (o *Operation) DeniedByPerson() bool { return o.State == api.Denied && o.EndedBy != "" }

// OpenToResend reports whether its record allows another attempt, if its entry has a key for that.
func (o *Operation) OpenToResend(now time.Time) bool {
	return o.State == api.Unknown && !o.AgentExecuted && o.Answered == "" && !o.NoResend && o.Task == "" && now.Before(o.ExpiresAt)
}

// WasMade reports whether an ended operation reached its tool, or was done by hand.
func (o *Operation) WasMade() bool {
	return o.State == api.Confirmed || o.State == api.Failed && !decide.ServerUnavailable.In(o.ReasonCodes)
}

// URL is the address of its page in the console.
func (o *Operation) URL(publicURL string) string {
	return publicURL + "/w/" + o.Workspace + "/operations/" + o.ID
}

// StopReason is the short form of why a call was stopped for want of authority, or empty.
func (o *Operation) StopReason() string {
	if len(o.MissingScopes) == 0 && o.ApprovalsNeeded == 0 || o.Decision == Allow && o.State != api.Blocked {
		return ""
	}
	return "capability present; authority missing"
}

// ClosedAlone says that one person did by hand what several would have had to approve, or is empty.
func (o *Operation) ClosedAlone() string {
	if o.Settlement != api.ByHand || o.ApprovalsNeeded < 2 {
		return ""
	}
	return fmt.Sprintf("%s closed it alone, by hand; sending it would have needed %d approvals", o.EndedBy, o.ApprovalsNeeded)
}

// ConsequenceSentence is the workspace file's sentence about the call or, if it gives none, a plain one.
func (o *Operation) ConsequenceSentence() string {
	switch {
	case o.Consequence != "":
		return o.Consequence
	case o.Action == "read":
		return "Reads through " + o.Tool + "."
	case o.Action == "write":
		return "Makes a change through " + o.Tool + "."
	case o.Action == "destructive":
		return "Makes a destructive change through " + o.Tool + "."
	}
	return "Calls " + o.Tool + "."
}
