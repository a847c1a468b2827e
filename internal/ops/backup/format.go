// Package backup writes every record and the secret key to one stream, and loads such a stream into an empty database.
//
// A backup holds rows and no schema, which a restore makes from the migrations. So it needs no pg_dump, and moves
// between versions of PostgreSQL. It is gzip around lines of text:
//
//	a header, in JSON
//	for each table that the header lists: its rows in COPY's text format, then a line with \.
package backup

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"countersign/internal/ops/database"
	"countersign/internal/ops/secretkey"
)

const (
	formatName = "countersign backup 1"
	endOfTable = "\\.\n" // no row looks like this, since COPY doubles backslashes
	// bufferBytes also bounds the header.
	bufferBytes = 1 << 20
)

// textSettings fix how values are written and read, whatever the server's defaults, and lift its time limits.
const textSettings = `SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = 'postgres'; SET LOCAL bytea_output = 'hex';
	SET LOCAL extra_float_digits = 3; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
	SET LOCAL row_security = off`

type header struct {
	Format    string    `json:"format"`
	MadeAt    time.Time `json:"made_at"`
	Schema    int64     `json:"schema"`
	SecretKey []byte    `json:"secret_key"`
	Tables    []table   `json:"tables"`
}

// Backup is a stream whose header has been read.
type Backup struct {
	header
	rest *bufio.Reader
}

// Open reads a backup's header.
func Open(stream io.Reader) (*Backup, error) {
	notOne := errors.New("this is not a file that `countersign backup` wrote; if it was encrypted or compressed again, undo that first")
	plain, err := gzip.NewReader(stream)
	if errors.Is(err, gzip.ErrHeader) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, notOne
	} else if err != nil {
		return nil, err
	}
	b := &Backup{rest: bufio.NewReaderSize(plain, bufferBytes)}
	line, err := b.rest.ReadSlice('\n')
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return nil, damaged(err)
	case json.Unmarshal(line, &b.header) != nil || b.Format == "":
		return nil, notOne
	case b.Format != formatName:
		return nil, fmt.Errorf("the backup's format is %.40q, which this countersign does not know: upgrade countersign", b.Format)
	}
	return b, nil
}

func damaged(cause error) error { return fmt.Errorf("the backup is cut short or damaged: %w", cause) }

// checkEnd reads to the end, which is where gzip compares its checksum.
func (b *Backup) checkEnd() error {
	switch _, err := b.rest.ReadByte(); {
	case err == nil:
		return damaged(errors.New("something follows its last table"))
	case !errors.Is(err, io.EOF):
		return damaged(err)
	}
	return nil
}

// rowReader reads one table's rows, of any length.
type rowReader struct {
	from    *bufio.Reader
	pending []byte
	midLine bool
	err     error // io.EOF at the end of the table
}

func (r *rowReader) Read(into []byte) (n int, _ error) {
	for n < len(into) && r.err == nil {
		if len(r.pending) == 0 {
			r.next()
		}
		copied := copy(into[n:], r.pending)
		r.pending = r.pending[copied:]
		n += copied
	}
	return n, r.err
}

func (r *rowReader) next() {
	switch piece, err := r.from.ReadSlice('\n'); {
	case errors.Is(err, io.EOF):
		r.err = damaged(io.ErrUnexpectedEOF)
	case err != nil && !errors.Is(err, bufio.ErrBufferFull):
		r.err = damaged(err)
	case !r.midLine && bytes.Equal(piece, []byte(endOfTable)):
		r.err = io.EOF
	default:
		r.pending = piece
		r.midLine = err != nil
	}
}

// leftOut are the tables whose rows must not come back. Every other table is backed up, whenever it was added.
var leftOut = []string{
	database.VersionTable,
	"nodes",
	secretkey.Table,             // the checkpoints say which key is the records'
	"sign_ins", "sign_in_links", // a person may have signed out since, and a link been used
	"oauth_consents", "access_tokens", // and a code or a refresh token
	"form_posts", // they last 30 seconds, and may hold a sign-in
}

type table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	needs   []string // the tables that its foreign keys point at
}

const tablesSQL = `SELECT t.relname::text,
	ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = t.oid
	AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum),
	ARRAY(SELECT other.relname::text FROM pg_constraint JOIN pg_class other
	ON other.oid = confrelid WHERE conrelid = t.oid AND confrelid <> t.oid)
	FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
	WHERE n.nspname = current_schema() AND t.relkind = 'r' AND t.relname <> ALL($1::text[])
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = t.oid AND deptype = 'e') -- an extension's
	ORDER BY t.relname`

// findTables lists the schema's tables, each after those that it refers to.
func findTables(ctx context.Context, tx pgx.Tx) (ordered []table, _ error) {
	rows, _ := tx.Query(ctx, tablesSQL, leftOut) // its error is also the rows'
	left, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (t table, _ error) {
		err := row.Scan(&t.Name, &t.Columns, &t.needs)
		return t, err
	})
	if err != nil {
		return nil, err
	}
	for len(left) > 0 {
		ready := slices.IndexFunc(left, func(t table) bool {
			return !slices.ContainsFunc(left, func(other table) bool { return slices.Contains(t.needs, other.Name) })
		})
		if ready < 0 {
			return nil, errors.New("the tables' foreign keys form a cycle")
		}
		ordered = append(ordered, left[ready])
		left = slices.Delete(left, ready, ready+1)
	}
	return ordered, nil
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func (t table) copyTarget() string {
	columns := make([]string, len(t.Columns))
	for i, name := range t.Columns {
		columns[i] = quote(name)
	}
	return quote(t.Name) + " (" + strings.Join(columns, ", ") + ")"
}
