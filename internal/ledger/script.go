package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// maxKeptBuffer bounds what a lane holds on to after a batch of large calls.
const maxKeptBuffer = 256 << 10

var inBinary = []int16{pgx.BinaryFormatCode}

// A script is the statements of a batch's last round trip. It does what a pgx.Batch does, in a buffer that is kept: growing
// new ones for every commit made a third of the process's garbage.
type script struct {
	steps  []step
	buffer []byte
}

type step struct {
	sql       string
	arguments []any
	fields    []any // to scan its first row into, if it gives one

	prepared *pgconn.StatementDescription
	encoded  [][]byte
}

func (s *script) queue(sql string, arguments ...any) {
	s.steps = append(s.steps, step{sql: sql, arguments: arguments})
}

// into says where the row of the latest statement goes.
func (s *script) into(fields ...any) { s.steps[len(s.steps)-1].fields = fields }

// run sends the statements together, reads their answers, and leaves the script empty.
func (s *script) run(ctx context.Context, conn *pgx.Conn) error {
	defer func() { s.steps = slices.Delete(s.steps, 0, len(s.steps)) }()
	size, err := s.encode(ctx, conn)
	if err != nil {
		return err
	}
	pipeline := conn.PgConn().StartPipeline(ctx)
	conn.PgConn().Frontend().Send(room{size: size})
	for _, step := range s.steps {
		pipeline.SendQueryStatement(step.prepared, step.encoded, inBinary, inBinary)
	}
	err = pipeline.Sync()
	for i := 0; err == nil && i < len(s.steps); i++ {
		err = s.steps[i].read(pipeline, conn)
	}
	return cmp.Or(err, pipeline.Close())
}

func (s *script) encode(ctx context.Context, conn *pgx.Conn) (size int, err error) {
	const framing = 128                    // of a statement, at most
	buffer := slices.Grow(s.buffer[:0], 1) // nil would make an empty value NULL
	for i := range s.steps {
		step := &s.steps[i]
		if step.prepared, err = conn.Prepare(ctx, step.sql, step.sql); err != nil {
			return 0, err
		}
		step.encoded = make([][]byte, len(step.arguments))
		for j, argument := range step.arguments {
			longer, err := conn.TypeMap().Encode(step.prepared.ParamOIDs[j], pgx.BinaryFormatCode, argument, buffer)
			if err != nil {
				return 0, err
			} else if longer != nil {
				step.encoded[j], buffer = longer[len(buffer):], longer
			}
		}
		size += framing + 4*len(step.arguments)
	}
	if cap(buffer) <= maxKeptBuffer {
		s.buffer = buffer
	}
	return size + len(buffer), nil
}

func (s *step) read(pipeline *pgconn.Pipeline, conn *pgx.Conn) error {
	result, err := pipeline.GetResults()
	rows, ok := result.(*pgconn.ResultReader)
	if !ok || err != nil {
		return err
	}
	if s.fields != nil && rows.NextRow() {
		err = pgx.ScanRow(conn.TypeMap(), rows.FieldDescriptions(), rows.Values(), s.fields...)
	}
	_, closeErr := rows.Close()
	return cmp.Or(closeErr, err)
}

// room is a message of no bytes, which sizes pgx's own buffer once.
type room struct {
	pgproto3.FrontendMessage
	size int
}

func (r room) Encode(buffer []byte) ([]byte, error) { return slices.Grow(buffer, r.size), nil }
