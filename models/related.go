package models

import (
	"slices"
	"time"

	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/internal/ops/room"
)

const (
	// toolUseDepth is how many of a workspace's latest operations a summary of use looks through.
	toolUseDepth = 20_000
	// deniedCandidates bounds the denied calls among which the one that an operation follows is looked for.
	deniedCandidates = 20
)

// IdenticalBefore lists earlier operations with the same fingerprint, newest first.
func (r Reader) IdenticalBefore(db *gorm.DB, op *Operation, limit int) ([]*Operation, error) {
	if op.Fingerprint == nil {
		return nil, nil
	}
	// Those that hold a retry back and those that do not each have their own index.
	half := func(condition string) *gorm.DB {
		return r.Operations(db).Select("*").Where(condition).
			Where("fingerprint = ? AND id < ?", op.Fingerprint, op.ID).Order("ended_at DESC").Limit(limit)
	}
	both := db.Table("((?) UNION ALL (?)) AS operations", half("holds_back"), half("NOT holds_back"))
	return AbridgedOperations(both.Order("id DESC").Limit(limit))
}

// OthersInRun lists the latest other operations of an operation's run, oldest first.
func (r Reader) OthersInRun(db *gorm.DB, op *Operation, limit int) ([]*Operation, error) {
	others, err := AbridgedOperations(InRun(r.Operations(db), op.RunID).Where("id <> ?", op.ID).Order("id DESC").Limit(limit))
	slices.Reverse(others)
	return others, err
}

// DeniedBefore finds the denied proposal that an operation probably answers, or nil. It is the actor's, of the same
// tool and from the day before: the latest for the same target or, if it has none, the run's previous call of that tool.
func (r Reader) DeniedBefore(db *gorm.DB, op *Operation) (*Operation, error) {
	denied, err := AbridgedOperations(r.Operations(db).
		Where("state = 'denied' AND agent = ? AND member = ? AND tool = ?", op.Agent, op.Member, op.Tool).
		Where("ended_at BETWEEN ? AND ? AND id < ?", op.CreatedAt.Add(-24*time.Hour), op.CreatedAt, op.ID).
		Order("ended_at DESC").Limit(deniedCandidates))
	if err != nil || len(denied) == 0 {
		return nil, err
	}
	i := slices.IndexFunc(denied, func(earlier *Operation) bool { return op.Target != "" && earlier.Target == op.Target })
	if op.Target == "" {
		var previous []string
		err = InRun(r.Operations(db), op.RunID).Where("tool = ? AND id < ?", op.Tool, op.ID).
			Order("id DESC").Limit(1).Pluck("id", &previous).Error
		i = slices.IndexFunc(denied, func(earlier *Operation) bool { return slices.Contains(previous, earlier.ID) })
	}
	if err != nil || i < 0 {
		return nil, err
	}
	earlier, err := FindLazyOperation(db, op.Workspace, denied[i].ID)
	if err != nil || earlier.Size > PageBytes { // too long to compare
		return nil, err
	}
	return earlier.Read(db, room.Parsed)
}

// ToolUse is how an agent's recent calls of one tool were decided.
type ToolUse struct {
	Tool, Scope              string
	Allowed, Blocked, Denied int64
}

// RecentToolUse sums up an agent's calls among the workspace's latest, the most used tool first.
func (r Reader) RecentToolUse(db *gorm.DB, agent string, limit int) (uses []ToolUse, err error) {
	latest := r.Operations(db).Select("agent, tool, scope, decision").Order("id DESC").Limit(toolUseDepth)
	err = db.Table("(?) AS latest", latest).Where("agent = ?", agent).
		Select(`tool, scope, count(*) FILTER (WHERE decision = 'allow') AS allowed,
			count(*) FILTER (WHERE decision = 'block') AS blocked, count(*) FILTER (WHERE decision = 'deny') AS denied`).
		Group("tool, scope").Order("count(*) DESC, tool").Limit(limit).Scan(&uses).Error
	return uses, err
}

// WriteSinceRepeatAsked names a write to the target of a waiting repeat that came after the repeat was proposed, or gives "".
func WriteSinceRepeatAsked(db *gorm.DB, op *Operation) (id string, err error) {
	if op.Repeats == "" || op.Target == "" || op.State != api.Blocked {
		return "", nil
	}
	return LaterWrite(db, op, op.Target, op.CreatedAt)
}

// Precedents lists the operations that one follows: the call that it repeats, the one that may have undone that, the
// denial that was reopened for it, and a write that has come since it was proposed.
func (r Reader) Precedents(db *gorm.DB, op *Operation, writtenSince string) ([]*Operation, error) {
	if op.Repeats == "" && op.Reopens == "" {
		return nil, nil
	}
	return AbridgedOperations(r.Operations(db).Where("id IN ?", []string{op.Repeats, op.Since, op.Reopens, writtenSince}))
}

// sameTarget repeats the predicate of the index by target.
const sameTarget = `SELECT id FROM operations WHERE workspace = @workspace AND id <> @id AND action <> 'read'
	AND substring(summary FOR 11) = '{"target":"'::bytea AND target_key(summary) = target_key(summary => @summary)`

const laterWriteSQL = `(` + sameTarget + ` AND state = 'confirmed' AND ended_at > @since ORDER BY ended_at DESC LIMIT 1)
	UNION ALL (` + sameTarget + ` AND state = 'unknown' AND ended_at IS NULL AND (course->>'sent_at')::timestamptz > @since LIMIT 1)
	UNION ALL (` + sameTarget + ` AND state = 'sent' AND ended_at IS NULL LIMIT 1)
	UNION ALL (` + sameTarget + ` AND state IN ('blocked', 'prepared') AND strpos(course::text, '"since":') > 0
		AND ended_at IS NULL AND course->>'since' = @id LIMIT 1)
	LIMIT 1`

// LaterWrite names another write to a target that has taken effect since a time, or may have. A repeat that waits because of op
// counts too, since it would undo op. It gives "" if there is none.
// Targets count as one if they differ only in the case of ASCII letters, or after their first 500 bytes.
func LaterWrite(db *gorm.DB, op *Operation, target string, since time.Time) (id string, err error) {
	summary, err := encode(&Summary{Target: target})
	if err != nil || target == "" {
		return "", err
	}
	named := map[string]any{"workspace": op.Workspace, "id": op.ID, "summary": summary, "since": since}
	err = db.Raw(laterWriteSQL, named).Scan(&id).Error
	return id, err
}
