package policy

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"countersign/internal/api/spell"
)

// maxComment bounds what a draft quotes of a server's text, in characters.
const maxComment = 140

// OfferedTool is a tool as its server defines it.
type OfferedTool struct {
	Name       string
	Definition []byte
}

type hintedTool struct {
	Description string `json:"description"`
	Annotations struct {
		ReadOnly    *bool `json:"readOnlyHint"`
		Destructive *bool `json:"destructiveHint"`
	} `json:"annotations"`
}

var (
	wordStart = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
	riskyWord = regexp.MustCompile(`(^|\PL)(delete|remove|drop|destroy|purge|erase|wipe|clear|reset|truncate|kill|terminate|cancel|revoke|overwrite|` +
		`exec|execute|run|eval|shell|sql|send|pay|refund|transfer|deploy|publish|merge|env|environment|secrets?|tokens?|credentials?|passwords?)(\PL|$)`)
	writingWord = regexp.MustCompile(`(^|\PL)(write|create|add|set|update|edit|move|rename|insert|put|post|upload|toggle)(\PL|$)`)
)

// Draft writes the tools section for a server's tools. What the server wrote appears only quoted, or in a comment.
func Draft(server string, tools []OfferedTool) []byte {
	out := []byte("tools:\n")
	for _, tool := range tools {
		name := server + "." + tool.Name
		if !nameable(name) {
			out = fmt.Appendf(out, "  # Left out, since no entry can name it alone: %s\n\n", comment(name))
			continue
		}
		var hinted hintedTool
		if json.Unmarshal(tool.Definition, &hinted) != nil {
			hinted = hintedTool{}
		}
		if description := comment(hinted.Description); description != "" {
			out = fmt.Appendf(out, "  # The server says: %s\n", description)
		}
		kind, why := hinted.action(tool.Name)
		out = fmt.Appendf(out, "  - name: %s\n    action: %s  # %s\n    scope: %s\n\n", strconv.Quote(name), kind, why,
			strconv.Quote(server+":"+scopeEndings[kind]))
	}
	return append([]byte(strings.TrimRight(string(out), "\n")), '\n')
}

var scopeEndings = map[Action]string{ActionRead: "read", Write: "write", Destructive: "write"}

// action believes a server's hints only where nothing speaks against them.
func (t hintedTool) action(name string) (kind Action, why string) {
	words := strings.ToLower(wordStart.ReplaceAllString(name, "$1 $2"))
	readOnly, destructive := *orEmpty(t.Annotations.ReadOnly), t.Annotations.Destructive
	switch {
	case destructive != nil && *destructive:
		return Destructive, "the server marks it destructive"
	case !readOnly && destructive == nil:
		return Destructive, "the server does not say that it is safe"
	case riskyWord.MatchString(words), readOnly && writingWord.MatchString(words):
		return Destructive, "the server marks it safe, but its name suggests otherwise"
	case readOnly:
		return ActionRead, "on the server's word"
	}
	return Write, "on the server's word"
}

func nameable(name string) bool {
	var c compiler
	c.patterns(texts{Value: []text{{Value: name}}})
	return c.err() == nil && !isPattern(name)
}

func comment(written string) string {
	characters := []rune(oneLine(written))
	if len(characters) > maxComment {
		characters = append(characters[:maxComment], '…')
	}
	return spell.Out(string(characters))
}

// DraftServer writes the servers section for one URL.
func DraftServer(name, url string) []byte {
	return fmt.Appendf(nil, "servers:\n  - name: %s\n    url: %s\n", strconv.Quote(name), strconv.Quote(url))
}

var (
	//go:embed starter.yaml
	starter string
	//go:embed coding.yaml
	codingStarter string
)

// Starter is a commented workspace file to begin with. It compiles if the name is a valid one.
func Starter(workspace string) []byte {
	return []byte(strings.Replace(starter, "WORKSPACE", strconv.Quote(workspace), 1))
}

// CodingStarter is Starter for coding agents. It keeps them from the workspace file, by its absolute path and by its name
// in any other checkout, and from the data folder, if there is one.
func CodingStarter(workspace, file, dataDir string) []byte {
	own := []string{file, "**/" + filepath.Base(file)}
	if dataDir != "" {
		own = append(own, filepath.Join(dataDir, "**"))
	}
	for i, pattern := range own {
		own[i] = strings.ReplaceAll(strconv.Quote(filepath.ToSlash(pattern)), "${", `$\x7b`) // which would name a variable
	}
	return []byte(strings.NewReplacer("WORKSPACE", strconv.Quote(workspace), "OWN_PATHS", strings.Join(own, ", ")).Replace(codingStarter))
}
