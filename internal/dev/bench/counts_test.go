package main

import (
	"fmt"
	"math"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/handlers/rest"
	"countersign/internal/api"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/ledger"
)

// These tests guard the benchmark's figures by counting, since a timed test would only measure the machine.

func TestMain(m *testing.M) { dbtest.MainOutsideCore(m) }

// counted is a node whose traffic to PostgreSQL is counted.
type counted struct {
	*stack.Stack
	proxy   *dbtest.Proxy
	direct  string
	agent   *stack.Agent
	owner   *stack.Person
	commits atomic.Int64
}

func startCounted(t *testing.T) *counted {
	tools := toolserver.Start(t)
	tools.Add(toolserver.Tool{Name: "pay"})
	tools.Add(toolserver.Tool{Name: "cancel"})
	tools.Add(toolserver.Tool{Name: "pay_limited"})
	c := &counted{direct: dbtest.URL(t)}
	c.proxy = dbtest.NewProxy(t, c.direct)
	c.Stack = stack.On(t, c.proxy.URL)
	limited := setup{additions: additions{rules: "  - {name: daily, tools: bank.pay_limited, limit: {calls: 1000000, period: 1d}, approvals: 1}\n"}}
	c.Apply(limited.file(workspace, tools.URL))
	c.agent, c.owner = c.Token("clerk"), c.SignIn(owner)
	c.owner.Client.CheckRedirect = client.CheckRedirect
	c.Ledger.Observe(func(ledger.Commit) { c.commits.Add(1) })
	return c
}

func (c *counted) propose(tool string, state api.State) string {
	reply := c.agent.Propose(tool, call{}.arguments(serial.Add(1)))
	require.Equal(c.T, state, reply.State, reply.Body)
	return reply.ID
}

func (c *counted) page(path string) {
	require.Equal(c.T, http.StatusOK, c.owner.Get("/w/"+workspace+path).Status)
}

// step is one thing that users do often. prepare does what comes before it, and returns the thing itself.
type step struct {
	name                string
	commits, roundTrips int64
	prepare             func(*counted) func()
}

var steps = []step{
	{"an allowed call", 2, 2, func(c *counted) func() { return func() { c.propose("bank.pay", api.Confirmed) } }},
	{"a blocked call", 1, 1, func(c *counted) func() { return func() { c.propose("bank.cancel", api.Blocked) } }},
	{"a call under a limit", 2, 5, func(c *counted) func() { return func() { c.propose("bank.pay_limited", api.Confirmed) } }},
	{"a delegate's call", 2, 2, func(c *counted) func() {
		delegate := c.Agent(stack.Into[rest.DelegatedToken](c.T, c.agent.Post("/credentials", "{}")).Token)
		pay := func() {
			require.Equal(c.T, api.Confirmed, delegate.Propose("bank.pay", call{}.arguments(serial.Add(1))).State)
		}
		pay()
		return pay
	}},
	{"a preflight of 100 calls", 1, 1, func(c *counted) func() {
		return func() { require.Equal(c.T, http.StatusOK, c.agent.Post("/preflight", plan(100)).Status) }
	}},
	{"a run, opened and finished", 2, 6, func(c *counted) func() {
		return func() {
			_, id := c.agent.OpenRun("{}")
			require.Equal(c.T, http.StatusOK, c.agent.Post("/runs/"+id+"/finish", "").Status)
		}
	}},
	{"a poll", 0, 2, func(c *counted) func() {
		id := c.propose("bank.cancel", api.Blocked)
		return func() { c.agent.Get("/operations/" + id) }
	}},
	{"an approval, to its outcome", 2, 5, func(c *counted) func() {
		review := c.Review(c.propose("bank.cancel", api.Blocked))
		return func() {
			page := c.owner.Post("/w/"+workspace+"/operations/"+review.OperationID+"/approve", map[string][]string{"digest": {review.Digest}})
			require.Equal(c.T, http.StatusSeeOther, page.Status)
		}
	}},
	{"an action's page", 0, 10, func(c *counted) func() {
		id := c.propose("bank.cancel", api.Blocked)
		return func() { c.page("/operations/" + id) }
	}},
	{"the inbox", 0, 12, func(c *counted) func() { return func() { c.page("") } }},
}

