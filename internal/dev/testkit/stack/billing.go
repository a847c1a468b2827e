package stack

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/demo/billing"
	"countersign/internal/dev/testkit/toolserver"
)

// The people of the billing workspace.
const (
	Owner   = "owner@example.com"
	Finance = "finance@example.com" // a second grantor
	Support = "support@example.com" // a member who may grant nothing
	Auditor = "auditor@example.com"
)

// The two calls of the billing story.
const (
	ExportArguments = `{"workspace_id":"ws_284","limit":3}`
	CancelArguments = `{"workspace_id":"ws_284","effective_date":"2027-01-02","reason":"Moving to another product","confirmation":"ws_284"}`
)

const billingFile = `workspace: acme
members:
  - {email: owner@example.com, role: owner, may_grant: [billing:write]}
  - {email: finance@example.com, may_grant: [billing:write]}
  - {email: support@example.com}
  - {email: auditor@example.com, role: auditor}
agents:
  - {name: assistant, scopes: [billing:read], may_request: [billing:write], acts_for: [support@example.com]}
  - {name: refunder, scopes: [billing:read, billing:write]}
  - {name: reader, scopes: [billing:read]}
servers:
  - {name: billing, url: %q}
tools:
  - {name: [billing.export_invoices, billing.get_plan], action: read, scope: billing:read}
  - name: billing.cancel_plan
    action: destructive
    scope: billing:write
    target: "{{args.workspace_id}}"
    consequence: "Ends the plan of {{args.workspace_id}} on {{args.effective_date}}. Members lose paid features that day."
    precondition:
      tool: billing.get_plan
      arguments: {workspace_id: "{{args.workspace_id}}"}
      holds: result.status == "active"
      show: {plan: "{{result.plan}}", seats: "{{result.seats}}"}
    read_back:
      tool: billing.get_plan
      arguments: {workspace_id: "{{args.workspace_id}}"}
      landed: result.status == "cancelled"
      absent_after: 5m
    reversal:
      tool: billing.reactivate_plan
      arguments: {workspace_id: "{{args.workspace_id}}"}
  - {name: billing.reactivate_plan, action: write, scope: billing:write, target: "{{args.workspace_id}}"}
  - name: billing.refund
    action: write
    scope: billing:write
    target: "{{args.invoice_id}}"
    consequence: "Pays {{args.amount}} back on invoice {{args.invoice_id}}."
    incidental: [note]
    key_argument: idempotency_key
rules:
  - {name: large-refunds, tools: billing.refund, when: args.amount > 1000, approvals: 2}
`

// Billing is a node in front of the billing server. Its agents are assistant (holds billing:read, may request
// billing:write), refunder (holds both) and reader.
type Billing struct {
	*Stack
	State *billing.Server
	Tools *toolserver.Front
	File  string // ends within its rules, so that more can be appended
}

// StartBilling starts the billing workspace. Edits are pairs of a text in its file and what replaces it.
func StartBilling(t testing.TB, edits ...string) *Billing {
	t.Helper()
	b := prepareBilling(t, edits)
	b.Stack = Start(t, b.File)
	return b
}

// ShareBilling is StartBilling on the shared node. Share says what a test cannot do there.
func ShareBilling(t testing.TB, edits ...string) *Billing {
	t.Helper()
	b := prepareBilling(t, edits)
	b.Stack = Share(t, b.File)
	return b
}

func prepareBilling(t testing.TB, edits []string) *Billing {
	t.Helper()
	b := &Billing{State: billing.New()}
	b.Tools = toolserver.Wrap(t, b.State.Handler())
	b.File = Edit(t, fmt.Sprintf(billingFile, b.Tools.URL), edits...)
	return b
}

// Change applies the file again with some edits.
func (b *Billing) Change(edits ...string) {
	b.T.Helper()
	b.File = Edit(b.T, b.File, edits...)
	b.Apply(b.File)
}

// Edit replaces the first of each pair of texts with the second, once, and fails if it is not there.
func Edit(t testing.TB, file string, edits ...string) string {
	t.Helper()
	for i := 0; i < len(edits); i += 2 {
		require.Contains(t, file, edits[i])
		file = strings.Replace(file, edits[i], edits[i+1], 1)
	}
	return file
}

// Refund is the arguments of a refund.
func Refund(invoice int, amount string) string {
	return fmt.Sprintf(`{"invoice_id":"inv_284_%d","amount":%s}`, invoice, amount)
}

// ShortTimeout is the setting for a call that a test lets time out. A call must also leave within its timeout, so this is
// long enough for a commit on a busy machine.
const ShortTimeout = "timeout: 4s"
