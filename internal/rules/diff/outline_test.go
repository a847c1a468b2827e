package diff

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func drawChanges(changes []Change) (drawn []string) {
	for _, change := range changes {
		drawn = append(drawn, fmt.Sprintf("%d%s%s", change.Times, signs[change.Op], drawWords(change.Words)))
	}
	return drawn
}

func TestAnOutlinePutsTheOddChangeFirst(t *testing.T) {
	t.Parallel()
	var before, after string
	for i := range 40 {
		block := fmt.Sprintf("if (bad%d) {\n  %%s('check %d failed')\n%%s}\n", i, i)
		before += fmt.Sprintf(block, "print", "  return\n")
		after += fmt.Sprintf(block, "log", map[bool]string{true: "  return\n"}[i != 33])
	}
	o := OutlineOf(Close(before, after))
	assert.Equal(t, "print", o.Usual)
	assert.Equal(t, []string{"1-return"}, drawChanges(o.Odd))
	assert.Equal(t, []string{"40~[print]{log}('check 0 failed')"}, drawChanges(o.Rest))
	assert.Nil(t, OutlineOf(Texts("a\nb\n", "a\nc\n")), "a short diff needs none")

	prose := strings.Repeat("This stays as it is. ", 40)
	assert.Equal(t, []string{"1~…This stays as it is. We [may]{must}."}, drawChanges(OutlineOf(Texts(prose+"We may.", prose+"We must.")).Rest))
}

func TestAnOutlineHasEveryChangedWordOrSaysThatItDoesNot(t *testing.T) {
	t.Parallel()
	random, word := rand.New(rand.NewPCG(17, 6)), regexp.MustCompile(`w\d+w`)
	var whole, partial int
	for range 500 {
		var before, after string
		for i := range 20 + random.IntN(200) {
			line := fmt.Sprintf("%scall(item%d, %%s)\n", strings.Repeat(" ", random.IntN(3)), i)
			old, next := fmt.Sprintf(line, "old"), fmt.Sprintf(line, "old")
			switch random.IntN(30) {
			case 0:
				old, next = fmt.Sprintf(line, fmt.Sprintf("w%dw", i)), ""
			case 1:
				next += fmt.Sprintf("w%dw\n", i)
			case 2:
				next = fmt.Sprintf(line, fmt.Sprintf("new, w%dw", i))
			case 3, 4, 5:
				next = fmt.Sprintf(line, "new")
			}
			before, after = before+old, after+next
		}
		o := OutlineOf(Close(before, after))
		if o == nil {
			continue
		}
		shown := word.FindAllString(strings.Join(drawChanges(slices.Concat(o.Odd, o.Rest)), "\n"), -1)
		missing := slices.DeleteFunc(word.FindAllString(before+after, -1), func(w string) bool { return slices.Contains(shown, w) })
		require.LessOrEqual(t, len(missing), 2*o.LeftOut, "%v of\n%s\n%s", missing, before, after)
		if o.LeftOut == 0 {
			whole++
		} else {
			partial++
		}
	}
	require.Greater(t, whole, 100)
	require.Positive(t, partial)
}

func TestAPatchNamesEachFileAndItsFate(t *testing.T) {
	t.Parallel()
	for patch, want := range map[string]string{
		"diff --git a/x b/x\nindex 1a..2b 100644\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n" +
			"diff --git a/y b/y\ndeleted file mode 100644\n--- a/y\n+++ /dev/null\n@@ -1 +0,0 @@\n-c\n": "changed x +1 -1|deleted y +0 -1",
		"diff --git a/x b/x\n--- a/x\n+++ b/secret\n@@ -1 +1 @@\n+b\n":                           "changed x → secret +1 -0",
		"diff --git a/x b/y\nsimilarity index 100%\nrename from x\nrename to z\n@@\n":            "changed x → y → z +0 -0",
		"diff --git a/x b/x\nold mode 100644\nnew mode 100755\n--- /dev/null\n+++ b/x\n@@\n+a\n": "added x +1 -0 100755",
		"--- x\t2026\n+++ x\t2027\n@@ -1 +1 @@\n-a\n+b\n--- y\n+++ y\n@@\n+c\n":                  "changed x +1 -1|changed y +1 -0",
		"*** Begin Patch\n*** Delete File: a\n*** Update File: b\n*** Move to: c\n+x\n":          "deleted a +0 -0|changed b → c +1 -0",
	} {
		d, _ := Patch(patch)
		var files []string
		for _, f := range d.Files {
			files = append(files, strings.TrimSpace(fmt.Sprintf("%s %s +%d -%d %s", f.Fate, f.Name(), f.Added, f.Removed, f.Mode)))
		}
		assert.Equal(t, want, strings.Join(files, "|"), patch)
	}
}

func TestOnlyAnIndentThatAHunkSharesIsMarked(t *testing.T) {
	t.Parallel()
	indents := func(before, after string) (all []int) {
		for _, line := range Texts(before, after).Lines {
			all = append(all, line.Indent)
		}
		return all
	}
	assert.Equal(t, []int{4, 0, 4, 4}, indents("    if a:\n\n      do it 1\n", "    if a:\n\n      do it 2\n"))
	assert.Equal(t, []int{0, 0, 0}, indents("  if a:\n  b\n", "  if a:\nb\n"), "the indent is what changes")
	far := strings.Repeat("  same\n", 20)
	assert.Zero(t, slices.Max(indents("top: 1\n"+far+"  end: 1\n", "top: 2\n"+far+"  end: 2\n")), "one indent for both sides of a fold")
}
