package diff

import (
	"regexp"
	"slices"
	"strings"
)

// Fate is what a patch does with a file.
type Fate string

// The fates.
const (
	Changed Fate = "changed"
	Created Fate = "added"
	Deleted Fate = "deleted"
)

// File is the part of a patch that is about one file.
type File struct {
	Names          []string // all that its header gives; a file that is moved has two
	Fate           Fate
	Mode           string // a new mode that is not that of a plain file
	Removed, Added int    // lines
	// Notes are the lines of its header that say more than its names and its fate.
	Notes []string
	// Its header is the patch's lines from Start up to Body, and its hunks are those from there up to End.
	Start, Body, End int
}

// Name gives a file's names in order.
func (f File) Name() string { return strings.Join(f.Names, " → ") }

// gitRemarks are the lines of git's headers that no tool acts on.
var gitRemarks = regexp.MustCompile(`^(index [0-9a-f]+\.\.[0-9a-f]+( \d+)?|(dis)?similarity index \d+%)\n?$`)

func filesOf(lines []Line) (files []File) {
	var file *File
	var paired bool // the header has had its "---"
	for i, line := range lines {
		text := line.Text()
		names := line.Op == Heading && !strings.HasPrefix(text, "@@")
		inHeader := file != nil && file.Body == i
		opens := strings.HasPrefix(text, "diff --git ") || strings.HasPrefix(text, "--- ") && paired ||
			codexFile.MatchString(text) && !strings.HasPrefix(text, "*** Move to:")
		if names && (opens || !inHeader) || file == nil && line.Op != Remark {
			files = append(files, File{Fate: Changed, Start: i, Body: i})
			file, inHeader, paired = &files[len(files)-1], true, false
		}
		if file == nil {
			continue
		}
		file.End = i + 1
		switch {
		case names, inHeader && line.Op == Remark && gitRemarks.MatchString(text):
			file.readHeader(strings.TrimSuffix(text, "\n"))
			file.Body, paired = i+1, paired || strings.HasPrefix(text, "--- ")
		case line.Op == Removed:
			file.Removed += CountLines(text)
		case line.Op == Added:
			file.Added += CountLines(text)
		}
	}
	return files
}

// headerLines says what each line of a header tells, by how it starts. The first that fits is taken.
var headerLines = []struct {
	start string
	names bool
	fate  Fate
}{
	{"--- a/", true, ""}, {"+++ b/", true, ""}, {"--- ", true, ""}, {"+++ ", true, ""},
	{"*** Update File: ", true, ""}, {"*** Move to: ", true, ""}, {"*** Add File: ", true, Created}, {"*** Delete File: ", true, Deleted},
	{"new file mode ", false, Created}, {"deleted file mode ", false, Deleted}, {"new mode ", false, ""},
}

func (f *File) readHeader(line string) {
	if names, ok := strings.CutPrefix(line, "diff --git a/"); ok && strings.Count(names, " b/") == 1 {
		old, next, _ := strings.Cut(names, " b/")
		f.name(old)
		f.name(next)
		return
	}
	for _, kind := range headerLines {
		rest, ok := strings.CutPrefix(line, kind.start)
		if !ok {
			continue
		}
		if kind.fate != "" {
			f.Fate = kind.fate
		}
		if !kind.names {
			f.readMode(line, rest)
			return
		}
		name, _, dated := strings.Cut(rest, "\t")
		f.readName(kind.start, name)
		if dated {
			f.Notes = append(f.Notes, line)
		}
		return
	}
	f.Notes = append(f.Notes, line)
	// Whatever else a tool may take for a name is given as one.
	if !gitRemarks.MatchString(line) && !strings.HasPrefix(line, "old mode ") {
		f.name(renamePrefix.ReplaceAllString(line, ""))
	}
}

var renamePrefix = regexp.MustCompile(`^(rename|copy) (from|to) `)

func (f *File) readName(start, name string) {
	switch start + name {
	case "--- /dev/null":
		f.Fate = Created
	case "+++ /dev/null":
		f.Fate = Deleted
	default:
		f.name(name)
	}
}

func (f *File) readMode(line, mode string) {
	const plainFile = "100644"
	if mode != plainFile || strings.HasPrefix(line, "new mode ") {
		f.Mode, f.Notes = mode, append(f.Notes, line)
	}
}

func (f *File) name(name string) {
	if !slices.Contains(f.Names, name) {
		f.Names = append(f.Names, name)
	}
}
