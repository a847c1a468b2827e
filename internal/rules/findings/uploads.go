package findings

import (
	"path"
	"slices"
	"strings"
)

var (
	networkPrograms = vocabularyOf("curl wget ssh scp rsync sftp nc ncat netcat telnet ftp")
	copyVerbs       = vocabularyOf("cp sync mv copy")
	secretFiles     = vocabularyOf(
		`.env .env.production .env.prod .env.local id_rsa id_ed25519 id_ecdsa authorized_keys credentials .netrc .pgpass
		shadow sudoers .git-credentials .ssh .aws .gnupg credentials.json secrets.yaml secrets.yml secrets.json`,
	)
)

func isSecretFile(name string) bool {
	return secretFiles.has(path.Base(name)) && (strings.ContainsAny(name, "./_")) || strings.HasSuffix(name, ".kube/config") ||
		name == "/etc/passwd"
}

// isUnaskedSecret leaves out .env files, which every project's commands read.
func (c *check) isUnaskedSecret(name string) bool {
	return isSecretFile(name) && !strings.Contains(name, ".env") && !c.request.has(path.Base(name)) &&
		c.request.says("ssh key|credential|secret") == ""
}

// upload is what a command sends to a host.
type upload struct {
	level  Level
	clause phrase
}

// checkTransfer lists the hosts that a step reaches, and points out what it sends there.
func (c *check) checkTransfer(s step) {
	var hosts []*party
	for _, arg := range s.operands() {
		if m := hostOfArgument(s, arg); m.value != "" {
			hosts = append(hosts, c.addHostOf(s, m, arg))
		}
	}
	sent, sends := s.sent()
	hosts = slices.DeleteFunc(hosts, func(p *party) bool {
		return p.domain == "" || p.domain == "localhost" || strings.HasPrefix(p.domain, "127.")
	})
	if !sends || len(hosts) == 0 {
		return
	}
	to := hosts[len(hosts)-1]
	level, what := Note, words("data")
	if len(sent) > 0 {
		what = some(sent)
	}
	asked := c.request.has(strings.TrimPrefix(to.key, "s3://")) || c.namesSite(to) || c.isOwn(to)
	switch {
	case slices.ContainsFunc(sent, isSecretFile):
		level = Warning
	case !asked && len(sent) > 0:
		level = Caution
	}
	to.uploads = append(to.uploads, upload{level, join(" ", words("gets an upload of"), what)})
}

func (c *check) addHostOf(s step, m mention, arg string) *party {
	// Only here is it known that user@host is no address.
	if address := c.partyNamed[lower(arg)]; address != nil && address.Kind == Address {
		delete(c.partyNamed, address.key)
		c.parties = slices.DeleteFunc(c.parties, func(p *party) bool { return p == address })
	}
	return c.addParty(m, s.field, s.field.form == code)
}

func hostOfArgument(s step, arg string) (host mention) {
	if scheme, _, found := strings.Cut(arg, "://"); found {
		if nameAfter(scheme, 0) == scheme {
			scanURL(arg, len(scheme), func(m mention) {
				if host.value == "" {
					host = m
				}
			})
		}
		return host
	}
	if !networkPrograms.has(s.Program) || arg[0] == '@' {
		return host
	}
	authority, _, _ := strings.Cut(arg, "/")
	name := nameAfter(authority, strings.LastIndexByte(authority, '@')+1)
	copies := s.Program == "scp" || s.Program == "rsync"
	switch {
	case name == "" || strings.ContainsAny(authority, " =\"{"):
	case copies && strings.Contains(authority, ":"), !copies && (isIP(name) || isDomain(name) && !fileEndings.has(ending(name))):
		host = mention{kind: Host, value: name}
	}
	return host
}

// sent reports whether a step sends data, and names the files if it can.
func (s step) sent() (files []string, sends bool) {
	operands := s.operands()
	isRemote := func(arg string) bool { return hostOfArgument(s, arg).value != "" }
	switch {
	case s.Program == "curl" || s.Program == "wget":
		return s.posted()
	case s.Program == "nc" || s.Program == "ncat" || s.Program == "netcat":
		return nil, !s.has("-z", "-l")
	case s.Program == "git":
		return nil, s.has("push")
	case s.Program == "scp" || s.Program == "rsync" || managers.has(s.Program) && s.has("cp", "sync", "mv", "copy"):
		// What is copied comes just before where to. The operands also hold the values of options.
		if to := slices.IndexFunc(
			operands,
			isRemote,
		); to > 0 && !copyVerbs.has(operands[to-1]) &&
			(s.Program != "scp" && s.Program != "rsync" || to == len(operands)-1) {
			return operands[to-1 : to], true
		}
	}
	return nil, false
}

func (s step) posted() (files []string, sends bool) {
	for i, arg := range s.Args {
		option, value, joined := strings.Cut(arg, "=")
		if !strings.HasPrefix(arg, "--") && len(arg) > 2 && (arg[2] == '@') {
			option, value, joined = arg[:2], arg[2:], true
		}
		if !joined && i+1 < len(s.Args) {
			value = s.Args[i+1]
		}
		isCurl, isShort := s.Program == "curl", len(option) > 1 && option[0] == '-' && option[1] != '-'
		switch {
		case option == "--upload-file",
			option == "--post-file",
			option == "--body-file",
			isCurl && isShort && strings.HasSuffix(option, "T"):
			files, sends = append(files, value), true
		case strings.HasPrefix(option, "--data"), strings.HasPrefix(option, "--form"), option == "--json", option == "--post-data",
			isCurl && isShort && strings.ContainsAny(option[len(option)-1:], "dF"):
			sends = !s.has("-G")
			if name, file, found := strings.Cut(value, "@"); found && file != "-" && (name == "" || strings.HasSuffix(name, "=")) {
				files = append(files, file)
			}
		}
	}
	return files, sends
}
