// Package reading tells what each of a call's arguments is, so that a page can show it as that: a line, a text, an edit,
// SQL, a command, a list or an amount.
//
// The kind is a guess from the value's name, schema and shape, unless the tool's entry gives a view. The agent chooses the
// names and the shapes, so no guess may hide anything: every Shape holds all of its value, and only rearranges it.
package reading

import (
	"cmp"
	"slices"
	"strings"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/diff"
)

// Past these bounds a value is given as its JSON. Nothing is left out either way.
const (
	maxDepth    = 8
	maxPieces   = 5000    // values, steps and lines of diffs, each of which takes markup
	maxOutlines = 4       // a later one would be far from the first screen
	maxNodes    = 200_000 // JSON values that are cut out, which may be shown densely
)

// shortLine is the most bytes of a value that stands beside its name.
const shortLine = 80

// Call is what is read.
type Call struct {
	Tool
	Arguments []byte // masked
	// OperationID is the value of a key that Countersign has added.
	OperationID string
	Abridged    bool
	// Tripped names those of the rules that stopped the call which apply to other arguments. It may be nil.
	Tripped func(arguments []byte) []string
}

// Value is an argument, or a part of one.
type Value struct {
	Key   string // empty for an item of a list
	Shape Shape
	size  int
}

// Shape is one of the types below, or List.
type Shape interface{ isShape() }

type (
	// Line is a string that should be one line.
	Line struct{ Text string }
	// Literal is a number, a boolean, null, or an empty object or list, as it was written.
	Literal struct{ Text string }
	// NotKept stands for a long value of abridged arguments.
	NotKept struct{ Note string }
	// Amount is a number in a currency's minor units.
	Amount struct {
		Written Shape  // a Line or a Literal
		Whole   string // such as "12.50 USD"
	}
	// Text is a string whose line breaks are meant.
	Text struct {
		Text  string
		CRLF  bool // each line ends in CRLF, and is given without the CR
		Prose bool // it is sentences, whose columns do not matter
	}
	// JSON is a value that is too deep or too large to take apart.
	JSON struct{ Text string }
	// Object has its short members first.
	Object struct{ Members []Value }
	// Items is a list whose members are each read in full.
	Items struct {
		Members []Value
		Outline *diff.Outline // of all the members, if they are nothing but edits
	}
	// Edit is two arguments, of which the second replaces the first. The Value's key is the second's.
	Edit struct {
		OldKey string
		diff.Diff
		Outline *diff.Outline // if the diff is long
		// sure says that the lines which look unchanged are. Otherwise none is folded, and there is no outline.
		sure bool
	}
	// Patch is a string in the form of a patch.
	Patch struct {
		diff.Diff
		Outline *diff.Outline
	}
	// SQL is a string cut into its statements.
	SQL struct {
		Steps  []Step
		Kinds  []Tally // those that destroy come first
		Doubts []string
		// Outline has a line for each statement, if the text is long. Abridged says that it leaves out more than layout and comments.
		Outline  []Step
		Abridged bool
	}
	// Command is a shell's command line, cut into its steps.
	Command struct {
		Steps []Step
		Count int // more than there are Steps, if some were joined
	}
	// Summary stands for a long value in a row.
	Summary struct{ Text string }
	// Clipped stands for a long line in a row.
	Clipped struct {
		Start, End string
		LeftOut    int // characters
	}
)

func (Line) isShape()    {}
func (Literal) isShape() {}
func (NotKept) isShape() {}
func (Amount) isShape()  {}
func (Text) isShape()    {}
func (JSON) isShape()    {}
func (Object) isShape()  {}
func (Items) isShape()   {}
func (Edit) isShape()    {}
func (Patch) isShape()   {}
func (SQL) isShape()     {}
func (Command) isShape() {}
func (Summary) isShape() {}
func (Clipped) isShape() {}
func (List) isShape()    {}

