package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"countersign/internal/api/jsonrpc"
	"countersign/internal/api/mcpwire"
	"countersign/internal/api/rawjson"
	"countersign/internal/clients/hook"
)

// maxHeld bounds the requests that are being checked or wait for a person.
const maxHeld = 256

// hold starts the check of a request, and returns at once.
func (p *proxy) hold(m *message, read reader) {
	if m.ID == nil {
		p.drop(m, m.Method+" must have an id")
		return
	}
	r := &request{message: m, forward: m.Raw}
	var err error
	p.locked(func() { err = p.admit(r, read) })
	if err != nil {
		p.refuse(r, &notice{editor: p.editor, request: r}, jsonrpc.InternalError, unchecked(err))
	}
}

func unchecked(err error) string { return "Countersign: " + hook.Unchecked(err).Error() + "." }

func (p *proxy) admit(r *request, read reader) error {
	r.session = p.sessions[r.Params.Text("sessionId")]
	switch {
	case r.session == nil:
		return errors.New("it names no session that the editor has opened")
	case p.held[keyOf(r.ID)] != nil:
		return errors.New("another request that is waiting has the same id")
	case len(p.held) >= maxHeld:
		return fmt.Errorf("%d requests are waiting already", maxHeld)
	}
	r.call = hook.Call{Dir: r.session.dir, Project: cmp.Or(p.Project, r.session.dir), Home: p.Home}
	if err := read(r); err != nil {
		return err
	}
	var claim hook.Verdict
	if r.Method != askPermission {
		claim.OperationID = r.session.takeClaim(r.effect)
	}
	wanted, cancel := context.WithCancelCause(r.session.turn)
	p.held[keyOf(r.ID)] = cancel
	earlier := slices.Collect(maps.Keys(p.reporting))
	p.start(func() {
		defer cancel(nil)
		for _, reported := range earlier { // or a second identical call would find the first still open
			<-reported
		}
		p.check(wanted, r, claim)
	})
	return nil
}

// check ends in exactly one of two ways: the editor gets the request, or the agent gets a refusal.
func (p *proxy) check(wanted context.Context, r *request, verdict hook.Verdict) {
	shown := &notice{editor: p.editor, request: r}
	var err error
	if verdict.OperationID == "" && wanted.Err() == nil {
		begun := func(url string) { shown.show("pending", "Waiting for approval in Countersign", url) }
		verdict, err = p.Client.Ask(p.asking, r.call, hook.Wait{While: wanted, Until: time.Now().Add(p.Timeout), Begun: begun})
	}
	claimed := err == nil && verdict.OperationID != "" && verdict.Denial == ""
	var ended error
	p.locked(func() {
		delete(p.held, keyOf(r.ID))
		ended = context.Cause(wanted)
		if claimed && ended == nil {
			p.askedOfEditor.put(keyOf(r.ID), func(answer *message) { r.answered(verdict, answer) })
		}
	})
	switch {
	case ended != nil:
		p.abandon(verdict, claimed, ended)
		shown.close("failed", "Cancelled")
		p.agent.Send(r.refusal(codeCancelled, "Countersign: the request was cancelled, and did not run."))
	case err != nil:
		p.refuse(r, shown, jsonrpc.InternalError, unchecked(err))
	case !claimed:
		p.refuse(r, shown, codeDenied, verdict.Denial)
	default:
		shown.close("completed", "Approved in Countersign")
		p.editor.Send(r.forward)
	}
}

// abandon withdraws a call that is no longer wanted. If the editor or agent has only gone, the call keeps waiting for a retry.
func (p *proxy) abandon(verdict hook.Verdict, claimed bool, cause error) {
	if claimed {
		const summary = "It was cancelled before the editor got it, so it did not run."
		p.record(verdict.OperationID, &hook.Outcome{Failed: true, Summary: summary})
	} else if verdict.Waiting && errors.Is(cause, errCancelled) {
		if err := p.Client.Withdraw(p.asking, verdict.OperationID); err != nil {
			p.warn("%s could not be withdrawn: %v", verdict.OperationID, err)
		}
	}
}

// refuse tells the user too, since an agent passes on no reason for a refused permission.
func (p *proxy) refuse(r *request, shown *notice, code int64, why string) {
	shown.show("failed", "Stopped by Countersign", why)
	p.agent.Send(r.refusal(code, why))
}

// notice tells the editor's user why the agent is waiting or was stopped. It is a tool call of its own, which any editor
// can show, so the agent's words and tool calls stay as they are.
type notice struct {
	editor  *jsonrpc.Writer
	request *request
	id      string // empty until it is shown
}

func (n *notice) show(status, title, text string) {
	if strings.ContainsAny(text, " \n") { // a reason may quote the agent, and editors render Markdown
		text = "    " + strings.ReplaceAll(text, "\n", "\n    ")
	}
	content := rawjson.Texts("type", "content").With("content", mcpwire.TextBlock(text))
	n.send(status, title, object{}.With("content", rawjson.List(content.Bytes())))
}

// close ends a notice that was shown.
func (n *notice) close(status, title string) {
	if n.id != "" {
		n.send(status, title, nil)
	}
}

func (n *notice) send(status, title string, update object) {
	if n.request.session == nil {
		return
	}
	kind := "tool_call_update"
	if n.id == "" {
		kind, n.id = "tool_call", "countersign-"+rand.Text()
	}
	update = update.WithText("sessionUpdate", kind).WithText("toolCallId", n.id).WithText("title", title).WithText("status", status)
	params := object{}.With("sessionId", n.request.Params.Get("sessionId")).With("update", update.Bytes())
	n.editor.Send(jsonrpc.AsLine(jsonrpc.Request(nil, "session/update", params.Bytes())))
}
