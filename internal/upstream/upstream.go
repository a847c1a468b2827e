// Package upstream holds what every kind of server shares: its configuration, a call and its outcome, and HTTP that
// knows whether a request left. Each kind has a package below this one.
//
// Only the server's own credentials are taken out of what it says. A call is sent again only when it provably did not
// run. Whatever cannot be proved is NoAnswer.
package upstream

import (
	"context"
	"time"

	"countersign/internal/api/rawjson"
)

// Config names one tool server, by URL or by Command.
type Config struct {
	Name    string
	URL     string
	Headers map[string]string
	Command []string
	Env     map[string]string
	// Referenced are the values above that are kept out of the workspace file. They are hidden in all that the server says.
	Referenced []string

	// Capabilities are declared to a server of a revision with a handshake, for all callers at once.
	Capabilities rawjson.Object

	// OnToolsChanged is called when the server's tools may have changed: it said so, or a notification may have been missed.
	// Calls come one at a time on a goroutine of their own, and may use the Client.
	OnToolsChanged func()
}

// Info is what a server says of itself.
type Info struct {
	Revision      string
	Binding       string // how its messages travel
	ServerName    string
	ServerVersion string
	Instructions  string
	Capabilities  []byte // a JSON object, as the server sent it
}

type Tool struct {
	Name string
	// Definition is the whole definition, as the server sent it, less any credential.
	Definition []byte
}

type Request struct {
	Tool string
	// Arguments is a JSON object on one line. It is sent byte for byte.
	Arguments []byte
	// Definition is the tool's pinned definition, which may name arguments that must be repeated in headers.
	Definition []byte
	// Meta is an optional _meta object.
	Meta []byte
	// StartBy, if set, is the time after which no byte of the call leaves.
	StartBy time.Time
	// MaxResult is the size in bytes past which the result is cut.
	MaxResult int64
	// Caller, if set, gets the server's progress and logs, and can be asked for input.
	Caller *Caller
	// Repeatable says that running the call twice does no harm, and nor does cancelling it.
	Repeatable bool

	// The rest is for a remote agent. ID names the call, Token is what is lent to it, if anything, and OnTask stores the
	// id of a task that is still running.
	ID, Token string
	OnTask    func(id string) error
}

// Caller is the client that a request is made for. The server can notify it and ask it for input while the request runs.
type Caller struct {
	// Progress and LogLevel say which notices are wanted. Notify takes them, and must not block.
	Progress bool
	LogLevel string
	Notify   func(Notice)

	// Capabilities are the client capabilities that Ask can serve.
	Capabilities rawjson.Object
	// Ask gets a response to each of a server's requests, which are objects with a method and params, under the same
	// names. It is also called with none, before a request that the server interrupted is resumed.
	Ask func(ctx context.Context, requests rawjson.Object) (responses rawjson.Object, err error)
}

type Notice struct {
	Method string
	Params rawjson.Object
}

// The notices that Watch passes on.
const (
	ToolsChanged     = "notifications/tools/list_changed"
	PromptsChanged   = "notifications/prompts/list_changed"
	ResourcesChanged = "notifications/resources/list_changed"
	ResourceUpdated  = "notifications/resources/updated"
)