// Values reads the arguments, and gives the short ones first. What is not an object is one value with no key.
func (c Call) Values() []Value {
	r := c.reader()
	root, valid := r.root()
	if !valid {
		return []Value{{Shape: JSON{string(c.Arguments)}}}
	}
	if root.raw == "{}" {
		return nil
	}
	shape := r.read(root, place{})
	if object, ok := shape.(Object); ok {
		return object.Members
	}
	return []Value{{Shape: shape}}
}

func (c Call) reader() *reader {
	return &reader{
		Call: c, cutter: newCutter(c.Arguments),
		pieces: maxPieces, ruleBudget: maxRuleBytes, outlines: maxOutlines, listOutlines: maxOutlines, comparisons: maxComparisons,
	}
}

type reader struct {
	Call
	*cutter
	pieces, ruleBudget, outlines, listOutlines, comparisons int  // what is left of each
	asWritten                                               bool // members keep their order, and none are paired as edits
}

// spend takes room for pieces, if that much is left.
func (r *reader) spend(pieces int) bool {
	if pieces > r.pieces {
		return false
	}
	r.pieces -= pieces
	return true
}

// place is where a value stands.
type place struct {
	path     arguments.Path
	depth    int
	currency string // the nearest that is named around it
}

func (p place) under(key string) place {
	p.path, p.depth = append(slices.Clip(p.path), key), p.depth+1
	return p
}

func (r *reader) read(n node, at place) Shape {
	if !n.isContainer() {
		return r.scalar(n, at)
	}
	if at.depth >= maxDepth || r.pieces == 0 {
		return JSON{n.raw}
	}
	parts, ok := r.parts(n)
	switch {
	case !ok:
		return JSON{n.raw}
	case len(parts) == 0:
		return Literal{n.raw[:1] + n.raw[len(n.raw)-1:]}
	case n.isList():
		return r.list(parts, at)
	case r.spend(len(parts)):
		return r.object(parts, at)
	}
	return JSON{n.raw}
}

func (r *reader) object(members []node, at place) Object {
	at.currency = r.currencyAmong(members, at)
	if r.asWritten {
		return Object{r.each(nil, members, at)}
	}
	// The short ones are read first too, so that a long one cannot use up their room.
	members = slices.Clone(members)
	slices.SortStableFunc(members, func(a, b node) int { return cmp.Compare(max(len(a.raw), shortLine), max(len(b.raw), shortLine)) })
	values, members := r.edits(members, at)
	values = r.each(values, members, at)
	slices.SortStableFunc(values, func(a, b Value) int { return cmp.Compare(r.rank(a, at), r.rank(b, at)) })
	return Object{values}
}

func (r *reader) each(values []Value, members []node, at place) []Value {
	for _, member := range members {
		values = append(values, Value{member.key, r.read(member, at.under(member.key)), len(member.raw)})
	}
	return values
}

// rank keeps the short values in the agent's order, then goes by size, and leaves what a hook has added to the end.
func (r *reader) rank(v Value, at place) int {
	switch {
	case at.depth == 0 && r.addedByHook(v):
		return arguments.MaxBytes * 2
	case v.Short() && v.size <= 2*shortLine:
		return 0
	}
	return v.size
}

func (r *reader) scalar(n node, at place) Shape {
	text := n.text()
	if whole := r.whole(text, at); whole != "" {
		return Amount{n.plain(), whole}
	}
	if !n.isString() {
		return Literal{text}
	}
	if r.Abridged && at.depth == 1 && arguments.IsNotKept(text) {
		return NotKept{text}
	}
	return r.textAs(r.Kind(at.path, text), n, text)
}

func (r *reader) textAs(kind Kind, n node, text string) Shape {
	if kind == AsLine || strings.TrimSpace(text) == "" {
		return Line{text}
	}
	switch kind {
	case AsSQL:
		return r.sql(text)
	case AsShell:
		return r.command(n, text)
	case AsPatch:
		if patch, ok := diff.Patch(text); ok && r.spend(piecesOf(patch)) {
			return Patch{patch, r.outline(patch)}
		}
	}
	read := Text{Text: text, CRLF: diff.EndsLinesInCRLF(text), Prose: isProse(text)}
	if read.CRLF {
		read.Text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	return read
}
