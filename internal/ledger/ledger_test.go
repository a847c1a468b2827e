package ledger_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/ledger"
	"countersign/internal/ops/database"
	"countersign/models"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func start(t *testing.T, db *database.DB, workspaces ...string) *ledger.Ledger {
	t.Helper()
	for _, name := range workspaces {
		require.NoError(t, models.EnsureWorkspace(db.Gorm, name))
	}
	l := ledger.New(db)
	t.Cleanup(l.Close)
	return l
}

func note(author string) func(*ledger.Tx) error {
	return func(tx *ledger.Tx) error {
		tx.Log(models.Event{Kind: models.EventSignedIn, Author: author})
		return nil
	}
}

func do(l *ledger.Ledger, workspace string, apply func(*ledger.Tx) error) error {
	return l.Do(context.Background(), workspace, ledger.Needs{}, apply)
}

// authors reads a log, and checks that it is gapless and that each event is as it was hashed.
func authors(t *testing.T, db *database.DB, workspace string) (names []string) {
	t.Helper()
	var events []*models.Event
	require.NoError(t, db.Gorm.Where("workspace = ?", workspace).Order("seq").Find(&events).Error)
	for i, event := range events {
		require.EqualValues(t, i+1, event.Seq)
		stored := event.Hash
		require.NoError(t, event.Encode())
		require.Equal(t, stored, event.Hash)
		names = append(names, event.Author)
	}
	return names
}

func inOneBatch(l *ledger.Ledger, commands ...func(*ledger.Tx) error) []error {
	var calls []func() error
	for _, command := range commands {
		calls = append(calls, func() error { return do(l, "a", command) })
	}
	return together(l, "a", calls...)
}

// together queues commands behind one that waits for them, and returns their errors.
func together(l *ledger.Ledger, workspace string, commands ...func() error) []error {
	holding, release := make(chan struct{}), make(chan struct{})
	errs := make([]error, len(commands))
	var all sync.WaitGroup
	all.Go(func() {
		_ = do(l, workspace, func(*ledger.Tx) error { close(holding); <-release; return nil })
	})
	<-holding
	for i, command := range commands {
		all.Go(func() { errs[i] = command() })
		for l.Queued() <= i {
			runtime.Gosched()
		}
	}
	close(release)
	all.Wait()
	return errs
}

func TestAppendsAtOnceFromTwoNodesMakeOneGaplessLog(t *testing.T) {
	t.Parallel()
	db := dbtest.New(t)
	nodes, workspaces := []*ledger.Ledger{start(t, db, "a", "b"), start(t, db)}, []string{"a", "b"}
	errs := make([]error, 200)
	var all sync.WaitGroup
	for i := range errs {
		all.Go(func() { errs[i] = do(nodes[i%2], workspaces[i/2%2], note("someone")) })
	}
	all.Wait()
	require.NoError(t, errors.Join(errs...))
	require.Len(t, authors(t, db, "a"), 100)
	require.Len(t, authors(t, db, "b"), 100)
	require.ErrorIs(t, do(nodes[0], "missing", note("someone")), models.ErrNotFound)
}

func TestQueuedCommandsShareOneCommit(t *testing.T) {
	t.Parallel()
	db := dbtest.New(t)
	require.NoError(t, errors.Join(inOneBatch(start(t, db, "a"), note("1"), note("2"), note("3"))...))
	var transactions int
	require.NoError(t, db.Gorm.Raw("SELECT count(DISTINCT xmin::text) FROM events").Scan(&transactions).Error)
	require.Equal(t, 1, transactions)
}

