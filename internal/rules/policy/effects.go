package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"golang.org/x/text/unicode/norm"

	"countersign/internal/rules/inputschema"
	"countersign/internal/rules/shell"
)

// reading is what a command line, or any call that a hook proposes, would run and touch.
type reading struct {
	shell.Effects
	project string
}

// readEffects takes a command line, or a hook's arguments, which say under "countersign" where the call is made.
func readEffects(value ref.Val) (r reading, fault ref.Val) {
	if line, ok := value.(types.String); ok {
		return reading{shell.Read(string(line), shell.Place{Dir: "."}), "."}, nil
	}
	context := fieldOf(value, "countersign")
	dir, _ := fieldOf(context, "cwd").(types.String)
	project, _ := fieldOf(context, "project").(types.String)
	home, _ := fieldOf(context, "home").(types.String)
	line, hasLine := fieldOf(value, "command").(types.String)
	paths, isList := textsIn(fieldOf(context, "paths"))
	isShell := fieldOf(context, "shell") == types.True
	if !path.IsAbs(string(dir)) || !path.IsAbs(string(project)) || !isList || isShell && !hasLine {
		return r, refuse("effects and touches need a command line, or the arguments of a call from a hook")
	}
	r.project = string(project)
	if isShell {
		r.Effects = shell.Read(string(line), shell.Place{Dir: string(dir), Home: string(home)})
	}
	for _, name := range paths {
		r.Paths = append(r.Paths, shell.Path{Name: path.Clean(name)})
	}
	if fieldOf(context, "unreadable") == types.True {
		r.Doubts = append(r.Doubts, "the hook could not tell which files it touches")
	}
	return r, nil
}

func fieldOf(value ref.Val, name string) ref.Val {
	if object, ok := value.(traits.Mapper); ok {
		if found, ok := object.Find(types.String(name)); ok {
			return found
		}
	}
	return nil
}

// textsIn takes a missing list for an empty one.
func textsIn(value ref.Val) (texts []string, ok bool) {
	list, ok := value.(traits.Lister)
	if !ok {
		return nil, value == nil
	}
	for items := list.Iterator(); items.HasNext() == types.True; {
		item, ok := items.Next().(types.String)
		if !ok {
			return nil, false
		}
		texts = append(texts, string(item))
	}
	return texts, true
}

func (r reading) isOutside(name string) bool {
	if r.project == "." {
		return path.IsAbs(name) || strings.HasPrefix(name+"/", "../")
	}
	return !isInside(name, r.project)
}

func effects(value ref.Val) ref.Val {
	r, fault := readEffects(value)
	if fault != nil {
		return fault
	}
	commands := make([]any, len(r.Commands))
	for i, c := range r.Commands {
		commands[i] = map[string]any{"program": c.Program, "args": c.Args, "line": c.Line(), "paths": c.Paths}
	}
	var paths, outside []string
	for _, found := range r.Paths {
		paths = append(paths, found.Name)
		if r.isOutside(found.Name) {
			outside = append(outside, found.Name)
		}
	}
	return exactAdapter{}.NativeToValue(map[string]any{
		"commands": commands, "paths": paths, "outside": outside, "variables": r.Variables, "doubts": r.Doubts,
	})
}

// touches tells whether a call names a path that matches a pattern, and none of those that start with "!".
func touches(value, list ref.Val) ref.Val {
	r, fault := readEffects(value)
	if fault != nil {
		return fault
	}
	written, ok := textsIn(list)
	if !ok {
		return refuse("touches needs a list of patterns, not %s", kindOf(list))
	}
	var wanted, excepted [][]string
	for _, pattern := range written {
		pattern, except := strings.CutPrefix(pattern, "!")
		switch {
		case !strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "**/"):
			return refuse("a pattern for touches must start with / or **/")
		case except:
			excepted = append(excepted, segmentsOf(pattern))
		default:
			wanted = append(wanted, segmentsOf(pattern))
		}
	}
	return types.Bool(slices.ContainsFunc(r.Paths, func(found shell.Path) bool {
		segments := segmentsOf(found.Name)
		matchesOne := func(patterns [][]string, glob bool) bool {
			return slices.ContainsFunc(patterns, func(pattern []string) bool { return matchesPath(pattern, segments, glob) })
		}
		return matchesOne(wanted, found.Glob) && !matchesOne(excepted, false)
	}))
}

// segmentsOf ignores letter case and Unicode form, as some file systems do.
func segmentsOf(name string) []string {
	return strings.Split(inputschema.Fold(norm.NFD.String(name)), "/")
}

// matchesPath lets ** stand for any number of segments. After each step, reached[n] says whether the pattern so far covers n of them.
func matchesPath(pattern, segments []string, glob bool) bool {
	reached := make([]bool, len(segments)+1)
	reached[0] = true
	for i, want := range pattern {
		if want == "**" {
			for n := range segments {
				reached[n+1] = reached[n+1] || reached[n]
			}
			continue
		}
		anywhere := i > 0 && pattern[i-1] == "**"
		for n := len(segments); n > 0; n-- {
			reached[n] = reached[n-1] && (matches(want, segments[n-1]) || glob && mayExpandTo(segments[n-1], want, anywhere))
		}
		reached[0] = false
	}
	return reached[len(segments)]
}

var wildcard = regexp.MustCompile(`\?|\[.*\]`)

// mayExpandTo tells whether the shell could expand a segment to one that is wanted. A name that may be anywhere is not
// taken to be meant by a segment such as *.json, nor an ending such as *.pem by test_*, or every glob would touch them.
func mayExpandTo(segment, want string, anywhere bool) bool {
	hidden := strings.HasPrefix(want, ".") && !strings.HasPrefix(segment, ".")
	if hidden || anywhere && strings.HasPrefix(segment, "*") {
		return false
	}
	loose := wildcard.ReplaceAllString(segment, "*")
	if strings.HasPrefix(want, "*") && !strings.Contains(segment, ".") {
		return false
	}
	return overlap(loose, want)
}
