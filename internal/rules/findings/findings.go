// Package findings points out what a careful reviewer would look for in a call, and lists its recipients and hosts.
//
// It is plain code over the call, the request and earlier calls, each as the viewer may see it. A finding states a fact
// and never says that a call is safe. A check that is unsure stays silent, because people stop reading alarms that are
// often false.
package findings

import (
	"cmp"
	"slices"

	"github.com/dustin/go-humanize"

	"countersign/internal/rules/reading"
)

// maxFindings bounds a report.
const maxFindings = 12

// Call is what is checked.
type Call struct {
	Tool      reading.Tool
	Arguments []byte   // masked
	Intent    string   // masked, and empty if there is none to compare with
	Members   []string // the addresses of some of the workspace's people, whose domains are its own
}

// Report is what a page points out.
type Report struct {
	Findings []Finding // the worst first
	More     int       // how many others there are
	// Figures has a sentence for each long text, with the numbers in it.
	Figures []Finding

	Parties     []Party // the odd ones first
	MoreParties bool    // there are too many to list
}

// Empty reports whether there is nothing to show.
func (r Report) Empty() bool { return len(r.Findings)+len(r.Figures)+len(r.Parties) == 0 }

// Check makes the report on a call. Given no history, it says nothing about earlier calls.
func Check(call Call, history History) Report {
	c := &check{tool: call.Tool, request: readRequest(call.Intent), members: call.Members, history: history}
	// The commands come before the parties, since they tell what they reach.
	c.run(call.Arguments, c.findParties, c.checkPrograms, c.checkCode, c.checkParties, c.checkLetters, c.checkLists, c.checkIDs, c.checkMainIDs,
		c.checkAmounts, c.checkDates, c.checkEnvironments, c.checkSettings, c.checkMessages, c.checkTexts)
	return c.report()
}

// Glance gives the worst of the findings that need neither the request nor the history, for a row of a list.
// It is empty if there is none.
func Glance(tool reading.Tool, arguments []byte) Finding {
	c := &check{tool: tool, request: readRequest("")}
	c.run(arguments, c.findParties, c.checkPrograms, c.checkParties, c.checkLetters)
	if all := c.report().Findings; len(all) > 0 && all[0].Level != Note {
		return all[0]
	}
	return Finding{}
}

// check is the work on one call.
type check struct {
	tool    reading.Tool
	request *request
	members []string
	history History

	fields      []field
	parties     []*party
	partyNamed  map[string]*party
	moreParties bool
	programs    int      // the bytes of SQL and commands that have been read
	deleted     []string // what commands delete, where the request asks for some deleting
	tidied      []string // what they delete that is no loss, and is only listed with the rest
	figures     []Finding
	remarks     []*remark
	remarkOn    map[string]*remark
}

const sayBroken = "One of the checks failed on this call, so there may be more to find"

// run survives a fault in one step. The agent chooses the input, and must not be able to keep a person from the page or
// from denying the call.
func (c *check) run(arguments []byte, steps ...func()) {
	c.partyNamed, c.remarkOn = map[string]*party{}, map[string]*remark{}
	for _, step := range slices.Insert(steps, 0, func() { c.readFields(arguments) }) {
		func() {
			defer func() {
				if recover() != nil {
					c.tell(Caution, words(sayBroken))
				}
			}()
			step()
		}()
	}
}

// remark is a finding in the making: a subject, and all that is said of it.
type remark struct {
	level   Level
	subject phrase
	clauses []phrase
}

// say adds a clause to what is said of a subject.
func (c *check) say(level Level, subject, clause phrase) {
	key := subject.String()
	r := c.remarkOn[key]
	if r == nil {
		r = &remark{level: level, subject: subject}
		c.remarks, c.remarkOn[key] = append(c.remarks, r), r
	}
	if level.rank() < r.level.rank() {
		r.level = level
	}
	const maxClauses = 4
	switch same := func(other phrase) bool { return other.String() == clause.String() }; {
	case slices.ContainsFunc(r.clauses, same):
	case len(r.clauses) < maxClauses:
		r.clauses = append(r.clauses, clause)
	default:
		c.tell(level, join(" ", subject, clause))
	}
}

// tell adds a sentence that stands alone.
func (c *check) tell(level Level, sentence phrase) { c.say(level, sentence, phrase{}) }

func (c *check) report() Report {
	if len(c.deleted) > 0 {
		c.tell(Note, join(" ", words("It deletes:"), upTo(4, slices.Concat(c.deleted, c.tidied))))
	}
	slices.SortStableFunc(c.remarks, func(a, b *remark) int { return cmp.Compare(a.level.rank(), b.level.rank()) })
	report := Report{More: max(0, len(c.remarks)-maxFindings), Figures: c.figures, Parties: c.listParties(), MoreParties: c.moreParties}
	for _, r := range c.remarks[:len(c.remarks)-report.More] {
		sentence := join(" ", r.subject, list(r.clauses))
		report.Findings = append(report.Findings, Finding{r.level, sentence.says + ".", sentence.values})
	}
	return report
}

func comma(n int) string { return humanize.Comma(int64(n)) }
