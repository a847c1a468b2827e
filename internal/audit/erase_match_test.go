package audit_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/handlers/rest"
	"countersign/internal/api"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/ledger"
	"countersign/models"
)

const ann = "ann@example.org"

// startCRM serves crm.look, which answers with Ann's address if it is asked for the owner, and crm.save, which needs approval.
func startCRM(t *testing.T) (*stack.Stack, *stack.Agent) {
	tools := toolserver.Start(t)
	tools.Add(toolserver.Tool{Name: "save"})
	tools.Add(toolserver.Tool{Name: "look", Handle: func(args json.RawMessage) toolserver.Result {
		if string(args) == `{"for":"owner"}` {
			return toolserver.Result{Text: `{"owner":"Ann \u003cann@example.org\u003e"}`, IsError: true}
		}
		return toolserver.Result{Text: "Nothing."}
	}})
	s := stack.Start(t, fmt.Sprintf(`workspace: acme
members: [{email: owner@example.com, role: owner, may_grant: [write]}]
agents: [{name: clerk, scopes: [read], may_request: [write]}]
servers: [{name: crm, url: %q}]
tools:
  - {name: crm.look, action: read, scope: read, mask: [contact]}
  - {name: crm.save, action: write, scope: write, target: "{{args.id}}"}
`, tools.URL))
	return s, s.Token("clerk")
}

func delegate(s *stack.Stack, parent *stack.Agent, body string) *stack.Agent {
	issued := stack.Into[rest.DelegatedToken](s.T, parent.Post("/credentials", body))
	child := s.Agent(issued.Token)
	child.ID = issued.ID
	return child
}

func TestErasingTakesOnlyWholeValues(t *testing.T) {
	t.Parallel()
	s, agent := startCRM(t)
	look := func(arguments string) string { return agent.Propose("crm.look", arguments).ID }
	for _, other := range []string{"joann@example.org", "jo.ann@example.org", "ann@example.org.uk", "ws_2840", "aws_284", "Pena"} {
		look(`{"q":"` + other + `"}`)
	}
	look(`{"id":"007"}`)
	var taken []string
	for _, c := range []struct{ search, arguments string }{
		{ann, `{"q":"Write to Ann@Example.org."}`}, {"ws_284", `{"q":"/plans/ws_284?full"}`}, {"Peña", `{"q":"PEÑA"}`},
		{"args.id:7", `{"id":7.0}`}, {"args.contact.name:Bo", `{"contact":[{"name":"bo"}]}`}, {"284", `{"n":284}`},
	} {
		taken = append([]string{look(c.arguments)}, taken...)
		assert.Contains(t, must(s, "erase", c.search), "Erased the payloads of 1 operation and 0 runs.\n", c.search)
	}
	require.Equal(t, taken, find(s, "is:erased"))
}

func TestNearMissesAreListedAndKeptAndCanBeErasedByID(t *testing.T) {
	t.Parallel()
	s, root := startCRM(t)
	agent, run := root.OpenRun(`{"intent":"Tidy up"}`)
	file := agent.Propose("crm.look", `{"path":"/exports/invoice_ann@example.org"}`).ID
	note := agent.Post("/runs/"+run+"/notes", `{"kind":"fact","text":"joann@example.org rang","source":"a call","lifetime":"1h"}`).ID
	agent.Propose("crm.look", `{"out":"\u001b[32mann@example.org\u001b[0m","cc":"joann@example.org"}`)
	for _, args := range [][]string{{"erase", "--dry-run", ann}, {"erase", ann}} {
		out := must(s, args...)
		assert.Contains(t, out, " 2 records, where a word is only part of a longer token")
		assert.Contains(t, out, "  operation "+file+", in arguments.path\n  note "+note+" of "+run+", in text\n")
		assert.Contains(t, out, "countersign erase --workspace acme ID\n")
		assert.Contains(t, out, "the payloads of 1 operation and 0 runs.")
		assert.NotContains(t, out, "example.org")
	}
	for _, narrowed := range []string{"tool:save", "-look"} {
		assert.NotContains(t, must(s, "erase", "-q", ann+" "+narrowed), file)
	}
	assert.NotContains(t, must(s, "erase", file[:len(file)-1]), file, "part of an id is no near miss")
	must(s, "erase", file)
	must(s, "erase", note)
	require.Empty(t, stores(s, "example.org"))

	for i := range 52 {
		root.Propose("crm.look", fmt.Sprintf(`{"ws_284%d":1}`, i))
	}
	out := must(s, "erase", "ws_284")
	assert.Equal(t, 50, strings.Count(out, ", in arguments\n"), "a key that holds the word is not named")
	assert.Contains(t, out, "and 2 more.")
	assert.Len(t, find(s, "is:erased"), 2)
}

