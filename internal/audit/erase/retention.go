package erase

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"countersign/internal/audit/records"
	"countersign/internal/jobs/cursor"
)

const (
	// retentionJob is retention's name among the log's followers.
	retentionJob  = "retention"
	eventsPerStep = 3000
	// Retention lets records gather for a hundredth of its length, and at most this long, before it erases them together.
	maxGathering = time.Hour
)

// Expire erases what ended longer ago than the workspace's retention, unless another node is at it. It follows the log,
// since every ending but a token's is an event, so it looks at each record once and never scans a table.
func (e *Eraser) Expire(ctx context.Context) error {
	retention := e.Policy.Retention
	if retention == 0 {
		return nil
	}
	follower := cursor.Cursor{Pool: e.Pool, Workspace: e.Policy.Workspace, Follower: retentionJob}
	gathering := min(retention/100, maxGathering)
	if err := e.expireTokens(ctx, retention, gathering); err != nil {
		return err
	}
	for more := true; more; gathering = 0 {
		more = false
		_, err := follower.Step(ctx, func(tx pgx.Tx, done, _ int64) (int64, error) {
			var cutoff time.Time
			var reached int64
			err := tx.QueryRow(ctx, reachSQL, e.Policy.Workspace, done, done+eventsPerStep, retention.Seconds(),
				gathering.Seconds()).Scan(&cutoff, &reached)
			if err != nil || reached == done {
				return done, err
			}
			more = reached == done+eventsPerStep
			return reached, e.expireEvents(ctx, tx, done, reached, cutoff)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reachSQL finds the last of the next events that is past retention, if the first is well past it.
const reachSQL = `SELECT cutoff, CASE WHEN (SELECT at FROM events WHERE workspace = $1 AND seq = $2::bigint + 1) < cutoff - make_interval(secs => $5)
	THEN (SELECT coalesce(min(seq) FILTER (WHERE at >= cutoff) - 1, max(seq))
		FROM events WHERE workspace = $1 AND seq > $2 AND seq <= $3) ELSE $2 END
	FROM (SELECT now() - make_interval(secs => $4) AS cutoff) c`

const (
	eventsInStep = " FROM events WHERE workspace = $1 AND seq > $2 AND seq <= $3"

	expiredOperationsSQL = `SELECT o.id FROM (SELECT DISTINCT operation_id` + eventsInStep + `) e, LATERAL (
		SELECT id FROM operations WHERE workspace = $1 AND id = e.operation_id AND ended_at < $4 AND salt IS NOT NULL LIMIT 1) o`

	// Time passing must not erase a commitment. Fulfilling or deleting the obligation is an event, which brings the run up again.
	expiredRunsSQL = `SELECT r.id FROM (SELECT DISTINCT run_id` + eventsInStep + `) e, LATERAL (
		SELECT id FROM runs r WHERE workspace = $1 AND id = e.run_id AND ended_at < $4 AND salt IS NOT NULL AND NOT EXISTS (
			SELECT FROM notes WHERE workspace = $1 AND agent = r.agent AND member = r.member AND run_id = r.id AND kind = 'obligation' AND fulfilled_at IS NULL)
		LIMIT 1) r`
)

func (e *Eraser) expireEvents(ctx context.Context, tx pgx.Tx, after, through int64, cutoff time.Time) error {
	operations, err := records.Column[string](ctx, tx, expiredOperationsSQL, e.Policy.Workspace, after, through, cutoff)
	if err != nil {
		return err
	}
	runs, err := records.Column[string](ctx, tx, expiredRunsSQL, e.Policy.Workspace, after, through, cutoff)
	if err != nil {
		return err
	}
	if _, err := e.inCommands(ctx, operations, (*command).operations); err != nil {
		return err
	}
	_, err = e.inCommands(ctx, runs, (*command).runs)
	return err
}

// expireTokens clears the names of the delegated tokens that are past retention, if the first is well past it. A token
// ends no later than its ancestors, so no copy of a name outlasts that name.
func (e *Eraser) expireTokens(ctx context.Context, retention, gathering time.Duration) error {
	const endedBefore = " FROM credentials WHERE workspace = $1 AND " + namedDelegate + " AND least(revoked_at, expires_at) < now() - "
	const sql = "SELECT id" + endedBefore + "make_interval(secs => $2)" +
		" AND EXISTS (SELECT" + endedBefore + "make_interval(secs => $3)) LIMIT $4"
	for ; ; gathering = 0 {
		ids, err := records.Column[string](ctx, e.Pool, sql,
			planAnew, e.Policy.Workspace, retention.Seconds(), (retention + gathering).Seconds(), recordsPerPage)
		if err == nil {
			_, err = e.inCommands(ctx, ids, (*command).tokens)
		}
		if err != nil || len(ids) < recordsPerPage {
			return err
		}
	}
}
