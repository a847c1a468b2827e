package database_test

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/ops/database"
)

func TestMain(m *testing.M) { dbtest.MainOutsideCore(m) }

func withParameter(t *testing.T, address, name, value string) string {
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	query := parsed.Query()
	query.Set(name, value)
	parsed.RawQuery = query.Encode()
	return parsed.String()
}

func TestOpensThePrivateCluster(t *testing.T) {
	short.Skip(t, "starts a PostgreSQL of its own")
	t.Parallel()
	db, err := database.Open(t.Context(), database.Options{DataDir: filepath.Join(t.TempDir(), "data")})
	require.NoError(t, err)
	assert.NoError(t, db.CheckDurability(t.Context()))
	other := dbtest.Open(t, db.URL)
	require.NoError(t, db.Close())
	assert.True(t, database.Unavailable(other.Gorm.Exec("SELECT 1").Error))
}

func TestOpenNamesTheCauseButNotThePassword(t *testing.T) {
	t.Parallel()
	for address, message := range map[string]string{
		" ":                                 "is blank",
		"postgres://me:hunter2@/db?port=no": "not valid",
		"postgres://me:hunter2@/db?host=" + t.TempDir(): "cannot reach",
	} {
		_, err := database.Open(t.Context(), database.Options{URL: address})
		require.ErrorContains(t, err, message)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestPoolSizeAndTimes(t *testing.T) {
	t.Parallel()
	db := dbtest.Open(t, dbtest.EmptyURL(t))
	assert.EqualValues(t, 8, db.Pool.Config().MaxConns)
	assert.EqualValues(t, 3, dbtest.Open(t, withParameter(t, db.URL, "pool_max_conns", "3")).Pool.Config().MaxConns)

	var viaGorm, viaPool time.Time
	var list []time.Time
	require.NoError(t, db.Gorm.Raw("SELECT now()").Scan(&viaGorm).Error)
	require.NoError(t, db.Pool.QueryRow(t.Context(), "SELECT now(), ARRAY[now()]").Scan(&viaPool, &list))
	for _, at := range append(list, viaGorm, viaPool) {
		assert.Same(t, time.UTC, at.Location())
	}
}

func TestSchemaVersions(t *testing.T) {
	t.Parallel()
	db := dbtest.Open(t, dbtest.EmptyURL(t))
	require.ErrorContains(t, db.CheckSchema(t.Context()), "countersign apply")
	var tables int
	require.NoError(t, db.Gorm.Raw("SELECT count(*) FROM pg_stat_user_tables").Scan(&tables).Error)
	assert.Zero(t, tables, "checking changes nothing")

	var nodes errgroup.Group
	for range 2 {
		node := dbtest.Open(t, db.URL)
		nodes.Go(func() error { return node.Migrate(t.Context()) })
	}
	require.NoError(t, nodes.Wait())
	require.NoError(t, db.CheckSchema(t.Context()))

	require.NoError(t, db.Gorm.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (1e17, true)").Error)
	assert.ErrorContains(t, db.CheckSchema(t.Context()), "upgrade countersign")
	assert.ErrorContains(t, db.Migrate(t.Context()), "upgrade countersign")
}

func TestRefusesSettingsThatLoseRecords(t *testing.T) {
	t.Parallel()
	server := dbtest.Cluster(t, "fsync=off")
	db := dbtest.Open(t, server.URL)
	assert.ErrorContains(t, db.CheckDurability(t.Context()), "fsync=off")

	address := dbtest.EmptyURL(t)
	check := func(address string) error { return dbtest.Open(t, address).CheckDurability(t.Context()) }
	assert.ErrorContains(t, check(withParameter(t, address, "synchronous_commit", "off")), "synchronous_commit=off")
	assert.ErrorContains(t, check(withParameter(t, address, "default_transaction_read_only", "on")), "read-only")
	assert.NoError(t, check(withParameter(t, address, "synchronous_commit", "local")))

	require.NoError(t, db.Gorm.Exec("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0").Error)
	assert.ErrorContains(t, check(withParameter(t, server.URL, "dbname", "latin")), "LATIN1")

	require.NoError(t, db.Gorm.Exec("COPY (SELECT 1) TO PROGRAM 'cat > standby.signal'").Error)
	server.Stop()
	server.Start()
	assert.ErrorContains(t, check(server.URL), "standby")
}

func TestTellsAnOutageFromABadStatement(t *testing.T) {
	t.Parallel()
	server := dbtest.Cluster(t)
	db := dbtest.Open(t, server.URL)
	left, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range []error{nil, db.Gorm.Exec("SELECT 1/0").Error, db.Gorm.Exec("nonsense").Error, db.Pool.Ping(left)} {
		assert.False(t, database.Unavailable(err), err)
	}

	tx, err := db.Pool.Begin(t.Context())
	require.NoError(t, err)
	gormTx := db.Gorm.Begin()
	require.NoError(t, db.Pool.Ping(t.Context()))
	server.Stop()
	for _, err := range []error{
		tx.Commit(t.Context()), gormTx.Exec("SELECT 1").Error, gormTx.Commit().Error,
		db.Gorm.Exec("SELECT 1").Error, db.Pool.Ping(t.Context()),
	} {
		assert.True(t, database.Unavailable(err), err)
	}
	server.Start()
	assert.NoError(t, db.CheckSchema(t.Context()))
}

func TestABrokenNetworkIsAnOutage(t *testing.T) {
	t.Parallel()
	proxy := dbtest.NewProxy(t, dbtest.URL(t))
	db := dbtest.Open(t, proxy.URL)

	proxy.LoseNextCommitAnswer()
	err := db.Gorm.Begin().Exec("CREATE TABLE committed ()").Commit().Error
	assert.True(t, database.Unavailable(err), err)
	require.NoError(t, db.Gorm.Exec("SELECT FROM committed").Error)

	proxy.Cut()
	for range 2 { // on an open connection, then on a new one
		err := db.Pool.Ping(t.Context())
		assert.True(t, database.Unavailable(err), err)
	}
	proxy.Restore()
	assert.NoError(t, db.Pool.Ping(t.Context()))
}

func TestSecretKeyIsMadeOnce(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	keys := make([][]byte, 8)
	var racers errgroup.Group
	for i := range keys {
		racers.Go(func() (err error) {
			keys[i], err = database.SecretKey(dir, "")
			return err
		})
	}
	require.NoError(t, racers.Wait())
	for _, key := range keys {
		assert.Equal(t, keys[0], key)
	}

	file := filepath.Join(dir, "secret.key")
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	given, err := database.SecretKey("", "\ufeff"+string(text)+"\r\n")
	require.NoError(t, err)
	assert.Equal(t, keys[0], given, "the file's text is the key for another node")

	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err = database.SecretKey(dir, "")
	assert.ErrorContains(t, err, file, "a damaged key is not replaced")
	_, err = database.SecretKey(dir, strings.Repeat("k", 31))
	assert.ErrorContains(t, err, "at least 32")
}

func TestFsyncMayBeOffOnlyOnNeon(t *testing.T) {
	t.Parallel()
	server := dbtest.Cluster(t, "fsync=off", "full_page_writes=off", "neon.timeline_id=b93d7329d4488763dfd47b0faa75e33d")
	db := dbtest.Open(t, server.URL)
	// This view lists the setting as Neon's library does, which cannot be loaded here.
	require.NoError(t, db.Gorm.Exec(`CREATE VIEW public.pg_settings AS
		SELECT 'neon.timeline_id' AS name, 'postmaster' AS context, current_setting('neon.timeline_id') AS setting`).Error)
	neon := withParameter(t, server.URL, "search_path", "public,pg_catalog")
	check := func(address string) error { return dbtest.Open(t, address).CheckDurability(t.Context()) }
	assert.ErrorContains(t, check(neon), "fsync=off", "no commit waits for the safekeepers")

	require.NoError(t, db.Gorm.Exec("ALTER SYSTEM SET synchronous_standby_names = 'walproposer'").Error)
	server.Stop()
	server.Start()
	assert.NoError(t, check(neon))
	assert.ErrorContains(t, check(server.URL), "fsync=off", "the settings alone prove nothing")
	assert.ErrorContains(t, check(withParameter(t, neon, "synchronous_commit", "local")), "synchronous_commit=local")
}
