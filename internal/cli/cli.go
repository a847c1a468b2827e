// Package cli is the command line. Results go to standard output, and all else to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"reflect"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"countersign/internal/authority"
	"countersign/internal/node"
	"countersign/internal/ops/database"
	"countersign/models"
)

type commands struct {
	Globals

	Demo      demoCommand      `cmd:"" help:"Serve a throwaway workspace with working tool servers and scripted agents."`
	Serve     serveCommand     `cmd:"" help:"Serve the console, the REST API and the MCP gateway."`
	Init      initCommand      `cmd:"" help:"Write a starter workspace file."`
	Apply     applyCommand     `cmd:"" help:"Check a workspace file, print what changes, and put it in force."`
	Token     tokenCommands    `cmd:"" help:"Create, list and revoke agents' tokens."`
	Preflight preflightCommand `cmd:"" help:"Decide a plan from facts on standard input, with no database."`

	LoginLink loginLinkCommand `cmd:"" help:"Print a one-time link that signs a member in, and nothing else."`
	Tools     toolsCommand     `cmd:"" help:"List a server's tools as draft entries for the workspace file."`
	Test      testCommand      `cmd:"" help:"Check regression cases against a workspace file, with no database."`
	Schema    schemaCommand    `cmd:"" help:"Print the workspace file's JSON Schema, for editors."`
	AuditCommands
	Notify struct {
		Test notifyTestCommand `cmd:"" help:"Send a test notice on each channel, and say what to fix. Run it with serve's environment."`
	} `cmd:"" help:"Check the channels that notices are sent on."`
	Connect connectCommand `cmd:"" help:"Speak MCP on standard input and output, and carry it to a Countersign endpoint."`
	HookCommands
	OperatorCommands

	ACP          acpCommand          `cmd:"" name:"acp" help:"Stand between an editor and its coding agent, which speak the Agent Client Protocol."`
	Integrations integrationsCommand `cmd:"" help:"Ask each server what it speaks and offers, or check that against a pinned copy."`
}

// Globals are the flags that every command takes.
type Globals struct {
	DatabaseURL string `help:"PostgreSQL to use. Without it, a private one in the data folder." placeholder:"URL"`
	DataDir     string `help:"Folder for the private PostgreSQL and the secret key." default:"${data_dir}" type:"path"`
	SecretKey   string `help:"Secret that all nodes share, of at least 32 bytes. Without it, the one in the data folder." placeholder:"TEXT"`
}

// onlyWorkspace is the flags of a command that needs no other.
type onlyWorkspace struct {
	Workspace string `required:"" help:"The workspace."`
}

// env is what a command runs with.
type env struct {
	Globals
	ctx      context.Context
	in       io.Reader
	out, err io.Writer
}

// exit is how kong, which would end the process, leaves Run.
type exit int

// Run runs one command and returns its exit status. An error can choose its own with an ExitCode method.
func Run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) (status int) {
	defer func() {
		switch left := recover().(type) {
		case nil:
		case exit:
			status = int(left)
		default:
			panic(left)
		}
	}()
	grammar, globals := grammarFor(args)
	parser := kong.Must(grammar,
		kong.Name("countersign"), kong.Description("The approval console and execution boundary for AI agents."),
		kong.DefaultEnvars("COUNTERSIGN"), kong.Vars{"data_dir": database.DefaultDataDir()},
		kong.Writers(out, errOut), kong.Exit(func(code int) { panic(exit(code)) }), kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	completeIfAsked(parser, args)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		_, _ = fmt.Fprintf(errOut, "countersign: %v\nRun countersign --help for the commands and their flags.\n", err)
		return 2
	}
	foldWorkspace(command)
	e := &env{Globals: *globals, ctx: ctx, in: in, out: out, err: errOut}
	if err := command.Run(e); err != nil {
		e.say("countersign: %v", err)
		if coded, ok := errors.AsType[interface {
			error
			ExitCode() int
		}](err); ok {
			return coded.ExitCode()
		}
		return 1
	}
	return 0
}

// grammarFor spares a hook, which starts before each of an agent's commands, the reading of every other command's flags.
func grammarFor(args []string) (any, *Globals) {
	if len(args) > 0 && args[0] == "hook" {
		line := &struct {
			Globals
			HookCommands
		}{}
		return line, &line.Globals
	}
	line := &commands{}
	return line, &line.Globals
}

// foldWorkspace reads --workspace in any letter case, as the workspace file's own name is read.
func foldWorkspace(command *kong.Context) {
	for _, flag := range command.Flags() {
		if flag.Name == "workspace" && flag.Target.Kind() == reflect.String {
			flag.Target.SetString(strings.ToLower(flag.Target.String()))
		}
	}
}

// print writes one line of the result.
func (e *env) print(format string, args ...any) { _, _ = fmt.Fprintf(e.out, format+"\n", args...) }

// say writes one line for the person at the terminal.
func (e *env) say(format string, args ...any) { _, _ = fmt.Fprintf(e.err, format+"\n", args...) }

// schemaStep is what a command does about the database's schema before it uses it.
type schemaStep func(*database.DB, context.Context) error

var (
	migrate     schemaStep = (*database.DB).Migrate
	checkSchema schemaStep = (*database.DB).CheckSchema
)

func (e *env) database() database.Options {
	return database.Options{URL: e.DatabaseURL, DataDir: e.DataDir}
}

// withDatabase opens the database for the length of one command.
func (e *env) withDatabase(use func(*database.DB) error) (err error) {
	db, err := database.Open(e.ctx, e.database())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return use(db)
}

// withNode also wires the parts.
func (e *env) withNode(schema schemaStep, options node.Options, use func(*node.Node) error) error {
	return e.withDatabase(func(db *database.DB) error {
		if err := schema(db, e.ctx); err != nil {
			return err
		}
		n := node.New(db, options)
		defer n.Close()
		if err := n.Operations.AddDueMasks(e.ctx); err != nil { // before anything can be exported
			return err
		}
		return use(n)
	})
}

// inWorkspace is withNode for a command about one workspace that exists.
func (e *env) inWorkspace(workspace string, options node.Options, use func(*node.Node, *authority.Access) error) error {
	return e.withNode(checkSchema, options, func(n *node.Node) error {
		access, err := n.Authority.Access(e.ctx, authority.Operator(workspace, userName()))
		if errors.Is(err, models.ErrNotFound) {
			return fmt.Errorf("there is no workspace %q; countersign apply makes one", workspace)
		} else if err != nil {
			return err
		}
		return use(n, access)
	})
}

// userName is the author of what the command line does.
func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}
