package ledger

import (
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"

	"countersign/models"
)

// Tx is one command's view of its workspace. Records that it returns are the command's own copies, without their
// arguments, results and intents. A change to one is stored only if the command then logs or saves it.
type Tx struct {
	// Now is the database's time, which all nodes share. Started is this process's, from just before Now was read.
	Now, Started time.Time
	Workspace    models.Workspace

	batch      *batch
	db         *gorm.DB
	operations []*touched[models.Operation]
	runs       []*touched[models.Run]
	keys       []*models.RequestKey
	revoked    []string
	deferred   deferred
	events     []*models.Event
	topics     []key
	unlogged   bool // something changed that has no event
}

type touched[R any] struct {
	id        string
	record    *R
	changed   bool
	lastEvent *models.Event
}

func find[R any](list []*touched[R], id string) *touched[R] {
	for _, item := range slices.Backward(list) {
		if item.id == id {
			return item
		}
	}
	return nil
}

// change marks a record, new or loaded, as one to store.
func change[R any](list *[]*touched[R], id string, record *R) *touched[R] {
	item := find(*list, id)
	if item == nil {
		item = &touched[R]{id: id}
		*list = append(*list, item)
	}
	item.record, item.changed = record, true
	return item
}

// borrow returns the command's copy of a record.
func borrow[R any](tx *Tx, list *[]*touched[R], loaded map[key]*R, id string, needs Needs) (*R, error) {
	if item := find(*list, id); item != nil {
		return item.record, nil
	}
	if err := tx.batch.fetch(tx.Workspace.Name, needs); err != nil {
		return nil, err
	}
	shared := loaded[key{tx.Workspace.Name, id}]
	if shared == nil {
		return nil, models.ErrNotFound
	}
	own := *shared
	*list = append(*list, &touched[R]{id: id, record: &own})
	return &own, nil
}

// Operation reads an operation. Replace its slices rather than changing them in place.
func (tx *Tx) Operation(id string) (*models.Operation, error) {
	return borrow(tx, &tx.operations, tx.batch.operations, id, Needs{Operation: id})
}

func (tx *Tx) Run(id string) (*models.Run, error) {
	return borrow(tx, &tx.runs, tx.batch.runs, id, Needs{Run: id})
}

// ImplicitRun reads a credential's open implicit run.
func (tx *Tx) ImplicitRun(credentialID string) (*models.Run, error) {
	if err := tx.batch.fetch(tx.Workspace.Name, Needs{ImplicitRun: credentialID}); err != nil {
		return nil, err
	}
	run, err := tx.Run(tx.batch.implicitRuns[key{tx.Workspace.Name, credentialID}])
	if err == nil && run.EndedAt != nil {
		return nil, models.ErrNotFound
	}
	return run, err
}

// Holders reads the operations that hold back a call with any of these fingerprints: the open ones, and the latest to end.
func (tx *Tx) Holders(fingerprints [][]byte) ([]*models.Operation, error) {
	if err := tx.batch.fetch(tx.Workspace.Name, Needs{Fingerprints: fingerprints}); err != nil {
		return nil, err
	}
	var ids []string
	for _, fingerprint := range fingerprints {
		ids = append(ids, tx.batch.fingerprints[key{tx.Workspace.Name, string(fingerprint)}]...)
	}
	return tx.operationsAmong(ids, func(op *models.Operation) bool { return op.HoldsBack })
}

func (tx *Tx) operationsAmong(ids []string, wanted func(*models.Operation) bool) (found []*models.Operation, _ error) {
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		op, err := tx.Operation(id)
		if err != nil {
			return nil, err
		}
		if wanted(op) {
			found = append(found, op)
		}
	}
	return found, nil
}

// Key reads what an idempotency key was used for, or nil.
func (tx *Tx) Key(hash []byte) (*models.RequestKey, error) {
	err := tx.batch.fetch(tx.Workspace.Name, Needs{Key: hash})
	return tx.batch.keys[key{tx.Workspace.Name, string(hash)}], err
}

// SaveKey stores a key that has not been used before.
func (tx *Tx) SaveKey(hash, request []byte, subject string) {
	tx.unlogged = true
	tx.keys = append(tx.keys, &models.RequestKey{Workspace: tx.Workspace.Name, Hash: hash, Request: request, Subject: subject})
}

// Revoked reports whether a credential is revoked. If that cannot be read, it says yes, and the batch fails.
func (tx *Tx) Revoked(credentialID string) bool {
	return tx.batch.fetch(tx.Workspace.Name, Needs{Revocation: credentialID}) != nil ||
		tx.batch.revoked[key{tx.Workspace.Name, credentialID}] || slices.Contains(tx.revoked, credentialID)
}

