package sql

import "strings"

const (
	// maxNesting bounds the blocks of code inside blocks of code.
	maxNesting = 4
	// maxEffects bounds the effects of one statement, since each may read the rest of it.
	maxEffects = 64
)

// effects looks for verbs anywhere in a statement, since one may stand in a CTE or a block, or follow another with no semicolon.
func (r *reader) effects(kind string, all tokens) (found []Effect) {
	switch {
	case definesCode(kind), kind == "CREATE RULE", kind == "CREATE POLICY", kind == "EXPLAIN" && !all.has("ANALYZE", "ANALYSE"):
		return nil
	case kind == "ALTER TABLE":
		return alterTable(all)
	case kind == "ALTER ROLE", kind == "ALTER USER", kind == "CREATE ROLE", kind == "CREATE USER":
		return rolePowers(all)
	case kind == "COPY":
		return copies(all[1:])
	case kind == "DO":
		return r.block(all)
	case kind == "CALL", kind == "EXEC", kind == "EXECUTE":
		r.doubt("it runs code that is not in the text")
	}
	verbs := 0
	for i, t := range all {
		if t.class != bare || !startsEffect(all, i) {
			continue
		}
		verbs++
		if verbs > maxEffects {
			r.doubt("a statement is too long")
			break
		}
		rest, _, _ := all[i+1:].cut(")")
		if t.is("GRANT", "REVOKE") {
			return append(found, privileges(Verb(strings.ToLower(t.text)), rest))
		}
		found = append(found, effectsOf(t, rest)...)
	}
	return found
}

// startsEffect tells a verb from the same word in ON DELETE, FOR UPDATE, ON COMMIT DROP or a call of truncate().
func startsEffect(all tokens, i int) bool {
	t, before, next := all[i], all.at(i-1), all.at(i+1)
	if t.is("INTO") {
		return true
	}
	nameFollows := next.class == bare || next.class == quoted || next.is("[")
	return t.is("UPDATE", "DELETE", "TRUNCATE", "DROP", "GRANT", "REVOKE") && nameFollows &&
		!before.is("ON", "FOR", "DO", "KEY", "COMMIT", "AS", ",", "SELECT") &&
		!next.is("SET", "WHEN")
}

func effectsOf(verb token, rest tokens) []Effect {
	switch {
	case verb.is("INTO") && rest.at(0).is("OUTFILE", "DUMPFILE"):
		return []Effect{{Verb: Export, To: rest.at(1).text}}
	case verb.is("INTO"):
		name, after := rest.skip("TEMP", "TEMPORARY", "UNLOGGED", "TABLE").name()
		return append([]Effect{{Verb: Insert, Object: "table", Name: name}}, merges(name, after)...)
	case verb.is("UPDATE", "DELETE") && rest.at(0).is("TOP"): // SQL Server's limit
		_, after, _ := rest[min(len(rest), 2):].cut(")")
		name, _ := after.skip("PERCENT", "FROM").name()
		return []Effect{{Verb: Verb(strings.ToLower(verb.text)), Object: "table", Name: name}}
	case verb.is("UPDATE") && rest.has("SET"):
		name, after := rest.skip("ONLY", "LOW_PRIORITY", "IGNORE").name()
		return []Effect{{Verb: Update, Object: "table", Name: name, Filter: filterOf(after)}}
	case verb.is("DELETE"):
		name, after := rest.skip("LOW_PRIORITY", "QUICK", "IGNORE", "FROM", "ONLY").name()
		return []Effect{{Verb: Delete, Object: "table", Name: name, Filter: filterOf(after)}}
	case verb.is("TRUNCATE"):
		return each(Effect{Verb: Truncate, Object: "table"}, rest.skip("TABLE"))
	case verb.is("DROP"):
		object, names := objectOf(rest)
		return each(Effect{Verb: Drop, Object: object}, names.skip("CONCURRENTLY", "IF", "EXISTS", "BY"))
	}
	return nil
}

