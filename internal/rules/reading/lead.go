package reading

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"countersign/internal/rules/diff"
)

// Lead counts what a long value holds, such as "+3 −1 lines". It quotes nothing of the value, and may be empty.
func Lead(shape Shape) string {
	switch shape := shape.(type) {
	case Text:
		return count(diff.CountLines(shape.Text), "line")
	case Edit, Patch, SQL:
		return changesIn(shape)
	case Command:
		return count(shape.Count, "step")
	case List:
		return count(shape.Count, "item")
	case Items:
		return strings.TrimSuffix(count(len(shape.Members), "item")+", "+changesIn(shape), ", ")
	}
	return ""
}

// total is what the edits and the SQL in a value come to.
type total struct {
	edits, added, removed int
	kinds                 []Tally
	unread                bool // some of it was too large to take apart, so the counts may be too low
}

func (t *total) add(shape Shape) {
	var members []Value
	switch shape := shape.(type) {
	case Edit:
		t.edits, t.added, t.removed = t.edits+1, t.added+shape.Added, t.removed+shape.Removed
	case Patch:
		t.edits, t.added, t.removed = t.edits+1, t.added+shape.Added, t.removed+shape.Removed
	case SQL:
		for _, kind := range shape.Kinds {
			t.kinds = addTally(t.kinds, kind)
		}
	case JSON, Text:
		t.unread = true
	case Object:
		members = shape.Members
	case Items:
		members = shape.Members
	}
	for _, member := range members {
		t.add(member.Shape)
	}
}

func changesIn(shape Shape) string {
	var t total
	t.add(shape)
	var parts, kinds []string
	if t.edits > 0 {
		parts = append(parts, fmt.Sprintf("+%s −%s lines", humanize.Comma(int64(t.added)), humanize.Comma(int64(t.removed))))
	}
	for _, kind := range t.kinds {
		kinds = append(kinds, kind.String())
	}
	words := strings.Join(append(parts, kinds...), ", ")
	if words != "" && t.unread {
		words += ", and other text"
	}
	return words
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
