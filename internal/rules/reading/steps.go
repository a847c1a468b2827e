package reading

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"countersign/internal/api/rawjson"
	"countersign/internal/rules/shell"
	"countersign/internal/rules/sql"
)

const (
	// maxSteps is how many steps of one text are set apart. Past it, only those that are marked are.
	maxSteps = 200
	// maxRuleBytes bounds the arguments on which rules are tried again for one call, and ruleCost is what each try adds.
	maxRuleBytes = 96 << 10
	ruleCost     = 2 << 10
)

// Step is a statement or a command, with the comments and the space around it. A text's steps add up to the text.
type Step struct {
	Text     string
	Number   int  // from 1; a Step that holds several has that of the first
	Destroys bool // of a statement
	// In an outline, a step may stand for several statements that are Alike. Values has those in which they differ.
	Alike  int
	Values string
	Rules  []string // those that a command tripped
}

// Tally counts the statements of one kind.
type Tally struct {
	Kind     string
	Count    int
	EveryRow int  // those that update or delete with no WHERE, or with one that always holds
	Destroys bool // any of them
}

func (t Tally) String() string {
	words := humanize.Comma(int64(t.Count)) + " " + t.Kind
	switch t.EveryRow {
	case 0:
		return words
	case t.Count:
		return words + " (of every row)"
	}
	return words + " (" + humanize.Comma(int64(t.EveryRow)) + " of every row)"
}

func tallyOf(statement sql.Statement) Tally {
	tally := Tally{Kind: kindOf(statement), Count: 1, Destroys: statement.Destroys()}
	if slices.ContainsFunc(statement.Effects, func(e sql.Effect) bool { return e.Filter != sql.Filtered }) {
		tally.EveryRow = 1
	}
	return tally
}

// Frames reports whether statements of this kind only set the scene for the others.
func (t Tally) Frames() bool {
	return slices.Contains([]string{"BEGIN", "START", "COMMIT", "END", "SET"}, t.Kind)
}

// rank puts what destroys first, and what frames last.
func (t Tally) rank() int {
	switch {
	case t.Destroys:
		return 0
	case t.Frames():
		return 2
	}
	return 1
}

func (r *reader) sql(text string) Shape {
	script := sql.Read(text)
	if len(script.Statements) == 0 {
		return Text{Text: text}
	}
	read, start := SQL{Doubts: script.Doubts}, 0
	for i, statement := range script.Statements {
		end := len(text)
		if i+1 < len(script.Statements) {
			// A comment on the same line belongs to this statement, and any after that to the next.
			between := text[statement.End:script.Statements[i+1].Start]
			end = statement.End + strings.IndexByte(between, '\n') + 1
		}
		step := Step{Text: text[start:end], Number: i + 1, Destroys: statement.Destroys()}
		read.Kinds = addTally(read.Kinds, tallyOf(statement))
		read.Steps = r.addStep(read.Steps, step, text[:end])
		start = end
	}
	r.outlineSQL(&read, text, script.Statements)
	return read
}

// addStep sets a step apart while there is room, and otherwise joins it to the one before. upTo ends with the step.
func (r *reader) addStep(steps []Step, step Step, upTo string) []Step {
	if len(steps) == 0 {
		return append(steps, step)
	}
	previous := &steps[len(steps)-1]
	if (len(steps) < maxSteps || step.Destroys != previous.Destroys) && r.spend(1) {
		return append(steps, step)
	}
	previous.Text = upTo[len(upTo)-len(previous.Text)-len(step.Text):]
	previous.Destroys = previous.Destroys || step.Destroys
	return steps
}

// kindOf also names what a statement destroys under another verb, as a SELECT can.
func kindOf(statement sql.Statement) string {
	kind := cmp.Or(statement.Kind, "unknown")
	for _, effect := range statement.Effects {
		if verb := strings.ToUpper(string(effect.Verb)); effect.Destroys() && !strings.Contains(kind, verb) {
			return kind + " with " + verb
		}
	}
	return kind
}

// maxKinds bounds a count of statements. Further kinds are counted together.
const maxKinds = 12

func addTally(kinds []Tally, more Tally) []Tally {
	same := func(t Tally) bool { return t.Kind == more.Kind }
	if len(kinds) >= maxKinds && !slices.ContainsFunc(kinds, same) {
		more.Kind = "other"
	}
	if at := slices.IndexFunc(kinds, same); at >= 0 {
		known := &kinds[at]
		known.Count += more.Count
		known.EveryRow += more.EveryRow
		known.Destroys = known.Destroys || more.Destroys
	} else {
		kinds = append(kinds, more)
	}
	slices.SortStableFunc(kinds, func(a, b Tally) int { return cmp.Compare(a.rank(), b.rank()) })
	return kinds
}

func (r *reader) command(n node, text string) Command {
	var steps []Step
	all, end := shell.Steps(text), 0
	for i, step := range all {
		end += len(step)
		steps = r.addStep(steps, Step{Text: step, Number: i + 1}, text[:end])
	}
	r.markTripped(n, steps)
	return Command{steps, len(all)}
}

// markTripped tries the rules on each step, behind those before it that tripped none, since they may set its folder or
// its variables. A rule that applies with no command at all is not about any step.
func (r *reader) markTripped(n node, steps []Step) {
	cost := (len(steps) + 1) * (len(r.Arguments) + ruleCost)
	if r.Tripped == nil || cost > r.ruleBudget {
		return
	}
	r.ruleBudget -= cost
	tripped := func(command string) []string {
		return r.Tripped(slices.Concat(r.Arguments[:n.at], rawjson.Quote(command), r.Arguments[n.at+len(n.raw):]))
	}
	anyway, before := tripped(""), ""
	for i, step := range steps {
		rules := tripped(before + shell.Alone(step.Text))
		steps[i].Rules = slices.DeleteFunc(rules, func(rule string) bool { return slices.Contains(anyway, rule) })
		if len(steps[i].Rules) == 0 {
			before += step.Text
		}
	}
}
