package views

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/a-h/templ"
	"github.com/stretchr/testify/require"

	"countersign/internal/rules/findings"
)

func renderedFindings(t *testing.T, component templ.Component) (markup, text string) {
	var out strings.Builder
	require.NoError(t, component.Render(t.Context(), &out))
	return out.String(), strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(out.String(), "")), " ")
}

func TestWhatAFindingQuotesStaysText(t *testing.T) {
	report := findings.Check(findings.Call{Intent: "Mail a@b.org", Arguments: []byte(`{"<img src=x>{}\u202e":"eve@else.org"}`)}, nil)
	markup, text := renderedFindings(t, Findings(report))
	require.Equal(t, 2, strings.Count(markup, `aria-label="Warning:"`), markup)
	require.Contains(t, text, "eve@else.org in &lt;img src=x&gt;{}⟨U+202E⟩ is not in the request.")
}

func TestFindingsBeyondAFewLinesAreCounted(t *testing.T) {
	var script string
	for i := range 20 {
		script += fmt.Sprintf("DROP TABLE t%d;", i)
	}
	_, text := renderedFindings(
		t,
		Findings(findings.Check(findings.Call{Intent: "Count t0", Arguments: []byte(`{"sql":"` + script + `"}`)}, nil)),
	)
	require.Regexp(t, `^(Statement [^.]*\.){3,6}1\d more findings, with warnings among them.*And 8 others, not listed\.$`, text)
}

func TestManyPartiesAreCountedBySiteAfterTheOddOnes(t *testing.T) {
	report := findings.Check(findings.Call{
		Intent:    "Mail the team",
		Members:   []string{"sam@acme.com"},
		Arguments: []byte(`{"to":["a@acme.com","b@acme.com","d@acme.com","f@acme.com","c@acme.com"],"bcc":"e@else.org"}`),
	}, nil)
	_, text := renderedFindings(t, Parties(report))
	require.Regexp(t, `^Involves e@else.org \(bcc\) and 5 at acme.com.*c@acme.com in to$`, text)
	report.Parties = report.Parties[:partiesShown]
	markup, _ := renderedFindings(t, Parties(report))
	require.NotContains(t, markup, "<details", "a few are all named")
}
