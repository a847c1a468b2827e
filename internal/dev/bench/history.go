package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"countersign/internal/dev/testkit/seed"
	"countersign/internal/node"
	"countersign/internal/ops/database"
)

const smallHistory = 10_000

// history compares a large history with a small one and with none, each on a database of its own.
func (b *bench) history() {
	sized := func(operations int) setup {
		return setup{seeded: &seed.Size{Operations: operations, Waiting: operations / 100}}
	}
	b.withRig(sized(b.operations), func(large *rig) {
		b.withRig(sized(smallHistory), func(small *rig) { comparePages(small, large) })
		large.timeCommands()
		b.withRig(sized(0), func(empty *rig) {
			m := b.alternate(clients, empty.allowed(empty.payment(usualRevision)), large.allowed(large.payment(usualRevision)))
			b.report.atLeast("Allowed writes "+large.size(), m[1].rate/m[0].rate, 0.9, "%.2f of the rate on an empty database")
		})
	})
}

func (r *rig) size() string {
	return "at " + humanize.Comma(int64(r.seeded.Operations)) + " operations"
}

func (r *rig) seed() {
	if r.seeded == nil || r.seeded.Operations == 0 {
		return
	}
	r.withDatabase(func(db *database.DB) {
		n := node.New(db, node.Options{SecretKey: must(database.SecretKey(r.dataDir, ""))})
		defer n.Close()
		check(seed.Fill(r.ctx, n, workspace, *r.seeded))
		check(db.Gorm.Exec("CHECKPOINT").Error) // or the writing of the seed would go on during the measuring
	})
}

// lineCounter counts what it is given, and keeps none of it.
type lineCounter int

func (c *lineCounter) Write(data []byte) (int, error) {
	*c += lineCounter(bytes.Count(data, []byte("\n")))
	return len(data), nil
}

// timeCommands runs each command that reads much of a history, once.
func (r *rig) timeCommands() {
	for _, args := range [][]string{{"export", "--format", "jsonl"}, {"export", "--format", "csv"}, {"verify"}} {
		var lines lineCounter
		cmd := r.program.Command(append(args, "--workspace", workspace)...)
		cmd.Stdout = &lines
		r.timeOverAll(strings.Join(args, " "), cmd, 20_000)
		if args[0] == "export" && int(lines) < r.seeded.Operations {
			failf("the export has only %d lines", lines)
		}
	}
	longest := r.landmarks().longestRun
	stricter := r.writeFile(r.file(workspace, r.tools.URL) + "  - {name: stricter, approvals: 1}\n")
	evidence := filepath.Join(r.dataDir, "evidence.zip")
	r.timeOnce("`apply --dry-run`", "apply", "--dry-run", stricter)
	r.timeOnce("`bundle` of the longest run", "bundle", "--workspace", workspace, "--run", longest, "--output", evidence)
	r.timeOnce("`erase` of the longest run", "erase", "--workspace", workspace, "--reason", "Asked for.", "--run", longest)
	r.timeOverAll("reindex", r.program.Command("reindex", "--workspace", workspace), 0)

	backup, elsewhere := r.dataDir+".backup", r.dataDir+"-restored"
	r.timeOverAll("backup", r.program.Command("backup", backup), 0)
	r.timeOverAll("restore", r.program.Command("restore", "--data-dir", elsewhere, backup), 0)
	check(errors.Join(os.RemoveAll(backup), os.RemoveAll(elsewhere)))
}

func (r *rig) timeOnce(what string, args ...string) {
	started := time.Now()
	// A long run may have a call whose outcome is unknown, and erase leaves that one.
	if _, err := r.program.Run(args...); err != nil && !strings.Contains(err.Error(), "the erasure is not complete") {
		check(err)
	}
	r.report.note(what+" "+r.size(), "%.0f ms", milliseconds(time.Since(started)))
}

// timeOverAll reports the rate and the peak memory of a command that goes through every operation. A target of 0 is none.
func (r *rig) timeOverAll(what string, cmd *exec.Cmd, target float64) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	started, exited := time.Now(), make(chan error, 1)
	check(cmd.Start())
	go func() { exited <- cmd.Wait() }()
	for peak := 0.0; ; {
		select {
		case err := <-exited:
			if err != nil {
				failf("%s: %w: %s", what, err, &complaint)
			}
			rate := float64(r.seeded.Operations) / time.Since(started).Seconds()
			r.report.atLeast("`"+what+"` "+r.size(), rate, target, "%.0f operations/s in %.0f MB", peak)
			return
		case <-time.After(50 * time.Millisecond):
			peak = max(peak, peakMemory(cmd.Process.Pid))
		}
	}
}
