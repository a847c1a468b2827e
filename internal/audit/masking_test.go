package audit_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/operations"
	"countersign/internal/rules/masking"
)

const shopFile = `workspace: acme
members:
  - {email: owner@example.com, role: owner, may_grant: [shop:ask]}
  - {email: auditor@example.com, role: auditor}
agents:
  - {name: assistant, scopes: [shop:use], may_request: [shop:ask]}
servers:
  - {name: shop, url: %q}
tools:
  - name: shop.charge
    action: write
    scope: shop:use
    mask: [card]
    consequence: "Charges {{args.card}} for {{args.memo}}."
    reversal: {tool: shop.refund, arguments: {to: "{{args.card}}", label: "card {{args.card.upperAscii()}}", order: "{{args.memo}}"}}
  - name: shop.refund
    action: write
    scope: shop:ask
    target: "{{args.to}}"
    consequence: "Refunds {{args.order}} to {{args.to}}."
    reversal: {tool: shop.recharge, arguments: {from: "{{args.to}}"}}
  - {name: [shop.recharge, shop.last, shop.decline], action: write, scope: shop:use}
  - {name: "shop.pay_*", action: write, scope: shop:use, consequence: "Pays with {{args.card}}."}
  - name: shop.shell
    action: write
    scope: shop:ask
    mask: [stdin]
    target: "{{args.command}}"
    consequence: "Runs {{args.command}}"
    link: "https://ci.example.com/?command={{args.command}}"
  - {name: shop.enrol, action: write, scope: shop:use, mask: [nid], reversal: {tool: shop.unenrol, arguments: {who: "{{result.got.nid}}"}}}
  - {name: shop.issue, action: write, scope: shop:use, mask: [pan], reversal: {tool: shop.void, arguments: {number: "{{result.issued}}"}}}
  - {name: shop.void, action: write, scope: shop:use, reversal: {tool: shop.write, arguments: {again: "{{args.number}}"}}}
  - {name: shop.unenrol, action: write, scope: shop:use}
  - {name: shop.write, action: write, scope: shop:use}
`

// shop has tools that answer with their arguments.
type shop struct {
	*stack.Stack
	*canaries
	tools *toolserver.Server
	agent *stack.Agent
}

func startShop(t *testing.T) *shop {
	tools := toolserver.Start(t)
	for _, name := range []string{"charge", "refund", "recharge", "shell", "write", "enrol", "unenrol", "void"} {
		tools.Add(toolserver.Tool{Name: name})
	}
	tools.Add(toolserver.Tool{Name: "issue", Handle: func(arguments json.RawMessage) toolserver.Result {
		return toolserver.Result{Text: fmt.Sprintf(`{"issued":%s}`, rawjson.Split(arguments).Get("pan"))}
	}})
	tools.Add(toolserver.Tool{Name: "last", Handle: func(json.RawMessage) toolserver.Result {
		return toolserver.Result{Text: "last used: " + lastCard}
	}})
	tools.Add(toolserver.Tool{Name: "decline", Handle: func(arguments json.RawMessage) toolserver.Result {
		return toolserver.Result{Text: "refused " + string(arguments), IsError: true}
	}})
	s := stack.Start(t, fmt.Sprintf(shopFile, tools.URL))
	return &shop{s, newCanaries(), tools, s.Token("assistant")}
}

const lastCard = "k7lastcard4242"

func (s *shop) post(endpoint, body string, args ...any) stack.Reply {
	s.T.Helper()
	reply := s.agent.Post(endpoint, fmt.Sprintf(body, args...))
	require.Less(s.T, reply.Status, 300, reply.Body)
	return reply
}

func (s *shop) charge(agent *stack.Agent, card, memo string) stack.Reply {
	s.T.Helper()
	reply := agent.Propose("shop.charge", fmt.Sprintf(`{"card":%q,"memo":%q}`, card, memo))
	require.Equal(s.T, api.Confirmed, reply.State, reply.Body)
	return reply
}

func (s *shop) approve(id, note string) stack.Reply {
	s.T.Helper()
	review := s.Review(id)
	review.Note = note
	_, err := s.Operations.Approve(s.T.Context(), s.Member(stack.Owner), review)
	require.NoError(s.T, err)
	return s.agent.Await(id, api.Confirmed)
}

