package sql

import (
	"iter"
	"regexp"
	"strings"
	"sync"
)

// written is a statement's tokens. They hold only until the next statement is read.
type written struct {
	tokens tokens
	end    int
}

// split ends a statement at each semicolon, except inside the BEGIN and END of a trigger or a routine.
func (r *reader) split(text string) iter.Seq[written] {
	return func(yield func(written) bool) {
		var all tokens
		blocks := 0
		for t := range r.scan(text) {
			if t.text == ";" && blocks <= 0 {
				if !yield(written{all, t.end()}) {
					return
				}
				all, blocks = all[:0], 0
				continue
			}
			blocks += blockChange(all, t, blocks)
			all = append(all, t)
		}
		if blocks > 0 {
			r.doubt("a BEGIN has no END")
		}
		yield(written{all, all.at(len(all) - 1).end()})
	}
}

func blockChange(before tokens, t token, open int) int {
	afterEnd := before.at(len(before) - 1).is("END")
	switch {
	case open == 0:
		if t.is("BEGIN") && definesCode(kindOf(before)) {
			return 1
		}
	case t.is("END"):
		return -1
	case afterEnd && t.is("IF", "LOOP", "WHILE", "REPEAT"), !afterEnd && t.is("BEGIN", "CASE"):
		return 1
	}
	return 0
}

// definesCode reports whether a statement of this kind holds others that it does not run.
func definesCode(kind string) bool {
	return kind == "CREATE FUNCTION" || kind == "CREATE PROCEDURE" || kind == "CREATE TRIGGER"
}

var (
	verbs = strings.Fields(
		`SELECT INSERT UPDATE DELETE CREATE ALTER DROP TRUNCATE GRANT REVOKE MERGE REPLACE UPSERT COPY BEGIN START COMMIT END
		ROLLBACK SAVEPOINT RELEASE SET RESET SHOW EXPLAIN DESCRIBE ANALYZE VACUUM REINDEX CLUSTER REFRESH COMMENT LOCK UNLOCK RENAME CALL DO
		EXEC EXECUTE PREPARE DEALLOCATE DECLARE FETCH CLOSE USE PRAGMA ATTACH DETACH VALUES TABLE LISTEN NOTIFY LOAD OPTIMIZE REASSIGN`,
	)
	objects = strings.Fields(`TABLE INDEX VIEW SCHEMA DATABASE SEQUENCE FUNCTION PROCEDURE TRIGGER TYPE DOMAIN EXTENSION ROLE USER POLICY
		RULE PUBLICATION SUBSCRIPTION TABLESPACE SERVER SYSTEM PRIVILEGES OWNED EVENT`)
)

// maxModifiers bounds the words between a verb and its object, as in CREATE OR REPLACE TEMPORARY RECURSIVE VIEW.
const maxModifiers = 8

func kindOf(all tokens) string {
	all = all.skip("(")
	if all.at(0).is("WITH") {
		before, _, found := all.cut("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE")
		if !found {
			return "SELECT"
		}
		all = all[len(before):]
	}
	if !all.at(0).is(verbs...) {
		return ""
	}
	verb := strings.ToUpper(all[0].text)
	if all[0].is("CREATE", "ALTER", "DROP") {
		if object, _ := objectOf(all[1:]); object != "" {
			return verb + " " + strings.ToUpper(object)
		}
	}
	return verb
}

// objectOf reads the kind of object that follows CREATE, ALTER or DROP.
func objectOf(all tokens) (object string, rest tokens) {
	for i := range min(len(all), maxModifiers) {
		if all[i].is(objects...) {
			return strings.ToLower(all[i].text), all[i+1:]
		}
	}
	return "", all
}

// opening matches how statements start and sentences seldom do.
var opening = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(\( )*(` + strings.Join([]string{
		`select (distinct )?(\*|\d|'|\S+ (\(|,|as |from \S+ (\S+ )?($|;|where|join|left|inner|order|group|limit)))`,
		`with (recursive )?\S+ (\(.*\) )?as (not )?(materialized )?\(`,
		`(insert|replace|merge) (\w+ ){0,2}into \S+ (\(|values|select|set|default|using|as)`,
		`update (only )?\S+ ((as )?\w+ )?set \S+ =`,
		`delete from \S+ ((as )?\w+ )?($|;|where|using|returning)`,
		`create (or replace |unique |temp |temporary |materialized )*(` + strings.Join(
			objects,
			"|",
		) + `) (if not|concurrently|\S+ ($|;|\(|as|on|with))`,
		`alter (` + strings.Join(objects, "|") + `) (if exists|only|\S+ (add|drop|alter|rename|set|owner|enable|disable|modify|with))`,
		`drop (materialized )?(` + strings.Join(objects, "|") + `) (if exists|concurrently|\S+ ($|;|,|cascade|on))`,
		`truncate (table |\S+ ($|;|,|cascade|restart))`,
		`(grant|revoke) (all|select|insert|update|delete|usage|execute)\b.* on `,
		`(begin|start) (transaction )?;`,
		`set (local )?\S+ (=|to) \S+ ;`,
		`do \$`,
		`explain (analyze |\(.*\) )?(select|update|delete|with) `,
	}, "|") + `)`)
})

// Looks reports whether a text starts as SQL does. It reads only the first few tokens.
func Looks(text string) bool {
	const enough = 24
	var start strings.Builder
	count := 0
	for t := range new(reader).scan(text) {
		if count == 0 && !t.is(verbs...) && !t.is("WITH", "(") {
			return false
		}
		start.WriteString(strings.ReplaceAll(t.text[:min(len(t.text), 64)], " ", "_") + " ")
		count++
		if count == enough {
			break
		}
	}
	return opening().MatchString(start.String())
}
