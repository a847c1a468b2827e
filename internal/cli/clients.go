package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"countersign/internal/clients/acp"
	"countersign/internal/clients/hook"
	"countersign/internal/clients/stdio"
)

type acpCommand struct {
	URL     publicURL `default:"http://127.0.0.1:8080" help:"Where Countersign is. The token comes from COUNTERSIGN_TOKEN."`
	Timeout lifetime  `default:"10m" help:"How long a request waits for a person before it is refused with the link."`
	Project string    `type:"existingdir" help:"The project's folder. Without it, the one that the editor opens each session in."`
	Reads   bool      `help:"Also check the files that the agent reads through the editor."`
	Command []string  `arg:"" name:"agent-command" help:"The agent's command and its arguments, after --."`
}

func (c *acpCommand) Run(e *env) error {
	client := hookClientAt(c.URL)
	if client.URL == "" || client.Token == "" {
		return errors.New("it needs a --url, and the agent's token in COUNTERSIGN_TOKEN; countersign token create makes one")
	}
	home, _ := os.UserHomeDir() // without it, a path under ~ needs approval
	// Countersign's own settings, which may include the database and the secret key, are not for the agent.
	environment := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "COUNTERSIGN_") })
	return acp.Run(e.ctx, acp.Options{
		Client: client, Command: c.Command, Env: environment,
		Timeout: time.Duration(c.Timeout), Reads: c.Reads, Project: c.Project, Home: home,
	}, e.in, e.out, e.err)
}

func hookClientAt(address publicURL) hook.Client {
	return hook.Client{URL: string(address), Token: strings.TrimSpace(os.Getenv("COUNTERSIGN_TOKEN"))}
}

type connectCommand struct {
	URL   string `arg:"" help:"The endpoint, such as http://127.0.0.1:8080/mcp."`
	Token string `help:"The agent's token. Prefer the environment, which other users cannot read." placeholder:"TOKEN"`
	RunID string `name:"run" help:"The run that every call joins. Without it, the token's implicit run." placeholder:"ID"`
}

func (c *connectCommand) Run(e *env) error {
	token := strings.TrimSpace(c.Token)
	if token == "" {
		return errors.New("set COUNTERSIGN_TOKEN to the agent's token; countersign token create makes one")
	}
	warn := func(err error) { e.say("countersign: %v", err) }
	return stdio.Run(e.ctx, stdio.Options{URL: c.URL, Token: token, RunID: c.RunID, Warn: warn}, e.in, e.out)
}

// HookCommands put Countersign in front of a coding agent.
type HookCommands struct {
	Hook struct {
		Install hookInstallCommand `cmd:"" help:"Add the hook to a coding agent's settings."`
		Answer  hookAnswerCommand  `cmd:"" default:"withargs" help:"Answer the event on standard input. The host starts this as: countersign hook HOST."`
	} `cmd:"" help:"Take a coding agent's commands and edits through the boundary."`
}

type hookAnswerCommand struct {
	Host    string    `arg:"" enum:"claude-code,codex,gemini" help:"claude-code, codex or gemini."`
	URL     publicURL `required:"" help:"Where Countersign is. The token comes from COUNTERSIGN_TOKEN." placeholder:"URL"`
	Timeout lifetime  `default:"5s" help:"How long the host waits for the hook. It must not be more than the host's own setting."`
	Project string    `type:"path" help:"The project's folder. Without it, the one that the host names."`
}

func (c *hookAnswerCommand) Run(e *env) error {
	host := hook.Hosts[c.Host]
	// Without these, what depends on them needs approval or is refused.
	home, _ := os.UserHomeDir()
	dir, _ := os.Getwd()
	h := hook.Hook{
		Host: host, Client: hookClientAt(c.URL), Timeout: time.Duration(c.Timeout),
		Dir: dir, Project: cmp.Or(c.Project, os.Getenv(host.ProjectVariable)), Home: home, TempDir: os.TempDir(),
	}
	return h.Run(e.ctx, e.in, e.out)
}

type hookInstallCommand struct {
	Host    string    `arg:"" enum:"claude-code,codex,gemini" help:"claude-code, codex or gemini."`
	URL     publicURL `default:"http://127.0.0.1:8080" help:"Where Countersign is."`
	Timeout lifetime  `default:"10m" help:"How long a call waits for a person before the agent is given the link."`
	Project string    `type:"existingdir" xor:"place" help:"The project whose settings get the hook. Without it, the current folder."`
	User    bool      `xor:"place" help:"Use your own settings, which hold in every project."`
	Print   bool      `help:"Print the setting, and change no file."`
}

func (c *hookInstallCommand) Run(e *env) error {
	setting := hook.Setting{Host: hook.Hosts[c.Host], URL: string(c.URL), Timeout: time.Duration(c.Timeout).Truncate(time.Second)}
	if setting.URL == "" || setting.Timeout == 0 {
		return errors.New("the hook needs a --url, and a --timeout of at least 1s")
	}
	var err error
	setting.Program, err = os.Executable()
	if err != nil {
		return err
	}
	if c.Print {
		text, err := setting.AddTo(nil)
		if err == nil {
			_, err = e.out.Write(text)
		}
		return err
	}
	file, err := c.settingsFile(setting.Host)
	if err != nil {
		return err
	}
	changed, err := setting.Install(file)
	if err != nil {
		return err
	}
	if changed {
		e.print("The hook is now in %s.", file)
	} else {
		e.print("No change: the hook is already in %s.", file)
	}
	e.say("It reads its token from COUNTERSIGN_TOKEN, so set that where the agent starts. %s", setting.Host.Advice)
	return nil
}

func (c *hookInstallCommand) settingsFile(host *hook.Host) (string, error) {
	if c.User {
		home, err := os.UserHomeDir()
		return host.UserSettings(home, os.Getenv), err
	}
	return filepath.Abs(host.ProjectSettings(c.Project))
}
