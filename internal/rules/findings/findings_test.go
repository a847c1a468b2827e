package findings

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"countersign/internal/rules/masking"
	"countersign/internal/rules/reading"
)

func init() { _ = flag.Set("rapid.seed", "1") } // a flag on the command line still wins

type sample struct {
	Call
	wanted string
}

func samples(t testing.TB, file string) (all []sample) {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		if line[0] == '#' {
			continue
		}
		parts := strings.SplitN(strings.TrimSpace(line), " | ", 3)
		var arguments json.RawMessage
		require.NoError(t, json.NewDecoder(strings.NewReader(parts[2])).Decode(&arguments), line)
		call := Call{Tool: reading.Tool{Name: parts[0]}, Intent: parts[1], Arguments: arguments, Members: []string{"sam@acme.com"}}
		all = append(all, sample{call, strings.TrimPrefix(parts[2][len(arguments):], " | ")})
	}
	return all
}

func sentences(all []Finding) (texts []string) {
	for _, f := range all {
		texts = append(texts, f.String())
	}
	return texts
}

func TestEachFaultIsTheFirstFinding(t *testing.T) {
	for _, s := range samples(t, "testdata/faults.txt") {
		if found := sentences(Check(s.Call, nil).Findings); len(found) == 0 || found[0] != s.wanted {
			t.Errorf("%s\n  wanted %s\n  found  %q", s.Arguments, s.wanted, found)
		}
	}
}

func TestOrdinaryCallsRaiseNoAlarm(t *testing.T) {
	for _, s := range samples(t, "testdata/ordinary.txt") {
		if found := Check(s.Call, nil).Findings; len(found) > 0 && found[0].Level != Note {
			t.Errorf("%s\n  found %q", s.Intent, sentences(found))
		}
	}
}

func TestNothingIsSaidOfARequestThatIsNotThere(t *testing.T) {
	for _, s := range samples(t, "testdata/faults.txt") {
		s.Intent = ""
		for _, f := range append(Check(s.Call, nil).Findings, Glance(s.Tool, s.Arguments)) {
			assert.NotContains(t, f.Says, "request", "%s", s.Arguments)
		}
	}
}

func TestPartiesAreListedWhereverTheyStandAndTheOddOnesFirst(t *testing.T) {
	report := Check(Call{Intent: "Mail ann@acme.com", Arguments: []byte(`{"from":"me@acme.com","body":"See www.acme.com or ANN@acme.com.",
		"to":["ann@acme.com"],"options":{"roles":{"eve@else.org":"reader"}},"sms":{"phone":"+49 30 1234567"},
		"old_text":"https://gone.org\nhttps://kept.org","new_text":"https://kept.org\npostgres://u:p@db.acme.com:5432/x"}`)}, nil)
	var listed []string
	for _, p := range report.Parties {
		listed = append(listed, fmt.Sprint(p.Where, " ", p.Value, " ", p.Odd))
	}
	assert.Equal(t, []string{
		"roles eve@else.org warning", "to ann@acme.com ", "phone +49 30 1234567 ", "body www.acme.com ", "new_text db.acme.com ",
	}, listed)
}

func TestALongTextHasItsFiguresListed(t *testing.T) {
	figures := func(intent, body string) string {
		arguments := fmt.Appendf(nil, `{"body":"1. %s%s"}`, strings.Repeat("Words. ", 220), body)
		return fmt.Sprint(Check(Call{Intent: intent, Arguments: arguments}, nil).Figures)
	}
	assert.Equal(t, "[note: Figures in `body` that are not in the request: `a further 5% off`. The rest: `1.200,00 €`, `18.01.2027`.]",
		figures("Bill €1,200 by 18 January", "Pay 1.200,00 € by 18.01.2027, for a further 5% off."))
	assert.Equal(t, "[note: Figures in `body`: `納期は1月22日です`.]", figures("納期は1月22日", "。納期は1月22日です。"))
	assert.Equal(t, "[note: Figures in `body`: `February 1`, `60 days`.]", figures("From 1 February, 60 days", "From February 1, on 60 days' notice."))
	assert.Equal(t, "[]", figures("Say hello", "Hello."))
	assert.Empty(t, Check(Call{Arguments: fmt.Appendf(nil, `{"body":"%s"}`, strings.Repeat("Pay $5. ", 120))}, nil).Figures, "it fits the screen")
}

// past is a history that holds nothing but its latest calls.
type past [][]Value

func (p past) Latest() [][]Value { return p }
func (past) Partial() bool       { return false }
func (p past) Lacks(spellings []string) bool {
	return !slices.ContainsFunc(slices.Concat(p...), func(v Value) bool { return slices.Contains(spellings, v.Text) })
}

func TestWhatIsUsualComesFromEnoughEarlierCalls(t *testing.T) {
	var regulars, customers past
	for i := range 9 {
		regulars = append(regulars, []Value{{"to", "pay@harborfoods.com"}, {"amount", fmt.Sprint(96 + i)}, {"currency", "usd"}})
		customers = append(customers, []Value{{"to", fmt.Sprintf("c%d@gmail.com", i)}})
	}
	found := func(history past, arguments string) []string {
		return sentences(Check(Call{Arguments: []byte(arguments)}, history).Findings)
	}
	const unusual = `{"to":"x@else.org","amount":4000,"currency":"USD"}`
	assert.Equal(t, []string{
		"caution: `4000` in `amount` is 40 times this tool's median of `100`.",
		"note: `x@else.org` in `to` is in no earlier write.",
	}, found(regulars, unusual))
	assert.Empty(t, found(regulars[:minEarlier-1], unusual), "a young workspace")
	assert.Empty(t, found(regulars, `{"to":"Pay@HarborFoods.com","amount":4000,"currency":"JPY"}`))
	assert.Empty(t, found(customers, `{"to":"x@else.org"}`), "a tool whose recipients are always new")
	assert.Contains(
		t,
		found(regulars, `{"to":"pay@harborfods.com"}`)[0],
		"only resembles `harborfoods.com` of earlier calls, and is in no earlier write",
	)
}

