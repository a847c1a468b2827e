package diff

import "strings"

// markIndents finds the indent of each run of lines between headings. A fold does not end a run, or the lines on its two
// sides would seem to be nested otherwise than they are.
func markIndents(lines []Line) {
	start := 0
	for i := range len(lines) + 1 {
		if i == len(lines) || lines[i].Op > Folded {
			markIndent(lines[start:i])
			start = i + 1
		}
	}
}

func markIndent(hunk []Line) {
	var shared string
	var indented []*Line
	for i, line := range hunk {
		first := line.Words[0]
		if first.Text == "\n" || line.Op == Folded {
			continue
		}
		if first.Op != Kept || strings.Contains(strings.TrimSuffix(first.Text, "\n"), "\n") {
			return
		}
		indent := first.Text[:len(first.Text)-len(strings.TrimLeft(first.Text, " \t"))]
		if indented == nil {
			shared = indent
		}
		shared, indented = shared[:sharedPrefix(shared, indent)], append(indented, &hunk[i])
	}
	for _, line := range indented {
		line.Indent = len(shared)
	}
}
