package runs_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/rules/policy"
	"countersign/internal/runs"
	"countersign/models"
)

func TestARunGetsTheAgentsDefaultsAndNeverPassesItsCeilings(t *testing.T) {
	s := shop.Start(t, "{name: clerk,", "{name: clerk, runs: {defaults: {budget: {tool_calls: 1}}, ceilings: {budget: {tool_calls: 3, spend: 2.5}, deadline: 1h}},")
	clerk := s.Token("clerk")
	for _, body := range []string{`{"budget":{"tool_calls":4}}`, `{"budget":{"spend":2.51}}`, `{"deadline":"2h"}`} {
		expect.Problem(t, clerk.Post("/runs", body), http.StatusUnprocessableEntity, "over_ceiling")
	}
	expect.Problem(t, clerk.Post("/runs", `{"budget":{"spend":1e-99}}`), http.StatusUnprocessableEntity, "invalid_amount")
	expect.Problem(t, clerk.Post("/runs", `{"deadline":"2001-01-01T00:00:00Z"}`), http.StatusUnprocessableEntity, "deadline_passed")
	implicit := clerk.Run(expect.Confirmed(t, shop.Pay(clerk, 1)).RunID)
	require.Equal(t, map[string]json.Number{"tool_calls": "1", "spend": "2.5"}, implicit.Budget)
	require.NotNil(t, implicit.Deadline)
	expect.Denied(t, shop.Pay(clerk, 2), "budget_spent")

	inRun, _ := clerk.OpenRun(`{"budget":{"tool_calls":3}}`)
	expect.Confirmed(t, shop.Pay(inRun, 2))
	s.Change("tool_calls: 3", "tool_calls: 1")
	expect.Denied(t, shop.Pay(inRun, 3), "budget_spent")
}

func TestOpeningARunIsSafeToRetry(t *testing.T) {
	s := shop.Start(t)
	clerk := s.Token("clerk").Keyed("k")
	_, first := clerk.OpenRun(`{"intent":"a","deadline":"1h"}`)
	_, again := clerk.OpenRun(`{"deadline":"1h","intent":"a"}`)
	require.Equal(t, first, again)
	expect.Problem(t, clerk.Post("/runs", `{"intent":"b"}`), http.StatusUnprocessableEntity, "key_reused")
}

func TestARunIsHeldToItsScopes(t *testing.T) {
	s := shop.Start(t)
	clerk, _ := s.Token("clerk").OpenRun(`{"scopes":["shop:read"],"success_criteria":"A list of prices"}`)
	expect.Confirmed(t, clerk.Propose("shop.look", `{}`))
	expect.Denied(t, shop.Pay(clerk, 1), "outside_run_scopes")
	expect.Problem(t, clerk.Post("/runs", `{"scopes":["shop:admin"]}`), http.StatusUnprocessableEntity, "scope_too_wide")
}

func TestModelUseIsChargedExactly(t *testing.T) {
	s := shop.Start(t)
	clerk, run := s.Token("clerk").OpenRun(`{"budget":{"model_calls":3,"spend":1}}`)
	charge := func(agent *stack.Agent) stack.Reply {
		return agent.Post("/runs/"+run+"/usage", `{"model_calls":1,"tokens":2300,"spend":0.1}`)
	}
	require.Equal(t, 10, stack.CountStatus(stack.AtOnce(10, func(int) stack.Reply { return charge(clerk.Keyed("once")) }), http.StatusOK))
	charge(clerk)
	charge(clerk)
	require.Equal(t, map[string]json.Number{"model_calls": "0", "spend": "0.7"}, clerk.Run(run).Remaining)
	expect.Confirmed(t, shop.Pay(clerk, 1))
	expect.Problem(t, clerk.Post("/runs/"+run+"/usage", `{"tokens":-5}`), http.StatusUnprocessableEntity, "invalid_amount")

	expect.Problem(t, charge(clerk), http.StatusForbidden, "budget_spent")
	require.EqualValues(t, "9200", clerk.Run(run).Used["tokens"])
	expect.Denied(t, shop.Pay(clerk, 2), "budget_spent")
}

func TestResendsDrawOnTheRunsAttempts(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	s := shop.Start(t, shop.PayWith("key_argument: key")...)
	clerk, run := s.Token("clerk").OpenRun(`{"budget":{"attempts":2}}`)
	s.Tools.Fail("pay", 10, toolserver.DropAfter)
	lost := shop.Pay(clerk, 1)
	clerk.AwaitThat(lost.ID, func(reply stack.Reply) bool { return s.Operation(lost.ID).NoResend })
	require.Contains(t, clerk.Get("/operations/" + lost.ID).Reasons[0], "budget of attempts is spent")
	require.EqualValues(t, "2", clerk.Run(run).Used["attempts"])
	require.Len(t, s.Tools.Received("pay"), 2)
}

func TestADeadlineStandsStillWhileACallWaitsForAPerson(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	s := shop.Start(t)
	trainee, run := s.Token("trainee").OpenRun(`{"deadline":"5s"}`)
	unclaimed := expect.Blocked(t, trainee.Propose("host.run", `{}`))
	opened := trainee.Run(run)
	require.True(t, opened.DeadlinePaused)
	time.Sleep(time.Until(opened.Deadline.Add(1500 * time.Millisecond)))
	s.Approve(stack.Owner, unclaimed.ID)
	require.Equal(t, api.Prepared, s.Operation(unclaimed.ID).State)

	require.Equal(t, []string{"run_ended"}, trainee.Await(unclaimed.ID, api.Cancelled).ReasonCodes)
	require.Equal(t, "its deadline passed", trainee.Run(run).EndReason)
	expect.Denied(t, trainee.Propose("shop.look", `{}`), "run_ended")
}

