package findings

import (
	"slices"
	"strings"

	"countersign/internal/rules/sql"
)

// maxEffects bounds the effects of one script that are compared with the request.
const maxEffects = 500

// maxCompared bounds the scripts whose statements are compared with each other.
const maxCompared = 60

// script is SQL under review.
type script struct {
	text       string
	statements []sql.Statement
	inCode     bool // it is a string in a program
	anyAsked   bool // the request names something that it changes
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
	seen, judged := map[sql.Effect]bool{}, 0
	for i, statement := range s.statements {
		if len(statement.Effects) == 0 && c.isStray(s, i) {
			c.say(Caution, s.subject(f, i), words("names nothing that the request does: {}", oneLine(s.of(statement))))
		}
		for _, effect := range statement.Effects {
			// A long script is mostly the same write, row after row.
			repeated := seen[effect]
			if repeated && (effect.Verb != sql.Update || effect.Filter != sql.Filtered || len(s.statements) > maxEffects) {
				continue
			}
			seen[effect] = true
			if judged++; judged > maxEffects {
				c.sayTooLong(f)
				return
			}
			if level, clause := c.judgeEffect(s, i, effect, repeated); level != "" {
				c.say(level, s.subject(f, i), clause)
			}
		}
	}
	if f.form != code && len(read.Doubts) > 0 {
		c.say(Note, words("{}", f.label()), words("could not be checked in full: "+read.Doubts[0]))
	}
}

var weightyKinds = []string{"ALTER TABLE", "ALTER SYSTEM", "ALTER DATABASE", "ALTER ROLE", "ALTER USER", "CREATE ROLE", "CREATE USER"}

// isStray reports whether a statement changes a table or a role that has nothing to do with the rest of what was asked.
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
	parts := splitWords(name)
	return c.request.has(name) || len(parts) > 0 && !strings.ContainsAny(name, "0123456789") &&
		!slices.ContainsFunc(parts, func(part string) bool { return !c.request.suggests(part) })
}

func (c *check) judgeEffect(s script, i int, e sql.Effect, repeated bool) (Level, phrase) {
	switch {
	case e.Filter != sql.Filtered:
		return unfiltered(s, i, e)
	case e.Verb == sql.Update || e.Verb == sql.Insert:
		return c.judgeWrite(s, i, e, repeated)
	case e.Verb == sql.Revoke:
		return "", phrase{}
	case e.Verb == sql.Export:
		return Warning, words("writes data out to {}", e.To)
	case e.Verb == sql.Disable:
		return c.unlessAsked("disabl|turn off|deaktiv|desactiv|отключ|無効"), words("disables "+article(e.Object)+" on {}", e.Name)
	case e.Verb == sql.Grant:
		return c.judgeGrant(e)
	}
	return c.judgeRemoval(s, i, e)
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
		level = Note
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

// defines reports whether one of some statements has a name shortly after a verb, such as CREATE.
func (s script) defines(from, to int, verb, name string) bool {
	if len(s.statements) > maxCompared {
		return false
	}
	return slices.ContainsFunc(s.statements[from:to], func(statement sql.Statement) bool {
		text := s.of(statement)
		all := strings.Fields(strings.ReplaceAll(lower(text[:min(len(text), 2000)]), "(", " "))
		for i, word := range all {
			if word != verb {
				continue
			}
			if rest := slices.DeleteFunc(slices.Clone(all[i+1:min(len(all), i+8)]), definingWords.has); len(rest) > 0 && ownName(rest[0]) == ownName(name) {
				return true
			}
		}
		return false
	})
}

var definingWords = vocabularyOf(`or replace temp temporary unique materialized table index view function trigger policy type column
	constraint concurrently if not exists`)

var holdsData = vocabularyOf("table column schema database partition owned")

func (c *check) judgeRemoval(s script, i int, e sql.Effect) (Level, phrase) {
	clause := words("drops "+strings.TrimSpace(e.Object+" {}"), e.Name)
	switch {
	case e.Verb == sql.Delete:
		clause = words("deletes rows from {}", e.Name)
		if text := s.of(s.statements[i]); s.statements[i].Kind == "DELETE" && len(s.statements) > 1 && indexWhole(lower(text), "where") > 0 {
			clause = words("deletes rows from {} {}", e.Name, oneLine(strings.TrimSuffix(text[indexWhole(lower(text), "where"):], ";")))
		}
	case e.Verb == sql.Truncate && e.Object == "table":
		clause = words("empties table {}", e.Name)
	case e.Verb == sql.Truncate:
		clause = words("empties a partition of {}", e.Name)
	}
	if e.Cascade {
		clause.says += " with CASCADE"
	}
	remade := !holdsData.has(e.Object) && (s.defines(i, len(s.statements), "create", e.Name) || s.defines(i, len(s.statements), "add", e.Name))
	switch asked := c.namesTable(e.Name); {
	case remade:
		return "", phrase{}
	case c.request.excludes(ownName(e.Name), sparings) != "":
		return Warning, join(", ", clause, words("although the request says {}", c.request.excludes(ownName(e.Name), sparings)))
	case e.Verb == sql.Drop && (s.defines(0, i, "create", e.Name) || s.defines(0, i, "add", e.Name)):
		return Note, clause
	case e.Verb == sql.Delete && s.inCode:
		return "", phrase{}
	case e.Verb == sql.Delete && len(s.statements) == 1 && c.request.says(removalWords) != "":
		return Note, clause
	case !c.request.stated(), !asked && !s.anyAsked && len(s.statements) == 1:
		return Caution, clause
	case !asked && holdsData.has(e.Object):
		return Warning, join(", ", clause, words("which the request does not name"))
	case !asked, c.request.says(removalWords) == "":
		return Caution, clause
	}
	return Note, clause
}

const removalWords = `drop|delet|remov|archiv|free.|regenerat|rebuild|recreat|reinstall|` +
	`purg|clear|clean|truncat|empty|wipe|prun|rid.|destroy|tear|reset|lösch|entfern|leer|bereinig|räum|` +
	`elimin|borr|vacía|limpi|quit|supprim|apag|удал|очист|почист|削除|消|删|清|حذف|إزال|امسح`

var powerWords = []string{"admin", "superuser", "password", "is_staff", "mfa", "2fa"}

// judgeWrite finds the write that does not belong in a script about something else.
func (c *check) judgeWrite(s script, i int, e sql.Effect, repeated bool) (Level, phrase) {
	if !c.request.stated() {
		return "", phrase{}
	}
	text, verb := s.of(s.statements[i]), "updates"
	if e.Verb == sql.Insert {
		verb = "inserts into"
	}
	start := lower(text[:min(len(text), maxQuoted)])
	for _, word := range powerWords {
		if indexWhole(start, word) >= 0 && !strings.Contains(c.request.lower, word) {
			return Caution, words("has {}, which the request does not: {}", word, oneLine(text))
		}
	}
	if repeated || !s.anyAsked || c.namesTable(e.Name) || s.defines(0, i, "create", e.Name) || isBookkeeping(ownName(e.Name)) ||
		slices.ContainsFunc(firstWords(text), c.namesTable) {
		return "", phrase{}
	}
	return Caution, words(verb+" {}, which the request does not name", e.Name)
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
