package models

import (
	"time"

	"gorm.io/gorm"
)

// DeliveryState is where a notice stands.
type DeliveryState string

// The first two states are queued.
const (
	DeliveryWaiting  DeliveryState = "waiting"
	DeliveryRetrying DeliveryState = "retrying"
	DeliverySent     DeliveryState = "sent"
	DeliveryFailed   DeliveryState = "failed"
	DeliverySkipped  DeliveryState = "skipped" // no longer needed when it came due
)

// These repeat the predicates of indexes, which a bound parameter would not select.
const (
	deliveryQueued  = "state IN ('waiting', 'retrying')"
	deliveryFailing = "state IN ('retrying', 'failed')"
)

// Delivery is one notice about one operation to one address. It holds no payload.
type Delivery struct {
	Workspace   string `gorm:"primaryKey"`
	ID          string `gorm:"primaryKey"`
	Channel     string
	Recipient   string // empty unless by email
	OperationID string
	Kind        string
	Occasion    int64 // the event that caused it, or 0 for a kind that is told once
	State       DeliveryState
	Tries       int
	Note        string // why it failed or was skipped
	CreatedAt   time.Time
	DueAt       time.Time
	TriedAt     *time.Time
}

// Failing reports whether its latest try failed.
func (d *Delivery) Failing() bool { return d.State == DeliveryRetrying || d.State == DeliveryFailed }

// Deliveries starts a query on the deliveries that the reader may read: all, or those addressed to them.
func (r Reader) Deliveries(db *gorm.DB) *gorm.DB {
	db = db.Model(&Delivery{}).Where("workspace = ?", r.Workspace)
	if r.All {
		return db
	}
	return db.Where("recipient = ? AND recipient <> ''", r.Email)
}

// FailingDeliveries narrows a query on deliveries to those whose latest try failed.
func FailingDeliveries(db *gorm.DB) *gorm.DB { return db.Where(deliveryFailing) }

// OtherDeliveries narrows a query on deliveries to those that are not failing.
func OtherDeliveries(db *gorm.DB) *gorm.DB { return db.Where("NOT " + deliveryFailing) }

// LatestDeliveries lists those of a query's deliveries that have been tried, the latest first.
func LatestDeliveries(db *gorm.DB, limit int) ([]*Delivery, error) {
	return all[Delivery](db.Where("tried_at IS NOT NULL").Order("tried_at DESC, id DESC").Limit(limit))
}

// RetryDeliveries queues a failing delivery afresh or, if id is empty, all of a workspace's.
// It gives ErrNotFound if none was failing.
func RetryDeliveries(db *gorm.DB, workspace, id string) error {
	var queued int64
	err := db.Raw(`WITH again AS (
			UPDATE deliveries SET state = 'waiting', tries = 0, note = '', due_at = now()
			WHERE workspace = ? AND ? IN (id, '') AND `+deliveryFailing+` RETURNING workspace, channel, recipient),
		freed AS (DELETE FROM notice_lanes WHERE lease = '' AND (workspace, channel, recipient) IN (SELECT * FROM again))
		SELECT count(*) FROM again`, workspace, id).Scan(&queued).Error
	if err == nil && queued == 0 {
		return ErrNotFound
	}
	return err
}

// PruneDeliveries removes up to limit deliveries, of any workspace, that were due long ago, and the queues as long unused.
func PruneDeliveries(db *gorm.DB, age time.Duration, limit int) (int64, error) {
	pruned := db.Exec(`WITH queues AS (DELETE FROM notice_lanes WHERE free_at < now() - make_interval(secs => ?))
		DELETE FROM deliveries WHERE (workspace, id) IN (
			SELECT workspace, id FROM deliveries WHERE due_at < now() - make_interval(secs => ?) LIMIT ? FOR UPDATE SKIP LOCKED)`,
		age.Seconds(), age.Seconds(), limit)
	return pruned.RowsAffected, pruned.Error
}

