package reading

import (
	"strings"
	"unicode/utf8"

	"countersign/internal/rules/diff"
)

// How many characters a row gives a value that is one line, and the summary of any other.
const (
	rowLine    = 400
	rowSummary = 200
)

// Row gives the Values for one line of a list. Each is short, or a Summary. What Countersign or a hook has added
// is left out.
func (c Call) Row(values []Value) (row []Value) {
	for _, v := range values {
		if line, _ := v.Shape.(Line); c.addedByHook(v) || line.Text != "" && line.Text == c.OperationID {
			continue
		}
		if _, isEdit := v.Shape.(Edit); isEdit {
			v.Key = "edit"
		}
		row = append(row, Value{Key: v.Key, Shape: brief(v.Shape)})
	}
	return row
}

func brief(shape Shape) Shape {
	switch shape := shape.(type) {
	case Line:
		return clipMiddle(shape.Text, rowLine)
	case Literal, NotKept, Amount, Summary:
		return shape
	case Text:
		if diff.CountLines(shape.Text) == 1 {
			return clipMiddle(shape.Text, rowLine)
		}
	case Command:
		var line strings.Builder
		for _, step := range shape.Steps {
			line.WriteString(step.Text)
		}
		return clipMiddle(strings.ReplaceAll(line.String(), "\n", "↵"), rowLine)
	}
	return Summary{clip(inWords(shape), rowSummary)}
}

// inWords is a value in one line, which may leave much out.
func inWords(shape Shape) string {
	switch shape := shape.(type) {
	case Line:
		return shape.Text
	case Literal:
		return shape.Text
	case NotKept:
		return shape.Note
	case Summary:
		return shape.Text
	case Clipped:
		return shape.Start + "…" + shape.End
	case Amount:
		return shape.Whole
	case JSON:
		return shape.Text
	case Text:
		first, _, _ := strings.Cut(strings.TrimSpace(shape.Text), "\n")
		return clip(first, shortLine) + " (" + Lead(shape) + ")"
	case List:
		if shape.Short() {
			return shape.Regular
		}
		return shape.inWords()
	case Object:
		return "{" + membersInWords(shape.Members) + "}"
	case Items:
		if lead := changesIn(shape); lead != "" {
			return lead
		}
		return "[" + membersInWords(shape.Members) + "]"
	}
	return Lead(shape)
}

func membersInWords(members []Value) string {
	var words []string
	for _, member := range members[:min(len(members), rowSummary/len(ItemSeparator))] {
		words = append(words, strings.TrimPrefix(clip(member.Key, rowSummary)+": "+inWords(brief(member.Shape)), ": "))
	}
	return strings.Join(words, ItemSeparator)
}

func (l List) inWords() string {
	var words strings.Builder
	words.WriteString(Lead(l))
	if l.Exceptions != nil {
		words.WriteString(" (" + count(len(l.Exceptions), "exception") + ")")
	}
	for _, trait := range l.Pattern {
		if trait.Key != "" {
			words.WriteString(ItemSeparator + trait.Key)
		}
		link := " like "
		if trait.IsRange() {
			link = " from "
		}
		words.WriteString(link + trait.String())
		if trait.Gaps != "" {
			words.WriteString(" (" + trait.Gaps + ")")
		}
	}
	return words.String()
}

func (t Trait) String() string {
	if t.Between == "…" || t.Between == "" || t.Prefix+t.Suffix == "" {
		return t.Prefix + t.Between + t.Suffix
	}
	return t.Prefix + "[" + t.Between + "]" + t.Suffix
}

func clip(text string, characters int) string {
	for at := range text {
		if characters == 0 {
			return text[:at] + "…"
		}
		characters--
	}
	return text
}

// clipMiddle keeps both ends of a long line, since padding can push what matters to its end.
func clipMiddle(text string, characters int) Shape {
	length := utf8.RuneCountInString(text)
	if length <= characters {
		return Line{text}
	}
	from, to := 0, len(text)
	for range characters / 2 {
		_, first := utf8.DecodeRuneInString(text[from:])
		_, last := utf8.DecodeLastRuneInString(text[:to])
		from, to = from+first, to-last
	}
	return Clipped{text[:from], text[to:], length - characters/2*2}
}
