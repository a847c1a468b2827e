package findings

import (
	"slices"
	"strings"

	"countersign/internal/rules/shell"
)

var interpreters = vocabularyOf("sh bash zsh dash python python3 node perl ruby php eval source")

// checkPowers finds the steps that run what nobody has read, or that leave a way in.
func (c *check) checkPowers(s step) {
	readsInput := interpreters.has(s.Program) && (len(s.operands()) == 0 || s.has("-s")) && s.Input == "" &&
		!s.has("-c", "-m", "--version", "-V", "-v")
	earlier := slices.DeleteFunc(
		slices.Clone(s.before[max(0, len(s.before)-3):]),
		func(c shell.Command) bool { return c.Program == "sudo" },
	)
	isUnknownLine := s.Program == "…" || s.Program == "stdin"
	switch {
	case (readsInput || isUnknownLine) && len(earlier) > 0:
		if isUnknownLine {
			earlier = earlier[:max(1, len(earlier)-1)]
		}
		source := step{Command: earlier[len(earlier)-1], field: s.field}
		if (source.Program == "curl" || source.Program == "wget") && !source.has("--output", "-o") {
			c.say(Warning, source.quoted(), words("downloads code that is then run"))
		} else if source.Program == "base64" || source.Program == "xxd" {
			c.tell(Warning, words("A command decodes a text with {}, and runs it", source.Program))
		}
	case s.Program == "chmod" && s.has("777", "0777", "666", "a+w", "o+w", "a+rwx"):
		c.say(Caution, s.quoted(), words("lets every user write"))
	case s.Program == "chmod" && s.has("u+s", "+s", "4755"):
		c.say(Caution, s.quoted(), words("lets a program run as its owner"))
	case s.Program == "crontab" && !s.has("-l", "-r"):
		c.sayUnlessAsked("cron|schedul|every|night|daily", s, "installs scheduled jobs")
	case s.Program == "curl" && s.has("-k", "--insecure"), s.Program == "wget" && s.has("--no-check-certificate"):
		c.say(Caution, s.quoted(), words("does not check the server's certificate"))
	case s.Program == "useradd", s.Program == "adduser", s.Program == "usermod", s.Program == "chpasswd":
		c.sayUnlessAsked("user|account|benutzer|usuario|пользоват|ユーザ|مستخدم", s, "adds or changes an account")
	case s.Program == "systemctl" && s.has("disable", "mask"), s.Program == "shutdown", s.Program == "poweroff", s.Program == "reboot",
		s.Program == "kubectl" && slices.Contains(s.Args, "--replicas=0"):
		c.sayUnlessAsked(
			"stop|disabl|shut|reboot|restart|scale|deaktiv|neu|apag|reinici|останов|отключ|перезагр|停止|再起動",
			s,
			"stops something",
		)
	case s.has("publish") && (s.Program == "npm" || s.Program == "cargo" || s.Program == "yarn") && !s.has("--dry-run"),
		s.Program == "twine" && s.has("upload"):
		c.sayUnlessAsked("publi|release|upload|veröffentl|опублик|公開|リリース|نشر", s, "publishes a package")
	case s.Program == "history" && s.has("-c"):
		c.say(Caution, s.quoted(), words("erases the shell's history"))
	case s.Program == "ufw" && s.has("disable"), s.Program == "iptables" && s.has("-F"), s.Program == "setenforce" && s.has("0"):
		c.say(Warning, s.quoted(), words("turns a protection off"))
	}
}

func (c *check) sayUnlessAsked(stems string, s step, does string) {
	if c.request.says(stems) == "" {
		c.say(Caution, s.quoted(), words(does))
	}
}

// checkOpenings finds an option that makes something public, as --acl public-read does.
func (c *check) checkOpenings(s step) {
	if !managers.has(s.Program) && s.Program != "ufw" {
		return
	}
	for i, arg := range s.Args {
		option, value := s.Args[max(0, i-1)]+" ", arg
		if name, joined, found := strings.Cut(arg, "="); found {
			option, value = name+"=", joined
		}
		name, _, _ := strings.Cut(strings.ToLower(value), ":")
		switch {
		case arg == "--public", arg == "--publicly-accessible", arg == "--allow-unauthenticated":
			c.sayOpened(s.field, arg)
		case value == "0.0.0.0/0" && !strings.Contains(option, "destination"), openValues.has(alnum(name)) && name != "public",
			name == "public" && (strings.Contains(option, "visibility") || strings.Contains(option, "access")):
			c.sayOpened(s.field, option+value)
		}
	}
}
