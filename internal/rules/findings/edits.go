package findings

import (
	"path"
	"slices"
	"strings"

	"countersign/internal/rules/sql"
)

var (
	oldNames     = vocabularyOf("old original search find")
	newNames     = vocabularyOf("new replace replacement updated")
	pathNames    = vocabularyOf("path file filename filepath")
	contentNames = vocabularyOf("content contents text source code")
	proseEndings = vocabularyOf(".md .txt .rst .html .eml .csv")
)

// readEdit reduces an edit among an object's fields to the lines that it changes, since the rest was there before.
func readEdit(object *place, fields []field) {
	own := func(names vocabulary) *field {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.parent == object && f.named(names) }); i >= 0 {
			return &fields[i]
		}
		return nil
	}
	for i := range fields {
		if f := &fields[i]; f.parent == object && f.form != single && isPatch(f.text) {
			f.setEdit(splitPatch(f.text))
		}
	}
	if before, after := own(oldNames), own(newNames); before != nil && after != nil && before != after {
		before.form = replaced
		after.setEdit(linesNotIn(after.text, before.text), linesNotIn(before.text, after.text))
	}
	if name, content := own(pathNames), own(contentNames); name != nil && content != nil && content.form == prose {
		if !proseEndings.has(strings.ToLower(path.Ext(name.text))) {
			content.form = code
		}
	}
}

func (f *field) setEdit(added, removed string) {
	f.text, f.removed = strings.TrimSpace(added), removed
	switch {
	case sql.Looks(f.text):
		f.form = statements
	case isScript(f.text):
		f.form = command
	default:
		f.form = code
	}
}

func isPatch(text string) bool {
	return strings.HasPrefix(text, "*** Begin Patch") || strings.HasPrefix(text, "@@ ") || strings.HasPrefix(text, "diff --git ") ||
		strings.Contains(text[:min(len(text), 2000)], "\n@@ -")
}

func splitPatch(patch string) (added, removed string) {
	var plus, minus strings.Builder
	for line := range strings.Lines(patch) {
		switch {
		case strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "--- "):
		case line[0] == '+':
			plus.WriteString(line[1:])
		case line[0] == '-':
			minus.WriteString(line[1:])
		}
	}
	return linesNotIn(plus.String(), minus.String()), linesNotIn(minus.String(), plus.String())
}

// linesNotIn disregards indentation. A line that text has more often than other counts.
func linesNotIn(text, other string) string {
	had := make(map[string]int, strings.Count(other, "\n"))
	for line := range strings.Lines(other) {
		had[strings.TrimSpace(line)]++
	}
	var rest strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); had[line] > 0 {
			had[line]--
		} else {
			rest.WriteString(line)
			rest.WriteByte('\n')
		}
	}
	return rest.String()
}
