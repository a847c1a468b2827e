package views

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/a-h/templ"
	"github.com/dustin/go-humanize"

	"countersign/internal/rules/findings"
)

// What a phone's first screen has room for.
const (
	warningsShown = 3
	lettersShown  = 220 // of findings, unless they are warnings
	partiesShown  = 5
	sitesCounted  = 3
)

var levelNames = map[findings.Level]string{findings.Warning: "Warning", findings.Caution: "Caution", findings.Note: "Note"}

func splitFindings(report findings.Report) (shown, folded []findings.Finding) {
	letters := 0
	for i, finding := range report.Findings {
		for part := range finding.Parts() {
			letters += utf8.RuneCountInString(part)
		}
		if i > 0 && letters > lettersShown && (finding.Level != findings.Warning || i >= warningsShown) {
			return report.Findings[:i], report.Findings[i:]
		}
	}
	return report.Findings, nil
}

// moreFindings also says if there are warnings among the folded ones.
func moreFindings(folded []findings.Finding, unlisted int) string {
	more := count(len(folded)+unlisted, "more finding")
	if len(folded) > 0 && folded[0].Level == findings.Warning {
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

// briefParties names all of a few parties. Of more, it names the odd ones and those that are alone at their site,
// as far as there is room. The others are counted.
func briefParties(parties []findings.Party) (named, counted []findings.Party) {
	atSite := tallySites(parties)
	for _, party := range parties {
		if len(named) < partiesShown &&
			(len(parties) <= partiesShown || party.Odd != "" || party.New || party.Kind != findings.Address || atSite[party.Site] == 1) {
			named = append(named, party)
		} else {
			counted = append(counted, party)
		}
	}
	return named, counted
}

func tallySites(parties []findings.Party) map[string]int {
	counts := map[string]int{}
	for _, party := range parties {
		counts[party.Site]++
	}
	return counts
}

func partyFacts(party findings.Party) string {
	var facts []string
	for fact, holds := range map[string]bool{
		"bcc":         strings.HasPrefix(strings.ToLower(party.Where), "bcc"),
		"in the text": party.InText,
		"new":         party.New,
		"upload":      party.Upload,
	} {
		if holds {
			facts = append(facts, fact)
		}
	}
	slices.Sort(facts)
	return strings.Join(facts, ", ")
}

// countedParties counts by site, the rarest first, since one of those is the likeliest not to belong.
func countedParties(parties []findings.Party, afterOthers, unlisted bool) string {
	counts := tallySites(parties)
	delete(counts, "")
	sites := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[a]-counts[b], strings.Compare(a, b)) })
	var tallies []string
	rest := len(parties)
	for _, site := range sites[:min(len(sites), sitesCounted)] {
		tallies, rest = append(tallies, humanize.Comma(int64(counts[site]))+" at "+site), rest-counts[site]
	}
	if rest > 0 {
		tallies = append(tallies, count(rest, "other"))
	}
	if unlisted {
		tallies = append(tallies, "more that are not listed")
	}
	if afterOthers {
		return "and " + strings.Join(tallies, ", ")
	}
	return strings.Join(tallies, ", ")
}
