package operations_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
)

func TestAnAgentExecutedCallIsClaimedOnceAndReported(t *testing.T) {
	s := shop.StartOnTwoNodes(t)
	trainee := s.Token("trainee")
	call := expect.Blocked(t, trainee.Propose("host.run", `{"command":"deploy"}`))
	path := "/operations/" + call.ID
	expect.Problem(t, trainee.Post(path+"/claim", ""), http.StatusConflict, "not_claimable")
	expect.Problem(t, trainee.Post(path+"/report", `{"outcome":"confirmed"}`), http.StatusConflict, "not_claimed")
	s.Approve(stack.Owner, call.ID)
	require.True(t, trainee.Get(path+"?wait=30").Claimable)

	nodes := []*stack.Agent{trainee, trainee.On(s.Second)}
	claims := stack.AtOnce(10, func(i int) stack.Reply { return nodes[i%2].Post(path+"/claim", "") })
	require.Equal(t, 1, stack.CountStatus(claims, http.StatusOK))
	require.Equal(t, 9, stack.CountStatus(claims, http.StatusConflict))

	for range 2 {
		done := expect.Confirmed(t, trainee.Post(path+"/report", `{"outcome":"confirmed","result":{"exit":0}}`))
		require.Equal(t, api.ByReport, done.Settlement)
		require.JSONEq(t, `{"exit":0}`, string(done.Result))
	}
	expect.Problem(t, trainee.Post(path+"/report", `{"outcome":"failed"}`), http.StatusConflict, "already_reported")
	require.Equal(t, []string{"proposed", "approved", "sent", "confirmed"}, s.Events(call.ID))
}

func TestAClaimCanBeRetriedOnlyUnderItsKey(t *testing.T) {
	s := shop.Start(t)
	clerk := s.Token("clerk")
	path := "/operations/" + expect.State(t, clerk.Propose("host.run", `{}`), http.StatusAccepted, api.Prepared).ID
	require.False(t, expect.State(t, clerk.Keyed("a").Post(path+"/claim", ""), http.StatusOK, api.Sent).Replayed)
	require.True(t, expect.State(t, clerk.Keyed("a").Post(path+"/claim", ""), http.StatusOK, api.Sent).Replayed)
	expect.Problem(t, clerk.Keyed("b").Post(path+"/claim", ""), http.StatusConflict, "not_claimable")
	expect.State(t, clerk.Post(path+"/report", `{"outcome":"failed"}`), http.StatusOK, api.Failed, "tool_error")
	expect.Problem(t, clerk.Keyed("a").Post(path+"/claim", ""), http.StatusConflict, "not_claimable")
	expect.Problem(t, clerk.Post("/operations/"+shop.Pay(clerk, 1).ID+"/claim", ""), http.StatusConflict, "not_agent_executed")
}

func TestAClaimThatIsNeverReportedIsUnknownUntilALateReport(t *testing.T) {
	s := shop.Start(t, "{name: host.run,", "{name: host.run, timeout: 200ms,")
	clerk := s.Token("clerk")
	call := clerk.Propose("host.run", `{}`)
	path := "/operations/" + call.ID
	expect.State(t, clerk.Post(path+"/claim", ""), http.StatusOK, api.Sent)
	expect.State(t, clerk.Get(path+"?wait=50"), http.StatusOK, api.Unknown, "no_answer")
	expect.ReplayOf(t, call, clerk.Propose("host.run", `{}`))
	expect.Confirmed(t, clerk.Post(path+"/report", `{"outcome":"confirmed"}`))
}

func TestAClaimChecksAuthorityAgain(t *testing.T) {
	s := shop.Start(t)
	clerk := s.Token("clerk")
	path := "/operations/" + clerk.Propose("host.run", `{}`).ID
	expect.Problem(t, s.Token("clerk", "shop:read").Post(path+"/claim", ""), http.StatusForbidden, "missing_scope")
	require.NoError(t, s.Authority.SetPaused(t.Context(), s.Operator(), "clerk", true))
	expect.Problem(t, clerk.Post(path+"/claim", ""), http.StatusConflict, "not_claimable")
	require.NoError(t, s.Authority.SetPaused(t.Context(), s.Operator(), "clerk", false))
	s.Revoke(clerk)
	expect.Problem(t, s.Token("clerk").Post(path+"/claim", ""), http.StatusConflict, "not_claimable")
}

func TestASecondReportDoesNotGetRoundTheReadBack(t *testing.T) {
	s := shop.Start(t, "{name: host.run,", "{name: host.run, read_back: {tool: shop.look, arguments: {landed: false}, landed: result.landed},")
	clerk := s.Token("clerk")
	path := "/operations/" + clerk.Propose("host.run", `{}`).ID
	clerk.Post(path+"/claim", "")
	expect.State(t, clerk.Post(path+"/report", `{"outcome":"failed"}`), http.StatusOK, api.Failed)
	expect.State(t, clerk.Post(path+"/report", `{"outcome":"confirmed"}`), http.StatusOK, api.Failed)
}

func TestAClaimIsNotReplayedToADelegateThatWasRevokedMeanwhile(t *testing.T) {
	s := shop.Start(t, "{name: host.run,", `{name: host.run, precondition: {tool: shop.look, arguments: {}, holds: "true"},`)
	parent := s.Token("clerk")
	child := s.Delegate(parent, `{}`)
	path := "/operations/" + expect.State(t, child.Propose("host.run", `{}`), http.StatusAccepted, api.Prepared).ID + "/claim"
	expect.State(t, child.Keyed("a").Post(path, ""), http.StatusOK, api.Sent)

	lookUps, release, again := len(s.Tools.Calls("look")), s.Tools.Hold("look"), make(chan stack.Reply)
	go func() { again <- child.Keyed("a").Post(path, "") }()
	expect.Eventually(t, func() bool { return len(s.Tools.Calls("look")) > lookUps })
	s.RevokeDelegated(parent, child)
	release()
	expect.Problem(t, <-again, http.StatusUnauthorized, "invalid_token")
}
