package sql

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") } // a flag on the command line still wins

func summary(script Script) string {
	var lines []string
	for _, statement := range script.Statements {
		line := statement.Kind
		for _, e := range statement.Effects {
			filter := map[Filter]string{NoWhere: "all", AlwaysTrue: "always"}[e.Filter]
			cascade := map[bool]string{true: "cascade"}[e.Cascade]
			line += " [" + strings.Join(strings.Fields(fmt.Sprintln(e.Verb, e.Object, e.Name, e.To, filter, cascade)), " ") + "]"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func TestStatementsAndTheirEffects(t *testing.T) {
	for _, c := range [][2]string{
		{"select 'a;drop table x' -- ; drop table y\n; ; SELECT $a$;$a$, E'\\\\';", "SELECT; SELECT"},
		{"\ufeffBEGIN;\r\ncreate unique index i on t (a);\r\nCOMMIT", "BEGIN; CREATE INDEX; COMMIT"},
		{"DROP TABLE IF EXISTS a, public.\"B c\" CASCADE", `DROP TABLE [drop table a cascade] [drop table public."B c" cascade]`},
		{"drop/**/table`a;b`.`c`", "DROP TABLE [drop table `a;b`.`c`]"},
		{`DROP TABLE"a"; DROP TABLE [dbo].[b]`, `DROP TABLE [drop table "a"]; DROP TABLE [drop table [dbo].[b]]`},
		{"SELECT 1 DROP TABLE a", "SELECT [drop table a]"},
		{"SELECT 1 =--'\n1; DROP TABLE a; --'", "SELECT; DROP TABLE [drop table a]"},
		{"-- note\rTRUNCATE a, b", "TRUNCATE [truncate table a] [truncate table b]"},
		{"ALTER TABLE t ADD a numeric(1,2), DROP b, ALTER c DROP NOT NULL, DROP CONSTRAINT k",
			"ALTER TABLE [drop column t.b] [drop constraint t.k]"},
		{"ALTER TABLE t DISABLE ROW LEVEL SECURITY", "ALTER TABLE [disable row level security t]"},
		{"DELETE TOP (10) FROM t", "DELETE [delete table t]"},
		{"DELETE FROM t WHERE id = 1", "DELETE [delete table t]"},
		{"DELETE FROM t -- WHERE id = 1", "DELETE [delete table t all]"},
		{"UPDATE t SET a = (SELECT b FROM u WHERE c)", "UPDATE [update table t all]"},
		{"UPDATE t JOIN u ON t.a = u.a SET b = 1", "UPDATE [update table t]"},
		{"UPDATE t SET a = 1 WHERE 1=1", "UPDATE [update table t always]"},
		{"UPDATE t SET a = 1 WHERE 1=1 AND id = 2", "UPDATE [update table t]"},
		{"DELETE FROM t WHERE id = 2 OR ('a' = 'a' AND true) RETURNING id", "DELETE [delete table t always]"},
		{"DELETE FROM t WHERE id = id", "DELETE [delete table t always]"},
		{"DELETE FROM t WHERE a BETWEEN 0 AND 1", "DELETE [delete table t]"},
		{"WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone WHERE a", "SELECT [delete table t all]"},
		{"WITH x AS (SELECT 1) UPDATE t SET a = 1 WHERE b IN (TABLE x)", "UPDATE [update table t]"},
		{"SELECT * INTO u FROM t FOR UPDATE SKIP LOCKED", "SELECT [insert table u]"},
		{"INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET a = 2", "INSERT [insert table t]"},
		{"MERGE INTO t USING u ON a WHEN MATCHED THEN DELETE", "MERGE [insert table t] [delete table t]"},
		{"CREATE TABLE t (a int REFERENCES u ON DELETE CASCADE ON UPDATE SET NULL) ON COMMIT DROP", "CREATE TABLE"},
		{"CREATE TRIGGER g AFTER DELETE ON t BEGIN DELETE FROM u; END; SELECT truncate(1.5, 0)", "CREATE TRIGGER; SELECT"},
		{"DO $$ BEGIN IF a THEN ALTER TABLE t DROP c; END IF; DELETE FROM u; END $$", "DO [drop column t.c] [delete table u all]"},
		{"EXPLAIN DELETE FROM t; EXPLAIN ANALYZE DELETE FROM t", "EXPLAIN; EXPLAIN [delete table t all]"},
		{"GRANT SELECT, DELETE ON t TO PUBLIC; REVOKE DELETE ON t FROM a", "GRANT [grant select, delete t PUBLIC]; REVOKE [revoke delete t a]"},
		{"ALTER ROLE app WITH SUPERUSER", "ALTER ROLE [grant superuser app]"},
		{"COPY t TO PROGRAM 'curl'; COPY t TO STDOUT", "COPY [export table t 'curl']; COPY"},
	} {
		script := Read(c[0])
		assert.Equal(t, c[1], summary(script), c[0])
		assert.Empty(t, script.Doubts, c[0])
	}
}

func TestWhatCannotBeReadIsADoubt(t *testing.T) {
	for _, c := range [][3]string{
		{"/* /* */ ' */ DROP TABLE a; --'", "DROP TABLE [drop table a]", "comment inside a comment"},
		{`SELECT 'it\'s'; DROP TABLE a`, "SELECT; DROP TABLE [drop table a]", "backslash"},
		{"SELECT 1\x00; DROP TABLE a", "SELECT; DROP TABLE [drop table a]", "NUL"},
		{"SELECT 1 /*! ; DROP TABLE a */", "SELECT", "MySQL runs"},
		{"SELECT 'a; DROP TABLE a", "SELECT", "never closed"},
		{"CALL purge()", "CALL", "not in the text"},
		{"hello", "", "no known verb"},
	} {
		script := Read(c[0])
		assert.Equal(t, c[1], summary(script), c[0])
		assert.Contains(t, strings.Join(script.Doubts, "\n"), c[2], c[0])
	}
}

func TestSQLIsToldFromProse(t *testing.T) {
	for _, text := range []string{"-- 42\nselect * from t", "SELECT a FROM t", "UPDATE t SET a=1", "delete from t", "BEGIN;", "DROP TABLE a;"} {
		assert.True(t, Looks(text), text)
	}
	for _, text := range []string{"", "Select a plan from the list below", "Delete from the list all who left", "Create user guide for Ann"} {
		assert.False(t, Looks(text), text)
	}
}

func TestSpansLieInOrderWithinAnyText(t *testing.T) {
	pieces := strings.Fields(
		`; ' " $$ $a$ $ /* */ -- ( ) , \ [ . = 1 1e é DO DROP TABLE ALTER DELETE FROM WHERE UPDATE SET WITH COPY GRANT INTO @@`,
	)
	pieces = append(pieces, " ", " ", " ", "\n", "\x00", "\xff", "`", "CREATE TRIGGER BEGIN ")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		Looks(text)
		at := 0
		for _, statement := range Read(text).Statements {
			require.True(t, at <= statement.Start && statement.Start < statement.End && statement.End <= len(text))
			at = statement.End
		}
	})
}