func TestOneArgumentIsOnePhraseAndSeveralWordsAreRefused(t *testing.T) {
	t.Parallel()
	s, agent := startCRM(t)
	others := agent.Propose("crm.look", `{"name":"Ann","q":"Ann Smith and Bruce Lee","total":"48213,50 EUR"}`).ID
	hers := agent.Propose("crm.look", `{"name":"Ann Lee"}`).ID
	for _, args := range [][]string{{"Ann", "Lee"}, {"Ann Lee tool:look"}} {
		refused := command(s, append([]string{"erase"}, args...)...)
		assert.Equal(t, 1, refused.status)
		assert.Contains(t, refused.err, `write "Ann Lee" for a phrase`)
	}
	apart := command(s, "erase", "--dry-run", "-q", "Ann Lee")
	assert.Contains(t, apart.err, "it holds the word \"Ann\" anywhere\n  it holds the word \"Lee\" anywhere\n")
	assert.Contains(t, apart.out, others)
	for _, search := range []string{`"Ann Lee"`, "args.name:Ann Lee", `"Ann Lee" tool:look`} {
		out := must(s, "erase", "--dry-run", search)
		assert.Contains(t, out, hers, search)
		assert.NotContains(t, out, others, search)
	}
	assert.Contains(t, must(s, "erase", "48213"), others+", in arguments.total")
	assert.Contains(t, command(s, "erase", "Ann Lee").err, `it holds the phrase "Ann Lee"`)
	require.Equal(t, []string{hers}, find(s, "is:erased"))
}

func TestFiltersAndOtherWordsNarrowAnErasure(t *testing.T) {
	t.Parallel()
	s := tell(t)
	for search, want := range map[string]string{
		"ws_284":                 "2 operations and 0 runs",
		"ws_284 approver:owner":  "1 operation and 0 runs",
		"ws_284 -cancel_plan":    "1 operation and 0 runs",
		"ws_284 zürich":          "2 operations and 0 runs",
		"ws_284 -zürich":         "0 operations and 0 runs",
		"zürich -lisbon":         "0 operations and 0 runs",
		"ws_284 before:2020-01":  "0 operations and 0 runs",
		"target:ws_284":          "1 operation and 0 runs",
		"args.limit:>2":          "1 operation and 0 runs",
		"agent:reader,assistant": "2 operations and 1 run",
		s.run:                    "2 operations, 1 run and 1 note",
	} {
		assert.Contains(t, must(s.Stack, "erase", "--dry-run", "-q", search), "Would erase the payloads of "+want+".", search)
	}
}

func TestErasingLooksInAllPayloadAndListsWhere(t *testing.T) {
	t.Parallel()
	s, root := startCRM(t)
	agent, run := root.OpenRun(`{"intent":"Tidy up"}`)
	_, otherRun := root.OpenRun(`{"intent":"Answer ann@example.org"}`)
	require.Equal(t, http.StatusOK, root.Post("/runs/"+otherRun+"/finish", `{}`).Status)
	child := delegate(s, root, `{"name":"for ann@example.org"}`)
	grandchild := delegate(s, child, `{"name":"helper"}`)
	denied := agent.Propose("crm.save", `{"id":1}`).ID
	review := s.Review(denied)
	review.Note = "Not until ann@example.org agrees"
	_, err := s.Operations.Deny(t.Context(), s.Member(stack.Owner), review)
	require.NoError(t, err)
	note := agent.Post("/runs/"+run+"/notes", `{"kind":"fact","text":"ann@example.org rang","source":"a call","lifetime":"1h"}`).ID
	exec(s, `INSERT INTO questions VALUES ('acme', 'q_1', '', 'clerk', '', '', 'crm', $1, NULL, false, now() - interval '1 hour')`,
		[]byte(`{"a":{"message":"Is ann@example.org right?"}}`))
	exec(s, `INSERT INTO subscriptions VALUES ('acme', 'a session', 'a digest', 'crm://people/ann%40example.org', now() + interval '1 hour')`)
	lines := []string{
		agent.Propose("crm.look", `{"contact":{"ann@example.org":1}}`).ID + " matches in arguments.contact\n",
		agent.Propose("crm.look", `{"password":"ann@example.org"}`).ID + " matches in arguments.password\n",
		agent.Propose("crm.look", `{"for":"owner"}`).ID + " matches in result.content",
		agent.Propose("crm.ann@example.org", `{}`).ID + " matches in summary.tool\n",
		agent.Propose(ann, `{}`).ID + " matches in summary.reasons, summary.tool",
		grandchild.Propose("crm.look", `{}`).ID + " matches in summary.via_names\n",
		denied + " matches in summary.",
		"note " + note + " of " + run + " matches in text\n",
		"run " + otherRun + " matches in intent",
		"token " + child.ID + " matches in name\n",
		"token " + grandchild.ID + " matches in ancestors\n",
		" matches in URI\n",
	}
	kept := agent.Propose("crm.look", `{"q":"someone else"}`).ID
	require.NoError(t, s.Audit.Index.CatchUp(t.Context(), s.Workspace))

	must(s, "export", "tool:crm.ann@example.org")
	listed := must(s, "erase", "--dry-run", ann)
	for _, line := range lines {
		assert.Contains(t, listed, line)
	}
	require.NotContains(t, listed, ann)
	require.Empty(t, find(s, "is:erased"))

	require.Contains(t, must(s, "erase", ann), "Erased the payloads of 7 operations, 1 run, 1 note, 2 tokens")
	require.Equal(t, api.Confirmed, grandchild.Propose("crm.look", `{}`).State, "a token works without its name")
	require.Empty(t, stores(s, "example.org"))
	require.False(t, s.Operation(kept).Erased)
	require.Equal(t, "Erased the payloads of 0 operations and 0 runs.\n", must(s, "erase", ann))
	must(s, "verify")
}

