package policy

import (
	"reflect"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"go.yaml.in/yaml/v4"
)

// The types here are the one description of the file's keys. The decoder, the
// JSON Schema and Changes all walk them.

// field is a value and its line. Line is 0 where the file leaves the key out.
type field[T any] struct {
	Value T
	Line  int
}

func (f field[T]) set() bool { return f.Line > 0 }

// or gives the value, or fallback where the file has none.
func (f field[T]) or(fallback T) T {
	if f.set() {
		return f.Value
	}
	return fallback
}

type byteSize int64

type (
	text     = field[string]
	count    = field[int64]
	duration = field[time.Duration]
	size     = field[byteSize]
	amount   = field[decimal.Decimal]
	texts    = field[[]text]          // a list, or one item alone
	settings = field[map[string]text] // values that may hold ${NAME}
	pairs    = field[[]pair]          // names and their values, in order
	freeform = field[*yaml.Node]      // a mapping of any shape
)

type pair struct{ name, value text }

// section is a mapping with known keys.
type section struct{ Line int }

type workspaceFile struct {
	section
	Workspace text         `key:"workspace,required" doc:"The workspace's name, as it stands in URLs."`
	Retention duration     `key:"retention" doc:"How long arguments and results are kept, such as 90d. For ever if left out."`
	Members   []memberFile `key:"members" doc:"The people who can sign in."`
	Groups    []groupFile  `key:"groups" doc:"Named sets of members. A group can stand wherever a member can."`
	Agents    []agentFile  `key:"agents" doc:"The programs that call tools."`
	Servers   []serverFile `key:"servers" doc:"The MCP servers and remote agents that calls are sent to."`
	Tools     []entryFile  `key:"tools" doc:"The tools' contracts. The first entry that matches a call counts."`
	Rules     []ruleFile   `key:"rules" doc:"Conditions that tighten the entries. All that match apply."`
	Notices   []noticeFile `key:"notices" doc:"Where people are told of calls that need them."`
}

type grantsFile struct {
	MayGrant    texts `key:"may_grant" doc:"Scopes that they can grant. A scope may end in *."`
	MayGrantOwn texts `key:"may_grant_own" doc:"Scopes that they can grant only to agents that act for them."`
}

type memberFile struct {
	section
	Email text `key:"email,required" doc:"Matches in any letter case."`
	Role  text `key:"role" enum:"owner,member,auditor" doc:"member if left out. No role implies a grant."`
	grantsFile
}

type groupFile struct {
	section
	Name    text  `key:"name,required" doc:"The group's name."`
	Members texts `key:"members,required" doc:"Emails of members, or names of other groups."`
	grantsFile
}

type agentFile struct {
	section
	Name       text      `key:"name,required" doc:"The agent's name."`
	Scopes     texts     `key:"scopes" doc:"Scopes that it holds."`
	MayRequest texts     `key:"may_request" doc:"Scopes that a grantor can lend it for one action."`
	ActsFor    texts     `key:"acts_for" doc:"Members or groups who can get a token for it by themselves."`
	Manifest   text      `key:"manifest" doc:"The path of its GPARS manifest, from this file's folder. It grants nothing."`
	Runs       *runsFile `key:"runs" doc:"The terms of its runs."`
}

type runsFile struct {
	section
	Defaults *allowanceFile `key:"defaults" doc:"What a run gets unless it asks. A value left out equals the ceiling."`
	Ceilings *allowanceFile `key:"ceilings" doc:"The most that a run can ask for. A value left out is unlimited."`
	routeFile
}

type allowanceFile struct {
	section
	Budget   *budgetFile `key:"budget" doc:"What a run may use."`
	Deadline duration    `key:"deadline" doc:"How long a run may last."`
}

type budgetFile struct {
	section
	ToolCalls  count  `key:"tool_calls" doc:"Tool calls."`
	ModelCalls count  `key:"model_calls" doc:"Model calls that the agent reports."`
	Tokens     count  `key:"tokens" doc:"Model tokens that the agent reports."`
	Spend      amount `key:"spend" doc:"Money that the agent reports."`
	Attempts   count  `key:"attempts" doc:"Sendings, retries included."`
}

type routeFile struct {
	Approvers texts      `key:"approvers" doc:"Narrows the grantors to these members or groups. It never adds one."`
	Escalate  []stepFile `key:"escalate" doc:"Widens approvers while nobody answers."`
}

type stepFile struct {
	section
	After duration `key:"after,required" doc:"The wait since the call was blocked."`
	To    texts    `key:"to,required" doc:"Members or groups who can then decide too."`
}

type serverFile struct {
	section
	Name          text     `key:"name,required" doc:"The first part of its tools' names."`
	URL           text     `key:"url" env:"read" doc:"The address of a streamable HTTP server. After the host, ${NAME} is read from the environment."`
	A2A           text     `key:"a2a" env:"read" doc:"The address of a remote agent, or of its card. Its one tool is send."`
	Delegate      texts    `key:"delegate" doc:"The scopes of the token that a remote agent is lent for each call. It gets none if left out."`
	Headers       settings `key:"headers" doc:"Headers sent with each request. ${NAME} is read from the environment."`
	Command       texts    `key:"command" doc:"A stdio server's program and arguments. No shell reads it."`
	Env           settings `key:"env" doc:"The command's environment. ${NAME} is read from the environment."`
	MaxResult     size     `key:"max_result" doc:"Results are cut past this size. 8MiB if left out."`
	MaxConcurrent count    `key:"max_concurrent" doc:"The most calls that it has in hand from each node. 2000 if left out."`

	MemberHeaders []memberHeadersFile `key:"member_headers" doc:"Members' own accounts on the server."`
	Expose        *exposeFile         `key:"expose" doc:"Opens the rest of MCP at /mcp/{server}, each part to agents that hold its scope."`
}

