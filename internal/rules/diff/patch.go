package diff

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Patch reads a unified patch, or one that starts with "*** Begin Patch" as Codex writes them. It reports false for a text
// that changes nothing in either form, or that has more than MaxLines.
//
// Every line of the text is a line of the diff, in order, and none is folded. A kept, removed or added line is given without
// its sign. A line inside a hunk counts by its sign whatever the hunk's header says, since lenient tools apply it so.
func Patch(text string) (Diff, bool) { return readPatch(text, maxWordBytes) }

// PatchLines is Patch for a caller that needs only the lines, and spends no time on their words.
func PatchLines(text string) (Diff, bool) { return readPatch(text, 0) }

func readPatch(text string, wordBudget int) (Diff, bool) {
	if CountLines(text) > MaxLines {
		return Diff{}, false
	}
	p := patchReader{builder: builder{wordBudget: wordBudget}}
	if p.CRLF = EndsLinesInCRLF(text); p.CRLF {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	p.codex = strings.HasPrefix(strings.TrimSpace(text), "*** Begin Patch")
	lines := slices.Collect(strings.Lines(text))
	for i := range lines {
		p.read(lines[i:])
	}
	p.flush()
	markIndents(p.Lines)
	p.Files = filesOf(p.Lines)
	return p.Diff, p.found
}

var (
	hunkHeader  = regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)
	codexFile   = regexp.MustCompile(`^\*\*\* (Add File|Delete File|Update File|Move to):`)
	gitHeadings = regexp.MustCompile(`^(diff --git |(new|deleted) file mode |(old|new) mode |(rename|copy) (from|to) )`)
)

type patchReader struct {
	builder
	codex, found   bool
	inHunk         bool
	owed           int // the lines of both sides that the hunk's header still promises
	removed, added strings.Builder
}

// read takes the first of the lines that are left.
func (p *patchReader) read(lines []string) {
	line := lines[0]
	switch {
	case strings.HasPrefix(line, "@@"):
		p.plain(Heading, line)
		p.inHunk, p.found, p.owed = true, true, promised(line)
	case p.codex && codexFile.MatchString(line):
		p.plain(Heading, line)
		p.inHunk, p.found = true, true
	case !p.codex && p.namesFile(lines):
		p.plain(Heading, line)
		p.inHunk = false
	case p.inHunk && line[0] == '-' && len(line) > 1:
		if p.added.Len() > 0 {
			p.flush()
		}
		p.removed.WriteString(line[1:])
		p.owed--
	case p.inHunk && line[0] == '+' && len(line) > 1:
		p.added.WriteString(line[1:])
		p.owed--
	case p.inHunk && line[0] == ' ' && len(line) > 1:
		p.plain(Kept, line[1:])
		p.owed -= 2
	case line == "\n": // an empty kept line whose space was trimmed
		p.plain(Remark, line)
		p.owed -= 2
	default:
		p.plain(Remark, line)
	}
}

// namesFile tells a file's header from the removal of a line that starts with two dashes, such as a comment in SQL.
func (p *patchReader) namesFile(lines []string) bool {
	if strings.HasPrefix(lines[0], "--- ") {
		return !p.inHunk || len(lines) > 2 && strings.HasPrefix(lines[1], "+++ ") && strings.HasPrefix(lines[2], "@@") && p.owed != 2
	}
	return strings.HasPrefix(lines[0], "+++ ") && !p.inHunk || gitHeadings.MatchString(lines[0])
}

func promised(header string) (lines int) {
	counts := hunkHeader.FindStringSubmatch(header)
	if counts == nil {
		return 0
	}
	for _, written := range counts[1:] {
		count, err := strconv.Atoi(written)
		if err != nil {
			count = 1
		}
		lines += count
	}
	return lines
}

func (p *patchReader) plain(op Op, line string) {
	p.flush()
	p.whole(op, line)
}

func (p *patchReader) flush() {
	before, after := p.removed.String(), p.added.String()
	p.replaced(before, after, p.marked(before, after))
	p.removed.Reset()
	p.added.Reset()
}
