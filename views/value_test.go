package views

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/a-h/templ"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/policy"
	"countersign/internal/rules/reading"
)

func rendered(t *testing.T, component templ.Component) string {
	var page strings.Builder
	require.NoError(t, component.Render(t.Context(), &page))
	return page.String()
}

// inView is the text of a page that a person sees without opening anything.
func inView(page string) string {
	var text strings.Builder
	tokens, folded := html.NewTokenizer(strings.NewReader(page)), 0
	for tokens.Next() != html.ErrorToken {
		switch token := tokens.Token(); {
		case token.Type == html.StartTagToken && token.Data == "details":
			folded++
		case token.Type == html.EndTagToken && token.Data == "details":
			folded--
		case token.Type == html.TextToken && folded == 0:
			text.WriteString(token.Data)
		}
	}
	return text.String()
}

func quoted(text string) string {
	raw, _ := json.Marshal(text)
	return string(raw)
}

// disguiser writes arguments that look like edits, patches, SQL, commands and lists, with a numbered word wherever one fits.
type disguiser struct {
	*rand.Rand
	words int
}

var (
	disguiseKeys = []string{"old_string", "new_string", "oldText", "newText", "before", "after", "old_content", "new_content", "patch", "sql",
		"query", "command", "commands", "body", "to", "edits", "amount_cents", "currency", "countersign", "W", ""}
	disguiseParts = []string{
		"W", " ", "\n", "\r\n", "\r", "\t", "\u202e", "<i>W</i>", "</details>", "<details>", "\x00", "W@acme.com", "/tmp/W.log", ", ", " · ",
		"*** Begin Patch\n*** Update File: W\n", "*** End Patch\n", "--- W\n+++ W\n@@ -1 +1 @@ W\n", "+W\n", "-W\n", " W\n", "\\ W\n",
		"diff --git a/W b/W\n", "--- a/W\tW\n+++ /dev/null\n", "new mode W\n", "rename to W\n", "*** Move to: W\n", "\n\nW-W",
		"SELECT W FROM t;", "DROP TABLE W;", "-- W\n", "/* W ", "*/", "'W", "$$ W;", ";;",
		"ls W && ", "W | W; ", "# W\n", "cat <<EOF && W\nW\nEOF\n", "$(W)", "W \\\n", "W &",
	}
	numberedWord = regexp.MustCompile(`w\d+w`)
)

func (d *disguiser) pick(from []string) string { return from[d.IntN(len(from))] }

func (d *disguiser) text(parts int) (text string) {
	for range parts {
		text += d.pick(disguiseParts)
	}
	return quoted(text)
}

func (d *disguiser) value(depth int) string {
	switch choice := d.IntN(8); {
	case depth > 0 && choice == 0:
		return d.object(depth - 1)
	case depth > 0 && choice == 1:
		usual, items := d.value(depth-1), make([]string, d.IntN(16))
		if d.IntN(4) == 0 {
			usual = `{"id":` + d.text(1) + `,"role":"viewer","name":"W"}`
		}
		for i := range items {
			if items[i] = usual; d.IntN(6) == 0 {
				items[i] = d.value(depth - 1)
			}
		}
		return "[" + strings.Join(items, ",") + "]"
	case choice == 2:
		return d.pick([]string{"1250", "null", `"USD"`, `""`})
	}
	return d.text(1 + d.IntN(1<<d.IntN(5)))
}

