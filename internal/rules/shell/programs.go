package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// textOnly programs take no argument for a file.
var textOnly = []string{"echo", ":", "true", "false", "sleep", "exit", "return", "break", "continue", "seq", "tr", "basename", "dirname",
	"which", "type"}

// grammar tells a program's texts, such as patterns and messages, from its files.
type grammar struct {
	texts string // options whose value is a text
	other string // other options that take a value
	// Unless one of these options gives it, the first operand is the pattern or script.
	scriptOptions string
}

var (
	grep = grammar{
		texts: "-e --regexp --exclude --exclude-dir", scriptOptions: "-e --regexp -f --file --files",
		other: "-f --file -A -B -C -m --max-count --include",
	}
	awk = grammar{texts: "-F -e --source", other: "-v -f --file", scriptOptions: "-e --source -f --file"}

	grammars = map[string]grammar{
		"grep": grep, "egrep": grep, "fgrep": grep, "git grep": grep, "awk": awk, "gawk": awk,
		"rg": {texts: "-e --regexp -r --replace", other: "-f --file -A -B -C -m --max-count -g --glob -t --type -T",
			scriptOptions: grep.scriptOptions},
		"sed":        {texts: "-e --expression", other: "-f --file", scriptOptions: "-e --expression -f --file"},
		"cut":        {texts: "-d --delimiter"},
		"sort":       {texts: "-t --field-separator", other: "-o --output -T"},
		"git commit": {texts: "-m --message", other: "-F --file -t --template -C -c"},
		"git tag":    {texts: "-m --message", other: "-F --file"},
		"git stash":  {texts: "-m --message"},
		"git log":    {texts: "-S -G --grep --format --author", other: "-O"},
	}
)

// hatches match a whole command that has its program run code from the line or from its input, or show its environment.
var hatches = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(` + strings.Join([]string{
		`python[0-9.]*( -\S+| -[WX] \S+)*( -[a-zA-Z]*c.*| -[a-zA-Z]*m.*| -| - .*| /dev/stdin.*)?`,
		`(node|bun|tsx|ts-node|ruby|perl|php)(( -\S+( [^- ]\S*)?)* (-[a-zA-Z]*[epE]|--eval|--print|-|/dev/stdin|--(import|loader)[ =]data:\S*)([ =].*)?)?`,
		`(node|ruby|perl|php)( -\S+)+|jq .*(\benv\b|\$ENV).*|(ruby|perl)( -\S+)* -[a-zA-Z]*[eE].*|php( -\S+)* -r.*|deno eval.*`,
		`git (rebase.* (-[a-z]*x|--ex)|bisect run|submodule.* foreach|grep.* (-[a-zA-Z]*O|--op)|.* --(upload-p|receive-p|exec|ext-diff)).*`,
		`go .*--?(tool)?exec\b.*|(rg .*--(pre|hostname-bin)|sort .*--co[a-z-]*)([ =].*)?|fd(.* )(-[a-zA-Z]*[xX]|--exec).*`,
		`cmake(.* )-E (env|chdir|time)\b.*|ctest .*--test-command.*|just(.* )(-[a-zA-Z]*c|--command|--shell).*`,
		`make(.* )(-[a-zA-Z]*E|--ev|-f ?(-|/dev/stdin)|\S*(SHELL|[!:])=|\S*\$\().*|(g?awk|sed)(.* )(-[a-zA-Z]*f|--fil).*`,
	}, "|") + `)$`)
})

// plainScripts match the scripts of sed and awk that only read their input and print.
var (
	plainSed = sync.OnceValue(func() *regexp.Regexp {
		// Within brackets a delimiter ends nothing, so none is let stand there.
		const expression = `(\\.|\[\^?(\[:\w+:\]|[^]\[D^])+\]|[^D\\\[])*`
		commands := []string{`[\s;{}!,$0-9~+pdqnNDPhHgGxlz=]`, strings.ReplaceAll(`D`+expression+`DI?`, "D", "/"), `[aic](\\\n)?[^\n]*`}
		for _, delimiter := range "/|#,@:" {
			commands = append(commands,
				strings.ReplaceAll(`[sy][D]`+expression+`[D](\\.|[^D\\])*[D][gIiMmp0-9]* *([;}\n]|$)`, "D", string(delimiter)))
		}
		return regexp.MustCompile(`^(` + strings.Join(commands, "|") + `)*$`)
	})
	busyAwk = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)system|getline|ENVIRON|ARGV|@|print.*[>|]`) })
)