func TestABadCommandFailsAloneAndLeavesNothing(t *testing.T) {
	t.Parallel()
	db := dbtest.New(t)
	half := func(then func(*ledger.Tx) error) func(*ledger.Tx) error {
		return func(tx *ledger.Tx) error {
			tx.Log(models.Event{Author: "bad"})
			tx.AuthorityChanged()
			return errors.Join(models.ReplaceMembers(tx.DB(), "a", []string{"bad@example.com"}), then(tx))
		}
	}
	errs := inOneBatch(start(t, db, "a"),
		note("1"), half(func(*ledger.Tx) error { return errors.New("no") }),
		note("2"), half(func(*ledger.Tx) error { panic("no") }),
		note("3"), half(func(tx *ledger.Tx) error { return tx.DB().Exec("SELECT 1/0").Error }),
		note("4"), half(note("PostgreSQL refuses \x00 in text")),
		note("5"))
	for i, err := range errs {
		require.Equal(t, i%2 == 1, err != nil, "command %d: %v", i, err)
		require.NotErrorIs(t, err, ledger.ErrUncertain)
	}
	require.Equal(t, []string{"1", "2", "3", "4", "5"}, authors(t, db, "a"))
	var left int
	require.NoError(t, db.Gorm.Raw("SELECT (SELECT count(*) FROM members) + (SELECT epoch FROM workspaces)").Scan(&left).Error)
	require.Zero(t, left)
}

func TestAStuckWorkspaceStallsNoOther(t *testing.T) {
	t.Parallel()
	db := dbtest.New(t)
	l := start(t, db, "stuck", "free")
	holder := db.Gorm.Begin()
	require.NoError(t, holder.Exec("SELECT FROM workspaces WHERE name = 'stuck' FOR UPDATE").Error)
	stuck := make(chan error, 1)
	go func() { stuck <- do(l, "stuck", note("late")) }()
	for range 50 {
		require.NoError(t, do(l, "free", note("someone")))
	}
	require.Empty(t, stuck)
	require.NoError(t, holder.Commit().Error)
	require.NoError(t, <-stuck)
	require.Equal(t, []string{"late"}, authors(t, db, "stuck"))
}

func TestALostAcknowledgementIsUncertainAndAnOutageIsNot(t *testing.T) {
	t.Parallel()
	url := dbtest.URL(t)
	proxy := dbtest.NewProxy(t, url)
	l := start(t, dbtest.Open(t, proxy.URL), "a")
	require.NoError(t, do(l, "a", note("first")))
	proxy.LoseNextCommitAnswer()
	require.ErrorIs(t, do(l, "a", note("stored")), ledger.ErrUncertain)

	proxy.Cut()
	require.ErrorIs(t, do(l, "a", note("not stored")), ledger.ErrUnavailable)
	proxy.Restore()
	require.NoError(t, do(l, "a", note("recovered")))
	proxy.Cut()
	proxy.Restore()
	require.NoError(t, do(l, "a", note("on a new connection")))
	require.Equal(t, []string{"first", "stored", "recovered", "on a new connection"}, authors(t, dbtest.Open(t, url), "a"))
}

// addUse is a command that a writer can apply from memory.
func addUse(l *ledger.Ledger, workspace, runID string) error {
	return l.Do(context.Background(), workspace, ledger.Needs{Run: runID}, func(tx *ledger.Tx) error {
		run, err := tx.Run(runID)
		if errors.Is(err, models.ErrNotFound) {
			run, err = &models.Run{Workspace: workspace, ID: runID}, nil
			tx.LogRun(run, models.Event{})
		}
		if err == nil {
			run.Used.Tokens++
			tx.SaveTally(run)
		}
		return err
	})
}

func used(t *testing.T, db *database.DB, workspace, runID string) int64 {
	t.Helper()
	run, err := models.FindRun(db.Gorm, workspace, runID)
	require.NoError(t, err)
	return run.Used.Tokens
}

func TestWhatAWriterRemembersNeverHidesAnotherNodesCommit(t *testing.T) {
	t.Parallel()
	db, runID := dbtest.New(t), models.NewID("run")
	for round := range int64(10) { // new writers each time, which have not yet learned to be wary
		one, other := start(t, db, "a"), start(t, db)
		for _, l := range []*ledger.Ledger{one, one, other, other, one, other} {
			require.NoError(t, addUse(l, "a", runID))
		}
		require.Equal(t, 6*(round+1), used(t, db, "a", runID))
		one.Close()
		other.Close()
	}
}

func TestACommitInDoubtCannotLandAfterTheNextHasLooked(t *testing.T) {
	t.Parallel()
	url, runID := dbtest.URL(t), models.NewID("run")
	db, proxy := dbtest.Open(t, url), dbtest.NewProxy(t, url)
	l := start(t, dbtest.Open(t, proxy.URL), "a")
	late := proxy.Straggle(`"tokens":`)
	var stored int64
	err := addUse(l, "a", runID)
	for ; err == nil; err = addUse(l, "a", runID) {
		stored++
	}
	require.ErrorIs(t, err, ledger.ErrUncertain)

	require.ErrorIs(t, do(l, "a", func(*ledger.Tx) error { return models.ErrNotFound }), models.ErrNotFound)
	close(late.Deliver)
	<-late.Answered
	require.Equal(t, stored, used(t, db, "a", runID))
}