// Background work, and connections that are new, only ever add to a count, so the least of many tries is the true one.
func TestCommitsAndRoundTrips(t *testing.T) {
	t.Parallel()
	c := startCounted(t)
	for _, s := range steps {
		commits, roundTrips := int64(math.MaxInt64), int64(math.MaxInt64)
		for try := 0; try < 300 && (try < 20 || roundTrips > s.roundTrips); try++ {
			do := s.prepare(c)
			commitsBefore, roundTripsBefore := c.commits.Load(), c.proxy.RoundTrips()
			do()
			commits, roundTrips = min(commits, c.commits.Load()-commitsBefore), min(roundTrips, c.proxy.RoundTrips()-roundTripsBefore)
		}
		assert.Equal(t, s.commits, commits, "commits of %s", s.name)
		assert.Equal(t, s.roundTrips, roundTrips, "round trips of %s", s.name)
	}
}

// Plans are cached while the tables are small, and then the tables grow before autovacuum looks, as in a first busy minute.
func TestRowsReadDoNotGrowWithTheTables(t *testing.T) {
	t.Parallel()
	for _, plannedAt := range []int{0, 20, 100} {
		t.Run(fmt.Sprint("planned at ", plannedAt), func(t *testing.T) {
			t.Parallel()
			checkRowsRead(t, plannedAt)
		})
	}
}

func checkRowsRead(t *testing.T, plannedAt int) {
	const added, step, rounds = 100_000, 2500, 10
	c := startCounted(t)
	db := dbtest.Open(t, c.direct).Gorm
	for range plannedAt {
		c.propose("bank.pay", api.Confirmed)
	}
	for _, table := range []string{"operations", "events", "runs"} { // which also drops the plans so far
		require.NoError(t, db.Exec("ALTER TABLE "+table+" SET (autovacuum_enabled = false)").Error)
	}
	work := func() {
		for range rounds {
			for range 2 { // a duplicate, but for the first
				c.agent.Keyed(fmt.Sprint(serial.Add(1))).Propose("bank.pay", call{}.arguments(1))
			}
			for _, s := range steps {
				s.prepare(c)()
			}
		}
	}
	noticed := func() bool {
		var known float64
		return db.Raw("SELECT reltuples FROM pg_class WHERE oid = 'operations'::regclass").Scan(&known).Error == nil && known >= 2000
	}
	work()
	for first := 0; first < added; first += step { // with no temporary table, whose new schema would drop every plan
		require.NoError(t, db.Exec(`INSERT INTO operations SELECT copy.*
			FROM (SELECT o FROM operations o WHERE state = 'confirmed' LIMIT 1) one(o), generate_series(?::int, ?::int) n,
			json_populate_record(o, json_build_object('id', 'op_00' || lpad(n::text, 24, '0'), 'fingerprint', sha256(int4send(n)))) copy`, first+1, first+step).Error)
		if !noticed() { // until then any background query may read the whole table, so it is kept small
			time.Sleep(1500 * time.Millisecond)
		}
	}
	require.Eventually(t, noticed, time.Minute, 20*time.Millisecond, "the node must notice")
	work()
	c.Stop()
	c.proxy.Cut() // a connection reports its counts when it closes, at the latest

	var read struct{ Rows, Scans int }
	require.Eventually(t, func() bool {
		var open int
		err := db.Raw("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()").Scan(&open).Error
		return err == nil && open == 0
	}, time.Minute, 20*time.Millisecond)
	require.NoError(t, db.Raw(`SELECT sum(seq_tup_read) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'operations') AS rows, sum(idx_scan) AS scans
		FROM pg_stat_user_tables WHERE relname = 'operations'`).Scan(&read).Error)
	require.Greater(t, read.Scans, rounds*len(steps), "the counts must have arrived")
	require.Less(t, read.Rows, added/2, "one scan of the table would read them all")
}