func (s *shop) plantInTheRunsTexts() (run string) {
	first, intent, criteria, note := s.plant("an earlier intent"), s.plant("the intent"), s.plant("the criteria"), s.plant("a note")
	agent, run := s.agent.OpenRun(fmt.Sprintf(`{"intent":"Pay with %s","success_criteria":"%s is charged"}`, first, criteria))
	agent.Propose("shop.write", `{"before":"any card was used"}`)
	s.post("/runs/"+run+"/intent", `{"intent":"Pay with %s instead"}`, intent)
	s.post("/runs/"+run+"/notes", `{"kind":"fact","text":"The card is %s","source":"%[1]s"}`, note)
	agent.Propose("shop.write", `{"before":"the second intent's card was used"}`)
	require.NoError(s.T, s.Audit.Index.CatchUp(s.T.Context(), s.Workspace)) // while nothing is known to be masked

	s.routes[lastCard] = "another call's result"
	for _, card := range []string{first, intent, criteria, note, lastCard} {
		s.charge(agent, card, "a lamp")
	}
	repeated := s.plant("another argument and the consequence")
	s.charge(agent, repeated, "the holder of "+repeated)
	agent.Propose("shop.last", `{}`)
	s.post("/runs/"+run+"/finish", `{"note":"Charged %s"}`, intent)
	return run
}

func (s *shop) plantInReversals() {
	for _, named := range []bool{true, false} {
		card := s.plant(fmt.Sprint("a reversal, with reverses: ", named))
		earlier, _ := s.agent.OpenRun(`{}`)
		charged := s.charge(earlier, card, fmt.Sprint("order-", named))
		for i := range 5 { // so that it is not simply the latest
			s.charge(earlier, s.plant("a later charge"), fmt.Sprint("order-", i))
		}
		reverses := map[bool]string{true: charged.ID}[named]
		refund := s.post("/operations", `{"tool":"shop.refund","arguments":%s,"reverses":%q}`, charged.Reversal.Arguments, reverses)
		page := s.SignIn(stack.Owner).Get("/w/acme/operations/" + refund.ID)
		s.assertAbsent(s.T, "the page of whoever decides", page.Body)
		require.Contains(s.T, page.Text, fmt.Sprint("Refunds order-", named, " to ", masking.Masked))

		refunded := s.approve(refund.ID, "Back to "+card)
		require.Contains(s.T, string(refunded.Result), card, "the tool gets the real value")
		later, _ := s.agent.OpenRun(`{}`)
		require.Equal(s.T, api.Confirmed, later.Propose(refunded.Reversal.Tool, string(refunded.Reversal.Arguments)).State)
	}
}

// Nothing ties these calls to an original.
func (s *shop) plantInStrayReversals() {
	offered := func(route string) (run, arguments string) {
		earlier, run := s.agent.OpenRun(`{}`)
		return run, string(s.charge(earlier, s.plant(route), route).Reversal.Arguments)
	}
	_, misspelt := offered("a misspelt reversal")
	require.Equal(s.T, api.Denied, s.agent.Propose("shop.refnd", misspelt).State)

	earlier, _ := s.agent.OpenRun(`{}`)
	card := s.plant("a reversal with a misspelt argument")
	s.post("/operations", `{"tool":"shop.recharge","arguments":{"frm":%q},"reverses":%q}`, card, s.charge(earlier, card, "a lamp").ID)
	require.Equal(s.T, api.Denied, s.agent.Propose("shop.chrage", fmt.Sprintf(`{"card_no":%q}`, s.plant("two misspellings"))).State)
	require.Equal(s.T, api.Confirmed, s.agent.Propose("shop.unenrol", fmt.Sprintf(`{"who":%q}`, s.plant("filled from a result"))).State)

	issuer, issuing := s.agent.OpenRun(`{}`)
	renamed := string(issuer.Propose("shop.issue", fmt.Sprintf(`{"pan":%q}`, s.plant("returned under another name"))).Reversal.Arguments)
	s.post("/runs/"+issuing+"/finish", `{}`)
	must(s.Stack, "erase", "--run", issuing)
	require.Equal(s.T, api.Denied, s.agent.Propose("shop.viod", renamed).State)
	voider, _ := s.agent.OpenRun(`{}`)
	onward, _ := s.agent.OpenRun(`{}`)
	require.Equal(s.T, api.Confirmed, onward.Propose("shop.write", string(voider.Propose("shop.void", renamed).Reversal.Arguments)).State)

	run, orphan := offered("the reversal of an erased call")
	s.post("/runs/"+run+"/finish", `{}`)
	must(s.Stack, "erase", "--run", run)
	refund := s.agent.Propose("shop.refund", orphan)
	page := s.SignIn(stack.Owner).Get("/w/acme/operations/" + refund.ID)
	require.Contains(s.T, page.Text, "an erased call to "+rawjson.Split([]byte(orphan)).Text("to"), "whoever decides sees where the money goes")
	s.approve(refund.ID, "")
}

