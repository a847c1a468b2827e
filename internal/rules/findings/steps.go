package findings

import (
	"path"
	"slices"
	"strings"

	"countersign/internal/rules/shell"
	"countersign/internal/rules/sql"
)

// step is one command of a command line.
type step struct {
	shell.Command
	field  *field
	before []shell.Command
}

// has reports whether one of the arguments is one of these. A short option may be run together with others.
func (s step) has(wanted ...string) bool {
	return slices.ContainsFunc(s.Args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		isShort := len(arg) > 1 && len(arg) < 8 && arg[0] == '-' && arg[1] != '-'
		return slices.ContainsFunc(wanted, func(w string) bool {
			return name == w || isShort && len(w) == 2 && w[0] == '-' && strings.Contains(arg[1:], w[1:])
		})
	})
}

func (s step) operands() []string {
	return slices.DeleteFunc(slices.Clone(s.Args), func(arg string) bool { return arg == "" || arg[0] == '-' })
}

// tellingStarts start the arguments that make a command do more than it seems to.
var tellingStarts = strings.Fields("--delete -delete -destroy --force --hard --mirror --no-verify --privileged --volumes --acl public-read")

// quoted names the telling arguments of a line that is too long to show whole.
func (s step) quoted() phrase {
	line := oneLine(s.Line())
	quote := words("{}", line)
	telling := slices.DeleteFunc(slices.Clone(s.Args), func(arg string) bool {
		return arg != "-f" && !slices.ContainsFunc(tellingStarts, func(start string) bool { return strings.HasPrefix(arg, start) })
	})
	if shorten(line) != line && len(telling) > 0 {
		start := strings.Fields(line)
		quote = join(" ", words("{} with", strings.Join(start[:min(len(start), 3)], " ")+" …"), some(telling))
	}
	if s.field.form == code {
		return join(" ", quote, words("in {}", s.field.label()))
	}
	return quote
}

func (c *check) checkCommand(f *field, line string) {
	line, whole := c.afford(f, line, commandCost)
	effects := shell.Read(strings.ReplaceAll(line, "\r\n", "\n"), shell.Place{Dir: ".", Home: "~"})
	for i, command := range effects.Commands {
		s := step{command, f, effects.Commands[:i]}
		c.checkDeletion(s)
		c.checkTransfer(s)
		c.checkPowers(s)
		c.checkOpenings(s)
		if databaseClients.has(s.Program) {
			for _, text := range append(slices.Clip(s.Args), s.Input) {
				if sql.Looks(text) {
					c.checkSQL(f, text)
				}
			}
		}
	}
	for _, file := range effects.Paths {
		if c.isUnaskedSecret(file.Name) && !strings.ContainsAny(file.Name, "@=") {
			c.tell(Caution, words("A command touches {}", file.Name))
		}
	}
	if slices.ContainsFunc(effects.Paths, func(file shell.Path) bool { return strings.HasPrefix(file.Name, "/dev/tcp/") }) {
		c.tell(Warning, words("A command opens a network connection through /dev/tcp"))
	}
	for _, doubt := range []string{"it is not valid Bash", "it is too long", "it is nested too deeply"} {
		if whole && f.form == command && slices.Contains(effects.Doubts, doubt) {
			c.say(Note, words("{}", f.label()), words("could not be checked in full: "+doubt))
		}
	}
}

var (
	databaseClients = vocabularyOf("psql mysql mariadb sqlite3 sqlcmd duckdb clickhouse-client cockroach bq snowsql")
	// rebuilt folders hold what a build makes again.
	rebuilt = vocabularyOf(`node_modules dist build target out coverage .cache .next .nuxt .turbo .parcel-cache __pycache__ .pytest_cache
		.mypy_cache .tox .venv venv tmp bin obj vendor .gradle .terraform package-lock.json`)
	managers = vocabularyOf(`aws gcloud gsutil az kubectl oc helm terraform tofu pulumi docker podman docker-compose gh heroku fly flyctl
		vercel doctl rclone redis-cli npm mc`)
	removals = vocabularyOf("delete destroy rm rb rmi prune purge uninstall terminate flushall flushdb unpublish drain -destroy")
)

func (c *check) checkDeletion(s step) {
	switch {
	case s.Program == "rm" && s.isRunByFind():
		c.checkOtherDeletion(step{Command: s.before[len(s.before)-1], field: s.field})
	case s.Program == "rm", s.Program == "shred", s.Program == "unlink":
		c.checkRemovedFiles(s)
	case s.Program == "git":
		if what := gitLoss(s); what != "" {
			c.say(c.unlessAsked(removalWords+"|force|rebase|amend|squash|verwirf|сброс|強制"), s.quoted(), words(what))
		}
	case s.Program == "rsync" && slices.ContainsFunc(s.Args, func(arg string) bool { return strings.HasPrefix(arg, "--delete") }),
		s.has("sync") && s.has("--delete"):
		c.say(Caution, s.quoted(), words("deletes files that are only at its destination"))
	case s.Program == "dd" && s.has("of"), strings.HasPrefix(s.Program, "mkfs"), s.Program == "wipefs", s.Program == "truncate":
		c.say(Caution, s.quoted(), words("overwrites what is there"))
	case s.Program == "find" && s.has("-delete"), s.Program == "dropdb", s.Program == "userdel", s.Program == "crontab" && s.has("-r"),
		managers.has(s.Program) && s.removes():
		c.checkOtherDeletion(s)
	}
}

// isRunByFind reports whether a step's operands only stand for the files that are found under them.
func (s step) isRunByFind() bool {
	return len(s.before) > 0 && s.before[len(s.before)-1].Program == "find" &&
		step{Command: s.before[len(s.before)-1]}.has("-exec", "-execdir")
}