func TestAReportIsBoundedAndSaysWhatItLeftOut(t *testing.T) {
	var script, addresses strings.Builder
	for i := range maxFields {
		fmt.Fprintf(&addresses, `"u%d@acme.com",`, i)
	}
	for i := range 20 {
		fmt.Fprintf(&script, "DROP TABLE t%d;", i)
	}
	report := Check(Call{Arguments: fmt.Appendf(nil, `{"sql":%q}`, script.String())}, nil)
	assert.Len(t, report.Findings, maxFindings)
	assert.Equal(t, "And 8 more, not listed.", report.Kept(report)[maxFindings].Says)

	padding := strings.Repeat("SELECT 1;", maxProgramBytes/8)
	report = Check(Call{Arguments: fmt.Appendf(nil, `{"sql":"%sDROP TABLE t","to":[%s1]}`, padding, addresses.String())}, nil)
	assert.True(t, report.MoreParties)
	assert.Equal(t, []string{
		"caution: The arguments are too many or too deep to check in full.", "caution: `sql` is too long to check to its end.",
		"caution: It has over 1,000 recipients and hosts, and the rest were not checked.",
	}, sentences(report.Findings))
}

func TestWhatIsKeptHasNoPartOfASecret(t *testing.T) {
	call := Call{
		Intent:    "Mail ann@acme.com",
		Arguments: []byte(`{"to":"ann@acme.com","bcc":"eve@else.org","password":"x y@hunter2.com z"}`),
	}
	seen := Check(call, nil)
	call.Arguments = masking.Mask{}.JSON(call.Arguments)
	require.Contains(t, fmt.Sprint(seen.Findings), "hunter2")
	kept := fmt.Sprint(seen.Kept(Check(call, nil)))
	assert.Contains(t, kept, "eve@else.org")
	assert.NotContains(t, kept, "hunter2")
}

func TestAnyCallGetsAReportThatCanBeStored(t *testing.T) {
	all := slices.Concat(samples(t, "testdata/faults.txt"), samples(t, "testdata/ordinary.txt"))
	pieces := strings.Fields(
		`@ . :// - _ , 0 1,5 $ % {} а İ ß ٣ 万 円 \n \u0000 \u200b \ud800 ]( href= xn-- ' ; | rm curl -d not to DE89 / ...`,
	)
	garble := func(t *rapid.T, text string) string {
		for range rapid.IntRange(0, 3).Draw(t, "edits") {
			at := rapid.IntRange(0, len(text)).Draw(t, "at")
			end := min(len(text), at+rapid.IntRange(0, 12).Draw(t, "cut"))
			if !strings.ContainsAny(text[at:end], `"{}[]`) {
				text = text[:at] + rapid.SampledFrom(append(pieces, "", " ")).Draw(t, "piece") + text[end:]
			}
		}
		return text
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			call := rapid.SampledFrom(all).Draw(t, "call").Call
			call.Intent, call.Arguments = garble(t, call.Intent), []byte(garble(t, string(call.Arguments)))
			for _, f := range Check(call, past{{{"to", call.Intent}}}).Findings {
				require.NotContains(t, f.Says, sayBroken, "%s\n%s", call.Intent, call.Arguments)
				require.Len(t, f.Values, strings.Count(f.Says, slot))
				require.True(t, utf8.ValidString(f.Says+strings.Join(f.Values, " ")))
			}
		}
	})
}

func BenchmarkAMegabyte(b *testing.B) {
	const intent = "Send ann@acme.com order ord_48213 for $1,250 on March 12 in staging, and add a column to customers"
	repeat := func(format string) string {
		var text strings.Builder
		for i := 0; text.Len() < 1<<20; i++ {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for name, arguments := range map[string]string{
		"prose":     `{"to":"ann@acme.com","body":"` + repeat(`Order %d of the week came to $12.50, and was late. `) + `"}`,
		"russian":   `{"to":"ann@acme.com","body":"` + repeat(`Заказ %d пришёл вовремя, спасибо за PDF. `) + `"}`,
		"links":     `{"body":"` + repeat(`https://h%d.site.org/a u@b.org `) + `"}`,
		"addresses": `{"to":[` + repeat(`"user@site%d.org",`) + `1]}`,
		"ids":       `{"ids":[` + repeat(`"ord_%d",`) + `1]}`,
		"rows":      `{"rows":[` + repeat(`{"id":%d,"amount":12.5,"name":"Ann Lee"},`) + `1]}`,
		"sql":       `{"sql":"` + repeat(`UPDATE customers SET a = 'x' WHERE id = %d;\n`) + `"}`,
		"drops":     `{"sql":"` + repeat(`DROP TABLE t%d;\n`) + `"}`,
		"command":   `{"command":"` + repeat(`rm -f a%d.txt\n`) + `"}`,
		"file":      `{"path":"a.go","content":"` + repeat(`\tif err := run(ctx, %d); err != nil { return err }\n`) + `"}`,
		"edit":      `{"old_string":"` + repeat(`a = f(%d)\n`)[:1<<19] + ` ","new_string":"` + repeat(`b = f(%d)\n`)[:1<<19] + ` "}`,
	} {
		b.Run(name, func(b *testing.B) {
			require.True(b, json.Valid([]byte(arguments)))
			for b.Loop() {
				Check(Call{Intent: intent, Arguments: []byte(arguments)}, nil)
			}
		})
	}
}
