package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	manyWorkspaces = 32
	waitingPolls   = 5000
)

// large measures big calls, and a big workspace file.
func (b *bench) large() error {
	err := b.withRig(shape{}, func(r *rig) error {
		overMCP, overREST := r.payment(usualRevision), r.payment("")
		overMCP.memo = prose(1 << 20)
		overREST.memo = overMCP.memo
		m, err := b.alternate(4, r.bare("pay", overMCP.memo), r.allowed(overMCP), r.allowed(overREST))
		if err != nil {
			return err
		}
		for i, door := range []string{"MCP", "REST"} {
			b.report.note("1 MB arguments and results over "+door+", 4 clients", "%.2f of the proxy (%.0f/s)", m[i+1].rate/m[0].rate, m[i+1].rate)
		}
		b.report.note("Peak memory of `serve`, 1 MB calls", "%.0f MB", peakMemory(r.node.PID()))
		return nil
	})
	if err != nil {
		return err
	}
	return b.withRig(shape{extraTools: 1000, additions: additions{rules: manyRules(200)}}, func(r *rig) error {
		calls := make([]call, r.extraTools)
		for i := range calls {
			calls[i] = r.payment(usualRevision)
			calls[i].tool = fmt.Sprint("bank.pay_", i)
		}
		m, err := b.alternate(clients, r.bare("pay", ""), r.allowed(calls...))
		if err == nil {
			b.share("Allowed writes with 1,000 tools and 200 rules", m[1], m[0])
			m, err = b.alternate(1, r.overMCP(r.proxy.URL, "tools/list", "", "pay_99"), r.overMCP(r.node.URL+"/mcp", "tools/list", "", "pay_99"))
		}
		if err == nil {
			b.report.note("Listing 1,000 tools", "%.1f times the proxy's time (%.1f ms)", m[1].median/m[0].median, m[1].median)
		}
		return err
	})
}

// prose is text that compresses about as well as real text does.
func prose(size int) string {
	var text strings.Builder
	for word := uint32(1); text.Len() < size; {
		word = word*1664525 + 1013904223
		fmt.Fprintf(&text, " w%x", word>>20)
	}
	return text.String()
}

// crowds measures many workspaces, two nodes and many waiting polls, each against one workspace on one node.
func (b *bench) crowds() error {
	return b.withRig(shape{}, func(r *rig) (err error) {
		one := r.payment(usualRevision)
		spread := make([]call, manyWorkspaces)
		for i := range spread {
			spread[i] = one
			if spread[i].token, err = r.addWorkspace(fmt.Sprint(workspace, i)); err != nil {
				return err
			}
		}
		m, err := b.alternate(clients, r.allowed(one), r.allowed(spread...))
		if err != nil {
			return err
		}
		b.report.atLeast("32 workspaces at once", m[1].rate/m[0].rate, 0.9, "%.2f of one workspace's rate", m[1].rate/m[0].rate)
		if err := r.withPollsWaiting(one); err != nil {
			return err
		}
		second, err := r.startNode()
		if err != nil {
			return err
		}
		other := one
		other.url = second.URL
		if m, err = b.alternate(clients, r.allowed(one), r.allowed(one, other)); err == nil {
			b.report.note("Two nodes sharing one workspace and the same cores", "%.2f of one node's rate", m[1].rate/m[0].rate)
		}
		return err
	})
}

func (r *rig) withPollsWaiting(c call) error {
	ids := make([]string, waitingPolls)
	for i := range ids {
		var err error
		if ids[i], err = r.block(serial.Add(1)); err != nil {
			return err
		}
	}
	var without, with []float64
	for range r.rounds {
		for _, polled := range [][]string{nil, ids} {
			stop := r.poll(polled)
			r.awaitQuiet()
			m, err := drive(r.ctx, clients, r.round, r.allowed(c))
			stop()
			if err = cmp.Or(err, r.awaitRest()); err != nil {
				return err
			} else if polled == nil {
				without = append(without, m.rate)
			} else {
				with = append(with, m.rate)
			}
		}
	}
	kept := quantile(with, 0.5) / quantile(without, 0.5)
	r.report.atLeast("Calls with 5,000 polls waiting", kept, 0.9, "%.2f of their rate", kept)
	return nil
}

// poll keeps a poll waiting on each operation until stopped.
func (r *rig) poll(ids []string) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var polls sync.WaitGroup
	for _, id := range ids {
		polls.Go(func() {
			for ctx.Err() == nil {
				request, _ := http.NewRequestWithContext(ctx, http.MethodGet, r.node.URL+"/api/v1/operations/"+id+"?wait=50", nil)
				request.Header = r.payment("").header()
				if response, err := client.Do(request); err == nil {
					_, _ = io.Copy(io.Discard, response.Body)
					_ = response.Body.Close()
				}
			}
		})
	}
	return func() { cancel(); polls.Wait() }
}

// sizing is five runs a second, of six calls each, on tools that take 200 ms.
func (b *bench) sizing() error {
	const runsPerSecond, usualCallers = 5, 6
	return b.withRig(shape{}, func(r *rig) error {
		bare := r.bare("slow", "")
		m, err := b.alternate(usualCallers, inRuns(func() (work, func() error, error) { return bare, func() error { return nil }, nil }), inRuns(r.runOf("bank.slow")))
		if err != nil {
			return err
		}
		b.report.note("Latency added to a 200 ms tool at 5 runs of 6 calls a second", "%.1f ms a call, opening and finishing the run included", m[1].median-m[0].median)
		carried := 0.0
		for callers := 10 * usualCallers; ; callers = callers * 3 / 2 {
			m, err := drive(b.ctx, callers, 3*b.round, inRuns(r.runOf("bank.slow")))
			if err != nil {
				return err
			} else if m.median > 1.25*milliseconds(slowTool) {
				break
			}
			carried = m.rate / runsPerSecond
		}
		b.report.note("How many times that load one node carries, adding under 50 ms a call", "at least %.0f", carried)
		return nil
	})
}

// inRuns makes whole runs, and reports the time that each took for a call.
func inRuns(open func() (do work, finish func() error, err error)) work {
	return func(int64) (time.Duration, error) {
		started := time.Now()
		do, finish, err := open()
		for i := 0; i < callsPerRun && err == nil; i++ {
			_, err = do(serial.Add(1))
		}
		if err == nil {
			err = finish()
		}
		return time.Since(started) / callsPerRun, err
	}
}

func (r *rig) runOf(tool string) func() (work, func() error, error) {
	return func() (work, func() error, error) { return r.openRun(tool) }
}

func (r *rig) openRun(tool string) (work, func() error, error) {
	c, runs := r.payment(""), r.node.URL+"/api/v1/runs"
	opened, err := request(http.MethodPost, runs, `{"intent":"Settle the invoices","budget":{"tool_calls":6}}`, c.header(), http.StatusOK)
	c.tool, c.run = tool, between(opened, `"id":"`)
	return r.allowed(c), func() error {
		_, err := request(http.MethodPost, runs+"/"+c.run+"/finish", "", c.header(), http.StatusOK, `"state":"succeeded"`)
		return err
	}, err
}
