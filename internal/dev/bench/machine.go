package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// These read Linux's /proc. Elsewhere the benchmark does not wait for quiet, and reports no memory.

const (
	quietSample  = 250 * time.Millisecond
	maxQuietWait = 15 * time.Second
)

// awaitQuiet waits until the processors are nearly idle.
func (b *bench) awaitQuiet() {
	for giveUp := time.Now().Add(maxQuietWait); b.ctx.Err() == nil && time.Now().Before(giveUp); {
		busyBefore, idleBefore := processorTicks()
		time.Sleep(quietSample)
		if busy, idle := processorTicks(); (busy-busyBefore)*8 <= idle-idleBefore {
			return
		}
	}
}

func processorTicks() (busy, idle int64) {
	stat, _ := os.ReadFile("/proc/stat")
	var user, nice, system int64
	_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d %d", &user, &nice, &system, &idle)
	return user + nice + system, idle
}

// peakMemory is the most that a process has had resident, in MB, or 0 if that is not known.
func peakMemory(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes * 1024 / 1e6
}

// processorTime is what a process and its children have used.
func processorTime(pid int) time.Duration {
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, afterName, _ := strings.Cut(string(stat), ") ")
	var used time.Duration
	if fields := strings.Fields(afterName); len(fields) > 14 {
		for _, field := range fields[11:15] { // its own user and system time, and that of children that have exited
			ticks, _ := strconv.Atoi(field)
			used += time.Duration(ticks) * tick
		}
	}
	for _, child := range children(pid) {
		used += processorTime(child)
	}
	return used
}

func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(field)
			pids = append(pids, child)
		}
	}
	return pids
}

// cost says where the processor time of a call and of an approval cycle goes, background work included.
func (r *rig) cost() {
	for _, c := range []struct {
		what string
		load work
	}{
		{"a proxied call", r.bare("pay", "")}, {"a call over MCP", r.allowed(r.payment(usualRevision))},
		{"a call over REST", r.allowed(r.payment(""))}, {"an approval cycle with its page", r.cycle(r.node, r.fromPage)},
	} {
		before, first := r.used(), serial.Load()
		m := r.driveAndRest(clients, time.Duration(r.rounds)*r.round, c.load)
		after, each := r.used(), func(d time.Duration) int64 { return d.Microseconds() / max(1, serial.Load()-first) }
		r.report.note("Processor time of "+c.what,
			"%d µs in the gateway, %d in PostgreSQL, %d in the tool server, %d in the client, at %.0f/s",
			each(after.gateway-before.gateway), each(after.database-before.database),
			each(after.tools-before.tools), each(after.client-before.client), m.rate)
	}
}

type usage struct{ gateway, database, tools, client time.Duration }

func (r *rig) used() (u usage) {
	for _, child := range children(r.node.PID()) { // serve started the private PostgreSQL
		u.database += processorTime(child)
	}
	u.gateway = processorTime(r.node.PID()) - u.database + processorTime(r.proxy.PID())
	u.tools = processorTime(r.tools.PID())
	u.client = processorTime(os.Getpid()) - u.gateway - u.database - u.tools
	return u
}
