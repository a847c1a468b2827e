package reading

import (
	"slices"
	"strings"
)

// maxComparisons bounds the cells of one call that are held against those of another column.
const maxComparisons = 50_000

// Group is some rows that share a part of one value, and have another value in common.
type Group struct {
	Count       int
	Part, Value string
}

// groupings give the part of a value by which rows may belong together: all of it, its last part or its first.
var groupings = []func(text string) string{
	func(text string) string { return text },
	func(text string) string { return text[strings.LastIndexAny(text, partSeparators)+1:] },
	func(text string) string { return text[:max(0, strings.IndexAny(text, partSeparators))] },
}

const partSeparators = "-_/@: "

// findRuleBreakers points out the few rows that differ from their group, where one column otherwise follows from another,
// as a price may from the size in an article's code.
func (t *table) findRuleBreakers(comparisons *int) {
	for by := range t.columns {
		for _, grouping := range groupings {
			if *comparisons -= len(t.rows) * len(t.columns); *comparisons < 0 {
				return
			}
			groups := t.groups(by, grouping)
			for column := range t.columns {
				if column != by && groups != nil {
					t.markUnlike(groups, column)
				}
			}
		}
	}
}

// groups gives the rows that share each part of a column, unless some part has too few to tell what is usual for it.
func (t *table) groups(by int, grouping func(string) string) map[string][]int {
	groups := map[string][]int{}
	for i, row := range t.rows {
		if row != nil {
			part := grouping(row[by].text())
			groups[part] = append(groups[part], i)
		}
	}
	for part, rows := range groups {
		if len(rows) < minRows || part == "" || len(part) > shortLine {
			return nil
		}
	}
	return groups
}

func (t *table) markUnlike(groups map[string][]int, column int) {
	unlike, usuals := map[int]Group{}, map[string]bool{}
	for part, rows := range groups {
		usual, times := t.commonest(rows, column)
		if 4*times < 3*len(rows) || len(usual.raw) > shortLine {
			return
		}
		usuals[usual.raw] = true
		for _, row := range rows {
			if t.rows[row][column].raw != usual.raw {
				unlike[row] = Group{times, part, denseText(usual)}
			}
		}
	}
	if len(usuals) < 2 || len(unlike) > t.allowance() {
		return
	}
	for row, group := range unlike {
		if odd := t.oddity(row); !slices.Contains(odd.columns, column) {
			odd.columns, odd.unlike = append(odd.columns, column), group
		}
	}
}

func (t *table) commonest(rows []int, column int) (value node, times int) {
	counts := map[string]int{}
	for _, row := range rows {
		cell := t.rows[row][column]
		counts[cell.raw]++
		if counts[cell.raw] > times {
			value, times = cell, counts[cell.raw]
		}
	}
	return value, times
}
