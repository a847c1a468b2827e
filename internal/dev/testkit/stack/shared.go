package stack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/node"
	"countersign/internal/ops/database"
	"countersign/internal/rules/policy"
)

// readerConnections are for what tests read from the shared database themselves.
const readerConnections = 4

var (
	// The two are kept apart, since any node of a database may do the background work for a test that counts on one.
	sharedNode = dbtest.Shared(serveShared)
	sharedPair = dbtest.Shared(serveSharedPair)

	guests        atomic.Int64
	workspaceLine = regexp.MustCompile(`(?m)^workspace: \S+`)
)

// guest is one test's part of the shared node.
type guest struct {
	suffix     string // keeps its workspaces' names apart from those of other tests
	workspaces map[string]bool
}

// Share applies a workspace file on a node that the package's tests have in common, under a name that no other test has.
// That costs a fraction of Start, whose time goes on PostgreSQL's new database and connections.
//
// A test needs Start if it stops or adds a node, signs in, writes to the database, or reads beyond its workspace.
func Share(t testing.TB, file string) *Stack {
	t.Helper()
	return enter(t, sharedNode(t), file)
}

// ShareTwo is Share on two nodes of one database. The file is applied through the first.
func ShareTwo(t testing.TB, file string) (first, second *Stack) {
	t.Helper()
	pair := sharedPair(t)
	first = enter(t, pair[0], file)
	second = new(*first)
	second.Node, second.URL = pair[1], pair[1].PublicURL
	return first, second
}

func enter(t testing.TB, shared *node.Node, file string) *Stack {
	t.Helper()
	s := &Stack{Node: shared, T: t, URL: shared.PublicURL}
	s.guest = &guest{suffix: fmt.Sprint("-", guests.Add(1)), workspaces: map[string]bool{}}
	s.Stop = func() { s.mustOwnNode("stop it") }
	t.Cleanup(s.leave)
	s.Apply(file)
	return s
}

// leave empties the test's workspaces, or the node would go on calling ports that later tests' servers may get.
func (s *Stack) leave() {
	for name := range s.guest.workspaces {
		empty := policy.Document{Name: "workspace.yaml", Source: []byte("workspace: " + name)}
		_, err := s.Authority.Apply(context.Background(), "test", empty)
		assert.NoError(s.T, err)
	}
}

func (s *Stack) mustOwnNode(to string) {
	s.T.Helper()
	if s.guest != nil {
		s.T.Fatalf("this test shares its node, and needs one of its own to %s: use stack.Start or shop.StartAlone", to)
	}
}

// serveShared gives tests a copy of the node whose DB can only read, so that none can spoil the records of another.
func serveShared(url string) (*node.Node, func() error, error) {
	db, err := database.Open(context.Background(), database.Options{URL: url})
	if err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	served, stop, err := serve(db, listener)
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	forTests := *served
	forTests.DB = db.NewPool(readerConnections, "SET default_transaction_read_only = on")
	return &forTests, func() error { return errors.Join(stop(), forTests.DB.Close(), db.Close()) }, nil
}

func serveSharedPair(url string) (pair [2]*node.Node, stop func() error, err error) {
	first, stopFirst, err := serveShared(url)
	if err != nil {
		return pair, nil, err
	}
	second, stopSecond, err := serveShared(url)
	if err != nil {
		return pair, nil, errors.Join(err, stopFirst())
	}
	return [2]*node.Node{first, second}, func() error { return errors.Join(stopFirst(), stopSecond()) }, nil
}