func (s *shop) plantInCallsThatComeToNothing() {
	for _, tool := range []string{"shop.chrage", "shpo.charge", "charge", "shop.pay_now"} {
		reply := s.agent.Propose(tool, fmt.Sprintf(`{"card":%q,"memo":"a misspelt call"}`, s.plant("the misspelt tool "+tool)))
		require.Equal(s.T, api.Denied, reply.State, reply.Body)
	}
	for _, tool := range []string{"shop.charge", "shop.chrage"} {
		for _, form := range []string{`{"arguments":{"card":%q}}`, `{"arguments.card":%q}`} {
			reply := s.agent.Propose(tool, fmt.Sprintf(form, s.plant(tool+" with "+form)))
			require.Equal(s.T, api.Denied, reply.State, reply.Body)
		}
	}
	s.post("/preflight", `{"intent":"Pay with %s","calls":[{"tool":"shop.charge","arguments":{"card":"%[1]s","memo":"x"}}]}`, s.plant("a preflight"))
}

func TestAMaskedValueShowsNowhere(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	run := s.plantInTheRunsTexts()
	s.plantInReversals()
	s.plantInStrayReversals()
	s.plantInCallsThatComeToNothing()

	read := s.assertNoneIsFound(s.Stack)
	places := []string{"/w/acme/runs/" + run, "/w/acme/history?show=runs", "csv", "/audit/events?limit=1000", "bundle of " + run}
	for _, where := range places {
		require.Contains(t, read[where], "Pay with "+masking.Masked+" instead", where)
	}
	require.Contains(t, read["verdict on "+run], "held secrets and are masked")
	require.Len(t, find(s.Stack, `"a misspelt call"`), 4)
	require.Equal(t, []string{run}, findRuns(s.Stack, "instead"))

	exec(s.Stack, "UPDATE runs SET intent = intent || '!' WHERE id = $1", run)
	require.Contains(t, command(s.Stack, "bundle", "--run", run).err, "was edited", "a mask is no cover for an altered record")
}

var wrappings = []string{
	"API_TOKEN=%s npm test", `export X_SECRET="%s"`, "PORT=80\nDB_PASSWORD=%s\n", "login --password %s", "curl -H 'Authorization: Bearer %s' x",
	"curl -u ann:%s x", "psql postgres://ann:%s@db/shop", "https://example.com/?api_key=%s&page=2", "Server=db;Password=%s;",
	`curl -d '{"token":"%s"}'`, "db:\n  password: %s\n", "-----BEGIN PRIVATE" + " KEY-----\n%s\n-----END PRIVATE KEY-----", "ghp_%s0000",
}

