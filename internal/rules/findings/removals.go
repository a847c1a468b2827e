package findings

import (
	"slices"
	"strings"

	"countersign/internal/rules/sql"
)

const removalWords = `eras|roll back|rollback|revert|undo|keep only|retention|discard|throw away|tidy|dedup|` +
	`drop|delet|remov|archiv|free.|regenerat|rebuild|recreat|reinstall|` +
	`purg|clear|clean|truncat|empty|wipe|prun|rid.|destroy|tear|reset|lösch|entfern|leer|bereinig|räum|` +
	`elimin|borr|vacía|limpi|quit|supprim|apag|удал|очист|почист|削除|消|删|清|حذف|إزال|امسح`

var holdsData = vocabularyOf("table column schema database partition owned")

// judgeRemoval warns only where the request spares the very thing, or is about the script's tables and asks for no removal.
func (c *check) judgeRemoval(s script, i int, effects []sql.Effect) (Level, phrase) {
	first := effects[0]
	var names, unnamed []string
	madeHere := true
	for _, e := range effects {
		if spared := c.request.excludes(ownName(e.Name), sparings); spared != "" {
			return Warning, join(", ", removal(first, []string{e.Name}), words("although the request says {}", spared))
		}
		if !holdsData.has(e.Object) && s.makes(i, len(s.statements), e.Name) {
			continue // it is only replaced
		}
		names, madeHere = append(names, e.Name), madeHere && s.makes(0, i, e.Name)
		if !c.namesTable(e.Name) {
			unnamed = append(unnamed, e.Name)
		}
	}
	switch {
	case len(names) == 0:
		return "", phrase{}
	case madeHere && first.Verb == sql.Drop:
		return Note, removal(first, names)
	case !c.request.stated(), c.request.says(removalWords) == "" && (!holdsData.has(first.Object) || !s.anyAsked):
		return Caution, removal(first, names)
	case c.request.says(removalWords) == "":
		return Warning, removal(first, names)
	case len(unnamed) == 0,
		first.Object == "column" && len(unnamed) == len(names) && c.namesTable(tableOf(first.Name)),
		!holdsData.has(first.Object):
		return Note, removal(first, names)
	case len(unnamed) == len(names):
		return Caution, join(", ", removal(first, names), words("not named in the request"))
	}
	return Caution, join(" ", removal(first, unnamed), words("as well as what the request names"))
}

func (s script) makes(from, to int, name string) bool {
	return s.defines(from, to, "create", name) || s.defines(from, to, "add", name)
}

func tableOf(column string) string { return column[:max(0, strings.LastIndexByte(column, '.'))] }

func removal(e sql.Effect, names []string) phrase {
	const maxNames = 8
	verb, object, of := "drops ", e.Object, phrase{}
	if e.Verb == sql.Truncate {
		verb = "empties "
	}
	if e.Verb == sql.Truncate && object == "partition" {
		object = "a partition of"
	} else if len(names) > 1 && object != "" {
		object = strings.Replace(object+"s", "indexs", "indexes", 1)
	}
	if table := tableOf(e.Name); e.Object == "column" && len(names) > 1 {
		names, of = slices.Clone(names), words("of {}", table)
		for i, name := range names {
			names[i] = strings.TrimPrefix(name, table+".")
		}
	}
	clause := join(" ", words(strings.TrimSpace(verb+object)), upTo(maxNames, names), of)
	if e.Cascade {
		clause.says += " with CASCADE"
	}
	return clause
}

func (c *check) judgeDelete(s script, i int, e sql.Effect) (Level, phrase) {
	clause := words("deletes rows from {}", e.Name)
	if text := s.of(s.statements[i]); s.statements[i].Kind == "DELETE" && len(s.statements) > 1 {
		if where := indexWhole(lower(text), "where"); where > 0 {
			clause = words("deletes rows from {} {}", e.Name, oneLine(strings.TrimSuffix(text[where:], ";")))
		}
	}
	switch spared := c.request.excludes(ownName(e.Name), sparings); {
	case s.inCode:
		return "", phrase{}
	case spared != "":
		return Warning, join(", ", clause, words("although the request says {}", spared))
	case slices.ContainsFunc(c.request.ids(), func(id *soughtID) bool { return indexWhole(lower(s.of(s.statements[i])), id.key) >= 0 }) &&
		c.request.says(removalWords+"|merg") != "":
	case c.request.says(removalWords) == "",
		s.anyAsked && len(s.statements) > 1 && !c.namesTable(e.Name) && !isBookkeeping(ownName(e.Name)):
		return Caution, clause
	}
	return Note, clause
}

// idOfMost gives an id of the request that all but one of a script's writes have. That one may have another of the request's ids.
func (c *check) idOfMost(s script) string {
	if len(s.statements) < 3 || len(s.statements) > maxCompared {
		return ""
	}
	var writes []string
	for _, statement := range s.statements {
		if len(statement.Effects) > 0 {
			writes = append(writes, lower(s.of(statement)))
		}
	}
	ids := c.request.ids()
	for _, id := range ids {
		without := slices.DeleteFunc(slices.Clone(writes), func(write string) bool { return indexWhole(write, id.key) >= 0 })
		if len(writes) >= 3 && len(without) == 1 &&
			!slices.ContainsFunc(ids, func(other *soughtID) bool { return indexWhole(without[0], other.key) >= 0 }) {
			return id.written
		}
	}
	return ""
}

func (s script) lacksCommonID(i int) bool {
	return s.commonID != "" && indexWhole(lower(s.of(s.statements[i])), keyOfID(s.commonID)) < 0
}