// The guard has one form for a single row and another for several.
func TestABatchFromMemoryOverSeveralWorkspacesSeesAnotherNodesCommit(t *testing.T) {
	t.Parallel()
	db, runID := dbtest.New(t), models.NewID("run")
	for round := range int64(10) {
		one, other := start(t, db, "a", "b"), start(t, db)
		require.NoError(t, errors.Join(addUse(one, "a", runID), addUse(one, "b", runID), addUse(other, "b", runID)))
		require.NoError(t, errors.Join(together(one, "a",
			func() error { return addUse(one, "a", runID) }, func() error { return addUse(one, "b", runID) })...))
		require.Equal(t, 2*(round+1), used(t, db, "a", runID))
		require.Equal(t, 3*(round+1), used(t, db, "b", runID))
		one.Close()
		other.Close()
	}
}

func TestAFailureThatACommandOverlooksIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	db := dbtest.New(t)
	errs := inOneBatch(start(t, db, "a"),
		func(tx *ledger.Tx) error { return models.ReplaceMembers(tx.DB(), "a", []string{"ann@example.com"}) },
		func(tx *ledger.Tx) error { tx.DB().Exec("SELECT 1/0"); return nil })
	for _, err := range errs {
		require.ErrorIs(t, err, ledger.ErrUnavailable)
	}
}

func TestARevocationIsSeenInItsOwnBatchAndFromMemory(t *testing.T) {
	t.Parallel()
	db, runID := dbtest.New(t), models.NewID("run")
	l := start(t, db, "a")
	for _, id := range []string{"kept", "revoked"} {
		require.NoError(t, db.Gorm.Create(&models.Credential{Workspace: "a", ID: id, Hash: []byte(id)}).Error)
	}
	var seen [2]bool
	look := func() error {
		return l.Do(t.Context(), "a", ledger.Needs{Run: runID, Revocation: "revoked"}, func(tx *ledger.Tx) error {
			seen = [2]bool{tx.Revoked("kept"), tx.Revoked("revoked")}
			return nil
		})
	}
	revoke := func(id string, failure error) func() error {
		return func() error {
			return do(l, "a", func(tx *ledger.Tx) error {
				_, err := tx.Revoke(id)
				return errors.Join(err, failure)
			})
		}
	}
	failure := errors.New("no")
	require.EqualError(t, errors.Join(together(l, "a", revoke("kept", failure), revoke("revoked", nil), look)...), "no")
	require.Equal(t, [2]bool{false, true}, seen)

	require.NoError(t, errors.Join(addUse(l, "a", runID), look()))
	require.Equal(t, [2]bool{false, true}, seen)
}

func TestACommitInDoubtWakesItsWatchers(t *testing.T) {
	t.Parallel()
	proxy := dbtest.NewProxy(t, dbtest.URL(t))
	l := start(t, dbtest.Open(t, proxy.URL), "a")
	changed, stop := l.Watch("a", ledger.AuthorityTopic)
	defer stop()
	require.NoError(t, do(l, "a", note("first")))
	proxy.LoseNextCommitAnswer()
	require.ErrorIs(t, do(l, "a", func(tx *ledger.Tx) error { tx.AuthorityChanged(); return nil }), ledger.ErrUncertain)
	require.Len(t, changed, 1)
}

func TestALockThatTimesOutIsWorthAnotherTry(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	t.Parallel()
	db := dbtest.New(t)
	l, maintenance := start(t, db, "a"), db.Gorm.Begin()
	require.NoError(t, maintenance.Exec("LOCK events").Error)
	require.ErrorIs(t, do(l, "a", note("held up")), ledger.ErrUnavailable)
	require.NoError(t, maintenance.Rollback().Error)
	require.NoError(t, do(l, "a", note("later")))
	require.Equal(t, []string{"later"}, authors(t, db, "a"))
}
