package faults

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/rules/masking"
)

const maskedDatabase = "masks.sql.gz"

func TestCallsThatAReleaseStoredWithoutTheirMasksGetThem(t *testing.T) {
	t.Parallel()
	if *releasedProgram != "" {
		writeUnmaskedCalls(t)
	}
	program, _ := releaseTools(t, programOn(t, loadReleasedDatabase(t, maskedDatabase)))
	requireMasked := func(shown string) {
		for _, masked := range []string{"4111111111111111", "5500005555555559", "pin-71", "6011000990139424", "3530111333300000", "378282246310005"} {
			require.NotContains(t, shown, masked)
		}
	}

	apply(t, program, stack.Edit(t, reversibleFile(t), writtenSecret, `"${TOOLS}"`))
	export := run(t, program, "export", "--workspace", "acme")
	requireMasked(export)
	require.Contains(t, export, `"arguments":{"invoice":"inv_3","source":"`+masking.Masked, "also once its original is erased")
	require.Contains(t, export, `"arguments":{"invoice":"inv_1","source":"`+masking.Masked, "a reversal hides only what was masked")
	run(t, program, "verify", "--workspace", "acme")

	s := served{&stack.Stack{T: t, URL: serve(t, program).URL}, program}
	auditor := s.signIn(stack.Auditor)
	rows := exportedRows(t, export)
	require.Len(t, rows, 12)
	for _, row := range rows {
		requireMasked(auditor.Get("/w/acme/operations/" + row.ID).Text)
		requireMasked(auditor.Get("/w/acme/runs/" + row.RunID).Text)
	}
	require.Empty(t, run(t, program, "export", "--workspace", "acme", "4111111111111111"))
}

func reversibleFile(t *testing.T) string {
	return stack.Edit(t, releaseFile, "mask: [card]}", `mask: [card],
     reversal: {tool: billing.charge, arguments: {invoice: "{{args.invoice}}", source: "{{args.card}}"}}}
  - {name: billing.issue, action: write, scope: billing:write, mask: [pan],
     reversal: {tool: billing.void, arguments: {number: "{{result.issued}}"}}}
  - {name: billing.void, action: write, scope: billing:write}
  - {name: billing.charge, action: write, scope: billing:write, consequence: "Charges {{args.source}}."}`)
}

// writeUnmaskedCalls gives each call a run of its own, where nothing else masks its values.
func writeUnmaskedCalls(t *testing.T) {
	url := dbtest.EmptyURL(t)
	program := programOn(t, url)
	program.Path = *releasedProgram
	program, tools := releaseTools(t, program)
	tools.Add(toolserver.Tool{Name: "void"})
	tools.Add(toolserver.Tool{Name: "issue", Handle: func(arguments json.RawMessage) toolserver.Result {
		return toolserver.Result{Text: `{"issued":` + string(rawjson.Split(arguments).Get("pan")) + `}`}
	}})
	apply(t, program, reversibleFile(t))
	node := serve(t, program)
	agent := (&stack.Stack{T: t, URL: node.URL}).Agent(run(t, program, "token", "create", "--workspace", "acme", "--agent", "refunder"))
	call := func(state api.State, tool, arguments, reverses string) (id, runID string) {
		inRun, runID := agent.OpenRun(`{"intent":"Correct the invoice"}`)
		reply := inRun.Post("/operations", `{"run_id":"`+runID+`","tool":"`+tool+`","arguments":`+arguments+`,"reverses":"`+reverses+`"}`)
		require.Equal(t, state, reply.State, reply.Body)
		inRun.Post("/runs/"+runID+"/cancel", "")
		return reply.ID, runID
	}
	call(api.Confirmed, "billing.refund", `{"invoice":"inv_1","amount":1,"card":"4111111111111111"}`, "")
	call(api.Confirmed, "billing.charge", `{"invoice":"inv_1","source":"4111111111111111"}`, "")
	short, _ := call(api.Confirmed, "billing.refund", `{"invoice":"inv_2","amount":1,"card":"pin-71"}`, "")
	call(api.Confirmed, "billing.charge", `{"invoice":"inv_2","source":"pin-71"}`, short)
	erased, erasedRun := call(api.Confirmed, "billing.refund", `{"invoice":"inv_3","amount":1,"card":"6011000990139424"}`, "")
	call(api.Confirmed, "billing.charge", `{"invoice":"inv_3","source":"6011000990139424"}`, erased)
	call(api.Confirmed, "billing.charge", `{"invoice":"inv_4","source":"a gift card"}`, "")
	call(api.Denied, "billing.refnd", `{"invoice":"inv_5","card":"5500005555555559"}`, "")
	call(api.Denied, "refund", `{"arguments":{"card":"3530111333300000"}}`, "")
	_, issuingRun := call(api.Confirmed, "billing.issue", `{"pan":"378282246310005"}`, "")
	call(api.Confirmed, "billing.void", `{"number":"378282246310005"}`, "")
	call(api.Confirmed, "billing.issue", `{"pan":"371449635398431"}`, "")
	for _, runID := range []string{erasedRun, issuingRun} {
		run(t, program, "erase", "--workspace", "acme", "--run", runID, "--reason", "a request")
	}
	node.Kill()
	require.NoError(t, os.WriteFile(released(maskedDatabase), dump(t, url), 0o600))
}
