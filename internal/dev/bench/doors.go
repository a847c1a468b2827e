package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// doors measures each revision of MCP, a stdio server, the hook and start-up.
func (b *bench) doors() {
	b.withRig(setup{additions: additions{servers: `  - {name: local, command: ["$SELF", serve-stdio]}` + "\n"}}, func(r *rig) {
		names, loads := []string{"the proxy"}, []work{r.bare("pay", "")}
		for _, revision := range []string{"2025-03-26", "2025-06-18", sessionlessSince} {
			names, loads = append(names, "over MCP "+revision), append(loads, r.allowed(r.payment(revision)))
		}
		local := r.payment(usualRevision)
		local.tool = "local.pay"
		names, loads = append(names, "to a stdio server"), append(loads, r.allowed(local))
		m := b.alternate(clients, loads...)
		for i := 1; i < len(m); i++ {
			b.share("Allowed writes "+names[i], m[i], m[0])
		}
		r.hook()
		r.startUp()
	})
}

func (r *rig) hook() {
	yardstick := filepath.Join(r.dir, "onerequest")
	output, err := exec.Command("go", "build", "-o", yardstick, "countersign/internal/dev/bench/onerequest").CombinedOutput()
	if err != nil {
		failf("%w: %s", err, output)
	}
	program := r.program.With("COUNTERSIGN_TOKEN="+r.token, "HOME="+r.dir, "TMPDIR="+r.dir)
	m := r.alternate(1,
		inFull(func(int64) { check(exec.Command(yardstick, r.node.URL+"/healthz").Run()) }),
		inFull(func(n int64) {
			hook := program.Command("hook", "claude-code", "--url", r.node.URL)
			hook.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name":"PreToolUse","session_id":"s","tool_use_id":"u%d","cwd":%q,`+
				`"tool_name":"Bash","tool_input":{"command":"go test ./... -run Test%[1]d"}}`, n, r.dir))
			if output, err := hook.CombinedOutput(); err != nil || strings.TrimSpace(string(output)) != "{}" {
				check(errors.Join(fmt.Errorf("the hook answered %s", output), err))
			}
		}))
	times := m[1].median / m[0].median
	r.report.atMost("A hook, from start to exit", times, 3, "%.1f times a Go program that makes one request (%.1f ms)", m[1].median)
}

// startUp times serve on the rig's database, PostgreSQL's own start included.
func (r *rig) startUp() {
	var took []float64
	for range r.rounds {
		client.CloseIdleConnections()
		check(r.node.Stop())
		started := time.Now()
		r.node = r.startNode()
		took = append(took, milliseconds(time.Since(started)))
	}
	r.report.note("Start-up of `serve` and its private PostgreSQL", "%.0f ms", median(took))
}
