package models

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/internal/ops/room"
)

// InRun narrows a query on operations to one run. The second condition selects the run's index.
func InRun(db *gorm.DB, runID string) *gorm.DB {
	return db.Where("operations.run_id = ? AND operations.run_id <> ''", runID)
}

// OpenIn narrows a query on operations to some open states. The second condition selects their index.
func OpenIn(db *gorm.DB, states ...api.State) *gorm.DB {
	return db.Where("operations.state IN ? AND operations.ended_at IS NULL", states)
}

// OpenOperationsOf starts a query on an actor's open operations after an id, oldest first.
func OpenOperationsOf(db *gorm.DB, workspace string, actor Actor, after string) *gorm.DB {
	return OpenIn(db, api.Blocked, api.Prepared, api.Sent, api.Unknown).
		Where("workspace = ? AND agent = ? AND member = ? AND id > ?", workspace, actor.Agent, actor.Member, after).Order("id")
}

// UnsentOperations reads a page of a workspace's waiting and approved operations after an id, oldest first.
func UnsentOperations(db *gorm.DB, workspace, after string, limit int) ([]*Operation, error) {
	unsent := OpenIn(db, api.Blocked, api.Prepared).Where("workspace = ? AND id > ?", workspace, after).Order("id")
	page, err := OperationPage(unsent, workspace, limit, room.Parsed)
	return page.Rows, err
}

// Ref names a record in a workspace.
type Ref struct {
	Workspace string
	ID        string
}

// Due is an operation that the boundary has work to do on, and the size of its payload.
type Due struct {
	Ref
	Size int
}

// DueOperations lists those of any workspace, the longest due first.
func DueOperations(db *gorm.DB, limit int) (due []Due, err error) {
	err = db.Table("operations").Select("workspace, id, " + bytesOf(db, operationPayload) + " AS size").
		Where("due_at <= now()").Order("due_at").Limit(limit).Scan(&due).Error
	return due, err
}

// OrphanedOperations reads a page of the sent operations of nodes that have been silent for too long.
// Just after the database has started, every node looks silent, so none is judged.
func OrphanedOperations(db *gorm.DB, silence time.Duration, limit int) ([]*Operation, error) {
	orphans := OpenIn(db, api.Sent).Omit("arguments", "result").
		Where("node <> '' AND pg_postmaster_start_time() < now() - make_interval(secs => ?)", silence.Seconds()).
		Where("node NOT IN (SELECT id FROM nodes WHERE seen_at > now() - make_interval(secs => ?))", silence.Seconds())
	page, err := OperationPage(orphans, "", limit, room.Encoded)
	return page.Rows, err
}

// Heartbeat records that a node is alive, and forgets those that have long been dead.
func Heartbeat(db *gorm.DB, node string) error {
	return db.Exec(`WITH forgotten AS (DELETE FROM nodes WHERE seen_at < now() - interval '1 day' AND id <> @node)
		INSERT INTO nodes VALUES (@node, now()) ON CONFLICT (id) DO UPDATE SET seen_at = now()`, map[string]any{"node": node}).Error
}

func RetireNode(db *gorm.DB, node string) error {
	return db.Exec("DELETE FROM nodes WHERE id = ?", node).Error
}

// RequestKey remembers what a caller's idempotency key was used for.
type RequestKey struct {
	Workspace string `gorm:"primaryKey"`
	Hash      []byte `gorm:"primaryKey"` // of the actor, the kind of request and the key
	Request   []byte // digest of what was asked
	Subject   string // id of the record that answered it
}

func FindRequestKey(db *gorm.DB, workspace string, hash []byte) (*RequestKey, error) {
	return first[RequestKey](db.Where("workspace = ? AND hash = ?", workspace, hash))
}

// RecentLike lists abridged copies of other calls of an operation's actor and tool among the workspace's latest, newest first.
func RecentLike(db *gorm.DB, op *Operation, among, limit int) ([]*Operation, error) {
	return AbridgedOperations(db.Where("workspace = ? AND agent = ? AND member = ? AND tool = ? AND id <> ?",
		op.Workspace, op.Agent, op.Member, op.Tool, op.ID).
		Where("id >= coalesce((SELECT id FROM operations WHERE workspace = ? ORDER BY id DESC OFFSET ? LIMIT 1), '')", op.Workspace, among).
		Order("id DESC").Limit(limit))
}

// CountWaiting counts an agent's calls that wait for a person.
func CountWaiting(db *gorm.DB, workspace, agent string) (int, error) {
	var count int64
	err := OpenIn(db.Table("operations"), api.Blocked).Where("workspace = ? AND agent = ?", workspace, agent).Count(&count).Error
	return int(count), err
}

// LatestOperationIDs names a workspace's newest operations, newest first.
func LatestOperationIDs(db *gorm.DB, workspace string, limit int) (ids []string, err error) {
	err = db.Table("operations").Where("workspace = ?", workspace).Order("id DESC").Limit(limit).Pluck("id", &ids).Error
	return ids, err
}

// LazyOperation has its payload if that is small. Otherwise it has only the size, and Read loads the rest.
type LazyOperation struct {
	Operation
	Size    int
	Version string // of the row; it changes with any column
}

// Whole reports whether it has the payload.
func (l *LazyOperation) Whole() bool { return l.Size <= room.Small }

// factColumns are all of an operation's but its payload.
var factColumns = OperationColumns.Without(operationPayload...).Without("grantors").List("")

// FindLazyOperation reads an operation in one query that is cheap whatever its size. The query may omit parts of the payload.
func FindLazyOperation(db *gorm.DB, workspace, id string) (*LazyOperation, error) {
	size := bytesOf(db, operationPayload)
	columns := []string{factColumns, size + " AS size, xmin::text AS version"}
	for _, column := range operationPayload {
		if !slices.Contains(db.Statement.Omits, column) {
			columns = append(columns, fmt.Sprintf("CASE WHEN %s <= %d THEN %s END AS %[3]s", size, room.Small, column))
		}
	}
	return byID[LazyOperation](db.Session(&gorm.Session{}).Table("operations").Select(strings.Join(columns, ", ")), workspace, id)
}

// Read gives the operation whole, as it is by now. For a large one it first waits for room for some use.
func (l *LazyOperation) Read(db *gorm.DB, cost room.Cost) (*Operation, error) {
	if l.Whole() {
		return &l.Operation, nil
	}
	if err := room.Take(db.Statement.Context, l.Workspace, l.Size, cost); err != nil {
		return nil, err
	}
	return l.ReadNow(db)
}

// ReadNow is Read for a caller that has made room.
func (l *LazyOperation) ReadNow(db *gorm.DB) (*Operation, error) {
	return byID[Operation](db, l.Workspace, l.ID)
}

// FindOperation reads one operation, whole. For a large one it first waits for room to judge or draw it.
func FindOperation(db *gorm.DB, workspace, id string) (*Operation, error) {
	lazy, err := FindLazyOperation(db, workspace, id)
	if err != nil {
		return nil, err
	}
	return lazy.Read(db, room.Parsed)
}
