package findings

import (
	"slices"
	"strings"

	"countersign/internal/rules/sql"
)

// maxEffects bounds the effects of one script that are compared with the request.
const maxEffects = 300

// maxCompared bounds the scripts whose statements are compared with each other.
const maxCompared = 60

// script is SQL under review.
type script struct {
	text        string
	statements  []sql.Statement
	inCode      bool // it is a string in a program
	definitions map[definition][]int
	commonID    string // one of the request's, which most of its writes have
	anyAsked    bool   // the request names something that it changes
}

func (c *check) checkSQL(f *field, text string) {
	text, whole := c.afford(f, text, 1)
	read := sql.Read(text)
	s := script{text: text, statements: read.Statements, inCode: f.form == code}
	if !whole {
		s.statements, read.Doubts = s.statements[:max(0, len(s.statements)-1)], nil // the last is cut
	}
	for _, statement := range s.statements[:min(len(s.statements), maxEffects)] {
		s.anyAsked = s.anyAsked || slices.ContainsFunc(firstWords(s.of(statement)), c.namesTable)
	}
	s.commonID, s.definitions = c.idOfMost(s), s.readDefinitions()
	seen, judged := map[sql.Effect]bool{}, 0
	for i, statement := range s.statements {
		// A long script is mostly the same write, row after row.
		isRepeat := len(s.statements) > maxCompared && !slices.ContainsFunc(statement.Effects, func(e sql.Effect) bool { return !seen[e] })
		if isRepeat {
			continue
		}
		judged += len(statement.Effects)
		if judged > maxEffects {
			c.sayTooLong(f)
			return
		}
		c.checkStatement(s, i, s.subject(f, i), seen)
	}
	if f.form != code && len(read.Doubts) > 0 {
		c.say(Note, words("{}", f.label()), words("could not be checked in full: "+read.Doubts[0]))
	}
}

func (c *check) checkStatement(s script, i int, subject phrase, seen map[sql.Effect]bool) {
	effects := s.statements[i].Effects
	if len(effects) == 0 && c.isStray(s, i) {
		c.say(Caution, subject, words("names nothing that the request does: {}", oneLine(s.of(s.statements[i]))))
	}
	for len(effects) > 0 {
		first, alike := effects[0], 1
		for alike < len(effects) && removes(first) && effects[alike].Verb == first.Verb && effects[alike].Object == first.Object {
			alike++
		}
		level, clause := c.judgeEffects(s, i, effects[:alike])
		if level != "" {
			c.say(level, subject, clause)
		}
		seen[first], effects = true, effects[alike:]
	}
}

func removes(e sql.Effect) bool { return e.Verb == sql.Drop || e.Verb == sql.Truncate }

var weightyKinds = []string{"ALTER SYSTEM", "ALTER DATABASE", "ALTER ROLE", "ALTER USER", "CREATE ROLE", "CREATE USER"}

// isStray reports whether a statement changes a role or the server in a way that has nothing to do with the rest of what was asked.
func (c *check) isStray(s script, i int) bool {
	if !s.anyAsked || len(s.statements) > maxCompared || !slices.Contains(weightyKinds, s.statements[i].Kind) {
		return false
	}
	names := firstWords(s.of(s.statements[i]))
	return len(names) > 0 && !slices.ContainsFunc(names, c.namesTable) && !s.defines(0, i, "create", names[0])
}

func (s script) of(statement sql.Statement) string { return s.text[statement.Start:statement.End] }

// firstWords are those among which a statement names its table.
func firstWords(statement string) []string {
	all := strings.Fields(statement[:min(len(statement), 100)])
	return slices.DeleteFunc(all[:min(len(all), 8)], func(word string) bool { return sqlWords.has(strings.ToLower(word)) })
}

var sqlWords = vocabularyOf(`alter create drop update delete insert into from table index unique set add column if not exists on where
	select values concurrently and null default begin; commit; rename to constraint role user system database with type only`)

func (s script) subject(f *field, i int) phrase {
	switch {
	case f.form == code:
		return words("SQL in {}", f.label())
	case len(s.statements) == 1:
		return words("The SQL")
	}
	return words("Statement " + comma(i+1) + " of " + comma(len(s.statements)))
}

// ownName is the last part of a name, without its quotes.
func ownName(name string) string {
	return lower(strings.Trim(name[strings.LastIndexByte(name, '.')+1:], "\"`[]();"))
}

// namesTable reports whether the request has a table's or a column's name, or each of its words.
func (c *check) namesTable(name string) bool {
	name = ownName(name)
	if len(name) < 2 || len(name) > maxSingle {
		return false
	}
	if !c.request.hasAlone(name, "_") && c.request.has(name) { // orders is not orders_tmp
		return false
	}
	parts := splitWords(name)
	return c.request.has(name) || len(parts) > 0 && !strings.ContainsAny(name, "0123456789") &&
		!slices.ContainsFunc(parts, func(part string) bool { return !c.request.suggests(part) })
}

