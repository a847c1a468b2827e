package main

import (
	"net/http"
	"time"

	"countersign/internal/dev/testkit/binary"
	"countersign/internal/ops/database"
)

// block proposes a call that needs approval, and returns its id.
func (r *rig) block(n int64) string {
	c := r.callOf("bank.cancel")
	return idOf(c.send(n, c.header(), http.StatusAccepted, `"state":"blocked"`))
}

// digestOf finds what the form of an action's page carries.
type digestOf func(n int64, id string) string

func (r *rig) pageOf(id string) string { return r.node.URL + "/w/" + workspace + "/operations/" + id }

// fromPage loads the page, as a grantor must.
func (r *rig) fromPage(n int64, id string) string {
	return between(request(http.MethodGet, r.pageOf(id), "", r.browser, http.StatusOK, account(n)), `name="digest" value="`)
}

func (r *rig) fromDatabase(db *database.DB) digestOf {
	return func(_ int64, id string) (digest string) {
		const query = "SELECT course->>'digest' FROM operations WHERE workspace = $1 AND id = $2"
		check(db.Pool.QueryRow(r.ctx, query, workspace, id).Scan(&digest))
		return digest
	}
}

// cycle proposes, posts the form and polls to the result. Its latency is from posting the form to the waiting agent's result.
func (r *rig) cycle(polledAt *binary.Process, shown digestOf) work {
	agent := r.payment("").header()
	return func(n int64) time.Duration {
		id := r.block(n)
		var heard time.Time
		poll := polledAt.URL + "/api/v1/operations/" + id + "?wait=50"
		polled := make(chan error, 1)
		go func() {
			polled <- catch(func() {
				request(http.MethodGet, poll, "", agent, http.StatusOK, echoed(n), isConfirmed)
				heard = time.Now()
			})
		}()
		digest := shown(n, id)
		approved := time.Now()
		request(http.MethodPost, r.pageOf(id)+"/approve", "digest="+digest, r.browser, http.StatusSeeOther)
		check(<-polled)
		r.confirmed.Add(1)
		return heard.Sub(approved)
	}
}

func (r *rig) approvals() {
	var busy []measure
	r.withDatabase(func(db *database.DB) {
		pool := db.NewPool(4, database.ByIndexOnly)
		defer pool.Close()
		busy = r.alternate(clients, r.bare("pay", ""), r.cycle(r.node, r.fromDatabase(pool)), r.cycle(r.node, r.fromPage))
	})
	alone := r.alternate(1, r.bare("pay", ""), r.cycle(r.node, r.fromPage))
	r.report.againstProxy("Approval cycles that also load the action's page", busy[2], busy[0])
	share, times := busy[1].rate/busy[0].rate, alone[1].median/alone[0].median
	r.report.atLeast("Approval cycles, 32 clients", share, 0.08, "%.3f of the proxy (%.0f/s)", busy[1].rate)
	r.report.atMost("From the approval to the result, median", times, 8, "%.1f times the proxy's call (%.2f ms)", alone[1].median)
	r.reportMemory("approval cycles")
}
