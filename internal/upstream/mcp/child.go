package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"countersign/internal/jobs"
	"countersign/internal/upstream"
)

const (
	minRestartDelay = 100 * time.Millisecond
	maxRestartDelay = 5 * time.Second
	// A child that has lasted this long is restarted at once.
	steadyAfter = 10 * time.Second
)

// A stdioTransport starts a stdio server when one is needed, and ever more slowly if it keeps dying.
type stdioTransport struct {
	command []string
	env     map[string]string
	inbox   *inbox
	conns   sync.WaitGroup // those whose child is not yet gone

	delay     time.Duration // between the last start and the next
	lastStart time.Time
	failure   error // of the last start
	heldBack  bool  // whether the last connect only repeated that failure
}

func (t *stdioTransport) connect(ctx context.Context) (conn, error) {
	wait := time.Until(t.lastStart.Add(t.delay))
	t.heldBack = wait > 0 && t.failure != nil
	if t.heldBack {
		return nil, t.failure
	}
	t.failure = nil
	if wait > 0 && !jobs.Sleep(ctx, wait) {
		return nil, upstream.WaitEnded(ctx)
	}
	child, err := startChild(t.command, t.environment())
	if err != nil {
		return nil, err
	}
	opened := newStdioConn(child, t.inbox)
	t.conns.Go(opened.read)
	t.conns.Go(opened.respond)
	return opened, nil
}

func (t *stdioTransport) handshakeEnded(err error) {
	if t.heldBack {
		return
	}
	if time.Since(t.lastStart) > steadyAfter {
		t.delay = 0
	}
	t.delay = min(max(2*t.delay, minRestartDelay), maxRestartDelay)
	t.lastStart, t.failure = time.Now(), err
}

func (t *stdioTransport) close() { t.conns.Wait() }

// environment keeps our own secrets, such as the database's URL, from the child.
func (t *stdioTransport) environment() []string {
	env := []string{} // nil would mean all of ours
	for _, name := range []string{"PATH", "HOME"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range t.env {
		env = append(env, name+"="+value) // the last of a name counts
	}
	return env
}

const (
	// stopGrace is how long a child has to exit after its input ends, and again after SIGTERM.
	stopGrace = 500 * time.Millisecond
	// outputGrace is how long a dead child's descendants may hold its output open.
	outputGrace = 250 * time.Millisecond

	maxStderrBytes = 1500
	maxStderrLines = 12
)

// A child is a running stdio server, at the head of its own process group.
type child struct {
	stdin, stdout *os.File
	pid           int
	exited        chan struct{}
	exit          error // how it ended; set before exited closes
}

func startChild(command, env []string) (*child, error) {
	// Pipes of our own have deadlines, and are not closed under us by Wait.
	theirIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeFiles(theirIn)
	stdout, theirOut, err := os.Pipe()
	if err != nil {
		closeFiles(stdin)
		return nil, err
	}
	defer closeFiles(theirOut)

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout = env, theirIn, theirOut
	cmd.SysProcAttr, cmd.WaitDelay = childAttributes(), outputGrace
	c := &child{stdin: stdin, stdout: stdout, exited: make(chan struct{})}
	started := make(chan error)
	go c.run(cmd, started)
	if err := <-started; err != nil {
		closeFiles(stdin, stdout)
		return nil, fmt.Errorf("its command could not be started: %w", err)
	}
	return c, nil
}

func (c *child) run(cmd *exec.Cmd, started chan<- error) {
	// Linux ties the child's life to the thread that started it, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var stderr tail
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		started <- err
		return
	}
	c.pid = cmd.Process.Pid
	started <- nil

	_ = cmd.Wait() // ProcessState has the exit status
	c.signalGroup(syscall.SIGKILL)
	_ = c.stdout.SetReadDeadline(time.Now().Add(outputGrace)) // fails only if reading is over
	c.exit = errors.New("its process ended (" + cmd.ProcessState.String() + ")" + stderr.lastLines())
	close(c.exited)
}

// stop ends a child whose input has been closed, if that alone does not.
func (c *child) stop() {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-c.exited:
			return
		case <-time.After(stopGrace):
			c.signalGroup(signal)
		}
	}
}

func (c *child) signalGroup(signal syscall.Signal) {
	_ = syscall.Kill(-c.pid, signal) // fails if the group is already empty
}

func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a pipe holds nothing to flush
	}
}

// A tail keeps the last bytes written to it.
type tail struct {
	kept    []byte
	clipped bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if extra := len(t.kept) - maxStderrBytes; extra > 0 {
		t.kept, t.clipped = append(t.kept[:0], t.kept[extra:]...), true
	}
	return len(p), nil
}

func (t *tail) lastLines() string {
	kept := t.kept
	if t.clipped {
		// Half a line could hold half a secret, which would not be recognized.
		_, kept, _ = bytes.Cut(kept, []byte("\n"))
	}
	var lines []string
	for line := range strings.Lines(string(kept)) {
		if text := strings.TrimSpace(line); text != "" {
			lines = append(lines, text)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return " after writing: " + strings.Join(lines[max(0, len(lines)-maxStderrLines):], " | ")
}