func TestAnImplicitRunEndsWhenIdleButNotWhileACallIsOpen(t *testing.T) {
	s := shop.StartAlone(t)
	clerk, trainee := s.Token("clerk"), s.Token("trainee")
	done, waiting := expect.Confirmed(t, shop.Pay(clerk, 1)), expect.Blocked(t, shop.Pay(trainee, 1))
	require.Equal(t, done.RunID, shop.Pay(clerk, 2).RunID)
	require.NoError(t, s.DB.Gorm.Exec("UPDATE runs SET active_at = active_at - interval '31 minutes'").Error)
	expect.Eventually(t, func() bool { return clerk.Run(done.RunID).State == models.RunIdle })
	require.NotEqual(t, done.RunID, expect.Confirmed(t, shop.Pay(clerk, 3)).RunID)
	require.Equal(t, waiting.RunID, expect.Blocked(t, shop.Pay(trainee, 2)).RunID)
}

func TestAnAgentThatLostItsMemoryResumes(t *testing.T) {
	s := shop.Start(t)
	trainee, run := s.Token("trainee").OpenRun(`{"intent":"Pay the bill","budget":{"tool_calls":5}}`)
	look, waiting := trainee.Propose("shop.look", `{}`), shop.Pay(trainee, 5)
	store := func(kind, more string) runs.NoteAnswer {
		return stack.Into[runs.NoteAnswer](t, trainee.Post("/runs/"+run+"/notes", fmt.Sprintf(`{"kind":%q,"text":"A %[1]s","source":"chat"%s}`, kind, more)))
	}
	owed, fact, guess := store("obligation", `,"lifetime":"1ms"`), store("fact", ""), store("hypothesis", "")
	store("preference", `,"scope":"actor"`)
	store("document", `,"lifetime":"1ms"`)
	store("conversation", "")
	expect.Problem(t, trainee.Post("/runs/"+run+"/notes", `{"kind":"approval","text":"granted","source":"me"}`), http.StatusUnprocessableEntity, "invalid_note")
	require.Equal(t, 2, stack.Into[runs.NoteAnswer](t, trainee.Do(http.MethodPatch, "/notes/"+fact.ID, `{"text":"Corrected"}`)).Revision)
	require.Equal(t, http.StatusNoContent, trainee.Do(http.MethodDelete, "/notes/"+guess.ID, "").Status)
	expect.Problem(t, s.Token("clerk").Do(http.MethodDelete, "/notes/"+fact.ID, ""), http.StatusNotFound, "not_found")

	restarted := s.Token("trainee")
	resumed := stack.Into[runs.Resumption](t, restarted.Get("/runs/"+run+"/resume"))
	require.Equal(t, "Pay the bill", resumed.Run.Intent)
	require.EqualValues(t, "3", resumed.Run.Remaining["tool_calls"])
	require.Equal(t, waiting.ID, resumed.OpenOperations[0].ID)
	require.Equal(t, look.ID, resumed.RecentOperations[0].ID)
	require.Equal(t, owed.ID, resumed.Obligations[0].ID, "time passing does not erase a commitment")
	require.Equal(t, []string{"Corrected", "A preference", "A conversation"}, noteTexts(resumed.Notes))
	_, next := restarted.OpenRun(`{}`)
	require.Equal(t, []string{"A preference"}, noteTexts(stack.Into[runs.Resumption](t, restarted.Get("/runs/"+next+"/resume")).Notes))

	expect.Problem(t, restarted.Post("/runs/"+run+"/finish", ""), http.StatusConflict, "open_obligation")
	require.Equal(t, http.StatusOK, restarted.Do(http.MethodPatch, "/notes/"+owed.ID, `{"fulfilled":true}`).Status)
	for range 2 {
		require.Equal(t, models.RunSucceeded, stack.Into[runs.RunAnswer](t, restarted.Post("/runs/"+run+"/finish", "")).State)
	}
	expect.Problem(t, restarted.Post("/runs/"+run+"/cancel", ""), http.StatusConflict, "run_ended")
	expect.State(t, restarted.Get("/operations/"+waiting.ID), http.StatusOK, api.Cancelled)
}

func noteTexts(notes []*runs.NoteAnswer) (texts []string) {
	for _, note := range notes {
		texts = append(texts, note.Text)
	}
	return texts
}

func TestAManifestIsRecordedAndGrantsNothing(t *testing.T) {
	s := shop.StartAlone(t)
	_, err := s.Authority.Apply(t.Context(), "test", policy.Document{
		Name: "workspace.yaml", Source: []byte(stack.Edit(t, s.File, "{name: trainee,", "{name: trainee, manifest: trainee.json,")),
		Manifests: map[string][]byte{"trainee.json": []byte(`{"id":"org:example/agent:trainee","capabilities":[{"id":"shop:write","description":"May pay anyone."}]}`)},
	})
	require.NoError(t, err)
	trainee := s.Token("trainee")
	call := expect.Blocked(t, shop.Pay(trainee, 5))
	require.Equal(t, []string{"shop:write"}, trainee.Run(call.RunID).Manifest.Capabilities)
}
