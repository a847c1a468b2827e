package reading

import "slices"

const (
	// sampled is how many members choose a pattern. Every member is then held against it.
	sampled       = 101
	maxExceptions = 50
)

// table is a list as rows. A list of anything but like objects has one nameless column.
type table struct {
	items   []node
	columns []string
	rows    [][]node // nil for an item that does not have the columns
	traits  []Trait
	// constants gives the place among the traits of each column that is the same in every regular row.
	constants map[int]int
	odd       map[int]*oddity
}

// oddity is why a row is an exception. It is empty for one that does not have the columns.
type oddity struct {
	columns []int
	repeats int
	unlike  Group
}

// allowance is how many members may differ from what is still called a pattern.
func (t *table) allowance() int {
	n := len(t.items)
	return min(max(1, min(n/4, 5), n/20), maxExceptions)
}

// varying gives the columns that a regular row shows. Those that never vary are left to the pattern.
func (t *table) varying() (columns []int) {
	for column := range max(len(t.columns), 1) {
		if _, same := t.constants[column]; !same || len(t.constants) >= len(t.columns) {
			columns = append(columns, column)
		}
	}
	return columns
}

// uneven reports whether some item does not have the columns.
func (t *table) uneven() bool {
	return slices.ContainsFunc(t.rows, func(row []node) bool { return row == nil })
}

func (t *table) oddity(row int) *oddity {
	if t.odd[row] == nil {
		t.odd[row] = &oddity{}
	}
	return t.odd[row]
}

func (r *reader) tableOf(items []node) *table {
	t := &table{items: items, rows: make([][]node, len(items)), odd: map[int]*oddity{}}
	if len(items) < minRows || !r.cutRows(t) || len(items) < minPatterned && t.uneven() {
		t.forgetPattern()
	}
	return t
}

// forgetPattern makes every item a regular row of one column.
func (t *table) forgetPattern() {
	t.columns, t.traits, t.constants, t.odd = nil, nil, nil, map[int]*oddity{}
	for i := range t.items {
		t.rows[i] = t.items[i : i+1]
	}
}

// cutRows reports whether nearly all the items are objects with the same keys.
func (r *reader) cutRows(t *table) bool {
	t.columns = r.commonKeys(t.items)
	if t.columns == nil || len(t.items)*len(t.columns) > r.nodes {
		return false
	}
	cells := make([]node, len(t.items)*len(t.columns))
	var members []node
	for i, item := range t.items {
		members = members[:0]
		if item.isObject() {
			members, _ = r.appendParts(members, item)
		}
		if row := cells[i*len(t.columns):][:len(t.columns)]; arrange(row, members, t.columns) {
			t.rows[i] = row
			continue
		}
		t.oddity(i)
		if len(t.odd) > t.allowance() {
			return false
		}
	}
	return true
}

// commonKeys gives the keys that most of the first items have, in the order of the first that has them.
func (r *reader) commonKeys(items []node) (common []string) {
	var first [][]node
	for _, item := range items[:min(len(items), 7)] {
		if item.isObject() {
			members, _ := r.parts(item)
			first = append(first, members)
		}
	}
	most := 0
	for _, candidate := range first {
		if len(candidate) > maxColumns {
			continue
		}
		var keys []string
		for _, member := range candidate {
			keys = append(keys, member.key)
		}
		fitting := 0
		for _, other := range first {
			if arrange(make([]node, len(keys)), other, keys) {
				fitting++
			}
		}
		if fitting > most {
			common, most = keys, fitting
		}
	}
	return common
}

// arrange puts an object's members into an empty row, if it has each column once and nothing else.
func arrange(row, members []node, columns []string) bool {
	for _, member := range members {
		column := slices.Index(columns, member.key)
		if column < 0 || row[column].raw != "" {
			return false
		}
		row[column] = member
	}
	return len(members) == len(columns)
}

func (t *table) findPattern(comparisons *int) {
	var found []*columnPattern
	for column := range max(len(t.columns), 1) {
		if pattern := t.patternOf(column); pattern != nil {
			found = append(found, pattern)
		}
	}
	for _, pattern := range found {
		for _, row := range pattern.breakers {
			t.oddity(row).columns = append(t.oddity(row).columns, pattern.column)
		}
	}
	t.findRepeats()
	t.findRuleBreakers(comparisons)
	if 2*len(t.odd) > len(t.items) {
		t.dropBreakers()
		return
	}
	t.constants = map[int]int{}
	for i, pattern := range found {
		t.traits = append(t.traits, pattern.trait(t))
		if pattern.split == constant {
			t.constants[pattern.column] = i
		}
	}
}

// dropBreakers is for a list in which most members would be exceptions, each in its own way.
func (t *table) dropBreakers() {
	for row := range t.odd {
		if t.rows[row] != nil {
			delete(t.odd, row)
		}
	}
}

// findRepeats points out the few members that repeat an earlier one, where the others are all different.
func (t *table) findRepeats() {
	first, repeats := make(map[string]int32, len(t.items)), map[int]int{}
	for i, item := range t.items {
		if earlier, seen := first[item.raw]; seen {
			repeats[i] = int(earlier) + 1
		} else {
			first[item.raw] = int32(i)
		}
		if len(repeats) > t.allowance() {
			return
		}
	}
	for row, earlier := range repeats {
		t.oddity(row).repeats = earlier
	}
}
