package diff

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var signs = map[Op]string{Kept: " ", Removed: "-", Added: "+", Reworded: "~", Heading: "@", Remark: "?"}

func drawWords(words []Words) (drawn string) {
	for _, w := range words {
		drawn += fmt.Sprintf(map[Op]string{Kept: "%s", Removed: "[%s]", Added: "{%s}"}[w.Op], strings.TrimSuffix(w.Text, "\n"))
	}
	return drawn
}

func draw(d Diff) string {
	var lines []string
	for _, line := range d.Lines {
		switch {
		case line.Op == Folded:
			lines = append(lines, fmt.Sprintf("(%d)", CountLines(line.Words[0].Text)))
		case line.Unended:
			lines = append(lines, signs[line.Op]+drawWords(line.Words)+"$")
		default:
			lines = append(lines, signs[line.Op]+drawWords(line.Words))
		}
	}
	return strings.Join(lines, "|")
}

// side puts one of the texts together again, by leaving out what only the other has.
func side(d Diff, other Op) string {
	whole := d.Without(other)
	if d.Ended {
		whole = strings.TrimSuffix(whole, "\n")
	}
	if d.CRLF {
		return strings.ReplaceAll(whole, "\n", "\r\n")
	}
	return whole
}

func TestMarksTheChangedWordsAndFoldsTheRest(t *testing.T) {
	t.Parallel()
	same, prose := "a\nb\nc\nd\ne\n", strings.Repeat("word ", 30)
	for _, c := range []struct{ before, after, want string }{
		{same + "retries = 3\n" + same, same + "retries = 30\n" + same, "(3)| d| e|-retries = [3]|+retries = {30}| a| b|(3)"},
		{"x\n" + same + "y\n", "p\n" + same + "q\n", "-[x]|+{p}| a| b| c| d| e|-[y]|+{q}"},
		{prose + prose + "\nn 1\n", prose + prose + "\nn 2\n", "(1)|-n [1]|+n {2}"},
		{"", "new\n", "+new"},
		{"last", "last\nmore", " last|+more"},
		{"last\nmore", "last", " last|-more"},
		{"same", "same", ""},
		{"one thing", "wholly different", "-one thing|+wholly different"},
		{"会議は月曜日に東京で行います。", "会議は火曜日に大阪で行います。", "-会議は[月]曜日に[東京]で行います。|+会議は{火}曜日に{大阪}で行います。"},
		{"pay ann@example.com", "pay ann@exаmple.com", "-pay ann@[example].com|+pay ann@{exаmple}.com"},
		{prose + "may\n", prose + "must\n", "~" + prose + "[may]{must}"},
		{"a\r\nb 1\r\n", "a\r\nb 2\r\n", " a|-b [1]|+b {2}"},
	} {
		assert.Equal(t, c.want, draw(Texts(c.before, c.after)))
	}
	assert.NotContains(t, draw(Unfolded(same+"x", same+"y")), "(")
}

func TestAChangeOfWhiteSpaceAloneShows(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ before, after, want string }{
		{"a\nb\n", "a\r\nb\r\n", "-a|-b|+a{\r}|+b{\r}"},
		{"  x\n", "\tx\n", "-[  ]x|+{\t}x"},
		{"x\n", "x \n", "-x|+x{ }"},
		{"x\n", "x", "-x[]|+x$"},
		{" ", "\t", "-[ ]|+{\t}"},
	} {
		d := Texts(c.before, c.after)
		assert.Equal(t, c.want, draw(d))
		assert.True(t, d.OnlySpacing, c.want)
	}
	assert.False(t, Texts("a b", "a c").OnlySpacing)
	assert.False(t, Texts("rm -rf /tmp/x", "rm -rf / tmp/x").OnlySpacing, "a word that is split is not the same word")
}

func TestManyScatteredChangesAreEachFound(t *testing.T) {
	t.Parallel()
	var before, after strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&before, "line %d\n", i)
		fmt.Fprintf(&after, "line %d%s\n", i, map[bool]string{true: " changed"}[i%15 == 0])
	}
	d := Texts(before.String(), after.String())
	require.Equal(t, []int{200, 200}, []int{d.Removed, d.Added})
}

func TestADiffHoldsBothTextsWhole(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(17, 2))
	pieces := []string{"a", "b", "word", " ", "  ", "\n", "\n", "\r\n", "\t", "é", "è", "e\u0301", "日", "本", "👍",
		".", strings.Repeat("long ", 30)}
	for range 3000 {
		var before, after string
		odds := 1 + random.IntN(30)
		for range random.IntN(1 << random.IntN(10)) {
			piece := pieces[random.IntN(len(pieces))]
			if random.IntN(odds) > 0 {
				before += piece
			}
			if random.IntN(odds) > 0 {
				after += piece
			}
		}
		if before == after {
			continue
		}
		d := Texts(before, after)
		require.Equal(t, before, side(d, Added))
		require.Equal(t, after, side(d, Removed))
		excerpt, _ := Excerpt(before, after)
		for _, line := range append(d.Lines, Line{Words: excerpt}) {
			for _, w := range line.Words {
				require.True(t, utf8.ValidString(w.Text), "a character is cut in two: %q, %q", before, after)
			}
		}
	}
}