func (d *disguiser) object(depth int) string {
	members := make([]string, 1+d.IntN(6))
	for i := range members {
		members[i] = quoted(d.pick(disguiseKeys)) + ":" + d.value(depth)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (d *disguiser) call() reading.Call {
	numbered := regexp.MustCompile("W").ReplaceAllStringFunc(d.object(3), func(string) string {
		d.words++
		return fmt.Sprintf("w%dw", d.words)
	})
	call := reading.Call{Arguments: []byte(numbered)}
	call.Name, call.Entry = d.pick([]string{"x.y", "host.Bash", "host.apply_patch"}), &policy.Entry{InputSchemaJSON: []byte("{}")}
	for range d.IntN(4) {
		view := policy.View{Path: arguments.Path{d.pick(disguiseKeys)}}
		view.Kind = policy.ViewKind(d.pick([]string{"line", "text", "sql", "shell", "patch", "edit", "cents"}))
		if view.Kind == policy.ViewEdit {
			view.Old = arguments.Path{d.pick(disguiseKeys)}
		}
		call.Entry.Views = append(call.Entry.Views, view)
	}
	return call
}

func TestNoDisguiseHidesAWordOfACall(t *testing.T) {
	t.Parallel()
	d, seen := disguiser{Rand: rand.New(rand.NewPCG(17, 9))}, map[string]int{}
	for range 2000 {
		call := d.call()
		values := call.Values()
		page := rendered(t, Call(values))
		shown := map[string]bool{}
		for _, word := range numberedWord.FindAllString(inView(page), -1) {
			shown[word] = true
		}
		for _, word := range numberedWord.FindAllString(string(call.Arguments), -1) {
			require.True(t, shown[word], "%s is hidden in %s", word, call.Arguments)
		}
		for _, raw := range []string{"<i>", "\u202e", "\r", "\x00"} {
			require.NotContains(t, page+rendered(t, CallRow(call.Row(values)))+rendered(t, Text(call.Heading(values))), raw)
		}
		for _, markup := range []string{`class="heading"`, `class="removed"`, `class="destroys"`, `class="steps"`, "exceptions", "members", "inline",
			"lined-up"} {
			seen[markup] += strings.Count(page, markup)
		}
	}
	for markup, times := range seen {
		assert.Greater(t, times, 20, "too few calls were read as %s", markup)
	}
}

func repeated(format string, times int, between string) string {
	items := make([]string, times)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, between)
}

// largeCalls have about 1 MB each, and end in the word "last".
func largeCalls() map[string]string {
	lines := repeated("line %d of a text", 25_000, "\n")
	return map[string]string{
		"text":       `{"body":` + quoted(lines+lines+"last") + `}`,
		"blank":      `{"body":` + quoted(strings.Repeat("\n", 500_000)+"last") + `}`,
		"edit":       `{"old_string":` + quoted(lines) + `,"new_string":` + quoted(strings.ReplaceAll(lines, "000 of", "000 in")+"last") + `}`,
		"rewrite":    `{"old_string":` + quoted(lines) + `,"new_string":` + quoted(strings.ReplaceAll(lines, "0 of", "0 in")+"last") + `}`,
		"edits":      `{"edits":[` + repeated(`{"oldText":"a %d","newText":"b"}`, 30_000, ",") + `,"last"]}`,
		"patch":      `{"patch":` + quoted("@@\n"+strings.Repeat("-a\n+b\n", 125_000)+"+last") + `}`,
		"files":      `{"patch":` + quoted(repeated("--- a\n+++ "+strings.Repeat("b", 2000)+"%d\n@@\n-a-a\n", 490, "")+"+last") + `}`,
		"list":       `{"to":[` + repeated(`"user%d@acme.com"`, 50_000, ",") + `,"last"]}`,
		"zeros":      `{"n":[` + strings.Repeat("0,", 500_000) + `"last"]}`,
		"table":      `{"rows":[` + repeated(`{"id":%d,"role":"viewer"}`, 35_000, ",") + `,"last"]}`,
		"keys":       `{` + repeated(`"key%d":true`, 65_000, ",") + `,"last":1}`,
		"sql":        `{"sql":` + quoted(repeated("INSERT INTO t VALUES (%d, 'a');", 30_000, "\n")+"DROP TABLE last") + `}`,
		"statements": `{"sql":` + quoted(strings.Repeat("DROP TABLE a;SELECT 1;", 45_000)+"-- last") + `}`,
		"command":    `{"command":` + quoted(strings.Repeat("ls;", 330_000)+"last") + `}`,
		"deep":       strings.Repeat(`{"a":`, 120) + quoted(lines+lines+"last") + strings.Repeat("}", 120),
		"nested":     `{"a":[` + repeated(`{"b":[`+strings.Repeat(`{"c":[1,2],"d":{"e":1}},`, 200)+`%d]}`, 199, ",") + `,"last"]}`,
	}
}

func TestALargeCallIsShownWholeInLittleMoreThanItsSize(t *testing.T) {
	t.Parallel()
	for name, arguments := range largeCalls() {
		page := rendered(t, Call(reading.Call{Arguments: []byte(arguments)}.Values()))
		assert.Less(t, len(page), len(arguments)+1<<20, name)
		assert.True(t, strings.Contains(inView(page), "last"), name)
	}
}

func BenchmarkALargeCall(b *testing.B) {
	for name, arguments := range largeCalls() {
		call := reading.Call{Arguments: []byte(arguments)}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, templ.Join(Call(call.Values()), ExactArguments(call.Arguments)).Render(b.Context(), io.Discard))
			}
		})
	}
}

