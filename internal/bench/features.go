package main

import (
	"fmt"
	"net/http"
	"time"
)

// featureTools and featureRules each put one feature on a tool of its own.
const (
	featureTools = `  - {name: bank.pay_0, action: read, scope: bank:write}
  - name: bank.pay_1
    action: write
    scope: bank:write
    precondition: {tool: bank.pay_0, arguments: {account: "{{args.account}}", amount: 0}, holds: result.amount == 0}
    read_back: {tool: bank.pay_0, arguments: {account: "{{args.account}}", amount: 0}, landed: result.amount == 0}
`
	featureRules = `  - {name: daily, tools: bank.pay_2, limit: {sum: args.amount, max: 1000000000, period: 1d}, approvals: 1}
`
	callsPerRun = 6
)

// features measures what else an allowed call can involve, each against a plain write over REST.
func (b *bench) features() error {
	return b.withRig(shape{extraTools: 3, featured: true}, func(r *rig) error {
		of := func(tool string) work {
			c := r.payment("")
			c.tool = tool
			return r.allowed(c)
		}
		features := []struct {
			what  string
			load  work
			calls float64
		}{
			{"a plain write", of("bank.pay"), 1},
			{"Reads", of("bank.pay_0"), 1},
			{"Writes under an idempotency key", r.keyed(), 1},
			{"Writes with a precondition and a read-back", of("bank.pay_1"), 1},
			{"Writes that count against one limit", of("bank.pay_2"), 1},
			{"Writes in runs of six, opened and finished", inRuns(r.runOf("bank.pay")), callsPerRun},
		}
		var loads []work
		for _, f := range features {
			loads = append(loads, f.load)
		}
		m, err := b.alternate(clients, loads...)
		for i := 1; err == nil && i < len(m); i++ {
			rate := m[i].rate * features[i].calls
			b.report.note(features[i].what, "%.2f of a plain write's rate (%.0f/s)", rate/m[0].rate, rate)
		}
		return err
	})
}

func (r *rig) keyed() work {
	c := r.payment("")
	return func(n int64) (time.Duration, error) {
		header := c.header()
		header.Set("Idempotency-Key", fmt.Sprint("key-", n))
		_, err := c.send(n, header, http.StatusOK, echoed(n), isConfirmed)
		r.confirmed.Add(1)
		return 0, err
	}
}