// OperationsOf reads abridged copies of the operations that some records are about, by id.
func OperationsOf[R any](db *gorm.DB, workspace string, records []R, id func(R) string) (map[string]*Operation, error) {
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = id(record)
	}
	found, err := AbridgedOperations(db.Where("workspace = ? AND id IN ?", workspace, ids))
	operations := make(map[string]*Operation, len(found))
	for _, op := range found {
		operations[op.ID] = op
	}
	return operations, err
}

// DeliveryQueue holds the notices to one address of one channel. One node at a time sends to it.
type DeliveryQueue struct {
	Workspace, Channel, Recipient string
}

// Lease is one node's right to send from a queue for a while.
type Lease struct {
	DeliveryQueue
	ID string
	At time.Time // by the database's clock
}

// DueQueues lists the free queues that have deliveries due, a few of each channel, the longest overdue first.
func DueQueues(db *gorm.DB, perChannel, limit int) (queues []DeliveryQueue, err error) {
	// Stepping from one queue's first index entry to the next queue's costs the same however long the queues are.
	const head = `SELECT workspace, channel, recipient, due_at FROM deliveries WHERE ` + deliveryQueued
	const order = ` ORDER BY workspace, channel, recipient, due_at LIMIT 1`
	err = db.Raw(`WITH RECURSIVE heads AS ((`+head+order+`) UNION ALL SELECT following.* FROM heads h, LATERAL (`+
		head+` AND (workspace, channel, recipient) > (h.workspace, h.channel, h.recipient)`+order+`) following)
		SELECT workspace, channel, recipient FROM (
			SELECT heads.*, row_number() OVER (PARTITION BY workspace, channel ORDER BY due_at) AS place
			FROM heads LEFT JOIN notice_lanes USING (workspace, channel, recipient)
			WHERE due_at <= now() AND coalesce(free_at <= now(), true)) due
		WHERE place <= ? ORDER BY place, due_at LIMIT ?`, perChannel, limit).Scan(&queues).Error
	return queues, err
}

// LeaseQueue takes a free queue for a while. It gives nil if another node was quicker.
func LeaseQueue(db *gorm.DB, queue DeliveryQueue, length time.Duration) (*Lease, error) {
	var taken []time.Time
	id := NewID("lease")
	err := db.Raw(`INSERT INTO notice_lanes VALUES (?, ?, ?, ?, now() + make_interval(secs => ?))
		ON CONFLICT (workspace, channel, recipient) DO UPDATE SET lease = excluded.lease, free_at = excluded.free_at
		WHERE notice_lanes.free_at <= now() RETURNING now()`,
		queue.Workspace, queue.Channel, queue.Recipient, id, length.Seconds()).Scan(&taken).Error
	if err != nil || len(taken) == 0 {
		return nil, err
	}
	return &Lease{queue, id, taken[0]}, nil
}

// Due lists the queue's deliveries that are due, the longest overdue first.
func (l *Lease) Due(db *gorm.DB, limit int) ([]*Delivery, error) {
	return all[Delivery](db.Where("workspace = ? AND channel = ? AND recipient = ?", l.Workspace, l.Channel, l.Recipient).
		Where(deliveryQueued + " AND due_at <= now()").Order("due_at, id").Limit(limit))
}

// Release stores what became of the deliveries and lets the queue rest. If another node has taken the queue over, it does neither.
func (l *Lease) Release(db *gorm.DB, deliveries []*Delivery, rest time.Duration) error {
	rows, err := encodeText(&deliveries)
	if err != nil {
		return err
	}
	return db.Exec(`WITH released AS (
			UPDATE notice_lanes SET lease = '', free_at = now() + make_interval(secs => ?)
			WHERE workspace = ? AND channel = ? AND recipient = ? AND lease = ? RETURNING workspace)
		UPDATE deliveries SET state = "State", tries = "Tries", note = "Note", due_at = "DueAt", tried_at = "TriedAt"
		FROM released, json_to_recordset(?::json)
			AS tried("ID" text, "State" text, "Tries" integer, "Note" text, "DueAt" timestamptz, "TriedAt" timestamptz)
		WHERE deliveries.workspace = released.workspace AND id = "ID"`,
		rest.Seconds(), l.Workspace, l.Channel, l.Recipient, l.ID, rows).Error
}
