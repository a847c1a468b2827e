package main

import (
	"fmt"
	"net/http"
	"strings"

	"countersign/internal/operations"
)

// ask makes one of the agent's requests over REST, which must succeed.
func (r *rig) ask(method, path, body string, holds ...string) []byte {
	return request(method, r.node.URL+"/api/v1"+path, body, r.payment("").header(), http.StatusOK, holds...)
}

func (r *rig) asking(method, path, body, holds string) work {
	return inFull(func(int64) { r.ask(method, path, body, holds) })
}

func (r *rig) overMCP(endpoint, method, params, holds string) work {
	header := r.payment(usualRevision).header()
	return inFull(func(n int64) {
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, n, method, params)
		request(http.MethodPost, endpoint, body, header, http.StatusOK, holds)
	})
}

// requests measures what an agent asks for besides calls.
func (r *rig) requests() {
	waiting := r.block(serial.Add(1))
	run := "/runs/" + idOf(r.ask(http.MethodPost, "/runs", `{"budget":{"model_calls":1000000000}}`))
	const note = `{"kind":"fact","text":"It is paid.","source":"bank"}`
	features := []feature{
		{"Preflights of one call", r.preflight(1), 1},
		{"The same through `countersign_preflight`", r.overMCP(r.node.URL+"/mcp", "tools/call",
			`"name":"countersign_preflight","arguments":`+plan(1), "would_be"), 1},
		{"Calls judged in preflights of 100", r.preflight(operations.MaxPlanCalls), operations.MaxPlanCalls},
		{"Polls that do not wait", r.asking(http.MethodGet, "/operations/"+waiting, "", `"state":"blocked"`), 1},
		{"The same through `countersign_wait`", r.overMCP(r.node.URL+"/mcp", "tools/call",
			`"name":"countersign_wait","arguments":{"id":"`+waiting+`","seconds":0}`, `"state":"blocked"`), 1},
		{"Listings of open operations", r.asking(http.MethodGet, "/operations?state=open", "", waiting), 1},
		{"Charges of model use", r.asking(http.MethodPost, run+"/usage", `{"model_calls":1}`, `"remaining"`), 1},
		{"Resumptions of a run", r.asking(http.MethodGet, run+"/resume", "", `"remaining"`), 1},
		{"Notes, each stored and deleted", r.madeAndDeleted(run+"/notes", note, "/notes/"), 1},
		{"Tokens, each delegated and revoked", r.madeAndDeleted("/credentials", "{}", "/credentials/"), 1},
	}
	if r.toolServer == "sdk" { // the other has no resources
		read := r.overMCP(r.node.URL+"/mcp/bank", "resources/read", `"uri":"bank://statements/1"`, "owed")
		features = append(features, feature{"Reads of a resource", read, 1})
	}
	r.againstPlainWrites(features...)
}

func plan(size int) string {
	calls := make([]string, size)
	for i := range calls {
		calls[i] = `{"tool":"bank.pay","arguments":` + call{}.arguments(serial.Add(1)) + "}"
	}
	return `{"calls":[` + strings.Join(calls, ",") + "]}"
}

func (r *rig) preflight(size int) work {
	return inFull(func(int64) { r.ask(http.MethodPost, "/preflight", plan(size), `"would_be":"sent"`) })
}

func (r *rig) madeAndDeleted(path, body, kept string) work {
	return inFull(func(int64) {
		id := idOf(r.ask(http.MethodPost, path, body))
		request(http.MethodDelete, r.node.URL+"/api/v1"+kept+id, "", r.payment("").header(), http.StatusNoContent)
	})
}
