package reading

import (
	"strings"

	"countersign/internal/rules/diff"
	"countersign/internal/rules/sql"
)

// maxOutlinedSQL bounds the text of SQL that is read again for an outline.
const maxOutlinedSQL = 64 << 10

func (r *reader) outline(d diff.Diff) *diff.Outline {
	if r.outlines == 0 || d.Rows() <= diff.ScreenRows/3 {
		return nil
	}
	r.outlines--
	return diff.OutlineOf(d)
}

// outlinedTogether gives a list of edits one outline in place of their own. It gives none where a member holds anything
// that tells edits apart, such as a path, since the outline would not show that.
func (r *reader) outlinedTogether(members []Value) Items {
	var edits []*Value
	var diffs []diff.Diff
	for _, member := range members {
		object, _ := member.Shape.(Object)
		for i, v := range object.Members {
			switch shape := v.Shape.(type) {
			case Edit:
				edits, diffs = append(edits, &object.Members[i]), append(diffs, shape.Diff)
			case Literal:
			default:
				return Items{Members: members}
			}
		}
	}
	if len(edits) < 2 || len(edits) != len(members) || r.outlinedLists == maxOutlines {
		return Items{Members: members}
	}
	r.outlinedLists++
	items := Items{members, diff.OutlineOf(diffs...)}
	for _, v := range edits {
		if edit := v.Shape.(Edit); items.Outline != nil {
			edit.Outline = nil
			v.Shape = edit
		}
	}
	return items
}

// outlineSQL gives long SQL a line for each statement. It abridges them only if they would not fit on a screen otherwise.
func (r *reader) outlineSQL(read *SQL, text string, statements []sql.Statement) {
	if r.outlines == 0 || len(text) > maxOutlinedSQL || read.Doubts != nil {
		return
	}
	rows := diff.Rows(strings.ReplaceAll(text, "\n\n", "\n"))
	if rows <= diff.ScreenRows {
		return
	}
	r.outlines--
	for _, abridge := range []bool{false, true} {
		outline, needed := outlineStatements(text, statements, abridge)
		if needed <= diff.ScreenRows && 5*needed <= 4*rows || abridge && needed <= 2*diff.ScreenRows && 3*needed <= 2*rows {
			read.Outline, read.Abridged = outline, abridge
			return
		}
	}
}

// minAlike is the fewest statements in a row that are given as one, if they differ only in their values.
const minAlike = 4

func outlineStatements(text string, statements []sql.Statement, abridge bool) (outline []Step, rows int) {
	lines := make([]sql.Line, len(statements))
	for i, statement := range statements {
		lines[i] = sql.OneLine(text[statement.Start:statement.End])
	}
	for i := 0; i < len(lines); {
		step := Step{Text: lines[i].String(), Number: i + 1, Destroys: statements[i].Destroys(), Alike: 1}
		if abridge {
			run := 1
			for i+run < len(lines) && lines[i+run].IsLike(lines[i]) && statements[i+run].Destroys() == step.Destroys {
				run++
			}
			if run >= minAlike {
				step.Alike = run
			}
			step.Text = sql.Abridge(lines[i : i+step.Alike])
		}
		outline, rows, i = append(outline, step), rows+diff.Rows(step.Text), i+step.Alike
	}
	return outline, rows
}
