package models

import (
	"cmp"
	"time"

	"github.com/shopspring/decimal"
	"gorm.io/gorm"
)

// RunState is whether a run is open and, if not, why it ended.
type RunState string

const (
	RunOpen      RunState = "open"
	RunSucceeded RunState = "succeeded"
	RunFailed    RunState = "failed"
	RunCancelled RunState = "cancelled"
	RunExpired   RunState = "expired" // its deadline passed
	RunIdle      RunState = "idle"    // an implicit run that saw no call for a while
)

// Run is one task of one actor.
type Run struct {
	Workspace string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	Actor
	CredentialID   string
	Implicit       bool
	State          RunState `use:"changing"`
	CreatedAt      time.Time
	ActiveAt       time.Time  `use:"changing"`
	DeadlineAt     *time.Time `use:"changing"`
	PausedAt       *time.Time `use:"changing"` // since when the deadline has stood still, waiting for a person
	EndedAt        *time.Time `use:"changing"`
	OpenOperations int        `use:"changing"`
	LastSeq        int64      `use:"changing"` // its latest event that is about no operation

	Terms     `gorm:"-"`
	TermsJSON string `gorm:"column:terms" use:"changing,json"`
	Tally     `gorm:"-"`
	TallyJSON string `gorm:"column:tally" use:"changing,json"`

	Salt            []byte `use:"changing"`
	Intent          []byte `use:"bulky"`
	SuccessCriteria []byte `use:"bulky"`
}

// Terms is a run's contract. It holds no payload.
type Terms struct {
	PolicyVersion  int          `json:"policy_version,omitzero"`
	IntentRevision int          `json:"intent_revision,omitzero"`
	Budget         Budget       `json:"budget,omitzero"`
	Scopes         []string     `json:"scopes,omitempty"` // none: whatever the credential has
	Approvers      []string     `json:"approvers,omitempty"`
	Escalation     []Escalation `json:"escalation,omitempty"`
	Manifest       *Manifest    `json:"manifest,omitzero"`
	EndedBy        string       `json:"ended_by,omitzero"`

	IntentDigest          string `json:"intent_digest,omitzero"`
	SuccessCriteriaDigest string `json:"success_criteria_digest,omitzero"`
	Erased                bool   `json:"erased,omitzero"`
}

// Budget is what a run may use. A nil field is unlimited.
type Budget struct {
	ToolCalls  *int64           `json:"tool_calls,omitzero"`
	Attempts   *int64           `json:"attempts,omitzero"`
	ModelCalls *int64           `json:"model_calls,omitzero"`
	Tokens     *int64           `json:"tokens,omitzero"`
	Spend      *decimal.Decimal `json:"spend,omitzero"`
}

type Usage struct {
	ToolCalls  int64           `json:"tool_calls,omitzero"`
	Attempts   int64           `json:"attempts,omitzero"`
	ModelCalls int64           `json:"model_calls,omitzero"`
	Tokens     int64           `json:"tokens,omitzero"`
	Spend      decimal.Decimal `json:"spend,omitzero"`
}

// Tally counts what a run has done.
type Tally struct {
	Operations int64 `json:"operations,omitzero"`
	Waiting    int   `json:"waiting,omitzero"`
	Used       Usage `json:"used,omitzero"`
	// Obliged says that it has stored an obligation, which it may still owe.
	Obliged bool `json:"obliged,omitzero"`
}

// Escalation is one step of a run's escalation path.
type Escalation struct {
	AfterSeconds int64    `json:"after_seconds"`
	To           []string `json:"to"`
}

// Manifest is what an agent declared about itself when a run began. It grants nothing.
type Manifest struct {
	ID           string   `json:"id"`
	Version      string   `json:"version,omitzero"`
	Digest       string   `json:"digest"`
	Capabilities []string `json:"capabilities,omitempty"`
	Servers      []string `json:"servers,omitempty"`
}

// Encode fills the JSON columns from the fields that they hold.
func (r *Run) Encode() (err error) {
	r.TermsJSON, err = encodeText(&r.Terms)
	if err != nil {
		return err
	}
	return r.EncodeTally()
}

// EncodeTally encodes the part that changes without an event about the run.
func (r *Run) EncodeTally() (err error) {
	r.TallyJSON, err = encodeText(&r.Tally)
	return err
}

// Decode is the reverse of Encode.
func (r *Run) Decode() error {
	return cmp.Or(decode([]byte(r.TermsJSON), &r.Terms), decode([]byte(r.TallyJSON), &r.Tally))
}

// AfterFind is GORM's hook.
func (r *Run) AfterFind(*gorm.DB) error { return r.Decode() }

// Seal digests the stored contract, for the run's latest event to hold. Counts and clocks follow from other events.
func (r *Run) Seal() []byte {
	return fields(nil).text(r.Workspace, r.ID, r.Agent, r.Member, r.CredentialID, string(r.State), r.TermsJSON).
		time(&r.CreatedAt).time(r.EndedAt).number(r.LastSeq).sum()
}

func FindRun(db *gorm.DB, workspace, id string) (*Run, error) { return byID[Run](db, workspace, id) }

// OpenRunsOf lists an actor's open runs, newest first.
func OpenRunsOf(db *gorm.DB, workspace string, actor Actor, limit int) ([]*Run, error) {
	return all[Run](db.Where("workspace = ? AND agent = ? AND member = ? AND ended_at IS NULL", workspace, actor.Agent, actor.Member).
		Order("id DESC").Limit(limit))
}

// LapsedRuns lists the open runs, of any workspace, that are past their deadline or implicit and idle.
func LapsedRuns(db *gorm.DB, idle time.Duration, limit int) (lapsed []Ref, err error) {
	err = db.Table("runs").Where(`ended_at IS NULL AND (deadline_at <= now() AND paused_at IS NULL
		OR implicit AND open_operations = 0 AND active_at <= now() - make_interval(secs => ?))`, idle.Seconds()).
		Select("workspace, id").Limit(limit).Scan(&lapsed).Error
	return lapsed, err
}

// Sentence says why a run in this state ended.
func (s RunState) Sentence() string { return runEndings[s] }

var runEndings = map[RunState]string{
	RunSucceeded: "the agent finished it as a success",
	RunFailed:    "the agent finished it as a failure",
	RunCancelled: "it was cancelled",
	RunExpired:   "its deadline passed",
	RunIdle:      "it saw no call for 30 minutes",
}
