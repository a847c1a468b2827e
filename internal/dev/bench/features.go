package main

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"countersign/internal/operations"
)

const callsPerRun = 6

// featured puts each feature on a tool of its own. Its quota would otherwise hold stopped calls to 100 a second.
var featured = setup{extraTools: 4, env: []string{"COUNTERSIGN_STOPPED_RATE=1000000"}, additions: additions{
	tools: `  - {name: bank.pay_0, action: read, scope: bank:write}
  - name: bank.pay_1
    action: write
    scope: bank:write
    precondition: {tool: bank.pay_0, arguments: {account: "{{args.account}}", amount: 0}, holds: result.amount == 0}
    read_back: {tool: bank.pay_0, arguments: {account: "{{args.account}}", amount: 0}, landed: result.amount == 0}
`,
	rules: `  - {name: daily, tools: bank.pay_2, limit: {sum: args.amount, max: 1000000000, period: 1d}, approvals: 1}
  - {name: watched, tools: bank.pay_3, approvals: 1}
`,
}}

// feature is a load, each unit of which holds some number of what its name counts.
type feature struct {
	what  string
	load  work
	count float64
}

// againstPlainWrites reports each feature's rate as a share of that of allowed writes over REST.
func (r *rig) againstPlainWrites(features ...feature) {
	features = slices.DeleteFunc(features, func(f feature) bool { return !strings.Contains(f.what, r.only) })
	loads := []work{r.allowed(r.payment(""))}
	for _, f := range features {
		loads = append(loads, f.load)
	}
	m := r.alternate(clients, loads...)
	for i := range features {
		r.report.againstPlainWrites(features[i].what, m[i+1].rate*features[i].count, m[0].rate)
	}
}

// features measures what else a call can involve.
func (b *bench) features() {
	b.withRig(featured, func(r *rig) {
		delegated := r.payment("")
		delegated.token = between(r.ask(http.MethodPost, "/credentials", "{}"), `"token":"`)
		r.againstPlainWrites(
			feature{"Reads", r.allowed(r.callOf("bank.pay_0")), 1},
			feature{"Writes under an idempotency key", r.keyed(), 1},
			feature{"Writes by a delegated token", r.allowed(delegated), 1},
			feature{"Writes with a precondition and a read-back", r.allowed(r.callOf("bank.pay_1")), 1},
			feature{"Writes that count against one limit", r.allowed(r.callOf("bank.pay_2")), 1},
			feature{"Writes in runs of six, opened and finished", r.inRuns("bank.pay"), callsPerRun},
			feature{"Writes under a standing grant", r.granted(), 1},
			feature{"Calls that the agent claims and reports", r.claimed(), 1},
			feature{"Blocked calls, each withdrawn", r.withdrawn(), 1},
			feature{"Denied calls", r.denied(), 1},
			feature{"Writes, each followed by its duplicate", r.duplicated(), 2},
		)
	})
}

func (r *rig) keyed() work {
	c := r.payment("")
	return inFull(func(n int64) {
		header := c.header()
		header.Set("Idempotency-Key", fmt.Sprint("key-", n))
		c.send(n, header, http.StatusOK, echoed(n), isConfirmed)
		r.confirmed.Add(1)
	})
}

func (r *rig) denied() work {
	c := r.payment("")
	c.prefix = "frozen-"
	return inFull(func(n int64) { c.send(n, c.header(), http.StatusForbidden, `"state":"denied"`, account(n)) })
}

func (r *rig) duplicated() work {
	c := r.payment("")
	first := r.allowed(c)
	return inFull(func(n int64) {
		first(n)
		c.send(n, c.header(), http.StatusConflict, `"duplicate":true`, echoed(n))
	})
}

func (r *rig) withdrawn() work {
	return inFull(func(n int64) { r.withdraw(r.block(n)) })
}

func (r *rig) withdraw(id string) {
	r.ask(http.MethodPost, "/operations/"+id+"/cancel", "", `"state":"cancelled"`)
}

func (r *rig) claimed() work {
	c := r.callOf("host.Bash")
	return inFull(func(n int64) {
		operation := "/operations/" + idOf(c.send(n, c.header(), http.StatusAccepted, `"claimable":true`))
		r.ask(http.MethodPost, operation+"/claim", "", `"state":"sent"`, account(n))
		r.ask(http.MethodPost, operation+"/report", `{"outcome":"confirmed","result":{"content":[]}}`, isConfirmed)
		r.confirmed.Add(1)
	})
}

// granted makes calls that need approval. Whoever finds the standing grants used up has the owner make another.
func (r *rig) granted() work {
	c := r.callOf("bank.pay_3")
	var granting sync.Mutex
	var grantedAt time.Time
	return inFull(func(n int64) {
		proposedAt := time.Now()
		answer := c.send(n, c.header(), anyStatus)
		r.confirmed.Add(1)
		if between(answer, `"state":"`) != "blocked" {
			expect(c.tool, answer, echoed(n), isConfirmed)
			return
		}
		granting.Lock()
		defer granting.Unlock()
		if grantedAt.After(proposedAt) {
			r.confirmed.Add(-1)
			r.withdraw(idOf(answer))
		} else {
			r.grant(idOf(answer))
			grantedAt = time.Now()
		}
	})
}

// grant previews the widest grant that a call allows, and makes it.
func (r *rig) grant(id string) {
	form := url.Values{"span": {"1h"}, "bound.0": {"free"}, "bound.1": {"free"}, "bound.2": {"free"}}
	form.Set("uses", fmt.Sprint(operations.MaxGrantUses))
	page := request(http.MethodPost, r.pageOf(id)+"/grant", form.Encode(), r.browser, http.StatusOK)
	form.Set("decision", "grant")
	for _, hidden := range []string{"digest", "previewed"} {
		form.Set(hidden, between(page, `name="`+hidden+`" value="`))
	}
	request(http.MethodPost, r.pageOf(id)+"/grant", form.Encode(), r.browser, http.StatusSeeOther)
}
