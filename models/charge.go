package models

import (
	"database/sql"
	"time"

	"github.com/shopspring/decimal"
	"gorm.io/gorm"
)

// Charge is what one operation counts against one limit.
type Charge struct {
	Bucket []byte // digest of the rule and of the agent or target that it counts for
	Amount decimal.Decimal
	Sums   bool // the limit adds up an argument, rather than counting calls
}

// totalSince is what the bucket of the row t of charge_totals has had since @since. It reads only the charges between that
// time and the total's own.
const totalSince = `t.amount + (SELECT coalesce(sum(CASE WHEN settled_at > @since THEN amount ELSE -amount END), 0) FROM charges
	WHERE workspace = t.workspace AND bucket = t.bucket AND settled_at > least(t.since, @since) AND settled_at <= greatest(t.since, @since))`

// ChargedSince adds up what other operations count against a bucket: the open ones, and those settled since a time.
// An operation that is counted already keeps its place ahead of those that were proposed later and still wait.
func ChargedSince(db *gorm.DB, op *Operation, bucket []byte, since time.Time) (decimal.Decimal, error) {
	sum := totalSince
	if op.Charged { // and so open, as are those that wait
		sum += ` - (SELECT coalesce(sum(amount), 0) FROM charges WHERE workspace = t.workspace AND bucket = t.bucket
			AND settled_at = 'infinity' AND (operation_id = @id OR operation_id > @id AND unsent))`
	}
	var total struct{ Amount decimal.Decimal }
	err := db.Raw("SELECT "+sum+" AS amount FROM charge_totals t WHERE workspace = @workspace AND bucket = @bucket", chargeArguments(op, bucket, since)...).Scan(&total).Error
	return total.Amount, err
}

// AddCharge counts an open operation against a limit, unless it already is. It moves the total up to the period's start.
func AddCharge(db *gorm.DB, op *Operation, charge Charge, since time.Time) error {
	return db.Exec(`WITH moved AS (UPDATE charge_totals t SET since = @since, amount = `+totalSince+` WHERE workspace = @workspace AND bucket = @bucket)
		INSERT INTO charges VALUES (@workspace, @id, @bucket, @amount, @sums, true, 'infinity') ON CONFLICT DO NOTHING`,
		append(chargeArguments(op, charge.Bucket, since), sql.Named("amount", charge.Amount), sql.Named("sums", charge.Sums))...).Error
}

func chargeArguments(op *Operation, bucket []byte, since time.Time) []any {
	return []any{sql.Named("workspace", op.Workspace), sql.Named("id", op.ID), sql.Named("bucket", bucket), sql.Named("since", since)}
}

// SendCharges notes that an operation no longer only waits.
func SendCharges(db *gorm.DB, op *Operation) error {
	return db.Exec("UPDATE charges SET unsent = false WHERE workspace = ? AND operation_id = ?", op.Workspace, op.ID).Error
}

// SettleCharges starts the period of an ended operation's charges. Those that do not count are dated before any period,
// and kept in case a late success makes them count.
func SettleCharges(db *gorm.DB, op *Operation, countsAsCall, countsInSums bool) error {
	return db.Exec(`UPDATE charges SET unsent = false, settled_at = CASE WHEN (sums AND ?) OR (NOT sums AND ?) THEN ?::timestamptz ELSE '-infinity' END
		WHERE workspace = ? AND operation_id = ?`, countsInSums, countsAsCall, op.EndedAt, op.Workspace, op.ID).Error
}
