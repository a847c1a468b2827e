package database_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/binary"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/ops/database"
	"countersign/internal/ops/database/private"
)

func TestThePrivateServerComesBack(t *testing.T) {
	short.Skip(t, "starts a PostgreSQL of its own")
	t.Parallel()
	dir := t.TempDir()
	db, err := database.Open(t.Context(), database.Options{DataDir: dir})
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	require.NoError(t, db.Gorm.Exec("CREATE TABLE kept AS SELECT 1").Error)
	other, err := private.Open(t.Context(), private.Options{Dir: dir})
	require.NoError(t, err)
	defer func() { require.NoError(t, other.Close()) }()
	for range 2 {
		require.NoError(t, other.Crash())
		require.Eventually(t, func() bool { return db.Gorm.Exec("TABLE kept").Error == nil }, time.Minute, 20*time.Millisecond)
	}
}

func TestSettingsAreJudgedAsAConnectionHasThem(t *testing.T) {
	t.Parallel()
	server := dbtest.Cluster(t)
	admin := dbtest.Open(t, server.URL)
	execute := func(statement string) { require.NoError(t, admin.Gorm.Exec(statement).Error) }
	refusal := func() string { return fmt.Sprint(dbtest.Open(t, server.URL).CheckDurability(t.Context())) }

	execute("ALTER TABLE events SET UNLOGGED")
	require.Contains(t, refusal(), "events is unlogged")
	execute("ALTER TABLE events SET LOGGED")

	execute("ALTER ROLE countersign SET default_transaction_isolation = serializable")
	var isolation string
	require.NoError(t, dbtest.Open(t, server.URL).Gorm.Raw("SHOW transaction_isolation").Scan(&isolation).Error)
	require.Equal(t, "read committed", isolation)

	local := dbtest.Open(t, withParameter(t, server.URL, "synchronous_commit", "local"))
	require.NoError(t, local.CheckDurability(t.Context()))
	for _, change := range [][2]string{{"synchronous_standby_names = other", "synchronous_commit=local"}, {"full_page_writes = off", "full_page_writes=off"}} {
		execute("ALTER SYSTEM SET " + change[0])
		execute("SELECT pg_reload_conf()")
		require.Eventually(t, func() bool { return strings.Contains(fmt.Sprint(local.CheckDurability(t.Context())), change[1]) }, time.Minute, 20*time.Millisecond)
	}
}

const pgbouncerFile = `[databases]
session = host=%[1]s port=%[2]s dbname=%[3]s user=%[4]s password='%[5]s' pool_mode=session
transaction = host=%[1]s port=%[2]s dbname=%[3]s user=%[4]s password='%[5]s' pool_mode=transaction
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %[6]s
unix_socket_dir =
auth_type = any
`

func TestBehindPgBouncer(t *testing.T) {
	short.Skip(t, "needs PgBouncer")
	t.Parallel()
	address := startPgBouncer(t, dbtest.NewProxy(t, dbtest.EmptyURL(t)).URL)
	db := dbtest.Open(t, "postgres://any@"+address+"/session?sslmode=disable")
	require.NoError(t, db.Migrate(t.Context()))
	require.NoError(t, db.CheckDurability(t.Context()))
	for range 3 { // the pooler has more servers each time
		_, err := database.Open(t.Context(), database.Options{URL: "postgres://any@" + address + "/transaction?sslmode=disable"})
		require.ErrorContains(t, err, "pool_mode=session")
	}
}

func startPgBouncer(t *testing.T, databaseURL string) (address string) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // where Debian puts it, off an ordinary user's PATH
	}
	target, err := pgconn.ParseConfig(databaseURL)
	require.NoError(t, err)
	address, err = binary.FreeAddress()
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(address)
	file := filepath.Join(t.TempDir(), "pgbouncer.ini")
	settings := fmt.Sprintf(pgbouncerFile, target.Host, fmt.Sprint(target.Port), target.Database, target.User, cmp.Or(target.Password, "none"), port)
	require.NoError(t, os.WriteFile(file, []byte(settings), 0o600))
	pooler := exec.Command(program, file)
	if os.Geteuid() == 0 {
		pooler.Args = append(pooler.Args, "--user", "nobody")
	}
	require.NoError(t, pooler.Start(), "this test needs PgBouncer installed")
	t.Cleanup(func() { _, _ = pooler.Process.Kill(), pooler.Wait() })
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, 30*time.Second, 20*time.Millisecond)
	return address
}
