package operations_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/models"
)

var withScopeless = []string{"agents:\n", "agents:\n  - {name: stranger}\n"}

// noise is text that PostgreSQL cannot compress.
func noise(seed uint64, size int) string {
	random, text := rand.New(rand.NewPCG(seed, 17)), make([]byte, size)
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}

func storedBytes(s *shop.Shop) (size int) {
	s.T.Helper()
	require.NoError(s.T, s.DB.Gorm.Raw(`SELECT (SELECT coalesce(sum(pg_column_size(o)), 0) FROM operations o) +
		(SELECT sum(pg_column_size(e)) FROM events e) + (SELECT coalesce(sum(pg_column_size(n)), 0) FROM notes n)`).Scan(&size).Error)
	return size
}

func TestLittleIsKeptOfALargeCallThatIsDenied(t *testing.T) {
	short.Skip(t, "works on many megabytes")
	s := shop.StartAlone(t, append(shop.PayWith(`target: "{{args.text}}", consequence: "Posts {{args.text}}."`), withScopeless...)...)
	s.Change(shop.Rule("{name: frozen, deny: Frozen.}")...)
	text := noise(1, 1<<20)
	for _, agent := range []*stack.Agent{s.Token("stranger"), s.Token("clerk")} {
		for _, tool := range []string{"shop.pay", "shop.unheard_of"} {
			arguments := fmt.Sprintf(`{"text":%q,"amount":5}`, text)
			call := expect.Denied(t, agent.Keyed(tool).Propose(tool, arguments))
			require.Equal(t, len(arguments), call.AbridgedFrom)
			require.JSONEq(t, `{"text":"(1,048,578 bytes, not kept)","amount":5}`, string(s.Operation(call.ID).Arguments))
			require.Equal(t, call.ID, agent.Keyed(tool).Propose(tool, arguments).ID, "its key still replays")
			expect.Denied(t, agent.Propose(tool, fmt.Sprintf(`{%q:1}`, text)))
			require.Less(t, len(agent.Propose(tool, fmt.Sprintf(`{%q:1,%[1]q:2}`, text)).Body), 1000)
		}
	}
	require.Less(t, storedBytes(s), 200<<10)

	whole := fmt.Sprintf(`{"page":%q}`, text[:60_000])
	require.Equal(t, whole, string(s.Operation(expect.Denied(t, s.Token("stranger").Propose("shop.pay", whole)).ID).Arguments))
}

func TestAnAgentWithNoScopesCanStoreOnlyItsAllowance(t *testing.T) {
	short.Skip(t, "makes hundreds of calls or commits")
	s := shop.Start(t, withScopeless...)
	stranger, clerk := s.Token("stranger"), s.Token("clerk")
	page := fmt.Sprintf(`{"page":%q}`, strings.Repeat("a", 65_000))
	calls := 0
	for ; expect.Denied(t, stranger.Propose("shop.pay", page)).AbridgedFrom == 0; calls++ {
		require.Less(t, calls, 700, "32 MiB is some 500 such calls")
	}
	another := s.Token("stranger")
	expect.Eventually(t, func() bool { return another.Post("/runs", `{"intent":"More"}`).Status == http.StatusTooManyRequests })
	clerk.OpenRun(`{"intent":"More"}`)
	expect.Confirmed(t, clerk.Propose("shop.pay", page))
}

func TestNamesThatAnAgentMakesUpAreNotInTheLog(t *testing.T) {
	s := shop.StartAlone(t)
	lent := stack.Into[struct{ Token string }](t, s.Token("clerk").Post("/credentials", `{"name":"helper of ann@example.org"}`))
	call := expect.Denied(t, s.Agent(lent.Token).Propose("mail.to_bob@example.org", `{}`))
	require.Equal(t, "mail.to_bob@example.org", call.Tool)
	op := s.Operation(call.ID)
	require.Equal(t, "mail.to_bob@example.org", op.Tool)
	require.Equal(t, "helper of ann@example.org", op.Via[1].Name)

	var lasting []string
	require.NoError(t, s.DB.Gorm.Raw(`SELECT tool || course::text FROM operations UNION ALL SELECT author || detail::text FROM events`).Scan(&lasting).Error)
	require.Contains(t, strings.Join(lasting, "\n"), models.UnknownTool)
	require.NotContains(t, strings.Join(lasting, "\n"), "example.org")
}
