// Package demo fills a throwaway workspace. Its tool servers are real MCP servers, and its history is made by scripted
// agents and grantors going through the real boundary.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"countersign/internal/authority"
	"countersign/internal/demo/billing"
	"countersign/internal/demo/editorial"
	"countersign/internal/demo/office"
	"countersign/internal/node/boundary"
	"countersign/internal/rules/policy"
)

// The demo's workspace, the member whom the visitor signs in as, and a second approver.
const (
	Workspace = "demo"
	Owner     = "owner@example.com"
	Finance   = "finance@example.com"
)

//go:embed workspace.yaml
var workspaceFile string

// Demo is the workspace and its tool servers.
type Demo struct {
	Billing   *billing.Server
	Editorial *editorial.Server
	Office    *office.Server

	*boundary.Boundary
	servers []*http.Server
}

// Start serves the tools on loopback and applies the workspace file.
func Start(ctx context.Context, b *boundary.Boundary) (*Demo, error) {
	d := &Demo{Billing: billing.New(), Editorial: editorial.New(), Office: office.New(), Boundary: b}
	billingURL, billingErr := d.serve(d.Billing.Handler())
	editorialURL, editorialErr := d.serve(d.Editorial.Handler())
	officeURL, officeErr := d.serve(d.Office.Handler())
	err := errors.Join(billingErr, editorialErr, officeErr)
	if err == nil {
		source := strings.NewReplacer("BILLING_URL", billingURL, "EDITORIAL_URL", editorialURL, "OFFICE_URL", officeURL).Replace(workspaceFile)
		_, err = b.Authority.Apply(ctx, "demo", policy.Document{Name: "workspace.yaml", Source: []byte(source)})
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Demo) serve(handler http.Handler) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	d.servers = append(d.servers, server)
	go func() { _ = server.Serve(listener) }() // until Close
	return "http://" + listener.Addr().String() + "/mcp", nil
}

// Close stops the tool servers.
func (d *Demo) Close() {
	for _, server := range d.servers {
		_ = server.Close()
	}
}

// VisitorsToken is for playing an agent by hand. It acts for neither approver, since a call that needs two cannot have its own
// member as one of them.
func (d *Demo) VisitorsToken(ctx context.Context) (string, error) {
	return d.token(ctx, "billing-assistant", "support@example.com")
}

func (d *Demo) token(ctx context.Context, agent, member string) (string, error) {
	issued, err := d.Authority.CreateToken(ctx, authority.Operator(Workspace, "demo"), authority.TokenOrder{Agent: agent, Member: member})
	return issued.Token, err
}
