package reading

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func numberedTexts(format string, n int, more ...string) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprintf(format, i+1))
	}
	return append(texts, more...)
}

func namedTexts(format string, more ...string) (texts []string) {
	for _, name := range []string{"ann", "bo", "cy", "dee", "eve", "flo", "gus", "hal"} {
		texts = append(texts, fmt.Sprintf(format, name))
	}
	return append(texts, more...)
}

func listOf(json string) List { return callOf("x", `{"items":`+json+`}`).Values()[0].Shape.(List) }

func TestAListSaysItsPatternAndItsExceptions(t *testing.T) {
	t.Parallel()
	rows := func(format string, more ...string) string {
		return "[" + strings.Join(namedTexts(format, more...), ",") + "]"
	}
	for _, c := range []struct {
		list, pattern string
		exceptions    []int
	}{
		{quoted(namedTexts("%s@acme.com")), "…@acme.com", nil},
		{quoted(namedTexts("%s@acme.com", "ida@acrne.com", "x@evil.com, jo@acme.com")), "…@acme.com", []int{9, 10}},
		{quoted(namedTexts("%s@acme.com", "аnn@acme.com", "bo@acme.com")), "…@acme.com", []int{9, 10}},
		{quoted(namedTexts("/var/log/%s.log", "/var/log/*.log", "/etc/passwd")), "/var/log/….log", []int{9, 10}},
		{quoted(namedTexts("/tmp/%s/x", "/tmp/../etc/x", "/tmp/")), "/tmp/…", []int{9, 10}},
		{quoted(namedTexts("https://a.com/%s", "https://a.com.evil.io/x")), "https://a.com/…", []int{9}},
		{quoted(namedTexts("cus_%s", "acct_x")), "cus_…", []int{9}},
		{quoted(numberedTexts("tmp-%d", 40, "prod-1", "tmp-9000")), "tmp-[1 to 40]", []int{41, 42}},
		{`[10,12.5,11,14,9,"13",-12,13]`, "9 to 14", []int{6, 7}},
		{quoted(namedTexts("%s")), "", nil},
		{rows(`{"user":"%s","role":"viewer"}`, `{"role":"admin","user":"ida"}`, `{"user":"jo","role":"viewer","sudo":true}`),
			"viewer", []int{9, 10}},
		{rows(`{"user":"%s","on":true}`, `{"user":"ida","on":"true"}`, `{"user":"jo","user":"root"}`), "true", []int{9, 10}},
	} {
		list := listOf(c.list)
		var pattern string
		for _, trait := range list.Pattern {
			pattern += trait.String()
		}
		var exceptions []int
		for _, e := range list.Exceptions {
			exceptions = append(exceptions, e.Number)
		}
		assert.Equal(t, c.pattern, pattern, c.list)
		assert.Equal(t, c.exceptions, exceptions, c.list)
	}
}

func TestAFewRowsStayInOrder(t *testing.T) {
	t.Parallel()
	list := listOf(`[{"to":"a@x.com","n":1},{"to":"b@y.com","n":900},{"to":"c@x.com","n":2},{"to":"d@x.com","n":3}]`)
	assert.Empty(t, list.Pattern)
	assert.Equal(t, [][]string{{"a@x.com", "1"}, {"b@y.com", "900"}, {"c@x.com", "2"}, {"d@x.com", "3"}}, list.Rows)
}

func TestARowThatDiffersFromItsGroupIsAnException(t *testing.T) {
	t.Parallel()
	rows := slices.Concat(namedTexts(`{"code":"%s-S","price":10}`), namedTexts(`{"code":"%s-L","price":30}`))
	assert.Empty(t, listOf("["+strings.Join(rows, ",")+"]").Exceptions)
	rows[10] = `{"code":"cy-L","price":10}`
	assert.Equal(t, []Exception{{Number: 11, Cells: []Cell{{"code", "cy-L", false}, {"price", "10", true}}, Unlike: Group{7, "L", "30"}}},
		listOf("["+strings.Join(rows, ",")+"]").Exceptions)
}

func TestDenseMembersCannotBeMistakenForOthers(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `"a, b", "1", 1`, listOf(`["a, b","1",1]`).Regular)
	assert.Equal(t, `"", "x\ny", "p · q"`, listOf(`["","x\ny","p · q"]`).Regular)
	payouts := listOf(`[` + strings.Join(numberedTexts(`{"to":"a","fee_cents":%d00,"currency":"EUR"}`, 4), ",") + `]`)
	assert.Equal(t, []string{"to", "fee_cents", "currency"}, payouts.Columns)
	assert.Contains(t, payouts.Regular, "\na · 200 (2.00 EUR) · EUR\n")
	long := listOf(`[` + strings.Join(numberedTexts(`{"n":%d,"fee_cents":100,"on":"true"}`, 9), ",") + `]`)
	assert.Equal(t, []string{"n"}, long.Columns)
	assert.Equal(t, []Trait{{Key: "fee_cents", Prefix: "100 (1.00)"}, {Key: "on", Prefix: `"true"`}}, long.Pattern[1:])
}

func TestAPatternHoldsForEveryMemberThatIsNoException(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(17, 5))
	formats := []string{"u%d@a.com", "u%dx@a.com", "u%d@b.com", "/a/b/f%d.log", "/a/c%d/f", "/a/../f%d", "id_%d", "id_%dx",
		"id_*%d", "idа_%d"}
	patterned := 0
	for range 1000 {
		usual, odds := formats[random.IntN(len(formats))], 2+random.IntN(60)
		members := make([]string, 4+random.IntN(300))
		for i := range members {
			format := usual
			if random.IntN(odds) == 0 {
				format = formats[random.IntN(len(formats))]
			}
			members[i] = fmt.Sprintf(format, random.IntN(100_000))
		}
		list := listOf(quoted(members))
		for _, e := range slices.Backward(list.Exceptions) {
			require.Equal(t, members[e.Number-1], e.Cells[0].Text)
			members = slices.Delete(members, e.Number-1, e.Number)
		}
		require.Equal(t, strings.Join(members, ItemSeparator), list.Regular)
		for _, trait := range list.Pattern {
			patterned++
			requireFits(t, trait, members)
		}
	}
	require.Greater(t, patterned, 500)
}

func requireFits(t *testing.T, trait Trait, members []string) {
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		require.NoError(t, err)
		return n
	}
	for _, member := range members {
		rest, starts := strings.CutPrefix(member, trait.Prefix)
		between, ends := strings.CutSuffix(rest, trait.Suffix)
		require.True(t, starts && ends, "%s is not like %s", member, trait)
		if least, most, isSpan := strings.Cut(trait.Between, " to "); isSpan {
			require.True(t, number(least) <= number(between) && number(between) <= number(most), "%s is not like %s", member, trait)
		}
		for _, telling := range []string{"..", "*", "а"} {
			require.Equal(t, strings.Contains(members[0], telling), strings.Contains(member, telling), "%s covers up %s", trait, member)
		}
	}
}
