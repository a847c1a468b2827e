package database

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/gorm"
)

// ByIndexOnly is a setup for connections whose every query has an index. Plans are cached, often while the tables are still
// empty, and a scan that was chosen then would be kept as they grow.
const ByIndexOnly = "SET enable_seqscan = off; SET jit = off"

// NewPool returns the same database through a pool of its own, so that one kind of work cannot take all the connections of
// another. It connects when first used, and runs setup, if there is one, on each connection. Close it before db.
func (db *DB) NewPool(size int32, setup string) *DB {
	config := db.Pool.Config()
	config.MaxConns, config.MinConns = size, 0
	if prepare := config.AfterConnect; setup != "" {
		config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			if err := prepare(ctx, conn); err != nil {
				return err
			}
			_, err := conn.Exec(ctx, setup)
			return err
		}
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		panic(err) // the settings made one pool already, so only the size can be wrong
	}
	own := &DB{Pool: pool, URL: db.URL, Gorm: db.Gorm.Session(&gorm.Session{NewDB: true, Context: context.Background()})}
	own.Gorm.ConnPool = stdlib.OpenDBFromPool(pool)
	own.Gorm.Statement.ConnPool = own.Gorm.ConnPool
	return own
}

// A table of under 8 pages is quick to read whole, and by 2,000 rows the planner can tell its indexes apart.
const outgrownSQL = `SELECT oid::regclass::text FROM pg_class
	WHERE relnamespace = to_regnamespace(quote_ident(current_schema()))
	AND relkind = 'r' AND reltuples < 2000 AND pg_has_role(relowner, 'USAGE')
	AND pg_relation_size(oid) / current_setting('block_size')::integer >= greatest(8, 4 * relpages)`

// RefreshPlans analyses the young tables that have outgrown their statistics, which makes every node plan its queries anew.
// While a table has few rows, all indexes that start with the workspace look equally good. A plan that then picks the wrong
// one reads the workspace's every row, and would be kept until autovacuum came by, a minute later at best.
func (db *DB) RefreshPlans(ctx context.Context) error {
	rows, _ := db.Pool.Query(ctx, outgrownSQL) // its error comes with the rows
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for i := 0; err == nil && i < len(tables); i++ {
		_, err = db.Pool.Exec(ctx, "ANALYZE (SKIP_LOCKED) "+tables[i], pgx.QueryExecModeSimpleProtocol)
	}
	return err
}

const (
	agentConnections      = 8
	backgroundConnections = 4
)

// Readers gives agents and background work each a pool of their own, so that neither can keep people waiting for a connection.
type Readers struct{ People, Agents, Background *DB }

// NewReaders leaves db's own pool to people.
func NewReaders(db *DB) *Readers {
	return &Readers{db, db.NewPool(agentConnections, ByIndexOnly), db.NewPool(backgroundConnections, ByIndexOnly)}
}

type readerKey struct{}

// Through makes Read use a pool for all that is done under the context.
func Through(ctx context.Context, pool *DB) context.Context {
	return context.WithValue(ctx, readerKey{}, pool)
}

// Read uses the agents' pool unless the context names another.
func (r *Readers) Read(ctx context.Context) *gorm.DB {
	pool, named := ctx.Value(readerKey{}).(*DB)
	if !named {
		pool = r.Agents
	}
	return pool.Gorm.WithContext(ctx)
}

// Close leaves the people's pool open.
func (r *Readers) Close() error { return errors.Join(r.Agents.Close(), r.Background.Close()) }