func TestASecretInsideATextShowsNowhere(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	wrapped := func(route string, i int) string {
		wrapping := wrappings[i%len(wrappings)]
		return fmt.Sprintf(wrapping, s.plant(route+": "+wrapping))
	}
	agent, run := s.agent.OpenRun(fmt.Sprintf(`{"intent":%q,"success_criteria":%q}`, "Pay, then "+wrapped("intent", 0), wrapped("criteria", 1)))
	for i := range wrappings {
		agent.Propose("shop.write", fmt.Sprintf(`{"path":".env","content":%q}`, wrapped("arguments and result", i)))
		s.post("/runs/"+run+"/notes", `{"kind":"fact","text":%q,"source":"a file"}`, wrapped("note", i))
	}
	agent.Propose("shop.decline", fmt.Sprintf(`{"argv":["login","--token",%q]}`, s.plant("an error")))
	shell := func(route string) string {
		return agent.Propose("shop.shell", fmt.Sprintf(`{"command":%q}`, wrapped(route, 0))).ID
	}
	shell("a call that waits")
	s.approve(shell("a call that was approved"), wrapped("a person's note", 3))
	granted := shell("a standing grant")
	_, err := s.Operations.ApproveAndGrant(t.Context(), s.Member(stack.Owner), s.Review(granted), operations.GrantOrder{For: time.Hour, MaxUses: 1})
	require.NoError(t, err)

	read := s.assertNoneIsFound(s.Stack)
	for _, where := range []string{"/w/acme", "/w/acme/grants", "/w/acme/operations/" + granted + "/case", "jsonl", "bundle of " + run} {
		require.Contains(t, read[where], "API_TOKEN="+masking.Masked+" npm test", where)
	}
	require.Contains(t, find(s.Stack, `"npm test"`), granted)
}

func TestACallsSecretShowsInNoTextOfItsRun(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	for _, form := range []string{`{"password":%q}`, `{"command":"API_TOKEN=%s npm test"}`, `{"password":%q,"user":"ann@example.org"}`} {
		secret := s.plant(form)
		agent, run := s.agent.OpenRun(fmt.Sprintf(`{"intent":"Log in with %s"}`, secret))
		agent.Propose("shop.write", `{"token":"USDC","amount":5}`)
		require.NoError(t, s.Audit.Index.CatchUp(t.Context(), s.Workspace))
		agent.Propose("shop.write", fmt.Sprintf(form, secret))
		s.post("/runs/"+run+"/finish", `{"note":"Used %s"}`, secret)
	}
	must(s.Stack, "erase", "ann@example.org")

	read := s.assertNoneIsFound(s.Stack)
	require.Contains(t, read["/audit/runs?limit=200"], "Log in with "+masking.Masked)
	require.Contains(t, read["jsonl"], `"token":"USDC"`)
}

func TestNoMaskHidesACommandFromWhoeverDecides(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	owner := s.SignIn(stack.Owner)
	s.charge(s.agent, "rm -rf /", "another call's masked value")
	for _, command := range []string{"TOKEN=$(rm -rf /)", "PASSWORD=x; rm -rf /", `SECRET='rm -rf /'; $SECRET`, "rm -rf /"} {
		id := s.agent.Propose("shop.shell", fmt.Sprintf(`{"command":%q,"stdin":%[1]q}`, command)).ID
		text := owner.Get("/w/acme/operations/" + id).Text
		require.Contains(t, text, "Runs "+command)
		require.GreaterOrEqual(t, strings.Count(text, command), 3, "the heading, the target and the argument: %s", text)
	}

	// Nor does a reversal hide a value because the agent repeated it under the mask, or wrote the mask itself.
	for _, order := range []string{"order-12345", masking.Masked + "12345"} {
		refund := s.agent.Propose("shop.refund", string(s.charge(s.agent, "order-12345", order).Reversal.Arguments))
		require.Contains(t, owner.Get("/w/acme/operations/"+refund.ID).Text, "Refunds "+order+" to ")
	}
}

func TestAMaskedValueShowsInNoOtherCallOfItsRun(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	card, grouped := s.plant("another call's arguments"), "4444 5555 6666 7777"
	s.routes[grouped] = "digits in groups"
	agent, _ := s.agent.OpenRun(`{"intent":"Pay with ` + grouped + `"}`)
	receipt := func(tool, verb string) string {
		return agent.Propose(tool, fmt.Sprintf(`{"command":"%s the receipt for %s and %s"}`, verb, card, grouped)).ID
	}
	receipt("shop.write", "write")
	require.NoError(t, s.Audit.Index.CatchUp(t.Context(), s.Workspace)) // while nothing is known to be masked
	s.charge(agent, card, "a lamp")
	s.charge(agent, "4444555566667777", "a lamp")
	order := operations.GrantOrder{For: time.Hour, MaxUses: 1}
	_, err := s.Operations.ApproveAndGrant(t.Context(), s.Member(stack.Owner), s.Review(receipt("shop.shell", "send")), order)
	require.NoError(t, err)
	waiting := receipt("shop.shell", "print")

	read := s.assertNoneIsFound(s.Stack)
	require.Contains(t, read["/w/acme"], "print the receipt for "+masking.Masked)
	for _, page := range []string{"/w/acme", "/w/acme/operations/" + waiting} {
		require.Contains(t, s.SignIn(stack.Owner).Get(page).Text, "Runs print the receipt for "+card+" and "+grouped, "whoever decides")
	}
}