// program records a command that starts no other, as far as can be told.
func (r *reader) program(c invocation) {
	name, args := c.program, c.args
	if name == "git" && len(args) > 0 && !args[0].unknown {
		name, args = name+" "+args[0].text, args[1:]
	}
	files, texts := grammars[name].split(args)
	if slices.Contains(textOnly, name) {
		files = nil
	}
	for _, text := range texts {
		if name == "sed" && (text.unknown || !plainSed().MatchString(text.text)) ||
			grammars[name] == awk && (text.unknown || busyAwk().MatchString(text.text)) {
			r.doubt("a script for sed or awk may run a program or open a file")
		}
	}
	if name == "test" || name == "[" {
		for _, arg := range args {
			r.checkSubscript(arg)
		}
	}
	r.record(c.program, c.args, files, c.state)
	if c.input != unknownWord {
		r.Commands[len(r.Commands)-1].Input = c.input.text
	}
	line := r.Commands[len(r.Commands)-1].Line()
	runsNoCode := name == "git commit" || len(args) == 1 && slices.Contains([]string{"-V", "--version", "--help", "--test"}, args[0].text)
	if r.spend(len(line)) && !runsNoCode && hatches().MatchString(line) {
		r.doubt("it hands a program code or a command to run")
	}
}

// split parts the words that could be files from those that are not. One that the shell expands is always the first kind.
func (g grammar) split(args []word) (files, texts []word) {
	if g == (grammar{}) {
		return args, nil
	}
	var operands []word
	var given options
	for len(args) > 0 {
		switch arg := args[0]; {
		case arg.text == "--":
			operands, args = append(operands, args[1:]...), nil
		case isOption(arg) && !arg.unknown:
			var found options
			found, args = parseOption(args, strings.Fields(g.texts+" "+g.other))
			given = append(given, found...)
		default:
			operands, args = append(operands, arg), args[1:]
		}
	}
	if len(operands) > 0 && g.scriptOptions != "" && !given.has(strings.Fields(g.scriptOptions)...) {
		texts, operands = operands[:1:1], operands[1:]
	}
	for _, o := range given {
		if slices.Contains(strings.Fields(g.texts), o.name) {
			texts = append(texts, o.value)
		} else if o.value.text != "" {
			operands = append(operands, o.value)
		}
	}
	return append(operands, slices.DeleteFunc(slices.Clone(texts), func(w word) bool { return !w.splits && !w.glob })...), texts
}

// operand records each way in which a word could name a file: whole, or as the end of --out=x, -ox, HEAD:x or @x.
func (r *reader) operand(w word, s state) (names []string) {
	if isOption(w) && !w.unknown {
		if start := strings.IndexAny(w.text, "/.="); start > 0 && w.text[start] != '=' && w.text[1] != '-' {
			names = r.touch(w.with(w.text[start:]), s)
		}
	} else {
		names = r.file(w, s)
	}
	for _, separator := range []string{"=", ":", "@", "file://"} {
		if _, end, found := strings.Cut(w.text, separator); found && end != "" && (separator != ":" || !strings.HasPrefix(end, "//")) {
			names = append(names, r.file(w.with(end), s)...)
		}
	}
	return names
}

// file records a word that names a file. Many programs expand a ~ that the shell has left alone.
func (r *reader) file(w word, s state) []string {
	if rest, tilde := strings.CutPrefix(w.text, "~/"); tilde {
		w.text, w.unknown = r.home+"/"+rest, w.unknown || r.home == ""
	}
	if w.unknown {
		r.doubt("an argument is only known when it runs")
	}
	return r.touch(w, s)
}
