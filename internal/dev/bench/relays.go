package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"

	"countersign/internal/api/rawjson"
)

// relays measures `connect`, `acp` and remote agents.
func (r *rig) relays() {
	r.withPipe(r.throughConnect, "connect", r.node.URL+"/mcp")
	r.withPipe(r.throughACP, "acp", "--url", r.node.URL, "--", "cat")
	r.remoteAgent()
}

func (r *rig) throughConnect(p *pipe) {
	p.exchange(0, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"`+usualRevision+
		`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`, usualRevision)
	c := r.payment(usualRevision)
	r.compare("a direct call's", []work{r.allowed(c), inFull(func(n int64) {
		p.exchange(n, c.message(n), echoed(n), isConfirmed)
		r.confirmed.Add(1)
	})}, "Writes through `connect`")
}

// throughACP has cat for its agent, so that what the editor sends comes back as the agent's request, and then as its answer.
func (r *rig) throughACP(p *pipe) {
	const message = `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{"sessionId":"s",%s}}`
	p.exchange(0, fmt.Sprintf(message, 0, "session/load", fmt.Sprintf(`"cwd":%q`, r.dir)))
	r.compare("a claimed call's", []work{r.claimed(), inFull(func(n int64) {
		write := fmt.Sprintf(message, n, "fs/write_text_file", fmt.Sprintf(`"path":"%s/notes.txt","content":%q`, r.dir, account(n)))
		p.exchange(n, write, write)
		p.exchange(n, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":{}}`, n))
		r.confirmed.Add(1)
	})}, "An agent's file writes through `acp`")
}

// pipe speaks JSON-RPC to a command, a line at a time, for any number of callers.
type pipe struct {
	in      io.Writer
	waiting sync.Map // id → chan []byte
	closed  chan struct{}
}

func (r *rig) withPipe(use func(*pipe), args ...string) {
	cmd := r.program.With("COUNTERSIGN_TOKEN=" + r.token).Command(args...)
	cmd.Stderr = os.Stderr
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	p := &pipe{in: in, closed: make(chan struct{})}
	go p.read(out)
	err := errors.Join(catch(func() { use(p) }), in.Close())
	<-p.closed
	check(errors.Join(err, cmd.Wait()))
}

func (p *pipe) read(out io.Reader) {
	defer close(p.closed)
	for lines := bufio.NewReader(out); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		} else if waiter, ok := p.waiting.LoadAndDelete(string(rawjson.Split(line).Get("id"))); ok {
			waiter.(chan []byte) <- line
		}
	}
}

// exchange sends a line, and checks the next that has the same id.
func (p *pipe) exchange(id int64, line string, holds ...string) {
	answers := make(chan []byte, 1)
	p.waiting.Store(fmt.Sprint(id), answers)
	must(io.WriteString(p.in, line+"\n"))
	select {
	case answer := <-answers:
		expect("the command", answer, holds...)
	case <-p.closed:
		failf("the command ended before it answered")
	}
}

// remoteAgent compares a task through Countersign with one through the bare proxy, whose caller waits for it to end.
func (r *rig) remoteAgent() {
	agent := r.startRole("serve-agent")
	proxy := r.startRole("serve-proxy", agent.URL)
	r.servers = fmt.Sprintf("  - {name: specialist, a2a: %q}\n  - {name: delegate, a2a: %[1]q, delegate: [bank:write]}\n", agent.URL)
	r.additions.tools = "  - {name: [specialist.send, delegate.send], action: write, scope: bank:write}\n"
	r.addWorkspace(workspace)
	header := http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
	loads := []work{inFull(func(n int64) {
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"SendMessage",`+
			`"params":{"message":{"messageId":"m%d","role":"ROLE_USER","parts":[{"text":%q}]}}}`, n, account(n))
		request(http.MethodPost, proxy.URL+"/rpc", body, header, http.StatusOK, "Done: "+account(n))
	})}
	for _, tool := range []string{"specialist.send", "delegate.send"} {
		loads = append(loads, inFull(func(n int64) {
			body := fmt.Sprintf(`{"tool":%q,"arguments":{"message":%q}}`, tool, account(n))
			r.ask(http.MethodPost, "/operations", body, "Done: "+account(n), isConfirmed)
			r.confirmed.Add(1)
		}))
	}
	r.compare("the proxy's", loads, "A remote agent's task", "The same with a lent token")
}
