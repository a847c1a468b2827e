package models

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"
	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/internal/rules/findings"
)

type EventKind string

// Events about an operation. Each that changes its state has the new state in its detail.
const (
	EventProposed      EventKind = "proposed"  // with the decision
	EventReplayed      EventKind = "replayed"  // a retry was answered with this operation
	EventDuplicate     EventKind = "duplicate" // a second request for the same action was refused
	EventKeyReused     EventKind = "key_reused"
	EventLookedUp      EventKind = "looked_up" // Detail.Purpose says why
	EventApproved      EventKind = "approved"  // one vote
	EventRevoked       EventKind = "revoked"   // a grantor took approval back
	EventReopened      EventKind = "reopened"  // a denial no longer holds the same call back
	EventMasked        EventKind = "masked"    // a call of format 1 got a mask that it was due
	EventReassessed    EventKind = "reassessed"
	EventEscalated     EventKind = "escalated"
	EventDelayed       EventKind = "delayed" // approved, but it cannot be sent yet
	EventSent          EventKind = "sent"    // one attempt; for an agent-executed tool, the claim
	EventNeverLeft     EventKind = "never_left"
	EventAnswered      EventKind = "answered" // an answer that settled nothing
	EventCancelTooLate EventKind = "cancel_too_late"
	EventLinked        EventKind = "linked" // Detail.Subject repeats or reverses it, as Detail.Purpose says
	EventUnknown       EventKind = "unknown"
	EventDenied        EventKind = "denied"
	EventExpired       EventKind = "expired"
	EventCancelled     EventKind = "cancelled"
	EventConfirmed     EventKind = "confirmed"
	EventFailed        EventKind = "failed"
)

// Events about an operation that went to a remote agent. A request to cancel ends as confirmed or as too late.
const (
	EventTaskStarted     EventKind = "task_started" // Detail.Subject is the task's id
	EventCancelAsked     EventKind = "cancel_asked"
	EventCancelConfirmed EventKind = "cancel_confirmed"
)

// Events about a run.
const (
	EventRunOpened     EventKind = "run_opened"
	EventIntentRevised EventKind = "intent_revised"
	EventPreflight     EventKind = "preflight"
	EventUsage         EventKind = "usage"
	EventNoteStored    EventKind = "note_stored"
	EventNoteCorrected EventKind = "note_corrected"
	EventNoteDeleted   EventKind = "note_deleted"
	EventRunEnded      EventKind = "run_ended"
)

// Events about the workspace.
const (
	EventPolicyApplied EventKind = "policy_applied"
	EventTokenCreated  EventKind = "token_created"
	EventTokenRevoked  EventKind = "token_revoked"
	EventToolsPinned   EventKind = "tools_pinned"
	EventToolChanged   EventKind = "tool_changed"
	EventToolAccepted  EventKind = "tool_accepted"
	EventRestored      EventKind = "restored" // Detail.Subject is when the backup was made, Detail.Count the operations held
	EventPaused        EventKind = "paused"
	EventResumed       EventKind = "resumed"
	EventGrantCreated  EventKind = "grant_created"
	EventGrantRevoked  EventKind = "grant_revoked"
	EventSignedIn      EventKind = "signed_in"
	EventSignedOut     EventKind = "signed_out"
	EventExported      EventKind = "exported"
	EventErased        EventKind = "erased" // also logged about each operation and run that was erased

	EventReadTokenCreated EventKind = "read_token_created"
	EventReadTokenRevoked EventKind = "read_token_revoked"
)

// System is the author of what Countersign does by itself. Other authors are a member's email, "agent:NAME" and "cli:USER".
const System = "countersign"

// Event is one entry of a workspace's append-only log. Seq counts from 1, without gaps.
type Event struct {
	Workspace   string `gorm:"primaryKey"`
	Seq         int64  `gorm:"primaryKey"`
	PreviousSeq int64
	At          time.Time
	Kind        EventKind
	RunID       string
	OperationID string
	Author      string

	Detail      EventDetail  `gorm:"-"`
	DetailJSON  string       `gorm:"column:detail" use:"json"`
	Payload     EventPayload `gorm:"-"`
	PayloadJSON []byte       `gorm:"column:payload"`
	Salt        []byte

	// Seal is that of the operation, else of the run, as the command left it. Only a command's last event about it has one.
	Seal          []byte
	PayloadDigest []byte
	Hash          []byte // of Leaf, as a leaf of a Merkle tree
}

