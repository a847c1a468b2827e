// Package cases judges a recorded call again, under any workspace file and with no server.
//
// A case holds the call and the facts that came from outside the file: the token, the tool's schema, the look-up's result
// and what was true only at that moment. Everything else is worked out afresh by packages assess and decide, so a case
// fails exactly when the file has come to decide the call differently.
package cases

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/shopspring/decimal"

	"countersign/internal/api/strictjson"
	"countersign/internal/rules/decide"
)

// Case is one call, and the decision that it should get.
type Case struct {
	Name string `json:"name,omitzero"`
	Note string `json:"note,omitzero"`

	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Agent     string         `json:"agent"`
	Member    string         `json:"member,omitzero"`
	// TokenScopes is the token's narrowing. Nil is none, and empty leaves no scope.
	TokenScopes []string `json:"token_scopes,omitzero"`
	OperationID string   `json:"operation_id,omitzero"`
	RunID       string   `json:"run_id,omitzero"`

	Expect Expectation `json:"expect"`

	Moment       Moment         `json:"moment,omitzero"`
	Precondition *LookUp        `json:"precondition,omitzero"`
	InputSchema  jsontext.Value `json:"input_schema,omitzero"`
}

// Expectation is a decision. What it leaves out is not checked, and its lists need only be among what is found.
type Expectation struct {
	Decision        decide.Verdict `json:"decision"`
	ApprovalsNeeded int            `json:"approvals_needed,omitzero"`
	ReasonCodes     []string       `json:"reason_codes,omitempty"`
	Rules           []string       `json:"rules,omitempty"`
	MissingScopes   []string       `json:"missing_scopes,omitempty"`
}

// Moment is what was true when the call was made, and cannot be worked out from a workspace file.
type Moment struct {
	StoppedBy  []decide.Code              `json:"stopped_by,omitempty"`
	LimitsUsed map[string]decimal.Decimal `json:"limits_used,omitempty"` // by the rule's name
	RunScopes  []string                   `json:"run_scopes,omitempty"`
	Repeat     bool                       `json:"repeat,omitzero"`
}

// LookUp is what came of a precondition's look-up.
type LookUp struct {
	Tool   string         `json:"tool"`
	Result jsontext.Value `json:"result,omitzero"` // the whole MCP result
	// Unreachable says that the server could not be asked, so the call was judged without the result.
	Unreachable bool `json:"unreachable,omitzero"`
}

// momentary are the stops that no workspace file explains. The last two are such only where the case cannot hold
// their cause: arguments that were not JSON, and a look-up that was refused.
var momentary = []decide.Code{
	decide.UnknownTool, decide.ToolChanged, decide.ToolUnusable, decide.CredentialEnded, decide.Paused, decide.BudgetSpent, decide.RunEnded,
	decide.InvalidArguments, decide.RuleError,
}

// maxScale bounds the exponent of an amount, since adding to 1e999999999 would never end.
const maxScale = 200

func (c *Case) validate() error {
	switch {
	case c.Tool == "":
		return errors.New("tool is missing")
	case c.Agent == "":
		return errors.New("agent is missing")
	case !slices.Contains([]decide.Verdict{decide.Allow, decide.Block, decide.Deny}, c.Expect.Decision):
		return fmt.Errorf("expect.decision is %q, and must be allow, block or deny", c.Expect.Decision)
	case c.Precondition != nil && (c.Precondition.Result != nil) == c.Precondition.Unreachable:
		return errors.New("precondition needs either result or unreachable")
	}
	for _, code := range c.Moment.StoppedBy {
		if !slices.Contains(momentary, code) {
			return fmt.Errorf("moment.stopped_by holds %q, which is not one of %s", code, momentary)
		}
	}
	for rule, used := range c.Moment.LimitsUsed {
		if scale := used.Exponent(); scale < -maxScale || scale > maxScale || used.IsNegative() {
			return fmt.Errorf("moment.limits_used of %q is negative or has more than %d places", rule, maxScale)
		}
	}
	return nil
}

// maxFileBytes bounds one case file.
const maxFileBytes = 32 << 20

// Files lists the case files at some paths: a file itself, and each .json file in a folder, at any depth.
// Hidden ones, such as editors and archivers leave behind, are passed over.
func Files(paths []string) (files []string, err error) {
	for _, root := range paths {
		if info, err := os.Stat(root); err != nil {
			return nil, err
		} else if !info.IsDir() {
			files = append(files, root)
			continue
		}
		known := len(files)
		err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || path == ".":
				return err
			case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
				return fs.SkipDir
			case !strings.HasPrefix(entry.Name(), ".") && !entry.IsDir() && strings.EqualFold(filepath.Ext(path), ".json"):
				files = append(files, filepath.Join(root, path))
			}
			return nil
		})
		if err == nil && len(files) == known {
			err = errors.New("it holds no .json file")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", root, err)
		}
	}
	return files, nil
}

// Read loads the case in a file.
func Read(path string) (*Case, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := strictjson.ReadText(file, maxFileBytes)
	if err != nil {
		return nil, err
	}
	c := &Case{}
	if err := strictjson.Decode(text, c); err != nil {
		return nil, err
	}
	return c, c.validate()
}