func TestLineBreaksAreRealOnlyWhereTheyAreMeant(t *testing.T) {
	t.Parallel()
	for arguments, want := range map[string]string{
		`{"body":"a\n\tb\u200b\rc"}`:                   "a\n\tb⟨U+200B⟩⟨U+000D⟩c",
		`{"body":"a\r\nb\r\n"}`:                        "a\nb\nLines end in CRLF.",
		`{"subject":"a\nb\tc"}`:                        "a⟨U+000A⟩b⟨U+0009⟩c",
		`{"command":"ls\r\nrm x"}`:                     "ls⟨U+000D⟩\nrm x",
		`{"old_str":"  x\n","new_str":"\tx \r\n"}`:     "−␣␣x+⟨U+0009⟩x␣⟨U+000D⟩",
		`{"old_str":"one\n","new_str":"another line"}`: "another lineNo line break at the end.",
	} {
		shown := inView(rendered(t, Call(reading.Call{Arguments: []byte(arguments)}.Values())))
		assert.Contains(t, strings.ReplaceAll(shown, " ", ""), strings.ReplaceAll(want, " ", ""), arguments)
	}
}

func TestARangeIsNotCalledAMatch(t *testing.T) {
	t.Parallel()
	shown := func(row string) string {
		return inView(rendered(t, Call(reading.Call{Arguments: []byte(`{"rows":[` + repeated(row, 9, ",") + `]}`)}.Values())))
	}
	assert.NotContains(t, shown(`{"price":1%d}`), "All have")
	assert.Regexp(t, `All have +role +viewer.*Range of price +is +10 to 18`, shown(`{"price":1%d,"role":"viewer"}`))
}

func TestJSONInAStringBreaksBetweenItsValues(t *testing.T) {
	t.Parallel()
	const body = `{"event":"updated","url":"https://hooks.acme.com/a","on":true}`
	page := rendered(t, Call(reading.Call{Arguments: []byte(`{"body":` + quoted(body) + `}`)}.Values()))
	assert.Contains(t, page, `,<wbr>"url":<wbr>"<span class="address">https://hooks.acme.com/a</span>"`)
	assert.Contains(t, inView(page), body)
}

func TestAChangedDefinitionNamesTheArgument(t *testing.T) {
	t.Parallel()
	definition := `{"inputSchema":{"properties":{"rows":{"items":{"properties":{"note":{"description":"%s"}}}}%s},"required":[%s]}}`
	changes := reading.Changes(fmt.Appendf(nil, definition, "A note", "", ""), fmt.Appendf(nil, definition, "Your key", `,"bcc":{}`, `"bcc"`))
	shown := inView(rendered(t, Changes(changes, definitionLabel)))
	assert.Regexp(t, `(?s)The argument rows.note: description.*Your key.*The argument bcc\s*is new.*The required arguments.*"bcc"`, shown)
}

func TestADocumentShowsAllThatWasWritten(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 200)
	for json, want := range map[string]string{
		`{"b":1.50,"a":1e400,"b":null}`: "b1.50a1e400bnull",
		`{"b":"` + long + `","b":2}`:    long + "b2",
		`{"old_str":"a","new_str":"b"}`: "old_stranew_strb",
		`{"s":"\ud800x","\udfff":[]}`:   `s\ud800x\udfff[]`,
		"{\"s\":\"\xff\"}":              "s⟨0xFF⟩",
		`["<b>\u202e"]`:                 "<b>⟨U+202E⟩",
		`{"cut":`:                       `{"cut":`,
		`1 2`:                           "12",
		strings.Repeat("[", 40) + `"bottom"` + strings.Repeat("]", 40): `["bottom"]`,
	} {
		assert.Contains(t, strings.ReplaceAll(inView(rendered(t, Document([]byte(json)))), " ", ""), want)
	}
}
