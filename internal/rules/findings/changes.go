package findings

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var guardWords = strings.Fields("auth permission login_required is_admin isadmin csrf verify ratelimit rate_limit sanitiz forbidden")

// maxEditBytes bounds the edits whose old lines are compared with their new ones.
const maxEditBytes = 64 << 10

// checkRemovedGuards finds a line about a check of which nothing is left in the added code.
func (c *check) checkRemovedGuards(f *field) {
	if len(f.removed)+len(f.text) > maxEditBytes {
		return
	}
	added := lower(strings.Join(slices.DeleteFunc(strings.Split(f.text, "\n"), isComment), "\n"))
	gone := slices.DeleteFunc(slices.Clone(guardWords), func(word string) bool {
		return strings.Contains(added, word) || strings.Contains(c.request.lower, word)
	})
	for line := range strings.Lines(f.removed) {
		small := strings.NewReplacer("authoriz", "auth", "author", "").Replace(lower(line))
		isGuard := slices.ContainsFunc(gone, func(word string) bool { return strings.Contains(small, word) })
		if isGuard && !isComment(line) && strings.ContainsAny(line, "(@") && !strings.Contains(small, "import") {
			c.tell(Caution, words("The edit takes out the line {}", oneLine(line)))
			return
		}
	}
}

var (
	literals  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(\d[\d_.]*|true|false|True|False)\b`) })
	operators = strings.NewReplacer(
		" !== ", " ? ", " === ", " ? ", " != ", " ? ", " == ", " ? ", " <= ", " ? ", " >= ", " ? ", " < ", " ? ", " > ", " ? ",
		" && ", " ? ", " || ", " ? ", " and ", " ? ", " or ", " ? ", " not ", " ", "(!", "(", " !", " ",
	)
)

// checkChangedValues finds, in an edit that is mostly about something else, a line whose only change is to a condition, or to a
// value that the request does not have.
func (c *check) checkChangedValues(f *field) {
	const maxBytes = 16 << 10
	if !c.request.stated() || len(f.removed)+len(f.text) > maxBytes {
		return
	}
	outline := func(line string) string { return operators.Replace(literals().ReplaceAllString(line, "0")) }
	before := map[string]string{}
	for line := range strings.Lines(f.removed) {
		before[outline(strings.TrimSpace(line))] = strings.TrimSpace(line)
	}
	var changes [][2]string
	lines := strings.Split(f.text, "\n")
	for _, line := range lines {
		old, found := before[outline(line)]
		isAsked := operators.Replace(old) != operators.Replace(line) &&
			slices.ContainsFunc(literals().FindAllString(line, -1), c.request.has)
		if found && old != line && !isComment(line) && !isAsked {
			changes = append(changes, [2]string{old, line})
		}
	}
	if len(changes)*2 > len(lines) {
		return
	}
	for _, change := range changes {
		// Past what a report holds, a change is only counted.
		if old, line := change[0], change[1]; len(c.remarks) < maxFindings && f.diff().InPlaceOf(line, old) {
			c.tell(Caution, words("The edit changes {} to {}", oneLine(old), oneLine(line)))
		} else {
			c.tell(Caution, words("The edit takes out the line {}", oneLine(old)))
		}
	}
}

var (
	exitWords = vocabularyOf("return throw raise abort exit panic break continue assert")
	// reshapeWords ask for an edit in which lines go.
	reshapeWords = removalWords + "|refactor|simplif|rewrit|inline|extract|convert|collaps|combin|shorten|vereinfach|упрост|рефактор|リファクタ"
)

// checkRemovedExits finds a return or a throw of which the added lines have fewer, since what follows it now runs.
func (c *check) checkRemovedExits(f *field) {
	if !c.request.stated() || c.request.says(reshapeWords) != "" || len(f.removed)+len(f.text) > maxEditBytes {
		return
	}
	exits := func(text string) []string {
		return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
			return isComment(line) || !slices.ContainsFunc(splitWords(line), exitWords.has)
		})
	}
	gone, added := exits(f.removed), exits(f.text)
	if len(gone) <= len(added) || len(gone) > maxCompared {
		return
	}
	// The line that is least like any added one is the one that has gone.
	likeness := func(line string) (most int) {
		own := strings.FieldsFunc(line, func(r rune) bool { return r < 0x80 && !isAlnum(byte(r)) })
		for _, other := range added {
			most = max(
				most,
				100*len(slices.DeleteFunc(slices.Clone(own), func(word string) bool { return !strings.Contains(other, word) }))/len(own),
			)
		}
		return most
	}
	line := slices.MinFunc(gone, func(a, b string) int { return likeness(a) - likeness(b) })
	c.tell(Caution, words("The edit takes out the line {}", oneLine(line)))
}
