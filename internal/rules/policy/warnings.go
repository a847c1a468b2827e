package policy

import (
	"math"
	"slices"
	"strings"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/inputschema"
)

// Offered holds the tools of the servers that have been reached, by server and by the server's own name for them.
type Offered map[string]map[string]SchemaOf

// SchemaOf compiles a tool's input schema.
type SchemaOf func() (*inputschema.Schema, error)

// Warnings lists what is allowed but probably not meant, each with its line.
func (p *Policy) Warnings(offered Offered) []string {
	w := warner{Policy: p, report: report{fileName: p.fileName}, known: offered}
	for i, entry := range p.Entries {
		w.checkMask(entry, p.file.Tools[i].Mask)
		w.checkViews(entry)
		for _, name := range p.file.Tools[i].Name.Value {
			w.checkKnown(name)
			if earlier := p.shadowOf(entry, name.Value); earlier != nil {
				w.addf(name.Line, "%q never reaches this entry, because the one on line %d matches first", name.Value, earlier.Line)
			}
		}
		if entry.Approvals > 0 || len(entry.Route.Approvers) > 0 {
			w.checkQuorum(entry.Line, entry.Scope, entry.Approvals, entry.Route)
		}
	}
	for i, rule := range p.Rules {
		w.checkRule(rule, p.file.Rules[i].Tools)
	}
	for i, agent := range p.Agents {
		w.checkAgent(agent, p.file.Agents[i])
	}
	for _, member := range p.file.Members {
		w.checkUsed(member.MayGrant)
		w.checkUsed(member.MayGrantOwn)
	}
	for _, channel := range p.file.Notices {
		w.checkUsed(channel.Scopes)
	}
	for _, group := range p.file.Groups {
		w.checkUsed(group.MayGrant)
		w.checkUsed(group.MayGrantOwn)
	}
	if !slices.ContainsFunc(p.Members, func(m *Member) bool { return m.Role == Owner }) {
		w.addf(p.file.Workspace.Line, "no member is an owner, so nobody can accept a changed tool or pause an agent")
	}
	return w.lines()
}

type warner struct {
	*Policy
	report
	known Offered
}

// checkKnown speaks only if the tools of every server that the name could mean are known.
func (w *warner) checkKnown(name text) {
	var tools []string
	served := false
	for _, server := range w.Servers {
		if !overlap(name.Value, server.Name+".*") {
			continue
		}
		own, known := w.known[server.Name]
		if !known || !isPattern(name.Value) && own[strings.TrimPrefix(name.Value, server.Name+".")] != nil {
			return
		}
		served = true
		for tool := range own {
			tools = append(tools, server.Name+"."+tool)
		}
	}
	agentExecuted := slices.ContainsFunc(w.plainlyMatched(name.Value), (*Entry).AgentExecuted)
	if served && !agentExecuted && !slices.ContainsFunc(tools, func(tool string) bool { return matches(name.Value, tool) }) {
		w.addf(name.Line, "%q matches no tool that a server offers%s", name.Value, suggest(name.Value, tools))
	}
}

// checkMask speaks of a path that none of the entry's tools has, since the value that was meant is then shown.
func (w *warner) checkMask(entry *Entry, written texts) {
	for i, path := range entry.Mask {
		if w.lacks(entry, path) {
			w.addf(written.Value[i].Line,
				"the mask %q hides nothing: the input schema of %s has no such argument", path, strings.Join(entry.Names, ", "))
		}
	}
}

// lacks reports whether none of the entry's tools has an argument, as far as their schemas are known.
func (w *warner) lacks(entry *Entry, path arguments.Path) bool {
	schemas := w.schemasOf(entry)
	return len(schemas) > 0 && !slices.ContainsFunc(schemas, func(schema *inputschema.Schema) bool { return schema.Declares(path) })
}

func (w *warner) schemasOf(entry *Entry) (schemas []*inputschema.Schema) {
	if entry.InputSchema != nil {
		return []*inputschema.Schema{entry.InputSchema}
	}
	for server, tools := range w.known {
		for name, compile := range tools {
			if !matchesAny(entry.Names, server+"."+name) {
				continue
			}
			if schema, err := compile(); err == nil {
				schemas = append(schemas, schema)
			}
		}
	}
	return schemas
}

func (w *warner) checkRule(rule *Rule, tools texts) {
	for _, name := range tools.Value {
		if w.reaches(name.Value) {
			w.checkKnown(name)
		} else {
			w.addf(name.Line, "%q in the rule %q matches no tool entry%s", name.Value, rule.Name, suggestKey(name.Value, w.tools.entries))
		}
	}
	if rule.Deny != nil {
		if rule.Approvals > 0 || len(rule.Route.Approvers) > 0 {
			w.addf(rule.Line, "the rule %q denies, so nobody is ever asked to approve", rule.Name)
		}
		return
	}
	checked := map[string]bool{}
	for _, pattern := range rule.tools {
		for _, entry := range w.plainlyMatched(pattern) {
			if entry.when != nil && rule.when != nil {
				continue // the two conditions may never hold together
			}
			if narrowed := len(entry.Route.Approvers) > 0; narrowed || !checked[entry.Scope] {
				checked[entry.Scope] = true
				w.checkQuorum(rule.Line, entry.Scope, max(rule.Approvals, entry.Approvals), rule.Route, entry.Route)
			}
		}
	}
}

// checkQuorum takes the best case: every escalation is due, and a quorum of one may be the member's own call.
func (w *warner) checkQuorum(line int, scope string, quorum int, routes ...Route) {
	ask := Ask{Scope: scope, Quorum: quorum, Routes: routes, Waited: math.MaxInt64}
	eligible := len(w.Grantors(ask))
	if eligible >= max(quorum, 1) {
		return
	}
	ownCall := func(m *Member) bool {
		ask.ActsFor = m.Email
		return len(m.MayGrantOwn) > 0 && len(w.Grantors(ask)) > 0
	}
	narrowed := slices.ContainsFunc(routes, func(r Route) bool { return len(r.Approvers) > 0 })
	switch {
	case quorum > 1:
		w.addf(line, "the quorum of %d cannot be met: %d can grant %s here", quorum, eligible, scope)
	case slices.ContainsFunc(w.Members, ownCall):
	case narrowed:
		w.addf(line, "nobody among the approvers can grant %s", scope)
	default:
		w.addf(line, "nobody can grant %s; add it to a member's may_grant", scope)
	}
}

func (w *warner) checkAgent(agent *Agent, f agentFile) {
	w.checkUsed(f.Scopes)
	w.checkUsed(f.MayRequest)
	for _, scope := range f.MayRequest.Value {
		w.checkQuorum(scope.Line, scope.Value, 1, agent.Runs.Route)
	}
}

func (w *warner) checkUsed(scopes texts) {
	for _, scope := range scopes.Value {
		if !w.exposes(scope.Value) && !slices.ContainsFunc(w.tools.scopes, func(used string) bool { return matches(scope.Value, used) }) {
			w.addf(scope.Line, "no tool entry needs the scope %s%s", scope.Value, suggest(scope.Value, w.tools.scopes))
		}
	}
}
