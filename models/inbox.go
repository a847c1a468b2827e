package models

import (
	"time"

	"gorm.io/gorm"

	"countersign/internal/api"
)

// Inbox selects the open operations that want a person.
type Inbox struct {
	Reader      Reader
	SettlesAll  bool // the reader is an owner
	Mine        bool // only what the reader can decide
	Agent, Tool string
	ByRun       bool
}

func (i Inbox) in(db *gorm.DB, state api.State) *gorm.DB {
	db = OpenIn(i.Reader.Operations(db), state)
	if state == api.Prepared { // the others needed nobody
		db = db.Where("cardinality(grantors) > 0")
	}
	if i.Agent != "" {
		db = db.Where("agent = ?", i.Agent)
	}
	if i.Tool != "" {
		db = db.Where("tool = ?", i.Tool)
	}
	switch email := i.Reader.Email; {
	case !i.Mine, state == api.Unknown && i.SettlesAll:
		return db
	case state == api.Blocked:
		return db.Where("? = ANY (grantors) "+
			"AND NOT coalesce((course -> 'votes')::jsonb @> jsonb_build_array(jsonb_build_object('member', ?::text)), false)", email, email)
	default:
		return db.Where("? = ANY (grantors) OR scope IN ?", email, i.Reader.Scopes)
	}
}

func (i Inbox) Count(db *gorm.DB, state api.State) (count int64, err error) {
	err = i.in(db, state).Count(&count).Error
	return count, err
}

// List reads abridged copies of the operations in one state that follow an id, oldest first, so that a new one moves no other.
func (i Inbox) List(db *gorm.DB, state api.State, after string, limit int) ([]*Operation, error) {
	order, query := "id", i.in(db, state)
	if i.ByRun {
		order = "run_id, id"
	}
	if after != "" {
		query = query.Where("("+order+") > (SELECT "+order+" FROM operations WHERE workspace = ? AND id = ?)", i.Reader.Workspace, after)
	}
	return AbridgedOperations(query.Order(order).Limit(limit))
}

// OpenTools names the tools of the operations that wait or are unknown.
func (r Reader) OpenTools(db *gorm.DB, limit int) (tools []string, err error) {
	err = OpenIn(r.Operations(db), api.Blocked, api.Prepared, api.Unknown).Distinct().Order("tool").Limit(limit).Pluck("tool", &tools).Error
	return tools, err
}

// Corrections lists the late successes, since a time, of operations that had been marked failed.
func Corrections(db *gorm.DB, workspace string, since time.Time, limit int) ([]*Event, error) {
	return all[Event](db.Omit("payload").Where("workspace = ? AND at > ?", workspace, since).
		Where(`kind = 'confirmed' AND strpos(detail::text, '"settlement":"correction"') > 0`). // as the index has it
		Order("seq DESC").Limit(limit))
}

// CountToolsAwaitingOwner counts the new and changed tools of some servers.
func CountToolsAwaitingOwner(db *gorm.DB, workspace string, servers []string) (count int64, err error) {
	err = db.Model(&ToolDefinition{}).Where("workspace = ? AND server IN ?", workspace, servers).
		Where(awaitsOwner).Count(&count).Error
	return count, err
}
