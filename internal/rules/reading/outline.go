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

// outlineTogether gives a list of edits one outline in place of their own. It gives none where a member holds anything
// that tells edits apart, such as a path, since the outline would not show that.
func (r *reader) outlineTogether(members []Value) *diff.Outline {
	var edits []*Value
	var diffs []diff.Diff
	for _, member := range members {
		object, _ := member.Shape.(Object)
		for i, v := range object.Members {
			if edit, _ := v.Shape.(Edit); edit.sure {
				edits, diffs = append(edits, &object.Members[i]), append(diffs, edit.Diff)
			} else if flag, _ := v.Shape.(Literal); flag.Text != "false" {
				return nil
			}
		}
		if len(object.Members) == 0 {
			return nil
		}
	}
	if len(edits) < 2 || r.listOutlines == 0 {
		return nil
	}
	r.listOutlines--
	outline := diff.OutlineOf(diffs...)
	for _, v := range edits {
		if edit, _ := v.Shape.(Edit); outline != nil {
			edit.Outline = nil
			v.Shape = edit
		}
	}
	return outline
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
	lines := make([]sql.Line, len(statements))
	for i, statement := range statements {
		lines[i] = sql.OneLine(text[statement.Start:statement.End])
	}
	for _, form := range []outlineForm{eachWhole, alikeMerged, abridged} {
		outline, needed := form.outline(lines, statements)
		if needed <= diff.ScreenRows && 5*needed <= 4*rows || form == abridged && needed <= 2*diff.ScreenRows && 3*needed <= 2*rows {
			read.Outline, read.Abridged = outline, form == abridged
			return
		}
	}
}

// outlineForm is how tightly statements are written. Only the last leaves out more than layout and comments.
type outlineForm int

const (
	eachWhole outlineForm = iota
	alikeMerged
	abridged
)

// minAlike is the fewest statements in a row that are given as one, if they differ only in their values.
const minAlike = 4

func (form outlineForm) outline(lines []sql.Line, statements []sql.Statement) (outline []Step, rows int) {
	for i := 0; i < len(lines); {
		step := Step{Number: i + 1, Destroys: statements[i].Destroys(), Alike: 1}
		run := 1
		for form != eachWhole && i+run < len(lines) && lines[i+run].IsLike(lines[i]) && statements[i+run].Destroys() == step.Destroys {
			run++
		}
		if run >= minAlike {
			step.Alike = run
		}
		if alike := lines[i : i+step.Alike]; form == abridged {
			step.Text = sql.Abridge(alike)
		} else {
			step.Text, step.Values = sql.Merge(alike)
		}
		outline = append(outline, step)
		rows += diff.Rows(step.Text) + diff.Rows(step.Values)
		i += step.Alike
	}
	return outline, rows
}
