package search

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`refund -state:denied,failed tool:billing.* "two words"`, `args.amount:>10 after:2027-01-02 agent:"a \"b\""`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, err := Parse(text)
		if err != nil || len(query.String()) > MaxQuery {
			return
		}
		again, err := Parse(query.String())
		require.NoError(t, err, "the next page's link must ask the same")
		require.Equal(t, query.Terms, again.Terms)
	})
}
