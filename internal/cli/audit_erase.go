package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"countersign/internal/audit"
	"countersign/internal/audit/erase"
	"countersign/internal/audit/search"
	"countersign/internal/authority"
	"countersign/internal/node"
	"countersign/models"
)

// maxNearMisses bounds those that are listed. The rest are counted.
const maxNearMisses = 50

type eraseCommand struct {
	Workspace string `required:"" help:"The workspace."`
	Reason    string `help:"Why. The log keeps it for ever, so leave personal data out."`
	DryRun    bool   `help:"Only list what would be erased, and where it matched."`
	SearchFlags
}

func (c *eraseCommand) Run(e *env) error {
	query, err := c.exactQuery()
	if err != nil {
		return err
	}
	sayHowRead(e, query)
	return e.inWorkspace(c.Workspace, node.Options{}, func(n *node.Node, access *authority.Access) error {
		if c.RunID != nil {
			if _, err := models.FindRun(n.DB.Gorm.WithContext(e.ctx), c.Workspace, *c.RunID); err != nil {
				return nameMissingRun(err, c.Workspace, *c.RunID)
			}
		}
		count := erasureCount{erased: map[erase.Kind]int64{}}
		report := func(f erase.Finding) {
			switch {
			case f.Near:
				count.near++
				if count.near <= maxNearMisses {
					count.nearMisses = append(count.nearMisses, f)
				}
			case f.Left != "":
				count.left++
				e.print("%s %s, which %s: %s.", c.tense("Would leave", "Left"), recordOf(f), matchOf(f), f.Left)
			default:
				count.erased[f.Kind]++
				if c.DryRun {
					e.print("%s %s", recordOf(f), matchOf(f))
				}
			}
		}
		erased, err := n.Audit.Erase(e.ctx, access, audit.Erasure{Query: query, Reason: c.Reason, DryRun: c.DryRun, Report: report})
		if err != nil && erased == 0 {
			return err
		}
		c.listNear(e, count)
		return errors.Join(err, c.sumUp(e, count))
	})
}

type erasureCount struct {
	erased     map[erase.Kind]int64
	left, near int64
	nearMisses []erase.Finding
}

func (c *eraseCommand) tense(dry, done string) string {
	if c.DryRun {
		return dry
	}
	return done
}

func recordOf(f erase.Finding) string {
	if f.Kind == erase.Run || f.Kind == erase.Operation || f.RunID == "" {
		return fmt.Sprintf("%s %s", f.Kind, f.ID)
	}
	return fmt.Sprintf("%s %s of %s", f.Kind, f.ID, f.RunID)
}

func matchOf(f erase.Finding) string {
	if f.Places == nil {
		return "matches the filters"
	}
	return "matches in " + strings.Join(f.Places, ", ")
}

// listNear leaves it to a person to tell invoice_ann@example.org, a file, from jo_ann@example.org, someone else.
func (c *eraseCommand) listNear(e *env, count erasureCount) {
	if count.near == 0 {
		return
	}
	e.print("%s %s, where a word is only part of a longer token or has other punctuation:",
		c.tense("Would keep", "Kept"), counted(count.near, "record"))
	for _, f := range count.nearMisses {
		e.print("  %s", strings.TrimSuffix(fmt.Sprintf("%s, in %s: %s", recordOf(f), strings.Join(f.Places, ", "), f.Left), ": "))
	}
	if count.near > maxNearMisses {
		e.print("  and %d more. To list them, narrow the search with --tool, --agent, --after or --before.", count.near-maxNearMisses)
	}
	e.print("If one is the same value, erase by the longer token, or by the record's id: countersign erase --workspace %s ID", c.Workspace)
	e.print("A run's id also takes the run's calls.")
}

