package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/cli"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
)

type ran struct {
	status   int
	out, err string
}

func command(t *testing.T, input string, args ...string) ran {
	t.Helper()
	var out, err bytes.Buffer
	status := cli.Run(t.Context(), args, strings.NewReader(input), &out, &err)
	return ran{status, out.String(), err.String()}
}

const billingFacts = `{"tools": [
	{"name": "billing.export_invoices", "action": "read", "requiredInputs": ["workspace_id"], "providedInputs": ["workspace_id"],
	 "requiredScope": "billing:read", "requiresApproval": false},
	{"name": "billing.cancel_plan", "action": "write", "requiredInputs": ["workspace_id", "reason"], "providedInputs": ["workspace_id", "reason"],
	 "requiredScope": "billing:write", "requiresApproval": true}],
 "callerScopes": ["billing:read"], "approvalRecords": []}`

func TestPreflightDecidesEachBranchFromFacts(t *testing.T) {
	t.Parallel()
	untidy := stack.Edit(t, billingFacts, `"read"`, `"Read"`, `"billing:read"`, `"billing:read "`, `"requiredInputs": [`, `"requiredInputs": ["", `)
	for _, facts := range []string{billingFacts, untidy, "\ufeff" + strings.ReplaceAll(billingFacts, "\n", "\r\n")} {
		require.JSONEq(t, `{
			"callsAllowed": ["billing.export_invoices"], "callsBlocked": ["billing.cancel_plan"],
			"toolDecisions": [
				{"tool": "billing.export_invoices", "decision": "allow", "reasons": []},
				{"tool": "billing.cancel_plan", "decision": "block", "reasons": ["missing scope: billing:write", "missing approval record for billing.cancel_plan"]}],
			"next": "only allowed branches may proceed; resolve each blocked branch’s missing inputs, scope or approval separately"}`,
			command(t, facts, "preflight").out)
	}
	approved := stack.Edit(t, billingFacts, `"approvalRecords": []`, `"approvalRecords": ["billing.cancel_plan"]`)
	require.Contains(t, command(t, approved, "preflight").out, "missing scope", "an approval is not a scope")
	require.Contains(t, command(t, stack.Edit(t, approved, `["billing:read"]`, `["billing:read", "billing:write"]`), "preflight").out, `"callsBlocked": []`)

	for facts, cause := range map[string]string{
		"": "malformed JSON", `{}`: "tools is missing",
		stack.Edit(t, billingFacts, `"requiresApproval": true`, `"requireApproval": true`): `unknown key "requireApproval" at /tools/1`,
		stack.Edit(t, billingFacts, `"requiredScope": "billing:write",`, ""):               "/tools/1 has no requiredScope",
	} {
		result := command(t, facts, "preflight")
		require.Equal(t, 1, result.status)
		require.Contains(t, result.err, cause)
		require.Empty(t, result.out)
	}
}

func TestAWrongFileChangesNothing(t *testing.T) {
	t.Parallel()
	database, file := "--database-url="+dbtest.EmptyURL(t), filepath.Join(t.TempDir(), "workspace.yaml")
	require.Contains(t, command(t, "", "token", "list", "--workspace=acme", database).err, "apply")
	require.Zero(t, command(t, "", "init", file).status)
	require.Contains(t, command(t, "", "init", file).err, "exists already")
	require.Contains(t, command(t, "", "apply", "--dry-run", file, database).out, "Nothing was stored")
	require.Contains(t, command(t, "", "apply", file, database).out, "Policy version 1 of acme is in force")

	starter, err := os.ReadFile(file)
	require.NoError(t, err)
	wrong := filepath.Join(t.TempDir(), "wrong.yaml")
	require.NoError(t, os.WriteFile(wrong, append([]byte("\nrule: []\n"), starter...), 0o600))
	result := command(t, "", "apply", wrong, database)
	require.Equal(t, 1, result.status)
	require.Regexp(t, `wrong\.yaml:2: .*"rules"`, result.err)
	require.Contains(t, command(t, "", "apply", file, database).out, "No change: acme stays at policy version 1")
}

func TestTokensAreCreatedListedAndRevoked(t *testing.T) {
	t.Parallel()
	s := stack.StartBilling(t)
	token := func(args ...string) ran {
		return command(t, "", append([]string{"token", "--database-url", s.DatabaseURL}, args...)...)
	}
	created := token("create", "--workspace=acme", "--agent=refunder", "--for=Support@Example.com", "--scopes=billing:read", "--expires=7d")
	require.Regexp(t, `^cs_\w+\n$`, created.out)
	agent := s.Agent(strings.TrimSpace(created.out))
	require.Equal(t, api.Confirmed, agent.Propose("billing.export_invoices", stack.ExportArguments).State)
	require.Equal(t, api.Denied, agent.Propose("billing.refund", stack.Refund(1, "5")).State)

	listed := token("list", "--workspace=acme").out
	require.Regexp(t, `tok_\w+ +refunder +support@example.com +billing:read +active`, listed)
	require.NotContains(t, listed, agent.Token)
	require.Zero(t, token("revoke", strings.Fields(strings.Split(listed, "\n")[1])[0]).status)
	require.Equal(t, http.StatusUnauthorized, agent.Propose("billing.export_invoices", stack.ExportArguments).Status)

	for cause, args := range map[string][]string{
		`no workspace "other"`:  {"create", "--workspace=other", "--agent=reader"},
		`no agent "other"`:      {"create", "--workspace=acme", "--agent=other"},
		`no member`:             {"create", "--workspace=acme", "--agent=reader", "--for=other@example.com"},
		`cannot have the scope`: {"create", "--workspace=acme", "--agent=reader", "--scopes=billing:write"},
		`--scopes is empty`:     {"create", "--workspace=acme", "--agent=reader", "--scopes="},
		`above zero`:            {"create", "--workspace=acme", "--agent=reader", "--expires=0"},
		`no such token`:         {"revoke", "cs_other"},
	} {
		result := token(args...)
		require.NotZero(t, result.status, cause)
		require.Contains(t, result.err, cause)
		require.Empty(t, result.out)
	}
}

func TestTheDemoNeedsNothingAndLeavesNothing(t *testing.T) {
	short.Skip(t, "starts a PostgreSQL of its own")
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Setenv("COUNTERSIGN_DATABASE_URL", "")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, out := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- cli.Run(ctx, []string{"demo", "--listen=127.0.0.1:0"}, nil, out, t.Output())
		_ = out.Close()
	}()
	lines := bufio.NewScanner(printed)
	require.True(t, lines.Scan())
	inbox := (&stack.Stack{T: t}).Visitor().Get(lines.Text()).Submit("Sign in")
	require.Contains(t, inbox.Text, "billing.cancel_plan")
	require.Contains(t, inbox.Text, "editorial.publish_page")

	interrupt()
	require.False(t, lines.Scan(), "the link is alone on standard output")
	require.Zero(t, <-status)
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestTheDemoLeavesADatabaseInUseAlone(t *testing.T) {
	t.Parallel()
	s := stack.StartBilling(t)
	require.Contains(t, command(t, "", "demo", "--listen=127.0.0.1:0", "--database-url", s.DatabaseURL).err, "needs an empty database")
}

func TestAFileTooLargeToBeACheckpointIsNamedWithTheLimit(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "backup.gz")
	require.NoError(t, os.WriteFile(file, make([]byte, 2<<20), 0o600))
	result := command(t, "", "verify", "--workspace=acme", "--checkpoint", file)
	require.Equal(t, 1, result.status)
	require.Contains(t, result.err, "backup.gz: it is larger than the limit of 1 MiB")
}
