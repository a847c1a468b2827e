package findings

import (
	"path"
	"slices"
	"strings"
	"sync"

	"countersign/internal/rules/diff"
	"countersign/internal/rules/reading"
	"countersign/internal/rules/sql"
)

var (
	pathNames    = vocabularyOf("path file filename filepath")
	contentNames = vocabularyOf("content contents text source code")
	proseEndings = vocabularyOf(".md .txt .rst .html .eml .csv")
)

// readEdits reduces each edit among an object's fields to the lines that it changes, since the rest was there before.
func (c *check) readEdits(object *place, fields []field) {
	own := func(names vocabulary) *field {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.parent == object && f.named(names) }); i >= 0 {
			return &fields[i]
		}
		return nil
	}
	byName := map[string]*field{}
	for i := range fields {
		if f := &fields[i]; f.parent == object {
			byName[strings.Join(f.words, " ")] = f
			if f.form != single && c.tool.Kind(f.path, f.text) == reading.AsPatch {
				f.readPatch()
			}
		}
	}
	for i := range fields {
		if fields[i].parent != object {
			continue
		}
		for _, name := range reading.NewNames(fields[i].words) {
			if after := byName[strings.Join(name, " ")]; after != nil && after.diff == nil {
				c.readPair(&fields[i], after)
				break
			}
		}
	}
	if name, content := own(pathNames), own(contentNames); name != nil && content != nil && content.form == prose {
		if !proseEndings.has(strings.ToLower(path.Ext(name.text))) {
			content.form = code
		}
	}
}

func (c *check) readPair(before, after *field) {
	// Two addresses or two dates are each checked as what they are.
	if before.form == single && after.form == single && !c.tool.Replaced(before.path) {
		return
	}
	old, next := before.text, after.text
	before.form = replaced
	after.setEdit(old, next, sync.OnceValue(func() diff.Diff { return diff.Texts(old, next) }))
}

// readPatch leaves a patch that is too long to take apart to be checked whole, as code.
func (f *field) readPatch() {
	f.form = code
	if patch, ok := diff.PatchLines(f.text + "\n"); ok {
		f.setEdit(patch.Without(diff.Added), patch.Without(diff.Removed), func() diff.Diff { return patch })
	}
}

func (f *field) setEdit(before, after string, compare func() diff.Diff) {
	f.text, f.removed, f.diff = strings.TrimSpace(linesNotIn(after, before)), linesNotIn(before, after), compare
	switch {
	case sql.Looks(f.text):
		f.form = statements
	case isScript(f.text):
		f.form = command
	default:
		f.form = code
	}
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
