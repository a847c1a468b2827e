// Package stack runs a whole Countersign node inside a test, on real PostgreSQL, and drives it through its public doors.
// A package that uses it needs: func TestMain(m *testing.M) { dbtest.Main(m) }.
package stack

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/authority"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/node"
	"countersign/internal/operations"
	"countersign/internal/ops/database"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// SecretKey is shared by all nodes in tests.
const SecretKey = "a key for tests, of at least 32 bytes"

// Stack is one serving node.
type Stack struct {
	*node.Node
	T           testing.TB
	URL         string
	DatabaseURL string
	// Workspace is the one that was applied last.
	Workspace string
	// Stop shuts the node down gracefully. The test's end does so too.
	Stop func()

	guest *guest // nil if the node is the test's own
}

// Option changes a node's settings. Its PublicURL is already set.
type Option func(*node.Options)

// Start serves a new database and applies a workspace file to it.
func Start(t testing.TB, file string, options ...Option) *Stack {
	t.Helper()
	s := On(t, dbtest.URL(t), options...)
	s.Apply(file)
	return s
}

// On serves an existing database.
func On(t testing.TB, databaseURL string, options ...Option) *Stack {
	t.Helper()
	db := dbtest.Open(t, databaseURL)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served, stop, err := serve(db, listener, options...)
	require.NoError(t, err)
	s := &Stack{Node: served, T: t, URL: addressOf(listener), DatabaseURL: databaseURL}
	s.Stop = sync.OnceFunc(func() { assert.NoError(t, stop(), "serving") })
	t.Cleanup(s.Stop)
	return s
}

// serve returns once the node answers. stop shuts it down gracefully.
func serve(db *database.DB, listener net.Listener, options ...Option) (n *node.Node, stop func() error, err error) {
	settings := node.Options{PublicURL: addressOf(listener), SecretKey: []byte(SecretKey)}
	for _, option := range options {
		option(&settings)
	}
	n = node.New(db, settings)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- n.Serve(ctx, listener) }()
	stop = func() error {
		client.CloseIdleConnections()
		cancel()
		defer n.Close()
		return <-served
	}
	select {
	case <-n.Serving:
		return n, stop, nil
	case err := <-served:
		served <- err
		return nil, nil, stop()
	}
}

func addressOf(listener net.Listener) string { return "http://" + listener.Addr().String() }

// Another starts a second node on the same database.
func (s *Stack) Another(options ...Option) *Stack {
	s.T.Helper()
	s.mustOwnNode("start another")
	other := On(s.T, s.DatabaseURL, options...)
	other.Workspace = s.Workspace
	return other
}

// Apply puts a workspace file in force.
func (s *Stack) Apply(file string) {
	s.T.Helper()
	applied, err := s.Authority.Apply(s.T.Context(), "test", s.Document(file))
	require.NoError(s.T, err)
	s.Workspace = applied.Policy.Workspace
	if s.guest != nil {
		s.guest.workspaces[s.Workspace] = true
	}
}

// Document is a workspace file as Apply gives it to the node.
func (s *Stack) Document(file string) policy.Document {
	if s.guest != nil {
		file = workspaceLine.ReplaceAllString(file, "${0}"+s.guest.suffix)
	}
	return policy.Document{Name: "workspace.yaml", Source: []byte(file)}
}

// Operator is whoever runs the command line.
func (s *Stack) Operator() authority.Person { return authority.Operator(s.Workspace, "test") }

// Member is a signed-in person, for calling the boundary as the console does.
func (s *Stack) Member(email string) authority.Person { return authority.Member(s.Workspace, email) }

// Token makes a token for an actor, written "agent" or "agent for email", and returns a REST client that shows it.
func (s *Stack) Token(actor string, scopes ...string) *Agent {
	s.T.Helper()
	name, member, _ := strings.Cut(actor, " for ")
	issued, err := s.Authority.CreateToken(s.T.Context(), s.Operator(), authority.TokenOrder{Agent: name, Member: member, Scopes: scopes})
	require.NoError(s.T, err)
	agent := s.Agent(issued.Token)
	agent.ID = issued.ID
	return agent
}

// Operation reads an operation's record.
func (s *Stack) Operation(id string) *models.Operation {
	s.T.Helper()
	op, err := models.FindOperation(s.DB.Gorm, s.Workspace, id)
	require.NoError(s.T, err)
	return op
}

// Events lists the kinds of an operation's events, in order.
func (s *Stack) Events(id string) (kinds []string) {
	s.T.Helper()
	events, err := models.EventsOf(s.DB.Gorm, s.Workspace, []*models.Operation{s.Operation(id)}, 1000)
	require.NoError(s.T, err)
	for _, event := range events {
		kinds = append(kinds, string(event.Kind))
	}
	return kinds
}

// Review is what a page showing the operation now would post.
func (s *Stack) Review(id string) operations.Review {
	s.T.Helper()
	return operations.Review{OperationID: id, Digest: s.Operation(id).Digest}
}

// Approve casts a member's vote on the operation as it is now.
func (s *Stack) Approve(email, id string) {
	s.T.Helper()
	_, err := s.Operations.Approve(s.T.Context(), s.Member(email), s.Review(id))
	require.NoError(s.T, err)
}
