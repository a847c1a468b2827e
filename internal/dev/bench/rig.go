package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"countersign/internal/audit/search"
	"countersign/internal/dev/testkit/binary"
	"countersign/internal/dev/testkit/seed"
	"countersign/internal/jobs/cursor"
	"countersign/internal/ops/database"
)

// setup is how a rig differs from the plain one.
type setup struct {
	additions
	extraTools int
	env        []string // of serve
	seeded     *seed.Size
}

// rig is a tool server, the bare proxy, and Countersign on a private PostgreSQL of its own, each a process.
type rig struct {
	*bench
	setup
	dataDir            string
	program            *binary.Program
	tools, proxy, node *binary.Process
	token              string
	browser            http.Header // the owner's, signed in
	processes          []*binary.Process
	// confirmed counts the operations that Countersign has reported as confirmed.
	confirmed atomic.Int64
}

// withRig starts from an empty database. Afterwards it counts the records and verifies the log.
func (b *bench) withRig(s setup, use func(*rig)) {
	r := &rig{bench: b, setup: s, dataDir: filepath.Join(b.dir, fmt.Sprint("data-", serial.Add(1)))}
	r.program = b.program.With("COUNTERSIGN_DATA_DIR=" + r.dataDir)
	defer r.stop()
	r.tools = r.startRole("serve-tools", b.toolServer, strconv.Itoa(s.extraTools))
	r.proxy = r.startRole("serve-proxy", r.tools.URL)
	r.node = r.startNode()
	r.token = r.addWorkspace(workspace)
	r.seed()
	_, r.browser = redirected(http.MethodPost, r.run("login-link", "--public-url", r.node.URL, owner), "", http.Header{})
	b.rigs = append(b.rigs, r)
	use(r)
	b.rigs = b.rigs[:len(b.rigs)-1]
	r.audit()
}

func (r *rig) stop() {
	client.CloseIdleConnections()
	for _, process := range slices.Backward(r.processes) {
		_ = process.Stop() // the roles die of the signal
	}
	_ = os.RemoveAll(r.dataDir) // the run's whole folder goes at its end
}

// run runs a command of countersign, and returns what it prints.
func (r *rig) run(args ...string) string { return must(r.program.Run(args...)) }

func (r *rig) startNode() *binary.Process {
	node := must(r.program.With(r.env...).Serve(strings.Fields(r.serveFlags)...))
	r.processes = append(r.processes, node)
	return node
}

func (r *rig) startRole(role string, args ...string) *binary.Process {
	address := must(binary.FreeAddress())
	cmd := exec.Command(must(os.Executable()), append([]string{role, address}, args...)...)
	cmd.Stderr = os.Stderr
	process := must(binary.Start(cmd, address))
	r.processes = append(r.processes, process)
	return process
}

// addWorkspace applies the file under a name, and returns a token for its agent.
func (r *rig) addWorkspace(name string) string {
	r.run("apply", r.writeFile(r.file(name, r.tools.URL)))
	return r.run("token", "create", "--workspace", name, "--agent", "clerk")
}

func (r *rig) withDatabase(use func(*database.DB)) {
	db := must(database.Open(r.ctx, database.Options{DataDir: r.dataDir}))
	defer db.Close()
	use(db)
}

// awaitRest waits for the work that a load has left to the background, so that it slows no other.
func (b *bench) awaitRest() {
	for _, r := range b.rigs {
		r.withDatabase(r.awaitIndex)
	}
	b.awaitQuiet()
}

func (r *rig) awaitIndex(db *database.DB) {
	for len(must(cursor.Follower(search.Job).Behind(r.ctx, db.Pool))) > 0 {
		time.Sleep(quietSample)
	}
}

func (r *rig) audit() {
	var stored int64
	r.withDatabase(func(db *database.DB) {
		check(db.Pool.QueryRow(r.ctx, "SELECT count(*) FROM operations WHERE state = 'confirmed' AND agent = 'clerk'").Scan(&stored))
	})
	if reported := r.confirmed.Load(); stored != reported {
		failf("%d calls were reported as confirmed, and %d are stored so", reported, stored)
	}
	r.run("verify", "--workspace", workspace)
}

func (r *rig) reportMemory(load string) {
	if peak := peakMemory(r.node.PID()); peak > 0 {
		r.report.atMost("Peak memory of `serve`, "+load, peak, 100, "%.0f MB")
	}
}
