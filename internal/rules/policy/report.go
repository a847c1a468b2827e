package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"countersign/internal/api/spell"
)

const maxFindings = 200

// report gathers what is wrong with a file.
type report struct {
	fileName string
	findings []finding
}

type finding struct {
	line int
	text string
}

func (r *report) addf(line int, format string, args ...any) {
	if len(r.findings) < maxFindings {
		r.findings = append(r.findings, finding{max(line, 1), spell.Out(fmt.Sprintf(format, args...))})
	}
}

func (r *report) lines() []string {
	slices.SortStableFunc(r.findings, func(a, b finding) int { return cmp.Compare(a.line, b.line) })
	var lines []string
	for _, f := range r.findings {
		lines = appendNew(lines, fmt.Sprintf("%s:%d: %s", r.fileName, f.line, f.text))
	}
	if len(r.findings) == maxFindings {
		lines = append(lines, fmt.Sprintf("%s: stopped after %d findings", r.fileName, maxFindings))
	}
	return lines
}

func (r *report) err() error {
	if len(r.findings) == 0 {
		return nil
	}
	return errors.New(strings.Join(r.lines(), "\n"))
}

// suggest gives `; did you mean "x"?` for the nearest of the known words, or "" if none is near.
func suggest(word string, known []string) string {
	const longest = 200
	if len(word) > longest {
		return ""
	}
	best, bound := "", min(3, len(word)/3+1)+1
	for _, candidate := range sortedSet(known) {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); distance < bound {
			best, bound = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

func suggestKey[V any](word string, known map[string]V) string {
	return suggest(word, slices.Collect(maps.Keys(known)))
}

// suggestOrList falls back on naming all the known words.
func suggestOrList(word string, known []string) string {
	return cmp.Or(suggest(word, known), "; use one of "+strings.Join(known, ", "))
}