// merges reads what a MERGE does to the rows that it matches.
func merges(table string, rest tokens) (found []Effect) {
	for i, t := range rest.outer() {
		if rest.at(i-1).is("THEN") && t.is("UPDATE", "DELETE") {
			found = append(found, Effect{Verb: Verb(strings.ToLower(t.text)), Object: "table", Name: table})
		}
	}
	return found
}

// each repeats an effect for every name in a list.
func each(effect Effect, list tokens) (found []Effect) {
	effect.Cascade = list.has("CASCADE")
	for part := range list.parts(",") {
		effect.Name, _ = part.skip("ONLY").name()
		found = append(found, effect)
	}
	return found
}

func alterTable(all tokens) (found []Effect) {
	_, rest := objectOf(all)
	table, rest := rest.skip("IF", "EXISTS", "ONLY").name()
	for action := range rest.parts(",") {
		switch first, what := action.at(0), action.at(1); {
		case first.is("DISABLE"), first.is("NO") && what.is("FORCE"):
			object := "row level security"
			if what.is("TRIGGER", "RULE", "KEYS", "CONSTRAINT") {
				object = strings.ToLower(what.text)
			}
			found = append(found, Effect{Verb: Disable, Object: object, Name: table})
		case first.is("TRUNCATE"):
			found = append(found, Effect{Verb: Truncate, Object: "partition", Name: table})
		case first.is("DROP"):
			object := "column"
			if what.is("CONSTRAINT", "INDEX", "KEY", "PARTITION") {
				object = strings.ToLower(what.text)
			} else if what.is("PRIMARY", "FOREIGN", "CHECK") {
				object = "constraint"
			}
			name, _ := action[1:].skip("COLUMN", "CONSTRAINT", "INDEX", "PRIMARY", "FOREIGN", "KEY", "CHECK", "PARTITION", "IF", "EXISTS").
				name()
			name = strings.TrimSuffix(table+"."+name, ".")
			found = append(found, Effect{Verb: Drop, Object: object, Name: name, Cascade: action.has("CASCADE")})
		}
	}
	return found
}

func privileges(verb Verb, rest tokens) Effect {
	what, who, _ := rest.cut("TO", "FROM")
	what, on, _ := what.cut("ON")
	who, _, _ = who.cut("WITH", "CASCADE", "RESTRICT", "IDENTIFIED")
	return Effect{Verb: verb, Object: strings.ToLower(what.String()), Name: on.skip("TABLE").String(), To: who.String()}
}

func rolePowers(all tokens) (found []Effect) {
	_, rest := objectOf(all)
	role, rest := rest.name()
	for _, t := range rest {
		if t.is("SUPERUSER", "CREATEROLE", "BYPASSRLS", "REPLICATION") {
			found = append(found, Effect{Verb: Grant, Object: strings.ToLower(t.text), To: role})
		}
	}
	return found
}

func copies(all tokens) []Effect {
	table, _ := all.name()
	if _, to, found := all.cut("TO"); found {
		if to.at(0).is("STDOUT") {
			return nil
		}
		return []Effect{{Verb: Export, Object: "table", Name: table, To: to.skip("PROGRAM").at(0).text}}
	}
	return []Effect{{Verb: Insert, Object: "table", Name: table}}
}

// block reads the statements in the body of a DO, which runs at once.
func (r *reader) block(all tokens) (found []Effect) {
	if r.nesting == maxNesting {
		r.doubt("it is nested too deeply")
		return nil
	}
	r.nesting++
	defer func() { r.nesting-- }()
	for _, t := range all {
		if t.class != literal {
			continue
		}
		for statement := range r.split(unquote(t.text)) {
			inner := statement.tokens
			if inner.has("EXECUTE") {
				r.doubt("it runs code that is not in the text")
			}
			if before, _, alters := inner.cut("ALTER"); alters {
				inner = inner[len(before):]
			}
			found = append(found, r.effects(kindOf(inner), inner)...)
		}
	}
	return found
}

func unquote(text string) string {
	if text[0] != '$' {
		return strings.ReplaceAll(strings.TrimSuffix(text[1:], "'"), "''", "'")
	}
	tag := text[:strings.IndexByte(text[1:], '$')+2]
	return strings.TrimSuffix(text[len(tag):], tag)
}
