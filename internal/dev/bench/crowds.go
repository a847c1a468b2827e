package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	manyWorkspaces = 32
	waitingPolls   = 5000
)

// crowds measures many workspaces, two nodes and many waiting polls, each against one workspace on one node.
func (r *rig) crowds() {
	one := r.payment(usualRevision)
	spread := make([]call, manyWorkspaces)
	for i := range spread {
		spread[i] = one
		spread[i].token = r.addWorkspace(fmt.Sprint(workspace, i))
	}
	m := r.alternate(clients, r.allowed(one), r.allowed(spread...))
	r.report.atLeast("32 workspaces at once", m[1].rate/m[0].rate, 0.9, "%.2f of one workspace's rate")
	r.withPollsWaiting(one)
	second := r.startNode()
	other := one
	other.url = second.URL
	m = r.alternate(clients, r.allowed(one), r.allowed(one, other))
	r.report.note("Two nodes sharing one workspace and the same cores", "%.2f of one node's rate", m[1].rate/m[0].rate)
	cycles := []work{r.cycle(r.node, r.fromPage), r.cycle(second, r.fromPage)}
	r.compare("one node's", cycles, "Approval cycles whose agent polls another node")
}

func (r *rig) withPollsWaiting(c call) {
	ids := make([]string, waitingPolls)
	for i := range ids {
		ids[i] = r.block(serial.Add(1))
	}
	var without, with []float64
	for range r.rounds {
		for _, polled := range [][]string{nil, ids} {
			stop := r.poll(polled)
			r.awaitQuiet()
			m := drive(r.ctx, clients, r.round, r.allowed(c))
			stop()
			r.awaitRest()
			if polled == nil {
				without = append(without, m.rate)
			} else {
				with = append(with, m.rate)
			}
		}
	}
	r.report.atLeast("Calls with 5,000 polls waiting", median(with)/median(without), 0.9, "%.2f of their rate")
	r.report.note("Peak memory of `serve`, allowed writes with 5,000 polls waiting", "%.0f MB", peakMemory(r.node.PID()))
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

const (
	// An ordinary user pauses between requests.
	userPause = 5 * time.Millisecond
	// hangingCalls is how many calls a server that does not answer is sent.
	hangingCalls = 1000
)

// neighbours measures what one agent's flood, and a server that hangs, cost the console and another workspace.
func (r *rig) neighbours() {
	other := r.payment(usualRevision)
	other.token = r.addWorkspace("other")
	inbox := inFull(func(int64) { request(http.MethodGet, r.node.URL+"/w/other", "", r.browser, http.StatusOK, "</html>") })
	users := []work{paced(r.allowed(other)), paced(inbox)}
	usual := r.alternate(1, users...)
	for trouble, cause := range map[string]func(context.Context){"an agent floods": r.flood, "a server hangs": r.hang} {
		during := r.during(cause, users)
		for i, user := range []string{"Another workspace's call", "The inbox"} {
			times := during[i] / usual[i].median
			r.report.atMost(fmt.Sprintf("%s while %s, median", user, trouble), times, 2, "%.1f times the usual (%.1f ms)", during[i])
		}
	}
}

func paced(do work) work {
	return func(n int64) time.Duration {
		time.Sleep(userPause)
		started := time.Now()
		do(n)
		return time.Since(started)
	}
}

func (r *rig) during(trouble func(context.Context), users []work) (medians []float64) {
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	over := make(chan error, 1)
	go func() { over <- catch(func() { trouble(ctx) }) }()
	time.Sleep(r.round)
	for _, user := range users {
		medians = append(medians, drive(r.ctx, 1, 2*r.round, user).median)
	}
	stop()
	if err := <-over; !errors.Is(err, context.Canceled) {
		check(err)
	}
	return medians
}

func (r *rig) flood(ctx context.Context) {
	drive(ctx, clients, time.Hour, r.allowed(r.payment(usualRevision)))
}

func (r *rig) hang(ctx context.Context) {
	c := r.payment(usualRevision)
	c.tool = "bank.hang"
	drive(ctx, hangingCalls, time.Hour, r.allowed(c))
}

// sizing is five runs a second, of six calls each, on tools that take 200 ms.
func (r *rig) sizing() {
	const runsPerSecond, usualCallers = 5, 6
	m := r.alternate(usualCallers, r.bare("slow", ""), r.inRuns("bank.slow"))
	r.report.note("Latency added to a 200 ms tool at 5 runs of 6 calls a second",
		"%.1f ms a call, opening and finishing the run included", m[1].median-m[0].median)
	carried := 0.0
	for callers := 10 * usualCallers; ; callers = callers * 3 / 2 {
		m := drive(r.ctx, callers, 3*r.round, r.inRuns("bank.slow"))
		if m.median > 1.25*milliseconds(slowTool) {
			break
		}
		carried = m.rate / runsPerSecond
	}
	r.report.note("How many times that load one node carries, adding under 50 ms a call", "at least %.0f", carried)
}

// inRuns makes whole runs of a tool's calls, and reports the time that each took for a call.
func (r *rig) inRuns(tool string) work {
	return func(int64) time.Duration {
		started, c := time.Now(), r.callOf(tool)
		c.run = idOf(r.ask(http.MethodPost, "/runs", `{"intent":"Settle the invoices","budget":{"tool_calls":6}}`))
		do := r.allowed(c)
		for range callsPerRun {
			do(serial.Add(1))
		}
		r.ask(http.MethodPost, "/runs/"+c.run+"/finish", "", `"state":"succeeded"`)
		return time.Since(started) / callsPerRun
	}
}
