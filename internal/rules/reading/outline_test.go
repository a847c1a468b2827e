package reading

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLongSQLHasALineForEachStatement(t *testing.T) {
	t.Parallel()
	outlineOf := func(statements ...string) (lines []string, abridged bool) {
		read := callOf("x", `{"sql":`+quoted(strings.Join(statements, ";\n"))+`}`).Values()[0].Shape.(SQL)
		for _, step := range read.Outline {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%d×%d %s %s", step.Number, step.Alike, step.Text, step.Values)))
		}
		return lines, read.Abridged
	}
	lines, abridged := outlineOf(numberedTexts("UPDATE a -- why\nSET b = 'x'\nWHERE id = %d", 30, "UPDATE a SET b = 'x'")...)
	assert.False(t, abridged)
	assert.Equal(t, []string{
		"1×30 UPDATE a SET b = 'x' WHERE id = … " + strings.Join(numberedTexts("%d", 30), "; "), "31×1 UPDATE a SET b = 'x'",
	}, lines)

	columns := strings.Join(numberedTexts("column_%d", 80), ",\n")
	where := "WHERE id IN (" + strings.Join(numberedTexts("%d", 30), ", ") + ")"
	lines, abridged = outlineOf("INSERT INTO a ("+columns+") SELECT "+columns+" FROM b "+where,
		"WITH d AS (DELETE FROM a_table_with_a_long_name RETURNING a_column_with_a_long_name) SELECT "+columns+" FROM d")
	assert.True(t, abridged)
	assert.Equal(t, []string{
		"1×1 INSERT INTO a (…) SELECT … FROM b " + where,
		"2×1 WITH d AS (DELETE FROM a_table_with_a_long_name RETURNING a_column_with_a_long_name) SELECT … FROM d",
	}, lines)

	lines, _ = outlineOf("SELECT " + columns + " /*! , drop_all() */ FROM a")
	assert.Empty(t, lines, "a comment that may run cannot be left out")
}

func TestEditsAreOutlinedOnlyWhereTheRestIsSureToStay(t *testing.T) {
	t.Parallel()
	same := strings.Repeat("This stays as it is. ", 80)
	outlined := func(old, next, text string) bool {
		return callOf("x", quoted(map[string]string{old: text + "a", next: text + "b"})).Values()[0].Shape.(Edit).Outline != nil
	}
	assert.True(t, outlined("old_string", "new_string", same))
	assert.False(t, outlined("old_content", "new_content", same), "the tool may ignore the old text")
	assert.False(t, outlined("old_string", "new_string", "•••••• "+same), "what is masked may differ")

	together := func(more string) bool {
		edits := numberedTexts(`{"old_string":"f(%[1]d)\nn = 1","new_string":"f(%[1]d)\nn = 2"`+more+`}`, 12)
		return callOf("x", `{"edits":[`+strings.Join(edits, ",")+`]}`).Values()[0].Shape.(Items).Outline != nil
	}
	assert.True(t, together(`,"replace_all":false`))
	assert.False(t, together(`,"replace_all":true`))
	assert.False(t, together(`,"path":"/a"`))
}

func TestASeriesNamesItsGapsAndRepeats(t *testing.T) {
	t.Parallel()
	for list, want := range map[string]string{
		`[4,1,2,3,5,6,7,8]`:                                 "each once, none missing",
		`[1,2,4,5,9,10,11,12]`:                              "without 3, 6 to 8",
		`["a08","a10","a11","a12","a11","a13","a14","a15"]`: "without 09; repeating 11",
		`[10,20,30,40,50,60,70,80]`:                         "with gaps",
		`[1,2.5,3,4,5,6,7,8]`:                               "",
	} {
		assert.Equal(t, want, listOf(list).Pattern[0].Gaps, list)
	}
}

func TestAmountsHaveATotalOnlyInOneCurrency(t *testing.T) {
	t.Parallel()
	payouts := func(last string) List {
		return listOf(`[` + strings.Join(numberedTexts(`{"fee_cents":%d00,"currency":"EUR"}`, 7, last), ",") + `]`)
	}
	repeating := payouts(`{"fee_cents":400,"currency":"EUR"}`)
	assert.Equal(t, []Total{{"fee_cents", "32.00 EUR"}}, repeating.Totals, "an exception counts")
	assert.Equal(t, "1.00 EUR to 7.00 EUR", repeating.Pattern[0].Between)
	assert.Empty(t, payouts(`{"fee_cents":500,"currency":"JPY"}`).Totals)
	assert.Empty(t, payouts(`{"fee_cents":"all","currency":"EUR"}`).Totals)
	assert.Empty(t, payouts(`{"fee_cents":500,"currency":"EUR","times":9}`).Totals)
}

func TestOnlyARowsOwnAmountIsTotalled(t *testing.T) {
	t.Parallel()
	for row, totalled := range map[string]bool{
		`{"amount":%d}`: true, `{"lineAmount":%d,"quantity":2}`: true,
		`{"unitAmount":%d}`: false, `{"price_cents":%d}`: false, `{"amount":%d,"qty":2}`: false,
	} {
		assert.Equal(t, totalled, listOf("["+strings.Join(numberedTexts(row, 5), ",")+"]").Totals != nil, row)
	}
}

func TestARowKeepsBothEndsOfALongLine(t *testing.T) {
	t.Parallel()
	call := callOf("x", `{"command":"ls `+strings.Repeat("é", 1000)+`; reboot"}`)
	require.Equal(t, Clipped{"ls " + strings.Repeat("é", 197), strings.Repeat("é", 192) + "; reboot", 611}, call.Row(call.Values())[0].Shape)
}

func TestTheGistOfAResult(t *testing.T) {
	t.Parallel()
	for result, want := range map[string]string{
		`{"content":[],"structuredContent":{"a":1}}`:    `{"a":1}`,
		`{"content":[{"text":"{\"a\":1}"}]}`:            `{"a":1}`,
		`{"content":[{"text":"12"}]}`:                   `"12"`,
		`{"content":[{"text":""}]}`:                     `""`,
		`{"content":[{"text":"a"},{"text":"b"}]}`:       "",
		`{"structuredContent":1,"structuredContent":2}`: "",
		`{"content":`: "",
	} {
		gist, _ := ResultGist([]byte(result))
		assert.Equal(t, want, string(gist), result)
	}
}
