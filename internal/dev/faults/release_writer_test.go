package faults

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/binary"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

// What a released program stored is kept in testdata, and never changed. It was written, with pg_dump on the PATH, by:
//
//	go test ./internal/dev/faults -run ARelease -released /path/to/countersign
var releasedProgram = flag.String("released", "", "a released program, with which to write "+releaseFolder)

const releaseFolder = "testdata/format-1"

func released(name string) string { return filepath.Join(releaseFolder, name) }

// release names what is in the kept database.
type release struct {
	Assistant, Refunder, OfFormerOwner string // tokens
	Run, Read, Refund, Waiting, Denied string
	MadeUp, Erased, Sent               string
}

const (
	keyedRefund   = `{"invoice":"inv_1","amount":700,"card":"4242424242424242"}`
	formerOwner   = "former@example.com"
	writtenSecret = "a-secret-written-in-the-file"
)

// Its server is reached through `countersign connect`, so that the file need not know the test's address.
const releaseFile = `workspace: acme
members:
  - {email: owner@example.com, role: owner, may_grant: [billing:write]}
  - {email: finance@example.com, may_grant: [billing:write]}
  - {email: auditor@example.com, role: auditor}
  - {email: former@example.com, role: owner}
agents:
  - {name: assistant, scopes: [billing:read], may_request: [billing:write]}
  - {name: refunder, scopes: [billing:read, billing:write]}
servers:
  - name: billing
    command: [sh, -c, 'exec "$PROGRAM" connect "$TOOLS"']
    env: {PROGRAM: "${PROGRAM}", TOOLS: "${TOOLS}", COUNTERSIGN_TOKEN: ` + writtenSecret + `}
tools:
  - {name: billing.look, action: read, scope: billing:read}
  - {name: billing.refund, action: write, scope: billing:write, target: "{{args.invoice}}", mask: [card]}
  - {name: billing.cancel, action: destructive, scope: billing:write, approvals: 2, expires: 36500d}
rules:
  - {name: cap, tools: billing.refund, limit: {sum: args.amount, max: 900, period: 36500d}, deny: Enough.}
`

func releaseTools(t *testing.T, program *binary.Program) (*binary.Program, *toolserver.Server) {
	tools := toolserver.Start(t)
	for _, name := range []string{"look", "refund", "cancel", "charge"} {
		tools.Add(toolserver.Tool{Name: name})
	}
	return program.With("PROGRAM="+program.Path, "TOOLS="+tools.URL), tools
}

// served is a serving process, for the clients of the stack package.
type served struct {
	*stack.Stack
	program *binary.Program
}

func (s served) signIn(email string) *stack.Person {
	person := s.Visitor()
	person.Get(run(s.T, s.program, "login-link", "--public-url", s.URL, email)).Submit("Sign in")
	return person
}

func writeRelease(t *testing.T) {
	url := dbtest.EmptyURL(t)
	program := programOn(t, url)
	program.Path = *releasedProgram
	program, tools := releaseTools(t, program)
	apply(t, program, releaseFile)
	node := serve(t, program)
	r := makeHistory(t, served{&stack.Stack{T: t, URL: node.URL}, program})

	defer tools.Hold("refund")()
	r.Sent = leaveSent(t, node, url, r.Refunder, tools)

	require.NoError(t, os.Mkdir(releaseFolder, 0o750))
	manifest, err := json.MarshalIndent(r, "", "  ")
	require.NoError(t, err)
	for name, content := range map[string]string{
		"release.json":   string(manifest),
		"log.key":        run(t, program, "log-key", "--workspace", "acme"),
		"log.checkpoint": run(t, program, "checkpoint", "--workspace", "acme"),
		"export.jsonl":   run(t, program, "export", "--workspace", "acme"),
	} {
		require.NoError(t, os.WriteFile(released(name), []byte(content+"\n"), 0o600))
	}
	run(t, program, "bundle", "--workspace", "acme", "--run", r.Run, "-o", released("run.bundle"))
	run(t, program, "backup", released("all.backup"))
	require.NoError(t, os.WriteFile(released("database.sql.gz"), dump(t, url), 0o600))
}

func makeHistory(t *testing.T, s served) (r release) {
	token := func(agent string) string {
		return run(t, s.program, "token", "create", "--workspace", "acme", "--agent", agent)
	}
	made := func(state api.State, reply stack.Reply) string {
		require.Equal(t, state, reply.State, reply.Body)
		return reply.ID
	}
	r.Assistant, r.Refunder = token("assistant"), token("refunder")
	page := s.signIn(formerOwner).Get("/w/acme/agents/refunder").Submit("Create token", "member", "", "span", "never")
	r.OfFormerOwner = regexp.MustCompile(`cs_\w{40,}`).FindString(page.Text)
	require.NotEmpty(t, r.OfFormerOwner, page.Text)
	apply(t, s.program, stack.Edit(t, releaseFile, "  - {email: former@example.com, role: owner}\n", ""))

	assistant, refunder, owner := s.Agent(r.Assistant), s.Agent(r.Refunder), s.signIn(stack.Owner)
	inRun, runID := refunder.OpenRun(`{"intent":"Refund the double charge of Zoë"}`)
	r.Run = runID
	r.Read = made(api.Confirmed, inRun.Propose("billing.look", `{"id":9007199254740993,"text":"a\u0000b"}`))
	r.Refund = made(api.Confirmed, inRun.Keyed("refund-1").Propose("billing.refund", keyedRefund))
	r.Waiting = made(api.Blocked, assistant.Propose("billing.cancel", `{"plan":"ws_284"}`))
	owner.Get("/w/acme/operations/" + r.Waiting).Submit("Approve and run")
	r.Denied = made(api.Blocked, assistant.Propose("billing.cancel", `{"plan":"ws_285"}`))
	owner.Get("/w/acme/operations/"+r.Denied).Submit("Deny", "note", "Not that plan.")
	lent := stack.Into[struct{ Token string }](t, assistant.Post("/credentials", `{"name":"a sub-agent"}`))
	r.MadeUp = made(api.Denied, s.Agent(lent.Token).Propose("billing.made_up", `{}`))

	forgotten, forgottenID := refunder.OpenRun(`{"intent":"Look up ann@example.org"}`)
	r.Erased = made(api.Confirmed, forgotten.Propose("billing.look", `{"email":"ann@example.org"}`))
	forgotten.Post("/runs/"+forgottenID+"/cancel", "")
	run(t, s.program, "erase", "--workspace", "acme", "--run", forgottenID, "--reason", "a request")
	return r
}

// leaveSent kills the node while a refund of 100 is with the server, which holds it.
func leaveSent(t *testing.T, node *binary.Process, url, token string, tools *toolserver.Server) (id string) {
	conn, err := net.Dial("tcp", node.Address)
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	body := `{"tool":"billing.refund","arguments":{"invoice":"inv_2","amount":100}}`
	_, err = fmt.Fprintf(conn, "POST /api/v1/operations HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		node.Address, token, len(body), body)
	require.NoError(t, err)
	eventually(t, func() bool { return len(tools.Received("refund")) == 2 })
	node.Kill()
	require.NoError(t, dbtest.Open(t, url).Gorm.Raw("SELECT id FROM operations WHERE state = 'sent'").Row().Scan(&id))
	return id
}

// dump gives plain statements, without the lines that only psql reads.
func dump(t *testing.T, url string) []byte {
	statements, err := exec.Command("pg_dump", "--inserts", "--no-owner", "--no-privileges", url).Output()
	require.NoError(t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAll(statements, nil))
	require.NoError(t, errors.Join(err, packer.Close()))
	return packed.Bytes()
}
