package reading

import (
	"slices"
	"strings"
	"unicode"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/inputschema"
	"countersign/internal/rules/policy"
	"countersign/internal/rules/sql"
)

// Tool is what is known of the tool that is called. Any of it may be missing.
type Tool struct {
	Name       string
	Definition []byte // as it is pinned
	Schema     *inputschema.Schema
	Entry      *policy.Entry
}

// Kind is how a string is read.
type Kind = policy.ViewKind

// The kinds of strings.
const (
	AsLine  = policy.ViewLine
	AsText  = policy.ViewText
	AsSQL   = policy.ViewSQL
	AsShell = policy.ViewShell
	AsPatch = policy.ViewPatch
)

// The last words of names that tell a string's kind.
var (
	lineNames = []string{
		"id", "ids", "name", "names", "title", "subject", "to", "cc", "bcc", "from", "email", "emails", "address",
		"recipient", "recipients", "path", "paths", "file", "files", "filename", "dir", "directory", "cwd", "url", "urls", "uri", "host",
		"branch", "ref", "repo", "owner", "user", "username", "channel", "key", "token", "label", "labels", "tag", "tags",
		"currency", "iban", "account", "phone",
	}
	proseNames = []string{
		"body", "message", "description", "comment", "note", "notes", "prompt", "summary", "reason", "instruction", "html",
	}
	textNames  = []string{"text", "content", "contents", "source", "code"}
	shellNames = []string{"command", "commands", "cmd", "cmds", "cmdline", "commandline", "shell", "bash"}
	patchNames = []string{"patch", "patches", "diff", "diffs"}
	shellTools = []string{"bash", "shell", "sh", "terminal", "ssh"}
)

// Kind tells how the string at a path is read. One that is AsPatch may still turn out to be plain text.
func (t Tool) Kind(path arguments.Path, text string) Kind {
	if told := t.view(path).Kind; slices.Contains([]Kind{AsLine, AsText, AsSQL, AsShell, AsPatch}, told) {
		return told
	}
	name := lastWord(path)
	carriesInput := name == "input" || name == "script" || slices.Contains(shellNames, name)
	breaks := strings.Count(text, "\n")
	switch {
	case slices.Contains(lineNames, name):
		return AsLine
	case breaks > 0 && (slices.Contains(patchNames, name) || carriesInput && t.isCalled("patch")):
		return AsPatch
	case name == "sql" || !slices.Contains(proseNames, name) && !t.isCalled(shellTools...) && sql.Looks(text):
		return AsSQL
	case slices.Contains(shellNames, name) && strings.ContainsAny(text, " \t\n;&|"), // one word is often a choice among a tool's actions
		carriesInput && (t.isCalled(shellTools...) || strings.HasPrefix(text, "#!/bin/")):
		return AsShell
	case len(text) > shortLine/2 && (strings.HasPrefix(text, `{"`) || strings.HasPrefix(text, `[{"`)): // a box breaks JSON between its values
		return AsText
	case len(text) > shortLine, breaks > 1, breaks > 0 && (slices.Contains(proseNames, name) || slices.Contains(textNames, name)):
		return AsText
	}
	return AsLine
}

func (t Tool) view(path arguments.Path) policy.View {
	if t.Entry != nil {
		for _, view := range t.Entry.Views {
			if view.Path.Equal(path) {
				return view
			}
		}
	}
	return policy.View{}
}

// describe gives what the schema says of a path.
func (t Tool) describe(path arguments.Path) (description string, named bool) {
	if t.Schema == nil {
		return "", false
	}
	return t.Schema.Describe(path)
}

func (t Tool) names(path arguments.Path) bool {
	_, named := t.describe(path)
	return named
}

// ownName is the tool's name without its server's.
func (t Tool) ownName() string { return t.Name[strings.IndexByte(t.Name, '.')+1:] }

func (t Tool) isCalled(names ...string) bool {
	return slices.ContainsFunc(WordsOf(t.ownName()), func(word string) bool { return slices.Contains(names, word) })
}

// addedByHook reports whether an argument is the one in which a hook says where the call is made.
func (t Tool) addedByHook(v Value) bool {
	_, isObject := v.Shape.(Object)
	return isObject && v.Key == "countersign" && t.Entry != nil && t.Entry.AgentExecuted()
}

// LongestName bounds the names from which anything is guessed.
const LongestName = 100

// WordsOf splits a name such as oldText, old_text or OLD-TEXT into words in lower case.
func WordsOf(name string) (words []string) {
	if len(name) > LongestName {
		return nil
	}
	for _, field := range strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		start, afterLower := 0, false
		for at, r := range field {
			if afterLower && unicode.IsUpper(r) {
				words, start = append(words, strings.ToLower(field[start:at])), at
			}
			afterLower = unicode.IsLower(r)
		}
		words = append(words, strings.ToLower(field[start:]))
	}
	return words
}

func lastWord(path arguments.Path) string { return last(WordsOf(last(path))) }

func last(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return texts[len(texts)-1]
}