func TestLargeTextsMakeFewLines(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(17, 3))
	noise := func(lines, kinds int) string {
		var text strings.Builder
		for range lines {
			fmt.Fprintln(&text, random.IntN(kinds))
		}
		return text.String()
	}
	for _, c := range [][2]string{
		{noise(200_000, 2), noise(200_000, 2)}, {noise(15_000, 2), noise(15_000, 2)}, {noise(50_000, 100_000), noise(50_000, 100_000)},
		{strings.Repeat("a ", 200_000), strings.Repeat("a b ", 100_000)}, {"", strings.Repeat("\n", 500_000)},
	} {
		for _, d := range []Diff{Texts(c[0], c[1]), Unfolded(c[0], c[1])} {
			require.LessOrEqual(t, len(d.Lines), MaxLines+5)
			require.True(t, c[0] == side(d, Added) && c[1] == side(d, Removed))
		}
	}
}

func TestAnExcerptGivesTheChangedWords(t *testing.T) {
	t.Parallel()
	far := strings.Repeat("Nothing changes here.\n", 50)
	terms := far + "Refunds are allowed within %d days of the purchase.\n" + far
	words, more := Excerpt(fmt.Sprintf(terms, 30), fmt.Sprintf(terms, 3))
	require.Equal(t, "…allowed within [30]{3} days of the…", drawWords(words))
	require.Zero(t, more)
	words, more = Excerpt("a 1, a 1, a 1, a 1, a 1", "a 2, a 2, a 2, a 2, a 2")
	require.Equal(t, "a [1]{2}, a [1]{2}, a [1]{2}, a ", drawWords(words))
	require.Equal(t, 2, more)
}

func TestReadsPatches(t *testing.T) {
	t.Parallel()
	for patch, want := range map[string]string{
		"--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n keep\n-n = 1\n+n = 2\n": "@--- a/x|@+++ b/x|@@@ -1,2 +1,2 @@| keep|-n = [1]|+n = {2}",
		"@@ -1 +1 @@\n-a\n+b\n+past the count\nrun this too\n":       "@@@ -1 +1 @@|-[a]|+{b}|+{past the count}|?run this too",
		"@@ -1 +1 @@\n--- old\n+++ new\n@@ -5 +5,0 @@\n-x\n":         "@@@ -1 +1 @@|--- old|+++ new|@@@ -5 +5,0 @@|-x",
		"@@ -1 +1 @@\n-a\n+b\n--- a/y\n+++ b/y\n@@ -1 +0,0 @@\n-c":   "@@@ -1 +1 @@|-[a]|+{b}|@--- a/y|@+++ b/y|@@@ -1 +0,0 @@|-c",
		"*** Begin Patch\r\n*** Add File: a\r\n+x\r\n*** Delete File: b\r\n*** End Patch\r\n+after": "?*** Begin Patch|" +
			"@*** Add File: a|+x|@*** Delete File: b|?*** End Patch|+after",
	} {
		d, ok := Patch(patch)
		assert.True(t, ok, patch)
		assert.Equal(t, want, draw(d))
	}
	for _, text := range []string{"- milk\n- eggs\n+ more\n", "--- \ntitle: x\n", "@@\n" + strings.Repeat("+\n", MaxLines)} {
		_, ok := Patch(text)
		assert.False(t, ok, text)
	}
}

func TestAPatchKeepsEveryLineInOrder(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(17, 4))
	starts := []string{"", " ", "+", "+", "-", "-", "--- ", "+++ ", "@@ -1,2 +1 @@", "@@", "*** Add File: ", "diff --git ", "\\ ", "\r"}
	for range 3000 {
		patch := []string{"@@\n", "*** Begin Patch\n*** Update File: a\n"}[random.IntN(2)]
		for range random.IntN(20) {
			patch += starts[random.IntN(len(starts))] + []string{"", "a b", "a c", "a\nb"}[random.IntN(4)] + "\n"
		}
		patch = patch[:len(patch)-random.IntN(2)]
		d, ok := Patch(patch)
		require.True(t, ok, patch)
		var again strings.Builder
		for _, line := range d.Lines {
			if line.Op <= Added {
				again.WriteString(signs[line.Op])
			}
			for _, w := range line.Words {
				again.WriteString(w.Text)
			}
		}
		require.Equal(t, patch, again.String())
	}
}