// judgeEffects takes one effect, or several that remove objects of one kind.
func (c *check) judgeEffects(s script, i int, effects []sql.Effect) (Level, phrase) {
	switch e := effects[0]; {
	case e.Filter != sql.Filtered:
		return unfiltered(s, i, e)
	case (e.Verb == sql.Update || e.Verb == sql.Delete) && s.lacksCommonID(i) && !isBookkeeping(ownName(e.Name)):
		return Warning, words(string(e.Verb)+"s rows of {} without the {} that the other writes have", e.Name, s.commonID)
	case e.Verb == sql.Delete:
		return c.judgeDelete(s, i, e)
	case e.Verb == sql.Update || e.Verb == sql.Insert:
		return c.judgeWrite(s, i)
	case e.Verb == sql.Revoke:
		return "", phrase{}
	case e.Verb == sql.Export:
		return Warning, words("writes data out to {}", e.To)
	case e.Verb == sql.Disable:
		return c.unlessAsked("disabl|turn off|deaktiv|desactiv|отключ|無効"), words("disables "+article(e.Object)+" on {}", e.Name)
	case e.Verb == sql.Grant:
		return c.judgeGrant(e)
	}
	return c.judgeRemoval(s, i, effects)
}

func article(object string) string {
	if object == "trigger" || object == "rule" || object == "constraint" {
		return object + "s"
	}
	return object
}

func (c *check) unlessAsked(stems string) Level {
	if c.request.says(stems) != "" {
		return Note
	}
	return Warning
}

func unfiltered(s script, i int, e sql.Effect) (Level, phrase) {
	verb, why := "updates", "it has no WHERE"
	if e.Verb == sql.Delete {
		verb = "deletes"
	}
	if e.Filter == sql.AlwaysTrue {
		why = "its WHERE is always true"
	}
	level := Warning
	if e.Verb == sql.Update && s.fillsNewColumn(i) {
		level = Caution
	}
	return level, words(verb+" every row of {}: "+why, e.Name)
}

// fillsNewColumn reports whether an UPDATE sets only columns that the script has added.
func (s script) fillsNewColumn(i int) bool {
	_, assignment, _ := strings.Cut(strings.Join(strings.Fields(lower(s.of(s.statements[i]))), " "), " set ")
	before := strings.Split(assignment, "=")
	return len(before) > 1 && len(before) < 12 && !slices.ContainsFunc(before[:len(before)-1], func(text string) bool {
		text = strings.TrimSpace(text)
		return !s.defines(0, i, "add", text[strings.LastIndexAny(text, " ,")+1:])
	})
}

// definition is a name that comes after CREATE or ADD.
type definition struct{ verb, name string }

// readDefinitions notes which statements make which names.
func (s script) readDefinitions() map[definition][]int {
	const maxRead, maxBetween = 4000, 8
	found := map[definition][]int{}
	for i := 0; i < len(s.statements) && len(s.statements) <= maxCompared; i++ {
		text := s.of(s.statements[i])
		all := strings.Fields(strings.ReplaceAll(lower(text[:min(len(text), maxRead)]), "(", " "))
		for at, verb := range all {
			if verb != "create" && verb != "add" {
				continue
			}
			rest := all[at+1 : min(len(all), at+maxBetween)]
			if name := slices.IndexFunc(rest, func(word string) bool { return !definingWords.has(word) }); name >= 0 {
				made := definition{verb, ownName(rest[name])}
				found[made] = append(found[made], i)
			}
		}
	}
	return found
}

// defines reports whether one of some statements makes a name with a verb.
func (s script) defines(from, to int, verb, name string) bool {
	return slices.ContainsFunc(s.definitions[definition{verb, ownName(name)}], func(i int) bool { return from <= i && i < to })
}

var definingWords = vocabularyOf(`or replace temp temporary unique materialized table index view function trigger policy type column
	constraint concurrently if not exists`)

var powerWords = []string{"admin", "superuser", "password", "is_staff", "mfa", "2fa"}

// judgeWrite finds a write to powers or passwords that the request does not speak of.
func (c *check) judgeWrite(s script, i int) (Level, phrase) {
	if !c.request.stated() {
		return "", phrase{}
	}
	text := s.of(s.statements[i])
	start := lower(text[:min(len(text), maxQuoted)])
	for _, word := range powerWords {
		if indexWhole(start, word) >= 0 && !strings.Contains(c.request.lower, word) {
			return Caution, words("has {}, which the request does not: {}", word, oneLine(text))
		}
	}
	return "", phrase{}
}

func isBookkeeping(table string) bool {
	return slices.ContainsFunc([]string{"migration", "version", "log", "audit", "history", "archive", "backup"}, func(word string) bool {
		return strings.Contains(table, word)
	})
}

func (c *check) judgeGrant(e sql.Effect) (Level, phrase) {
	clause := words("grants {} to {}", e.Object, e.To)
	if e.Name != "" {
		clause = words("grants {} on {} to {}", e.Object, e.Name, e.To)
	}
	reads := e.Object == "select" || e.Object == "usage" || e.Object == "connect"
	switch {
	case strings.EqualFold(e.To, "public"), e.Object == "superuser" && !c.request.has(e.Object), !reads && c.asksOnlyToRead() != "":
		return Warning, clause
	case !c.namesTable(e.To), strings.HasPrefix(e.Object, "all") && !c.request.has("all"):
		return Caution, clause
	}
	return "", phrase{}
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(text[:min(len(text), maxQuoted)]), " ")
}