func TestAnErasureThatLeavesAMatchSaysSoAndFails(t *testing.T) {
	t.Parallel()
	s, root := startCRM(t)
	agent, run := root.OpenRun(`{"intent":"Answer ann@example.org"}`)
	waiting := agent.Propose("crm.save", `{"id":"ann@example.org"}`).ID
	owed := agent.Post("/runs/"+run+"/notes", `{"kind":"obligation","text":"Ring ann@example.org","source":"a promise"}`).ID
	exec(s, `INSERT INTO questions VALUES ('acme', 'q_1', '', 'clerk', '', '', 'crm', '"ann@example.org"', NULL, false, now() + interval '1 hour')`)
	// As in a record of format 1, this name is part of what the log seals.
	sealed := agent.Propose("crm.nothing", `{}`)
	exec(s, "UPDATE operations SET tool = 'crm.ann@example.org' WHERE id = $1", sealed.ID)
	require.NoError(t, s.Ledger.Do(t.Context(), s.Workspace, ledger.Needs{}, func(tx *ledger.Tx) error {
		tx.Log(models.Event{Kind: models.EventErased, Payload: models.EventPayload{Note: "Asked by ann@example.org"}})
		return nil
	}))

	erased := command(s, "erase", ann)
	require.Equal(t, 1, erased.status)
	require.Contains(t, erased.err, "the erasure is not complete: it left 6 matches in place")
	for _, line := range []string{
		"Left operation " + waiting + ", which matches in arguments.id",
		"Left operation " + sealed.ID + ", which matches in the tool's name: the log has sealed that text",
		"Left note " + owed, "Left run " + run, "Left question q_1", "which matches in erased.note: the log has sealed",
	} {
		assert.Contains(t, erased.out, line)
	}
	require.Equal(t, 1, command(s, "erase", ann, "state:denied").status, "what is sealed is reported again")
}

func TestTheNamesOfTokensAreErasedFromARecordOfFormat1(t *testing.T) {
	t.Parallel()
	s, root := startCRM(t)
	id := root.Propose("crm.look", `{}`).ID
	must(s, "erase", id)
	exec(s, `UPDATE operations SET course = (course::jsonb || '{"via":[{"id":"tok_1","name":"for ann@example.org"}]}')::json`)
	require.Equal(t, "Erased the payloads of 1 operation and 0 runs.\n", must(s, "erase", ann))
	require.Empty(t, stores(s, ann))
	must(s, "verify")
}

func TestAnEmptyWordDoesNotWidenAnErasure(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	id := s.agent.Propose("shop.write", `{"email":"ann@example.org"}`).ID
	for _, words := range [][]string{{""}, {" "}, {"-q", ""}, {"-q", "state:confirmed "}, {"-q", "state:confirmed\t"}, {`""`}, {"args.email:"}, {"target:"}, {`args.email:""`}, {"--agent", ""}} {
		result := command(s.Stack, append([]string{"erase", "--tool", "shop.write"}, words...)...)
		require.False(t, s.Operation(id).Erased, "%q: %s", words, result.out)
		require.NotContains(t, result.out, "1 operation", words)
	}
	require.Contains(t, command(s.Stack, "erase", "--tool", "shop.write", "").err, "a word to erase by is empty")
}