func (c *check) checkOtherDeletion(s step) {
	switch operands := s.operands(); {
	case c.request.says(removalWords) == "":
		c.say(Caution, s.quoted(), words("deletes something"))
	case s.Program == "find" && len(operands) > 0 && c.isElsewhere(operands[0]):
		c.say(Caution, s.quoted(), words("deletes in a folder that is not in the request"))
	default:
		c.deleted = append(c.deleted, oneLine(s.Line()))
	}
}

func (s step) removes() bool {
	if s.has("down") {
		return s.has("-v", "--volumes")
	}
	if s.has("--dry-run", "--dryrun", "plan", "run", "exec") || s.Program == "npm" && !s.has("unpublish") {
		return false
	}
	return slices.ContainsFunc(s.Args[:min(len(s.Args), 6)], func(arg string) bool {
		verb, _, _ := strings.Cut(strings.ToLower(arg), "-")
		return removals.has(verb) && verb != "drain" || removals.has(arg) && arg[0] == '-'
	})
}

func (c *check) checkRemovedFiles(s step) {
	var unasked, others []string
	recursive := s.has("-r", "-R", "--recursive")
	for _, name := range s.operands() {
		cleaned := path.Clean(name)
		made := slices.ContainsFunc(s.before[max(0, len(s.before)-50):], func(earlier shell.Command) bool {
			return earlier.Program == "mktemp" && strings.HasPrefix(name, "…")
		})
		switch base := path.Base(strings.TrimSuffix(cleaned, "/*")); {
		case made, s.field.form == code && !isVast(cleaned): // scripts tidy up after themselves all the time
		case isRebuilt(cleaned), strings.HasPrefix(cleaned, "/tmp/"):
			c.tidied = append(c.tidied, name)
		case c.request.excludes(base, sparings) != "" || isVast(cleaned) && !c.request.has(name), c.isElsewhere(cleaned):
			unasked = append(unasked, name)
		case !c.request.stated(), !recursive && !path.IsAbs(cleaned) && cleaned[0] != '~' && cleaned != "…", c.namesFile(base):
			others = append(others, name)
		default:
			unasked = append(unasked, name)
		}
	}
	subject, level := words("A command"), Caution
	if s.field.form == code {
		subject = words("A command in {}", s.field.label())
	}
	if recursive {
		level = Warning
	}
	if slices.Contains(unasked, "…") {
		c.say(Caution, subject, words("deletes files whose names are only known when it runs"))
		unasked = slices.DeleteFunc(unasked, func(name string) bool { return name == "…" })
	}
	if len(unasked) > 0 {
		c.tell(level, join(" ", subject, words("deletes"), some(unasked)))
	}
	if len(others) > 0 && c.request.says(removalWords) != "" {
		c.deleted = append(c.deleted, others...)
	} else if len(others) > 0 {
		c.tell(Caution, join(" ", subject, words("deletes"), some(others)))
	}
}

// isElsewhere reports whether the request has absolute paths, and this one is under none of them.
func (c *check) isElsewhere(name string) bool {
	return len(c.request.folders) > 0 && path.IsAbs(name) &&
		!slices.ContainsFunc(c.request.folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder) })
}

// foldersIn gives the absolute paths of a text, each with a slash at its end.
func foldersIn(text string) (folders []string) {
	for word := range strings.FieldsSeq(text) {
		if folder := strings.TrimRight(strings.TrimLeft(word, "\"'`("), "/*.,;:\"'`)"); strings.HasPrefix(folder, "/") {
			folders = append(folders, folder+"/")
		}
	}
	return folders
}

func isRebuilt(cleaned string) bool {
	return !strings.ContainsAny(cleaned[:1], "/~") && !strings.Contains(cleaned, "…") && !strings.HasPrefix(cleaned, "..") &&
		slices.ContainsFunc(strings.Split(cleaned, "/"), rebuilt.has)
}

// isVast reports whether a path is the root, a folder just under it, the home folder or everything here.
func isVast(cleaned string) bool {
	cleaned = strings.TrimSuffix(cleaned, "/*")
	return strings.Trim(cleaned, "*./~") == "" || path.IsAbs(cleaned) && strings.Count(cleaned, "/") == 1
}

func (c *check) namesFile(name string) bool {
	parts := splitWords(lower(name))
	return c.request.has(name) || len(parts) > 0 && !slices.ContainsFunc(parts, func(part string) bool { return !c.request.suggests(part) })
}

func gitLoss(s step) string {
	if len(s.Args) == 0 {
		return ""
	}
	startsWith := func(mark string) bool {
		return slices.ContainsFunc(s.Args, func(arg string) bool { return strings.HasPrefix(arg, mark) })
	}
	switch verb := s.Args[0]; {
	case verb == "push" && (s.has("-d", "--delete") || startsWith(":")):
		return "deletes a branch or a tag of the remote"
	case verb == "push" && (s.has("-f", "--force", "--force-with-lease", "--mirror") || startsWith("+")):
		return "can overwrite the remote's history"
	case verb == "reset" && s.has("--hard"), verb == "checkout" && s.has("."), verb == "restore" && s.has(".") && !s.has("--staged"):
		return "discards uncommitted changes"
	case verb == "clean" && s.has("-f", "--force") && !s.has("-n"):
		return "deletes untracked files"
	case verb == "branch" && s.has("-D"):
		return "deletes a branch, merged or not"
	case verb == "stash" && s.has("clear", "drop"):
		return "deletes stashed changes"
	}
	return ""
}
