package operations_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/operations"
)

func TestPreflightJudgesEachBranchAndSendsNothing(t *testing.T) {
	s := startBilling(t)
	agent := s.Token("assistant")
	report := stack.Into[operations.PlanReport](t, agent.Post("/preflight", `{"intent":"Export, then cancel","calls":[
		{"tool":"billing.export_invoices","arguments":`+stack.ExportArguments+`},
		{"tool":"billing.cancel_plan","arguments":`+stack.CancelArguments+`},
		{"tool":"billing.get_plan"},
		{"tool":"billing.nothing"}]}`))
	require.Equal(t, []string{"billing.export_invoices"}, report.CallsAllowed)
	require.Equal(t, []string{"billing.cancel_plan", "billing.get_plan", "billing.nothing"}, report.CallsBlocked)
	cancel, incomplete := report.ToolDecisions[1], report.ToolDecisions[2]
	require.Equal(t, []string{"missing scope: billing:write", "missing approval record for billing.cancel_plan"}, cancel.Reasons)
	require.Equal(t, "blocked", cancel.WouldBe)
	require.Equal(t, []string{stack.Finance, stack.Owner}, cancel.EligibleGrantors)
	require.Equal(t, []string{"precondition"}, cancel.Unchecked)
	require.EqualValues(t, "block", incomplete.Decision)
	require.Equal(t, "denied", incomplete.WouldBe)
	require.Equal(t, []string{"missing input: workspace_id"}, incomplete.Reasons)
	require.Empty(t, s.Tools.Received(""))
	require.JSONEq(t, `{"operations":[]}`, agent.Get("/operations?state=open").Body)

	run := agent.Run(agent.Propose("billing.export_invoices", stack.ExportArguments).RunID)
	require.Equal(t, "Export, then cancel", run.Intent)
	require.EqualValues(t, 1, run.Operations)
	expect.Problem(t, agent.Post("/preflight", `{"calls":[]}`), http.StatusUnprocessableEntity, "invalid_plan")
}
