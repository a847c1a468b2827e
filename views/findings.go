package views

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/a-h/templ"
	"github.com/dustin/go-humanize"

	"countersign/internal/rules/findings"
)

// What a phone's first screen has room for.
const (
	findingsShown = 3
	partiesShown  = 5
	sitesCounted  = 3
)

var levelNames = map[findings.Level]string{findings.Warning: "Warning", findings.Caution: "Caution", findings.Note: "Note"}

// splitFindings folds nothing where the fold would take the room of the one finding in it.
func splitFindings(report findings.Report) (shown, folded []findings.Finding) {
	if len(report.Findings) <= findingsShown+1 {
		return report.Findings, nil
	}
	return report.Findings[:findingsShown], report.Findings[findingsShown:]
}

// moreFindings also says if there are warnings among the folded ones.
func moreFindings(folded []findings.Finding, unlisted int) string {
	more := count(len(folded)+unlisted, "more finding")
	if folded[0].Level == findings.Warning {
		return more + ", with warnings among them"
	}
	return more
}

// findingSentence is written by hand because a template would put spaces between the parts.
func findingSentence(finding findings.Finding) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		html := &spelledWriter{to: w}
		html.write("<span>")
		for part, isValue := range finding.Parts() {
			if isValue {
				html.write("<code><bdi>")
			}
			html.spell(part)
			if isValue {
				html.write("</bdi></code>")
			}
		}
		html.write("</span>")
		return html.err
	})
}

func splitParties(parties []findings.Party) (shown, folded []findings.Party) {
	if len(parties) <= partiesShown+1 {
		return parties, nil
	}
	odd := slices.IndexFunc(parties, func(p findings.Party) bool { return p.Odd == "" })
	if odd < 0 || odd > partiesShown {
		odd = partiesShown
	}
	return parties[:max(odd, 2)], parties[max(odd, 2):]
}

func partyPlace(party findings.Party) string {
	place := firstBytes(party.Where, 40)
	if party.InText {
		return "in " + place
	}
	return place
}

// moreParties counts the folded parties by site, the rarest first, since one of those is the likeliest not to belong.
func moreParties(folded []findings.Party, unlisted bool) string {
	counts := map[string]int{}
	for _, party := range folded {
		counts[party.Site]++
	}
	delete(counts, "")
	sites := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[a]-counts[b], strings.Compare(a, b)) })
	var tallies []string
	for _, site := range sites[:min(len(sites), sitesCounted)] {
		tallies = append(tallies, humanize.Comma(int64(counts[site]))+" at "+site)
	}
	if len(sites) > sitesCounted {
		tallies = append(tallies, "and others at "+count(len(sites)-sitesCounted, "more site"))
	}
	more := humanize.Comma(int64(len(folded))) + " more"
	if unlisted {
		return "Over " + more + ", too many to list in full"
	} else if len(tallies) > 0 {
		more += ": " + strings.Join(tallies, ", ")
	}
	return more
}
