package database

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	readOnlyState = "25006"
	diskFullState = "53100"

	diskFullAdvice = "its disk is full; free space on it, or enlarge it"

	// readyTimeout is far longer than a commit takes, even on a busy server.
	readyTimeout = 5 * time.Second
)

// dropReadOnly closes a connection that was refused a write. A session that began read-only stays so after the database
// has been put right. The idle ones go too, so that CheckReady sees what a new session sees.
func (db *DB) dropReadOnly(config *pgconn.Config) {
	keeps := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, answer *pgconn.PgError) bool {
		if answer.Code == readOnlyState {
			db.Pool.Reset()
			return false
		}
		return keeps(conn, answer)
	}
}

// CheckReady fails, with the cause, unless the database could durably record a call now. It leaves nothing behind. Its
// errors name no host or user, so that anybody may be shown them.
func (db *DB) CheckReady(ctx context.Context) error {
	err := db.checkReady(ctx)
	if err != nil && db.cluster != nil && db.cluster.DiskFull() { // a server that this has stopped cannot say so itself
		return errors.New("the database cannot record a call: " + diskFullAdvice)
	}
	return err
}

func (db *DB) checkReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	if err := db.Pool.Ping(ctx); err != nil {
		return explainOutage(err, "the database does not answer")
	}
	switch err := db.CheckDurability(ctx); {
	case Unavailable(err) || err != nil && ctx.Err() != nil:
		return explainOutage(err, "the database does not answer")
	case errors.Is(err, errReadOnly):
		db.Pool.Reset() // as in dropReadOnly
		return err
	case err != nil:
		return err
	}
	err := pgx.BeginFunc(ctx, db.Pool, func(tx pgx.Tx) error { return tryWriting(ctx, tx) })
	if err != nil && ctx.Err() != nil {
		return errors.New("the database does not finish a commit: it may be waiting for a synchronous standby, a lock or its disk")
	} else if err != nil {
		return explainOutage(err, "the connection to the database broke during a commit")
	}
	return nil
}

// tableKindSQL finds a kind of table that the role may make. One that only runs nodes may have been left with none.
const tableKindSQL = `SELECT CASE WHEN has_schema_privilege(current_schema(), 'CREATE') THEN 'TABLE'
	WHEN has_database_privilege(current_database(), 'TEMP') THEN 'TEMP TABLE' ELSE '' END`

// tryWriting writes as a call does, and takes it all back within a transaction that then has to commit.
//
// An update, or an insert into a table with a half-empty page, succeeds on a full disk. A new table does not. Its low fill
// factor spreads a few bytes of write-ahead log over several pages. The inserts add no row, but they meet the locks and
// privileges that a call's would.
func tryWriting(ctx context.Context, tx pgx.Tx) error {
	var kind string
	if err := tx.QueryRow(ctx, tableKindSQL).Scan(&kind); err != nil {
		return err
	}
	steps := []string{
		"SAVEPOINT rehearsal",
		"INSERT INTO operations SELECT * FROM operations WHERE false",
		"INSERT INTO events SELECT * FROM events WHERE false",
	}
	if kind != "" {
		steps = append(steps, "CREATE "+kind+" rehearsal_"+rand.Text()+" WITH (fillfactor = 10) AS SELECT generate_series(1, 200)")
	}
	_, err := tx.Exec(ctx, strings.Join(append(steps, "ROLLBACK TO rehearsal"), "; "))
	return err
}

// diskFull also knows the two signs that PostgreSQL gives no code for. The second is how it refuses every new connection
// after a restart.
func diskFull(err error) bool {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	return answered && (answer.Code == diskFullState ||
		strings.Contains(answer.Message, "Disk quota exceeded") || strings.Contains(answer.Message, "could not write init file"))
}

// explainOutage leaves out the server's own words, which can name the user or quote a row.
func explainOutage(err error, otherwise string) error {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		return errors.New(otherwise)
	}
	cause := "its own log has the cause"
	switch code := answer.Code; {
	case diskFull(err):
		cause = diskFullAdvice
	case code == readOnlyState, strings.Contains(answer.Message, "Read-only file system"):
		cause = "it is read-only; check its disk, and that it is the primary"
	case code == "42501":
		cause = "permission denied; give Countersign's role its privileges back"
	case code == "53300":
		cause = "it has too many connections; raise max_connections"
	case code == "53200":
		cause = "it is out of memory"
	case strings.HasPrefix(code, "57P"):
		cause = "it is starting, stopping or recovering from a crash"
	case strings.HasPrefix(code, "58"):
		cause = "it cannot use its disk"
	}
	return fmt.Errorf("the database cannot record a call: %s (SQLSTATE %s)", cause, answer.Code)
}

// outageStates are the SQLSTATEs, or their classes, of a server that cannot serve.
var outageStates = []string{
	"08",          // connection exception
	readOnlyState, // read-only, as a former primary is after a failover
	diskFullState,
	"53300", // too many connections
	"57P",   // shutting down, crashed, starting up, or the session was ended
}

var lostConnection = []error{io.EOF, io.ErrUnexpectedEOF, pgconn.ErrConnClosed, driver.ErrBadConn, sql.ErrConnDone}

// Unavailable reports whether a database call failed because the database is down or unreachable, as against
// a bad statement or a caller that left. A commit that failed in this way may still have taken effect.
func Unavailable(err error) bool {
	if errors.Is(err, context.Canceled) {
		return false
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.ContainsFunc(outageStates, func(state string) bool { return strings.HasPrefix(answer.Code, state) })
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return true
	}
	return slices.ContainsFunc(lostConnection, func(lost error) bool { return errors.Is(err, lost) })
}
