package main

import (
	"fmt"
	"net/http"
	"strings"
)

// large measures big calls, and a big workspace file.
func (b *bench) large() {
	b.withRig(setup{}, func(r *rig) {
		overMCP, overREST := r.payment(usualRevision), r.payment("")
		overMCP.memo = prose(1 << 20)
		overREST.memo = overMCP.memo
		m := b.alternate(4, r.bare("pay", overMCP.memo), r.allowed(overMCP), r.allowed(overREST))
		for i, door := range []string{"MCP", "REST"} {
			b.report.againstProxy("1 MB arguments and results over "+door+", 4 clients", m[i+1], m[0])
		}
		b.report.note("Peak memory of `serve`, 1 MB calls", "%.0f MB", peakMemory(r.node.PID()))
		r.largePage(overREST)
	})
	b.withRig(setup{extraTools: 1000, additions: additions{rules: manyRules(200)}}, func(r *rig) {
		calls := make([]call, r.extraTools)
		for i := range calls {
			calls[i] = r.payment(usualRevision)
			calls[i].tool = fmt.Sprint("bank.pay_", i)
		}
		m := b.alternate(clients, r.bare("pay", ""), r.allowed(calls...))
		b.share("Allowed writes with 1,000 tools and 200 rules", m[1], m[0])
		m = b.alternate(1, r.overMCP(r.proxy.URL, "tools/list", "", "pay_99"), r.overMCP(r.node.URL+"/mcp", "tools/list", "", "pay_99"))
		b.report.note("Listing 1,000 tools", "%.1f times the proxy's time (%.1f ms)", m[1].median/m[0].median, m[1].median)
	})
}

func (r *rig) largePage(c call) {
	c.tool = "bank.cancel"
	n := serial.Add(1)
	id := idOf(c.send(n, c.header(), http.StatusAccepted))
	m := r.alternate(1, inFull(func(int64) { r.fromPage(n, id) }))
	r.report.note("An action's page with 1 MB of arguments", "p95 %.0f ms", m[0].p95)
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
