// Package database opens PostgreSQL: the one at a URL, or else a private cluster in the data folder.
//
// GORM and pgx share each pool. A node has a main pool, and a further one for each kind of work that must not wait for it.
package database

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"

	"countersign/internal/ops/database/private"
)

// Defaults for what the URL does not set with pool_max_conns and connect_timeout.
const (
	defaultPoolSize       = 8
	defaultConnectTimeout = 5 * time.Second
)

// Options says which database to open. With no URL it is the private PostgreSQL in DataDir.
type Options struct{ URL, DataDir string }

type DB struct {
	Gorm *gorm.DB
	Pool *pgxpool.Pool
	// URL is what another process can connect to. It may hold a password.
	URL string

	cluster      *private.Cluster // nil for an external database
	stopReviving func()
}

// Open connects, and fails if the database does not answer. It does not migrate.
func Open(ctx context.Context, opts Options) (*DB, error) {
	db := &DB{URL: strings.TrimSpace(opts.URL)}
	if opts.URL == "" {
		cluster, err := private.Open(ctx, private.Options{Dir: opts.DataDir, Download: true})
		if err != nil {
			return nil, err
		}
		db.cluster, db.URL = cluster, cluster.URL()
	}
	if err := db.connect(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (db *DB) connect(ctx context.Context) error {
	config, err := poolConfig(db.URL)
	if err != nil {
		return fmt.Errorf("the database URL is not valid; it should look like postgres://user:password@host:5432/name: %w", err)
	}
	if db.cluster != nil {
		db.stopReviving = revive(db.cluster, &config.ConnConfig.Config)
	}
	db.dropReadOnly(&config.ConnConfig.Config)
	db.Pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return err
	}
	if err := db.checkSessions(ctx); diskFull(err) {
		return fmt.Errorf("the database takes no connection: %s: %w", diskFullAdvice, err)
	} else if err != nil {
		return err
	}
	db.Gorm, err = gorm.Open(postgres.New(postgres.Config{Conn: stdlib.OpenDBFromPool(db.Pool)}), &gorm.Config{
		SkipDefaultTransaction: true,
		DisableAutomaticPing:   true,
		ClauseBuilders:         map[string]clause.ClauseBuilder{"LIMIT": writeLimit},
		Logger:                 logger.Discard, // queries hold payloads
		NowFunc:                func() time.Time { return time.Now().UTC().Truncate(time.Microsecond) },
	})
	return err
}

func poolConfig(url string) (*pgxpool.Config, error) {
	if url == "" { // pgx would fall back on the machine's own PostgreSQL
		return nil, errors.New("it is blank")
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = defaultConnectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "countersign"
	}
	conn.RuntimeParams["timezone"] = "UTC"
	conn.RuntimeParams["client_encoding"] = "UTF8"
	config.AfterConnect = prepareSession
	return config, nil
}

// prepareSession scans times in UTC, and overrides any default isolation: what is read after a lock is taken must be current.
func prepareSession(ctx context.Context, conn *pgx.Conn) error {
	instant := &pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC}}
	conn.TypeMap().RegisterType(instant)
	conn.TypeMap().RegisterType(&pgtype.Type{
		Name: "_timestamptz", OID: pgtype.TimestamptzArrayOID, Codec: &pgtype.ArrayCodec{ElementType: instant},
	})
	return conn.PgConn().Exec(ctx, "SET default_transaction_isolation = 'read committed'").Close()
}

// Close waits for the connections in use, and stops the private PostgreSQL if no other process has it open.
func (db *DB) Close() error {
	var err error
	if db.Gorm != nil {
		if overPool, dbErr := db.Gorm.DB(); dbErr == nil {
			err = overPool.Close()
		}
	}
	if db.Pool != nil {
		db.Pool.Close()
	}
	if db.stopReviving != nil {
		db.stopReviving()
	}
	if db.cluster != nil {
		err = errors.Join(err, db.cluster.Close())
	}
	return err
}

// writeLimit puts LIMIT's number in the statement. GORM would make it a parameter, and PostgreSQL plans a statement whose
// limit it does not know anew each time.
func writeLimit(c clause.Clause, statement clause.Builder) {
	if limit, ok := c.Expression.(clause.Limit); ok && limit.Limit != nil && *limit.Limit >= 0 && limit.Offset <= 0 {
		_, _ = statement.WriteString("LIMIT " + strconv.Itoa(*limit.Limit))
		return
	}
	c.Build(statement)
}
