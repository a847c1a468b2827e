package main

import (
	"fmt"
	"net/http"
	"time"
)

const (
	usualRevision    = "2025-11-25"
	sessionlessSince = "2026-07-28"
	sustainedRound   = 20 * time.Second
)

// call is one kind of tool call.
type call struct {
	url, token, tool string
	revision         string // of MCP; REST if empty
	memo, run        string
	prefix           string // of the account
}

func account(n int64) string { return fmt.Sprintf("acct-%d-", n) }

func (c call) arguments(n int64) string {
	return fmt.Sprintf(`{"account":"%s","amount":%d.50,"memo":"Invoice %d%s"}`, c.prefix+account(n), n%1000, n, c.memo)
}

func (c call) header() http.Header {
	header := http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}}
	if c.revision != "" {
		header["Accept"], header["Mcp-Protocol-Version"] = []string{"application/json, text/event-stream"}, []string{c.revision}
	}
	if c.revision >= sessionlessSince {
		header["Mcp-Method"], header["Mcp-Name"] = []string{"tools/call"}, []string{c.tool}
	}
	return header
}

// send makes the call, and checks that the answer has a status and holds some text.
func (c call) send(n int64, header http.Header, status int, holds ...string) []byte {
	if c.revision == "" {
		body := fmt.Sprintf(`{"tool":"%s","arguments":%s,"run_id":"%s"}`, c.tool, c.arguments(n), c.run)
		return request(http.MethodPost, c.url+"/api/v1/operations", body, header, status, holds...)
	}
	return request(http.MethodPost, c.url+"/mcp", c.message(n), header, status, holds...)
}

// message is the call as MCP.
func (c call) message(n int64) string {
	meta := ""
	if c.revision >= sessionlessSince {
		meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"` + c.revision + `","io.modelcontextprotocol/clientCapabilities":{}}`
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%s","arguments":%s%s}}`,
		n, c.tool, c.arguments(n), meta)
}

// echoed is what only the tool's own result holds: the account, inside quoted JSON.
func echoed(n int64) string { return `\"` + account(n) }

const isConfirmed = `"state":"confirmed"`

// bare is the same call through the proxy.
func (r *rig) bare(tool, memo string) work {
	c := call{url: r.proxy.URL, token: r.token, tool: tool, revision: usualRevision, memo: memo}
	header := c.header()
	return inFull(func(n int64) { c.send(n, header, http.StatusOK, echoed(n)) })
}

func (r *rig) payment(revision string) call {
	return call{url: r.node.URL, token: r.token, tool: "bank.pay", revision: revision}
}

func (r *rig) callOf(tool string) call { return call{url: r.node.URL, token: r.token, tool: tool} }

// allowed makes the calls in turn.
func (r *rig) allowed(calls ...call) work {
	headers := make([]http.Header, len(calls))
	for i, c := range calls {
		headers[i] = c.header()
	}
	return inFull(func(n int64) {
		i := int(n) % len(calls)
		calls[i].send(n, headers[i], http.StatusOK, echoed(n), isConfirmed)
		r.confirmed.Add(1)
	})
}

// calls is the headline: allowed writes, from an empty database.
func (r *rig) calls() {
	loads := []work{r.bare("pay", ""), r.allowed(r.payment(usualRevision)), r.allowed(r.payment(""))}
	doors := []string{"", "MCP", "REST"}
	busy := r.alternate(clients, loads...)
	alone := r.alternate(1, loads...)
	r.report.note("The bare proxy", "%.0f calls/s; %.3f ms with one client", busy[0].rate, alone[0].median)
	for i := 1; i < len(loads); i++ {
		r.share("Allowed writes over "+doors[i]+", 32 clients", busy[i], busy[0])
		times := alone[i].median / alone[0].median
		r.report.atMost("One client's median call over "+doors[i], times, 5, "%.1f times the proxy's (%.2f ms)", alone[i].median)
	}
	r.reportMemory("allowed writes")
}

// sustained is the headline's load in rounds that outlast the burst which the search index sits out.
func (r *rig) sustained() {
	usual := r.round
	r.round = sustainedRound
	defer func() { r.round = usual }()
	m := r.alternate(clients, r.bare("pay", ""), r.allowed(r.payment(usualRevision)))
	r.share(fmt.Sprint("Allowed writes over MCP, kept up for ", sustainedRound), m[1], m[0])
	r.reportMemory("allowed writes kept up")
}

func (b *bench) share(what string, ours, proxy measure) {
	b.report.atLeast(what, ours.rate/proxy.rate, 0.5, "%.2f of the proxy (%.0f/s, p99 %.0f ms)", ours.rate, ours.p99)
}
