// Package office is a file, a database and an outbox behind an MCP server, for the demo. It keeps all three in memory.
package office

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"countersign/internal/demo/toolset"
)

// The one file, and what it holds at first.
const (
	SettingsPath = "config/uploads.yaml"
	Settings     = `uploads:
  bucket: customer-files
  region: eu-central-1
  max_size_mb: 25
  allowed_types: [pdf, png, csv]
  keep_days: 365
  thumbnails: true
  thumbnail_width: 320
  retries: 3
  retry_after: 10s
  log_level: info
  scan_for_malware: true
`
)

// Server is safe for concurrent use.
type Server struct {
	mu    sync.Mutex
	state State
}

// State is all that the tools have changed.
type State struct {
	Settings   string
	Migrations []string // their names
	Outbox     []Email
}

// Email is a message that was sent.
type Email struct {
	To      []string `json:"to"`
	Bcc     []string `json:"bcc,omitempty"`
	Subject string   `json:"subject"`
	Body    string   `json:"body"`
}

type edit struct {
	Path    string `json:"path"`
	OldText string `json:"old_text"`
	NewText string `json:"new_text"`
}

type migration struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

type receipt struct {
	Done string `json:"done"`
}

// New returns a server that has changed nothing yet.
func New() *Server { return &Server{state: State{Settings: Settings}} }

// State gives what the tools have changed so far.
func (s *Server) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// Handler serves the tools.
func (s *Server) Handler() http.Handler {
	set := toolset.New("office")
	toolset.Add(set, "edit_file", toolset.Write, changing(s, (*State).edit), "Replaces a text that stands once in a file.")
	toolset.Add(set, "run_migration", toolset.Destructive, changing(s, (*State).migrate), "Records a migration as applied.")
	toolset.Add(set, "send_email", toolset.Write, changing(s, (*State).send), "Puts a message in the outbox.")
	return set.Handler()
}

func changing[In any](s *Server, change func(*State, In) (receipt, error)) func(In) (receipt, error) {
	return func(in In) (receipt, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return change(&s.state, in)
	}
}

func (s *State) edit(in edit) (receipt, error) {
	if in.Path != SettingsPath {
		return receipt{}, errors.New("the only file is " + SettingsPath)
	}
	if times := strings.Count(s.Settings, in.OldText); times != 1 {
		return receipt{}, fmt.Errorf("the old text stands %d times in the file", times)
	}
	s.Settings = strings.Replace(s.Settings, in.OldText, in.NewText, 1)
	return receipt{"edited " + in.Path}, nil
}

func (s *State) migrate(in migration) (receipt, error) {
	if slices.Contains(s.Migrations, in.Name) {
		return receipt{}, errors.New(in.Name + " has been applied already")
	}
	s.Migrations = append(s.Migrations, in.Name)
	return receipt{"applied " + in.Name}, nil
}

func (s *State) send(in Email) (receipt, error) {
	s.Outbox = append(s.Outbox, in)
	return receipt{"sent " + in.Subject}, nil
}
