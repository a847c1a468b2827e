package views

import (
	"slices"
	"strings"

	"github.com/a-h/templ"

	"countersign/internal/rules/diff"
	"countersign/internal/rules/reading"
)

var (
	wordTags = map[diff.Op][2]string{diff.Removed: {"<del>", "</del>"}, diff.Added: {"<ins>", "</ins>"}}
	// lineClasses give each line its sign and its colour.
	lineClasses = map[diff.Op]string{
		diff.Kept: "kept", diff.Removed: "removed", diff.Added: "added", diff.Reworded: "reworded", diff.Heading: "heading", diff.Remark: "remark",
	}
	lineSigns = map[diff.Op]string{diff.Removed: "−", diff.Added: "+", diff.Reworded: "±"}
)

// diffRow is a line of a diff, or the header of a file in a patch, which also takes in the heading of its first hunk.
type diffRow struct {
	diff.Line
	file *diff.File
}

func diffRows(d diff.Diff) (rows []diffRow) {
	files := slices.DeleteFunc(slices.Clone(d.Files), func(f diff.File) bool { return f.Start == f.Body })
	for i := 0; i < len(d.Lines); i++ {
		if len(files) == 0 || files[0].Start != i {
			rows = append(rows, diffRow{Line: d.Lines[i]})
			continue
		}
		file := files[0]
		files, i = files[1:], file.Body-1
		if file.Body < file.End && d.Lines[file.Body].Op == diff.Heading {
			file.Notes, i = append(slices.Clip(file.Notes), strings.TrimSuffix(d.Lines[file.Body].Text(), "\n")), file.Body
		}
		rows = append(rows, diffRow{file: &file})
	}
	return rows
}

// lineText writes a line of a diff without its line break.
func lineText(line diff.Line) templ.Component {
	words := slices.Clone(line.Words)
	last := &words[len(words)-1]
	last.Text = strings.TrimSuffix(last.Text, "\n")
	if len(words) == 1 && last.Op == diff.Kept && line.Indent == 0 {
		return Lines(last.Text)
	}
	return markedWords(words, line.Indent, true)
}

// markedWords writes words with their marks. A change of nothing but white space is spelled out.
// The first bytes are an indent that a narrow screen does without.
func markedWords(words []diff.Words, indent int, laidOut bool) templ.Component {
	return byHand(func(html *spelledWriter) {
		html.write(`<span class="text lines">`)
		for i, w := range words {
			if i == 0 && indent > 0 {
				html.write(`<span class="indent">` + w.Text[:indent] + `</span>`)
				w.Text = w.Text[indent:]
			}
			tags, blank := wordTags[w.Op], w.Op != diff.Kept && strings.TrimSpace(w.Text) == ""
			html.laidOut = laidOut && !blank
			switch {
			case w.Text == "":
			case blank:
				html.element(tags[0], strings.ReplaceAll(w.Text, " ", "␣"), tags[1])
			default:
				html.element(tags[0], w.Text, tags[1])
			}
		}
		html.write(`</span>`)
	})
}

// excerpt writes changed words in one line, where a line break is an arrow.
func excerpt(words []diff.Words) templ.Component {
	words = slices.Clone(words)
	if last := len(words) - 1; last >= 0 && words[last].Op == diff.Kept {
		words[last].Text = strings.TrimSuffix(words[last].Text, "\n")
	}
	for i := range words {
		words[i].Text = strings.ReplaceAll(words[i].Text, "\n", "↵")
	}
	return markedWords(words, 0, false)
}

// fitsOneLine reports whether a change reads best as its two values with an arrow between them. Longer ones need marks.
func fitsOneLine(change reading.Change) bool {
	const most = 20
	short := func(text string) bool {
		return len(text) <= most && !strings.Contains(text, "\n") && strings.TrimSpace(text) == text
	}
	return short(change.Before) && short(change.After)
}

func pathLabel(path []string) string { return strings.Join(path, ".") }

// definitionLabel names the argument that a part of a tool's definition describes.
func definitionLabel(path []string) string {
	if len(path) == 0 || path[0] != "inputSchema" {
		return pathLabel(path)
	}
	var names []string
	rest := path[1:]
	for len(rest) > 1 && (rest[0] == "properties" || rest[0] == "items" && names != nil) {
		if rest[0] == "properties" {
			names, rest = append(names, rest[1]), rest[1:]
		}
		rest = rest[1:]
	}
	switch {
	case names == nil && slices.Equal(rest, []string{"required"}):
		return "The required arguments"
	case names == nil:
		return pathLabel(path)
	case len(rest) == 0:
		return "The argument " + pathLabel(names)
	}
	return "The argument " + pathLabel(names) + ": " + pathLabel(rest)
}

// plainLines ends every line of a file alike, however its editor did.
func plainLines(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n") + "\n"
}
