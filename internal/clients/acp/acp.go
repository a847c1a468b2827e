// Package acp stands between an editor and its coding agent, which speak version 1 of the Agent Client Protocol.
//
// It relays lines rather than decoding and encoding messages, so all that it does not check passes as it came. The few
// requests that it checks are put into the form of a hook's call and go through hook.Client, so one policy serves
// both. Each is held by a goroutine of its own while the relay goes on. No lock on state is held while a peer is written to.
package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"countersign/internal/api/jsonrpc"
	"countersign/internal/clients/hook"
)

// grace is how long each step of stopping may take: the agent's exit once asked, and the last reports.
const grace = 5 * time.Second

var errBroken = errors.New("cannot read from")

type Options struct {
	Client  hook.Client
	Command []string
	Env     []string
	// Timeout is how long a request waits for a person.
	Timeout time.Duration
	// Reads also checks the files that the agent reads through the editor.
	Reads   bool
	Project string // empty for each session's working folder
	Home    string
}

type proxy struct {
	Options
	editor, agent, log *jsonrpc.Writer
	// relaying ends every wait for a person. asking outlasts it, so that what was claimed is still reported.
	relaying, asking context.Context
	workers          sync.WaitGroup

	mu       sync.Mutex
	stopped  bool
	sessions map[string]*session
	held     map[string]context.CancelCauseFunc // by request
	// What to do with an answer, by request. These run under mu, before the answer is passed on.
	askedOfEditor, askedOfAgent table[func(*message)]
	reporting                   map[chan struct{}]bool
}

// Run starts the agent and relays until it exits. If it fails by itself, the error has its ExitCode.
func Run(ctx context.Context, options Options, in io.Reader, out, log io.Writer) error {
	running, stopAgent := context.WithCancelCause(ctx)
	defer stopAgent(nil)
	relaying, stopWaits := context.WithCancel(running)
	defer stopWaits()
	asking, stopAsking := context.WithCancel(context.WithoutCancel(ctx))
	defer stopAsking()
	p := &proxy{
		Options: options, editor: &jsonrpc.Writer{To: out}, log: &jsonrpc.Writer{To: log}, relaying: relaying, asking: asking,
		sessions: map[string]*session{}, held: map[string]context.CancelCauseFunc{}, reporting: map[chan struct{}]bool{},
	}
	agent := exec.CommandContext(running, options.Command[0], options.Command[1:]...)
	agentOutput, stdout := io.Pipe()
	agent.Env, agent.Stdout, agent.Stderr = options.Env, stdout, p.log
	agent.Cancel, agent.WaitDelay = func() error { return agent.Process.Signal(syscall.SIGTERM) }, grace
	stdin, err := agent.StdinPipe()
	if err == nil {
		err = agent.Start()
	}
	if err != nil {
		return fmt.Errorf("the agent could not be started: %w", err)
	}
	p.agent = &jsonrpc.Writer{To: stdin}

	go func() { // a read of standard input cannot be interrupted, so nothing waits for this
		if err := jsonrpc.EachLine(in, p.fromEditor); err != nil {
			stopAgent(fmt.Errorf("%w the editor: %w", errBroken, err))
		}
		stopWaits()
		_ = stdin.Close()
		time.AfterFunc(grace, func() { stopAgent(nil) })
	}()
	exited := make(chan error, 1)
	go func() {
		exited <- agent.Wait()
		_ = stdout.Close()
	}()
	if err := jsonrpc.EachLine(agentOutput, p.fromAgent); err != nil {
		stopAgent(fmt.Errorf("%w the agent: %w", errBroken, err))
	}
	_ = agentOutput.Close()
	err = explainExit(running, <-exited)

	stopWaits()
	defer time.AfterFunc(grace, stopAsking).Stop()
	p.finish()
	return err
}

// explainExit does not blame the agent for an end that it was asked for.
func explainExit(running context.Context, err error) error {
	exit, failed := errors.AsType[*exec.ExitError](err)
	cause := context.Cause(running)
	switch asked := errors.Is(running.Err(), context.Canceled); {
	case errors.Is(cause, errBroken):
		return cause
	case failed && !asked && exit.Exited():
		return fmt.Errorf("the agent ended: %w", exit)
	case failed && !asked: // a signal has no exit status to pass on
		return errors.New("the agent ended: " + exit.String())
	}
	return nil
}

// start runs work that Run waits for. The caller holds mu.
func (p *proxy) start(work func()) {
	if !p.stopped {
		p.workers.Go(work)
	}
}

func (p *proxy) finish() {
	p.locked(func() { p.stopped = true })
	p.workers.Wait()
}

func (p *proxy) locked(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *proxy) warn(format string, args ...any) {
	p.log.Send(fmt.Appendf(nil, "countersign: "+format+"\n", args...))
}
