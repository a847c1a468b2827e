// Package dbtest gives each test a real PostgreSQL database of its own.
//
// A test binary shares one throwaway cluster, or the server at COUNTERSIGN_TEST_DATABASE_URL, whose role needs
// CREATEDB. The schema is migrated once, into a template that each test clones.
package dbtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/short"
	"countersign/internal/ops/database"
)

const urlVariable = "COUNTERSIGN_TEST_DATABASE_URL"

var (
	underMain, outsideCore bool
	teardown               []func() error
	teardownLock           sync.Mutex
	serverURL              = sync.OnceValues(startShared)
	template               = sync.OnceValues(makeTemplate)
)

// Main runs a package's tests and then removes what they used. Call it from TestMain.
// PostgreSQL starts when the first test asks for a database.
func Main(m *testing.M) {
	underMain = true
	short.Overlap()
	code := m.Run()
	for _, undo := range slices.Backward(teardown) {
		if err := undo(); err != nil {
			fmt.Fprintln(os.Stderr, "dbtest:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// MainOutsideCore is Main for a package outside the safety core. The short run skips its tests that use a database.
func MainOutsideCore(m *testing.M) {
	outsideCore = true
	Main(m)
}

// New opens a migrated database of the test's own.
func New(t testing.TB) *database.DB {
	t.Helper()
	return Open(t, URL(t))
}

// Open connects to a database until the test ends.
func Open(t testing.TB, url string) *database.DB {
	t.Helper()
	db, err := database.Open(context.Background(), database.Options{URL: url})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// URL names a migrated database of the test's own.
func URL(t testing.TB) string {
	t.Helper()
	return clone(t, template)
}

// EmptyURL names a database of the test's own that has no schema.
func EmptyURL(t testing.TB) string {
	t.Helper()
	return clone(t, func() (string, error) { return "template0", nil })
}

func clone(t testing.TB, template func() (name string, err error)) string {
	t.Helper()
	skipOutsideCore(t)
	original, err := template()
	require.NoError(t, err)
	name, url, err := createDatabase(original)
	require.NoError(t, err)
	if isExternal() { // a drop costs a checkpoint, which a throwaway cluster can do without
		t.Cleanup(func() { require.NoError(t, dropDatabase(name)) })
	}
	return url
}

// Shared makes a value that a package's tests have in common, on a migrated database of its own. It is started when the first
// test asks for it, and stopped after the last.
func Shared[T any](start func(url string) (value T, stop func() error, err error)) func(testing.TB) T {
	once := sync.OnceValues(func() (value T, err error) {
		original, err := template()
		if err != nil {
			return value, err
		}
		name, url, err := createDatabase(original)
		if err != nil {
			return value, err
		}
		if isExternal() {
			atEnd(func() error { return dropDatabase(name) })
		}
		value, stop, err := start(url)
		if err == nil {
			atEnd(stop)
		}
		return value, err
	})
	return func(t testing.TB) T {
		t.Helper()
		skipOutsideCore(t)
		value, err := once()
		require.NoError(t, err)
		return value
	}
}

// atEnd has Main undo something, before all that was set up earlier.
func atEnd(undo func() error) {
	teardownLock.Lock()
	defer teardownLock.Unlock()
	teardown = append(teardown, undo)
}

func skipOutsideCore(t testing.TB) {
	t.Helper()
	if outsideCore {
		short.Skip(t, "starts PostgreSQL, and is outside the safety core")
	}
}

func isExternal() bool { return os.Getenv(urlVariable) != "" }

func startShared() (string, error) {
	if !underMain {
		return "", errors.New("this package needs: func TestMain(m *testing.M) { dbtest.Main(m) }")
	}
	if isExternal() {
		return os.Getenv(urlVariable), nil
	}
	cluster, discard, err := startThrowaway(quickestFolder(), "max_connections=500", "max_wal_size=256MB")
	if err != nil {
		return "", fmt.Errorf("these tests need PostgreSQL installed, or a server named by %s: %w", urlVariable, err)
	}
	atEnd(discard)
	return cluster.URL(), nil
}

func makeTemplate() (string, error) {
	name, url, err := createDatabase("template0")
	if err != nil {
		return "", err
	}
	if isExternal() {
		atEnd(func() error { return dropDatabase(name) })
	}
	return name, migrate(url)
}

func migrate(url string) error {
	db, err := database.Open(context.Background(), database.Options{URL: url})
	if err != nil {
		return err
	}
	return errors.Join(db.Migrate(context.Background()), db.Close())
}

func createDatabase(template string) (name, address string, err error) {
	server, err := serverURL()
	if err != nil {
		return "", "", err
	}
	parsed, err := url.Parse(server)
	if err != nil || parsed.Scheme == "" {
		return "", "", fmt.Errorf("%s should look like postgres://user:password@host:5432/name", urlVariable)
	}
	name = "countersign_test_" + strings.ToLower(rand.Text())
	parsed.Path = "/" + name
	return name, parsed.String(), administer("CREATE DATABASE " + name + " TEMPLATE " + template)
}

func dropDatabase(name string) error { return administer("DROP DATABASE " + name + " WITH (FORCE)") }

func administer(statement string) error {
	server, err := serverURL()
	if err != nil {
		return err
	}
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}