// sumUp fails if a real run has left a match, so that no script takes the request for done.
func (c *eraseCommand) sumUp(e *env, count erasureCount) error {
	var erased []string
	for _, kind := range []erase.Kind{erase.Operation, erase.Run, erase.Note, erase.Token, erase.Question, erase.Subscription} {
		if count.erased[kind] > 0 || kind == erase.Operation || kind == erase.Run {
			erased = append(erased, counted(count.erased[kind], string(kind)))
		}
	}
	e.print("%s the payloads of %s.", c.tense("Would erase", "Erased"), english.WordSeries(erased, "and"))
	if count.left > 0 && !c.DryRun {
		return fmt.Errorf("the erasure is not complete: it left %s in place", counted(count.left, "match"))
	}
	return nil
}

// exactQuery refuses what a search would guess at. Ann Lee as two words would also take "Ann Smith and Bruce Lee".
func (f SearchFlags) exactQuery() (search.Query, error) {
	if f.Query != nil && namesNothing(*f.Query) || slices.ContainsFunc(f.Words, namesNothing) {
		return search.Query{}, errors.New("a word to erase by is empty, as when a script's variable is not set; nothing was erased")
	}
	arguments := f.Words
	f.Words = nil
	words := 0
	for _, argument := range arguments {
		terms, err := termsOfArgument(argument)
		if err != nil {
			return search.Query{}, err
		}
		for _, term := range terms {
			f.Words = append(f.Words, term.String())
			if isWord(term) {
				words++
			}
		}
	}
	query, err := f.query()
	switch {
	case err != nil:
	case len(query.Hints) > 0:
		err = errors.New(query.Hints[0] + " To erase by that very text, put it in quotation marks.")
	case f.Query != nil && *f.Query != strings.Join(strings.Fields(*f.Query), " ") && !slices.ContainsFunc(query.Terms, isWord):
		err = errors.New("-q has only filters and a space too many, as when a script's variable is not set; nothing was erased")
	case words > 1:
		err = errors.New(`several words can be read in several ways: write "Ann Lee" for a phrase, ` +
			`or -q "Ann Lee" for records that hold both words anywhere, or erase each word by itself`)
	}
	return query, err
}

func isWord(term search.Term) bool { return term.Field == "" && !term.Not }

// namesNothing is true of a text that a search would pass over, leaving the filters beside it to take more than was meant.
func namesNothing(text string) bool {
	q, err := search.Parse(text)
	return err == nil && len(q.Terms) == 0 && len(q.Hints) == 0
}

// termsOfArgument puts back the quotation marks that the shell took from "Ann Lee" or args.name:"Ann Lee".
func termsOfArgument(argument string) ([]search.Term, error) {
	q, err := search.Parse(argument)
	words := strings.Fields(argument)
	if err != nil || len(words) < 2 || len(q.Hints) > 0 { // exactQuery refuses a search with hints
		return q.Terms, err
	}
	first := q.Terms[0]
	takesText := first.Field == "" || first.Field == "target" || strings.HasPrefix(first.Field, "args.")
	hasSyntax := func(t search.Term) bool { return t != search.Term{Value: t.Value} }
	if !takesText || first.Quoted || slices.ContainsFunc(q.Terms[1:], hasSyntax) {
		return q.Terms, nil
	}
	first.Value += " " + strings.Join(words[1:], " ")
	first.Quoted = true
	return []search.Term{first}, nil
}

// sayHowRead is silent about a single word or filter, which has only one reading.
func sayHowRead(e *env, q search.Query) {
	if !strings.Contains(q.String(), " ") {
		return
	}
	e.say("A record matches if all of this is true:")
	for _, term := range q.Terms {
		verb := "holds"
		if term.Not {
			verb = "does not hold"
		}
		switch {
		case term.Field != "":
			e.say("  it passes the filter %s", term)
		case strings.Contains(term.Value, " "):
			e.say("  it %s the phrase %q, with its words together and in that order", verb, term.Value)
		default:
			e.say("  it %s the word %q anywhere", verb, term.Value)
		}
	}
}