// EventDetail is the part of an event that is kept for ever. It holds no payload.
type EventDetail struct {
	State          string         `json:"state,omitzero"`
	Decision       Decision       `json:"decision,omitzero"`
	Tool           string         `json:"tool,omitzero"`
	PolicyVersion  int            `json:"policy_version,omitzero"`
	IntentRevision int            `json:"intent_revision,omitzero"`
	ReasonCodes    []string       `json:"reason_codes,omitempty"`
	Rules          []string       `json:"rules,omitempty"`
	Scopes         []string       `json:"scopes,omitempty"`
	Members        []string       `json:"members,omitempty"`
	Agent          string         `json:"agent,omitzero"`
	Subject        string         `json:"subject,omitzero"` // the token, grant, note, server or other operation concerned
	Digest         string         `json:"digest,omitzero"`
	Run            string         `json:"run,omitzero"` // that a token or a grant is bound to
	Until          *time.Time     `json:"until,omitzero"`
	Attempt        int            `json:"attempt,omitzero"`
	Purpose        string         `json:"purpose,omitzero"`
	Finding        string         `json:"finding,omitzero"` // of a look-up
	Settlement     api.Settlement `json:"settlement,omitzero"`
	Micros         int64          `json:"micros,omitzero"` // how long the tool took
	Count          int64          `json:"count,omitzero"`
	Usage          Usage          `json:"usage,omitzero"`
}

// EventPayload is the part of an event that can be erased. Its JSON values are not masked.
type EventPayload struct {
	Note        string             `json:"note,omitzero"`
	Intent      string             `json:"intent,omitzero"`
	Reasons     []string           `json:"reasons,omitempty"`
	Consequence string             `json:"consequence,omitzero"`
	Shown       jsontext.Value     `json:"shown,omitzero"`
	Findings    []findings.Finding `json:"findings,omitempty"` // that a person's page pointed out
	Arguments   jsontext.Value     `json:"arguments,omitzero"` // of a look-up
	Result      jsontext.Value     `json:"result,omitzero"`    // of a look-up, or of an answer that settled nothing
}

// The purposes of look-ups and links, and what a look-up can find.
const (
	ForPrecondition = "precondition"
	ForReadBack     = "read_back"
	ForTask         = "task"
	ForRepeat       = "repeat"
	ForReversal     = "reversal"

	FoundHolds       = "holds"
	FoundBroken      = "does_not_hold"
	FoundLanded      = "landed"
	FoundAbsent      = "absent"
	FoundFinished    = "finished"
	FoundUnfinished  = "unfinished"
	FoundUnreachable = "unreachable"
	FoundError       = "error"
)

// Encode fills the JSON columns, the payload's digest and the hash.
func (e *Event) Encode() (err error) {
	e.DetailJSON, err = encodeText(&e.Detail)
	if err != nil {
		return err
	}
	e.PayloadJSON, err = encode(&e.Payload)
	if err != nil {
		return err
	}
	if e.PayloadJSON != nil {
		e.Salt = NewSalt()
		e.PayloadDigest = e.DigestPayload()
	}
	hash := tlog.RecordHash(e.Leaf())
	e.Hash = hash[:]
	return nil
}

// DigestPayload computes what PayloadDigest should be.
func (e *Event) DigestPayload() []byte { return saltedSum(e.Salt, e.PayloadJSON) }

// Leaf is the event as the log's tree holds it: all but its payload.
func (e *Event) Leaf() []byte {
	return make(fields, 0, 256+len(e.DetailJSON)).text(e.Workspace).number(e.Seq).number(e.PreviousSeq).time(&e.At).
		text(string(e.Kind), e.RunID, e.OperationID, e.Author, e.DetailJSON, string(e.Seal), string(e.PayloadDigest))
}

// Decode fills Detail and Payload from their columns.
func (e *Event) Decode() error {
	return cmp.Or(decode([]byte(e.DetailJSON), &e.Detail), decode(e.PayloadJSON, &e.Payload))
}

// AfterFind is GORM's hook.
func (e *Event) AfterFind(*gorm.DB) error { return e.Decode() }

// EventLogKeyChanged records that another key signs the log from here on. Detail.Digest is the new verifier key, and
// Detail.Subject one that signed before, if any did. If that one was lost, Detail.Finding is FoundAbsent and the subject
// is only its id.
const EventLogKeyChanged EventKind = "log_key_changed"
