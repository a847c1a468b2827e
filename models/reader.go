package models

import (
	"slices"
	"time"

	"gorm.io/gorm"

	"countersign/internal/api"
)

// Reader is what one person may read in one workspace.
type Reader struct {
	Workspace string
	All       bool     // an owner or an auditor
	Email     string   // reads what was done for them
	Scopes    []string // reads what they may grant
}

// Sees reports whether the reader may read an operation.
func (r Reader) Sees(op *Operation) bool {
	return op.Workspace == r.Workspace && (r.All || r.Email != "" && op.Member == r.Email || slices.Contains(r.Scopes, op.Scope))
}

// Operations starts a query on the operations that the reader may read.
func (r Reader) Operations(db *gorm.DB) *gorm.DB {
	db = db.Model(&Operation{}).Where("operations.workspace = ?", r.Workspace)
	if r.All {
		return db
	}
	return db.Where("operations.member = ? AND operations.member <> '' OR operations.scope IN ?", r.Email, r.Scopes)
}

// FindOperation reads an operation, if the reader may.
func (r Reader) FindOperation(db *gorm.DB, id string) (*Operation, error) {
	op, err := FindOperation(db, r.Workspace, id)
	if err == nil && !r.Sees(op) {
		return nil, ErrNotFound
	}
	return op, err
}

// FindRun reads a run, if it was done for the reader or they may read one of its operations.
func (r Reader) FindRun(db *gorm.DB, id string) (*Run, error) {
	run, err := FindRun(db, r.Workspace, id)
	if err != nil || r.All || r.Email != "" && run.Member == r.Email {
		return run, err
	}
	if _, err := first[Operation](InRun(r.Operations(db), id).Select("id")); err != nil {
		return nil, err
	}
	return run, nil
}

func (r Reader) credentials(db *gorm.DB) *gorm.DB {
	db = db.Model(&Credential{}).Where("workspace = ?", r.Workspace)
	if r.All {
		return db
	}
	return db.Where("member = ?", r.Email)
}

func newestBefore(db *gorm.DB, id string, limit int) *gorm.DB {
	if id != "" {
		db = db.Where("id < ?", id)
	}
	return db.Order("id DESC").Limit(limit)
}

// TokensOf lists those of an agent's tokens that the reader may know of, before an id, newest first.
func (r Reader) TokensOf(db *gorm.DB, agent, before string, limit int) ([]*Credential, error) {
	return all[Credential](newestBefore(r.credentials(db).Where("agent = ?", agent), before, limit))
}

// TokenTally sums up an agent's tokens.
type TokenTally struct {
	Agent      string
	Active     int64
	LastUsedAt *time.Time
}

// TokenTallies sums up the tokens that the reader may know of, by agent.
func (r Reader) TokenTallies(db *gorm.DB) (map[string]TokenTally, error) {
	var tallies []TokenTally
	err := r.credentials(db).Group("agent").Select(`agent, max(last_used_at) AS last_used_at,
		count(*) FILTER (WHERE revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())) AS active`).Scan(&tallies).Error
	byAgent := map[string]TokenTally{}
	for _, tally := range tallies {
		byAgent[tally.Agent] = tally
	}
	return byAgent, err
}

func HasCredentials(db *gorm.DB, workspace string) (has bool, err error) {
	err = db.Raw("SELECT EXISTS (SELECT FROM credentials WHERE workspace = ?)", workspace).Scan(&has).Error
	return has, err
}

// StandingGrants lists the grants that the reader may know of, before an id, newest first.
func (r Reader) StandingGrants(db *gorm.DB, before string, limit int) ([]*Grant, error) {
	db = db.Where("workspace = ?", r.Workspace)
	if !r.All {
		db = db.Where("member = ? OR scope IN ?", r.Email, r.Scopes)
	}
	return all[Grant](newestBefore(db, before, limit))
}

// PolicyVersionsUpTo lists versions of a workspace's file without their text, newest first.
func PolicyVersionsUpTo(db *gorm.DB, workspace string, version, limit int) ([]*PolicyVersion, error) {
	return all[PolicyVersion](db.Omit("source", "manifests").
		Where("workspace = ? AND version <= ?", workspace, version).Order("version DESC").Limit(limit))
}

// OperationsNamed starts a query on those of some operations that the reader may read, oldest first.
func (r Reader) OperationsNamed(db *gorm.DB, ids []string) *gorm.DB {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !api.ValidID(id) })
	return r.Operations(db).Where("id IN ?", ids).Order("id")
}

// Standings reads them without their payloads.
func (r Reader) Standings(db *gorm.DB, ids []string) ([]*Operation, error) {
	return all[Operation](r.OperationsNamed(db, ids).Omit("arguments", "result", "summary"))
}