// Revoke revokes a credential and all that were delegated from it, and counts those that were not revoked yet.
func (tx *Tx) Revoke(credentialID string) (int, error) {
	revoked, err := models.RevokeCredential(tx.DB(), tx.Workspace.Name, credentialID, tx.Now)
	if len(revoked) > 0 {
		tx.revoked = append(tx.revoked, revoked...)
		tx.unlogged = true
		tx.Announce(RevocationTopic)
	}
	return len(revoked), err
}

// Log appends an event about the workspace.
func (tx *Tx) Log(event models.Event) { tx.append(&event) }

func (tx *Tx) append(event *models.Event) {
	tx.Workspace.Seq++
	event.Workspace, event.Seq, event.At = tx.Workspace.Name, tx.Workspace.Seq, tx.Now
	tx.events = append(tx.events, event)
}

// LogOperation stores an operation, new or changed, with the event that describes the change.
func (tx *Tx) LogOperation(op *models.Operation, event models.Event) {
	event.RunID, event.OperationID, event.PreviousSeq = op.RunID, op.ID, op.LastSeq
	tx.append(&event)
	op.LastSeq = event.Seq
	change(&tx.operations, op.ID, op).lastEvent = &event
}

// Reschedule stores when an operation is next due, which needs no event.
func (tx *Tx) Reschedule(op *models.Operation, due *time.Time) {
	op.DueAt, tx.unlogged = due, true
	change(&tx.operations, op.ID, op)
}

// LogRun stores a run, new or changed, with the event that describes the change.
func (tx *Tx) LogRun(run *models.Run, event models.Event) {
	event.RunID, event.PreviousSeq = run.ID, run.LastSeq
	tx.append(&event)
	run.LastSeq = event.Seq
	change(&tx.runs, run.ID, run).lastEvent = &event
}

// SaveTally stores a run's counts and clocks, which follow from its operations' events.
func (tx *Tx) SaveTally(run *models.Run) {
	tx.unlogged = true
	change(&tx.runs, run.ID, run)
}

// AuthorityChanged makes every node read the workspace's authority again before it commits anything that rests on it.
func (tx *Tx) AuthorityChanged() {
	tx.Workspace.Epoch++
	tx.Announce(AuthorityTopic)
}

// Announce wakes those who watch a topic, on every node, after the commit. Such commits share one lock in PostgreSQL,
// so keep it off the path of an allowed call.
func (tx *Tx) Announce(topic string) {
	if at := (key{tx.Workspace.Name, topic}); !slices.Contains(tx.topics, at) {
		tx.topics = append(tx.topics, at)
	}
}

// DB is the open transaction, for the tables that the ledger does not batch. It does not show what this batch has done
// to operations, runs, keys and events, and must not change an open operation or run. Each query is a round trip under the lock.
func (tx *Tx) DB() *gorm.DB {
	if b := tx.batch; tx.db == nil {
		b.sendDeferred(b.openSavepoint) // in that order, or this command's failure would undo the others' writes
		tx.db = b.writer.gorm(b.ctx, b.broken)
	}
	return tx.db
}

// openSavepoint also releases the previous command's savepoint. The commit releases the last one.
func (b *batch) openSavepoint(s *script) {
	if b.hasSavepoint {
		s.queue("RELEASE command")
	}
	s.queue("SAVEPOINT command")
	b.hasSavepoint = true
}

func (tx *Tx) closeSavepoint(keep bool) {
	switch b := tx.batch; {
	case tx.db == nil || b.broken != nil:
	case !keep:
		b.broken = b.writer.exec(b.ctx, "ROLLBACK TO command")
	default:
		b.broken = b.writer.withConn(b.ctx, checkTransaction)
	}
}

// checkTransaction catches a command that overlooked a query's failure, after which COMMIT would roll back in silence.
func checkTransaction(conn *pgx.Conn) error {
	if conn.PgConn().TxStatus() != 'T' {
		return errors.New("a command left the transaction failed")
	}
	return nil
}

// seal encodes what the command logged, and ties each record to the last event about it.
func (tx *Tx) seal() error {
	for _, item := range tx.operations {
		if item.lastEvent != nil {
			if err := item.record.Encode(); err != nil {
				return err
			}
			item.lastEvent.Seal = item.record.Seal()
		}
	}
	for _, item := range tx.runs {
		if err := sealRun(item); err != nil {
			return err
		}
	}
	for _, event := range tx.events {
		if err := event.Encode(); err != nil {
			return err
		}
	}
	return nil
}

func sealRun(item *touched[models.Run]) error {
	if item.lastEvent == nil {
		return item.record.EncodeTally()
	}
	err := item.record.Encode()
	item.lastEvent.Seal = item.record.Seal()
	return err
}
