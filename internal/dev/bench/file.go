package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"countersign/internal/dev/testkit/seed"
)

const (
	workspace = "acme"
	owner     = "owner@example.com"
)

// additions are lines that a suite adds to the workspace file. In them $TOOLS is the tool server's address, and $SELF this program.
type additions struct{ servers, tools, rules, notices string }

const (
	agentEntry  = "  - {name: clerk, scopes: [bank:write], acts_for: [" + owner + "]}\n"
	serverEntry = `  - {name: bank, url: "$TOOLS", expose: {resources: bank:write}}` + "\n"
	toolEntries = `  - {name: bank.cancel, action: destructive, scope: bank:write, target: "{{args.account}}",
     consequence: "Closes {{args.account}}."}
  - {name: "*", action: write, scope: bank:write, target: "{{args.account}}", consequence: "Pays {{args.amount}} into {{args.account}}."}
  - {name: [host.Bash, host.Write], action: write, scope: bank:write, input_schema: {type: object}, duplicate_window: 0s}
`
	ruleEntries = `  - {name: large, tools: [bank.*, "*.pay"], when: args.amount > 1000, approvals: 1}
  - {name: frozen, tools: [bank.*, "*.pay"], when: 'args.account.startsWith("frozen-")', deny: That account is frozen.}
`
)

// file is the workspace file of a setup. A seeded history brings its own, which gets the same entries.
func (s setup) file(name, toolServer string) string {
	base := "workspace: " + name + "\nmembers:\n  - {email: " + owner + ", role: owner, may_grant: [bank:write]}\nagents:\ntools:\nrules:\n"
	if s.seeded != nil {
		base = seed.File
	}
	file := strings.NewReplacer(
		"\nagents:\n", "\nagents:\n"+agentEntry,
		"tools:\n", "servers:\n"+serverEntry+s.servers+"tools:\n"+s.tools+toolEntries,
		"rules:\n", "rules:\n"+ruleEntries+s.rules,
	).Replace(base)
	if s.notices != "" {
		file += "notices:\n" + s.notices
	}
	return strings.NewReplacer("$TOOLS", toolServer, "$SELF", must(os.Executable())).Replace(file)
}

// manyRules are rules of which a tenth apply to every tool.
func manyRules(count int) string {
	var rules strings.Builder
	for i := range count {
		tools := fmt.Sprintf("bank.pay_%d*", i)
		if i%10 == 0 {
			tools = "bank.*"
		}
		fmt.Fprintf(&rules, "  - {name: rule-%d, tools: %q, when: 'args.amount > %d && args.account != \"vip\"', approvals: 1}\n",
			i, tools, 2000+i)
	}
	return rules.String()
}

func (r *rig) writeFile(text string) string {
	path := filepath.Join(r.dir, "workspace.yaml")
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}
