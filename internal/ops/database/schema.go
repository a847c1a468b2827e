package database

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"countersign/migrations"
)

const (
	// LatestSchema stands for the newest version that this binary knows.
	LatestSchema int64 = math.MaxInt64
	// VersionTable lists the migrations that have been applied.
	VersionTable = goose.DefaultTablename
	// RestoreMarker is a table that exists only in the middle of a restore.
	RestoreMarker = "unfinished_restore"

	// migrationWaitSeconds bounds the wait for another node's migration.
	migrationWaitSeconds = 600
)

// Querier is a pool or a transaction.
type Querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Migrate brings the schema up to date. Several nodes may call it at once. It refuses a newer schema.
func (db *DB) Migrate(ctx context.Context) error {
	if err := db.CheckRestored(ctx); err != nil {
		return err
	}
	if err := db.MigrateTo(ctx, LatestSchema); err != nil {
		return err
	}
	return db.CheckSchema(ctx) // a newer node, or a restore, may have got there first
}

// MigrateTo brings the schema up to a version, even in the middle of a restore.
func (db *DB) MigrateTo(ctx context.Context, version int64) error {
	migrator, err := db.migrator()
	if err != nil {
		return err
	}
	if known := latestVersion(migrator); version != LatestSchema && version > known {
		return newerSchema("backup", version, known)
	}
	if current, err := db.schemaIsCurrent(ctx, migrator); current || err != nil {
		return err
	}
	// Status makes goose's own table under the lock. Up would make it first, racing other nodes.
	if _, err := migrator.Status(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	if _, err := migrator.UpTo(ctx, version); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

// CheckSchema refuses any schema but the one that this binary was built for. It changes nothing.
func (db *DB) CheckSchema(ctx context.Context) error {
	migrator, err := db.migrator()
	if err != nil {
		return err
	}
	current, err := db.schemaIsCurrent(ctx, migrator)
	if err != nil {
		return err
	}
	// After the version, whose table a restore keeps locked while it loads.
	if err := db.CheckRestored(ctx); err != nil || current {
		return err
	}
	return errors.New("the database is empty or its schema is out of date: run `countersign apply FILE` or `countersign serve` first")
}

// CheckRestored refuses a database whose records have been loaded from a backup but not yet made safe to serve.
func (db *DB) CheckRestored(ctx context.Context) error {
	unfinished, err := HasTable(ctx, db.Pool, RestoreMarker)
	if unfinished {
		return errors.New("a restore into this database has not finished: run `countersign restore` again with the same file")
	}
	return err
}

func (db *DB) migrator() (*goose.Provider, error) {
	conn, err := db.Gorm.DB()
	if err != nil {
		return nil, err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, migrationWaitSeconds))
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, conn, migrations.FS, goose.WithSessionLocker(locker))
}

// schemaIsCurrent fails if the schema is newer than this binary's.
func (db *DB) schemaIsCurrent(ctx context.Context, migrator *goose.Provider) (bool, error) {
	have, err := SchemaVersion(ctx, db.Pool)
	if err != nil {
		return false, fmt.Errorf("read the schema's version: %w", err)
	}
	want := latestVersion(migrator)
	if have > want {
		return false, newerSchema("database", have, want)
	}
	return have == want, nil
}

func latestVersion(migrator *goose.Provider) int64 {
	sources := migrator.ListSources()
	return sources[len(sources)-1].Version
}

func newerSchema(of string, have, known int64) error {
	return fmt.Errorf("the %s's schema is version %d, newer than the %d that this countersign knows: upgrade countersign", of, have, known)
}

// SchemaVersion is 0 for an empty database. It reads goose's table itself, because asking goose would create it.
func SchemaVersion(ctx context.Context, db Querier) (version int64, _ error) {
	if exists, err := HasTable(ctx, db, VersionTable); err != nil || !exists {
		return 0, err
	}
	err := db.QueryRow(ctx, "SELECT coalesce(max(version_id), 0) FROM "+VersionTable).Scan(&version)
	return version, err
}

func HasTable(ctx context.Context, db Querier, name string) (exists bool, _ error) {
	err := db.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", name).Scan(&exists)
	return exists, err
}