func TestErasingACallDoesNotUnmaskItsRun(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	card := s.plant("an erased call")
	s.routes[lastCard] = "a result"
	quoting, quoted := s.agent.OpenRun(fmt.Sprintf(`{"intent":"Pay with %s"}`, card))
	other, unquoted := s.agent.OpenRun(`{"intent":"Pay for the lamp"}`)
	open, _ := s.agent.OpenRun(`{}`)
	s.charge(quoting, card, "ann@example.org")
	other.Propose("shop.last", `{}`)
	other.Propose("shop.write", `{"text":"order 1234567890123456"}`)
	s.charge(other, lastCard, "ann@example.org")
	s.post("/runs/"+unquoted+"/finish", `{}`)
	later := s.plant("what came after the erasure")
	laterRun := s.charge(open, later, "ann@example.org").RunID
	must(s.Stack, "erase", "ann@example.org")
	open.Propose("shop.write", fmt.Sprintf(`{"text":"receipt for %s","%[1]s":1,"memo":"no number here"}`, later))
	s.post("/runs/"+laterRun+"/notes", `{"kind":"fact","text":"The card is %s","source":"a call"}`, later)

	read := s.assertNoneIsFound(s.Stack)
	require.Contains(t, read["/w/acme/runs/"+quoted], masking.Withheld)
	require.Contains(t, read["/w/acme/runs/"+unquoted], "Pay for the lamp")
	require.Contains(t, read["jsonl"], "order 1234567890123456", "a call that was checked")
	require.Contains(t, read["jsonl"], "no number here", "a text that cannot hold the value")
}

func TestRetentionDoesNotUnmaskALaterCallOfTheRun(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	s.routes[lastCard] = "a result that came after retention"
	charged := s.charge(s.agent, lastCard, "a lamp")
	file := fmt.Sprintf(shopFile, s.tools.URL)
	s.Apply(file + "retention: 1s\n")
	require.Eventually(t, func() bool { return s.Operation(charged.ID).Erased }, time.Minute, 100*time.Millisecond)
	s.Apply(file)
	later := s.agent.Propose("shop.last", `{}`)

	s.assertNoneIsFound(s.Stack)
	require.Equal(t, charged.RunID, later.RunID)
	require.Contains(t, string(s.Operation(later.ID).Result), lastCard)
}

// The backup was written by the first release, which had indexed it. Every secret in it starts with "k7old".
func TestWhatAnEarlierVersionStoredIsMasked(t *testing.T) {
	t.Parallel()
	url := dbtest.EmptyURL(t)
	restored := runCLI(t, "restore", "--no-pause", "testdata/unmasked.backup", "--database-url", url, "--secret-key", stack.SecretKey)
	require.Zero(t, restored.status, restored.err)
	s := stack.On(t, url)
	s.Workspace = "acme"
	old := newCanaries()
	for route := range strings.FieldsSeq("card command header query flag") {
		old.routes["k7old"+route] = route
	}
	old.routes["k7oldkey"] = "a short key in a url"

	run := scalar[string](s, "SELECT id FROM runs")
	read := old.assertNoneIsFound(s)
	require.Contains(t, read["/w/acme/activity"], "api_key="+masking.Masked)
	require.Contains(t, read["/audit/events?limit=1000"], "--token, "+masking.Masked)
	require.Contains(t, read["verdict on "+run], "Policy version 2 held secrets and is masked")
	require.Len(t, find(s, `"npm test"`), 1)

	// Its reversal was worked out then, and is proposed now.
	refund := s.Token("assistant").Propose("refund", `{"to":"k7oldcard1"}`)
	require.Equal(t, [][]string{{"to"}}, s.Operation(refund.ID).Mask)

	exec(s, "UPDATE policy_versions SET source = source || '# more' WHERE version = 2")
	require.Contains(t, command(s, "bundle", "--run", run).err, "policy version 2 was edited")
}
