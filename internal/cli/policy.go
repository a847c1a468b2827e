package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"countersign/internal/api/spell"
	"countersign/internal/api/strictjson"
	"countersign/internal/audit/cases"
	"countersign/internal/rules/decide"
	"countersign/internal/rules/policy"
)

func compileFile(path string) (*policy.Policy, error) {
	file, err := policy.Read(path)
	if err != nil {
		return nil, err
	}
	return policy.Compile(file)
}

type schemaCommand struct{}

func (schemaCommand) Run(e *env) error {
	_, err := e.out.Write(policy.JSONSchema())
	return err
}

type testCommand struct {
	File  string   `arg:"" help:"The workspace file."`
	Cases []string `arg:"" help:"Case files, or folders of them."`
}

func (c *testCommand) Run(e *env) error {
	p, err := compileFile(c.File)
	if err != nil {
		return err
	}
	files, err := cases.Files(c.Cases)
	if err != nil {
		return err
	}
	failed := 0
	for _, file := range files {
		name, faults := checkCase(p, file)
		if faults == nil {
			e.print("ok    %s", spell.Out(name))
			continue
		}
		failed++
		e.print("FAIL  %s", spell.Out(name))
		for _, fault := range faults {
			e.print("      %s", spell.Out(fault))
		}
	}
	e.print("%d passed, %d failed.", len(files)-failed, failed)
	if failed > 0 {
		return fmt.Errorf("not every case passes under %s", c.File)
	}
	return nil
}

func checkCase(p *policy.Policy, file string) (name string, faults []string) {
	c, err := cases.Read(file)
	if err != nil {
		return file, []string{"it cannot be read: " + err.Error()}
	}
	name = file
	if c.Name != "" {
		name += ": " + c.Name
	}
	return name, c.Check(p)
}

// maxFacts bounds the input of preflight, in bytes.
const maxFacts = 16 << 20

type preflightCommand struct{}

func (preflightCommand) Run(e *env) error {
	var plan decide.Plan
	facts, err := strictjson.ReadText(e.in, maxFacts)
	if err == nil {
		err = strictjson.Decode(facts, &plan)
	}
	if err == nil {
		plan.Tidy()
		err = plan.Check()
	} else if errors.Is(err, strictjson.ErrMalformed) {
		err = fmt.Errorf("%w; give one JSON object, with no comment, trailing comma or Markdown fence", err)
	}
	if err != nil {
		return fmt.Errorf("the facts on standard input: %w", err)
	}
	encoder := json.NewEncoder(e.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(plan.Judge())
}

type initCommand struct {
	File      string `arg:"" optional:"" default:"workspace.yaml" help:"The file to write, or - for standard output."`
	Workspace string `default:"acme" help:"The workspace's name."`
	Preset    string `default:"basic" enum:"basic,coding" help:"basic for an agent with MCP servers, or coding for a coding agent's hooks."`
}

func (c *initCommand) starter(e *env) (text []byte, toFillIn string, err error) {
	if c.Preset == "basic" {
		return policy.Starter(c.Workspace), "members, servers and tools", nil
	}
	file := c.File
	if file == standardStream {
		file = "workspace.yaml"
	}
	file, err = filepath.Abs(file)
	return policy.CodingStarter(c.Workspace, file, e.DataDir), "members", err
}

func (c *initCommand) Run(e *env) error {
	starter, toFillIn, err := c.starter(e)
	if err != nil {
		return err
	}
	if _, err := policy.Compile(policy.Document{Name: c.File, Source: starter}); err != nil {
		return err
	}
	if c.File == standardStream {
		_, err := e.out.Write(starter)
		return err
	}
	file, err := os.OpenFile(c.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists already, and was left as it is", c.File)
	} else if err != nil {
		return err
	}
	_, err = file.Write(starter)
	err = errors.Join(err, file.Close())
	if err == nil {
		e.say("Wrote %s. Put in your own %s, then run: countersign apply %[1]s", c.File, toFillIn)
	}
	return err
}