type memberHeadersFile struct {
	section
	Member  text     `key:"member,required" doc:"A member's email."`
	Headers settings `key:"headers,required" doc:"Laid over the server's headers in what is sent for this member."`
}

type exposeFile struct {
	section
	Resources   text `key:"resources" doc:"The scope for listing, reading, completing and watching its resources."`
	Prompts     text `key:"prompts" doc:"The scope for listing, getting and completing its prompts, and for its instructions."`
	Sampling    text `key:"sampling" doc:"The scope of agents whose model it may use."`
	Elicitation text `key:"elicitation" doc:"The scope of agents whose user it may ask for input."`
	Roots       text `key:"roots" doc:"The scope of agents whom it may ask for their folders, in revision 2026-07-28 only."`
}

type entryFile struct {
	section
	Name            texts             `key:"name,required" doc:"Tools as server.tool. A * stands for any text."`
	When            text              `key:"when" doc:"The entry counts only for calls where this CEL condition holds."`
	Action          text              `key:"action,required" enum:"read,write,destructive" doc:"What the tool does."`
	Scope           text              `key:"scope,required" doc:"The scope that a call needs."`
	Approvals       count             `key:"approvals" doc:"Approvals that each call needs: 1 for destructive and otherwise 0, if left out."`
	Expires         duration          `key:"expires" doc:"How long a call may wait. 24h if left out."`
	Timeout         duration          `key:"timeout" doc:"How long an answer may take. 50s if left out, and 15m for an agent-executed tool."`
	DuplicateWindow duration          `key:"duplicate_window" doc:"How long the same write counts as a duplicate. 24h if left out; 0s means harmless to repeat."`
	MaxResult       size              `key:"max_result" doc:"Results are cut past this size. The server's if left out."`
	Incidental      texts             `key:"incidental" doc:"Dotted paths of arguments that do not make a call another one."`
	Mask            texts             `key:"mask" doc:"Dotted paths of arguments that are hidden even from grantors."`
	KeyArgument     text              `key:"key_argument" doc:"The dotted path of the tool's idempotency key, which Countersign sets."`
	Target          text              `key:"target" doc:"A template for what the call acts on."`
	Consequence     text              `key:"consequence" doc:"A template for the sentence that a grantor reads first."`
	Link            text              `key:"link" doc:"A template for the address of the target in its own system."`
	View            pairs             `key:"view" doc:"How to show arguments, by their dotted paths: line, text, sql, shell, patch, edit of OLD, cents or minor_units."`
	Precondition    *preconditionFile `key:"precondition" doc:"A look-up made when the call is proposed and again before it is sent."`
	ReadBack        *readBackFile     `key:"read_back" doc:"A look-up that tells whether the call took effect."`
	Reversal        *callFile         `key:"reversal" doc:"The call that would undo this one."`
	InputSchema     freeform          `key:"input_schema" doc:"The JSON Schema of a tool that the agent executes itself."`
	Description     text              `key:"description" doc:"What an agent-executed tool does."`
	routeFile
}

type callFile struct {
	section
	Tool      text     `key:"tool,required" doc:"One tool's full name."`
	Arguments freeform `key:"arguments" doc:"Its arguments. Texts are templates."`
}

type preconditionFile struct {
	callFile
	Holds text     `key:"holds" doc:"A CEL condition on result that must hold."`
	Show  freeform `key:"show" doc:"State to show to grantors and to bind their approval to."`
}

type readBackFile struct {
	callFile
	Landed      text     `key:"landed,required" doc:"A CEL condition on result that holds once the call has taken effect."`
	AbsentAfter duration `key:"absent_after" doc:"How long past the attempt's deadline an empty read-back proves failure. Never if left out."`
}

type ruleFile struct {
	section
	Name      text       `key:"name,required" doc:"The name that records and refusals give."`
	Tools     texts      `key:"tools" doc:"Names or patterns of tools. Every tool if left out."`
	When      text       `key:"when" doc:"The rule applies only where this CEL condition holds."`
	Limit     *limitFile `key:"limit" doc:"The rule applies only past this limit."`
	Approvals count      `key:"approvals" doc:"The least number of approvals."`
	Deny      text       `key:"deny" doc:"Denies the call. A template for the reason."`
	routeFile
}

type limitFile struct {
	section
	Calls  count    `key:"calls" doc:"The most calls in a period."`
	Sum    text     `key:"sum" doc:"A CEL number to add up, such as args.amount."`
	Max    amount   `key:"max" doc:"The greatest sum in a period."`
	Period duration `key:"period,required" doc:"How far back to count."`
	Per    text     `key:"per" enum:"agent,target" doc:"What is counted apart. agent if left out."`
}

// key is one key of a section.
type key struct {
	reflect.StructField
	name     string
	required bool
	enum     []string
}

func keysOf(t reflect.Type) []key {
	var keys []key
	for _, f := range reflect.VisibleFields(t) {
		if name, option, _ := strings.Cut(f.Tag.Get("key"), ","); name != "" {
			enum := strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })
			keys = append(keys, key{StructField: f, name: name, required: option == "required", enum: enum})
		}
	}
	return keys
}
