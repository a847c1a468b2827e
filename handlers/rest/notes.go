package rest

import (
	"context"

	"countersign/internal/authority"
	"countersign/internal/runs"
	"countersign/models"
)

type storeNoteInput struct {
	Identified
	Keyed
	Body struct {
		Kind     models.NoteKind  `json:"kind" enum:"preference,fact,hypothesis,document,conversation,obligation"`
		Text     string           `json:"text"`
		Source   string           `json:"source" doc:"Where it came from."`
		Scope    models.NoteScope `json:"scope,omitempty" enum:"run,actor" doc:"Which runs see it: this one if left out, or all of the actor's."`
		Lifetime duration         `json:"lifetime,omitzero" doc:"Until deleted if left out. An obligation stays until it is fulfilled."`
	}
}

func (a *routes) storeNote(ctx context.Context, agent authority.Agent, in *storeNoteInput) (*reply[*runs.NoteAnswer], error) {
	body := in.Body
	order := runs.NoteOrder{Kind: body.Kind, Text: body.Text, Source: body.Source, Scope: body.Scope, Lifetime: body.Lifetime.length}
	return replyWith(a.Runs.StoreNote(ctx, agent, in.ID, order, in.Key))
}

// NoteList is one page of the notes that a run sees, oldest first.
type NoteList struct {
	Notes     []*runs.NoteAnswer `json:"notes"`
	NextAfter string             `json:"next_after,omitempty" doc:"There are more notes. Give this as after."`
}

func (a *routes) listNotes(ctx context.Context, agent authority.Agent, in *pageInput) (*reply[NoteList], error) {
	notes, next, err := a.Runs.Notes(ctx, agent, in.ID, in.After)
	return replyWith(NoteList{notes, next}, err)
}

type correctNoteInput struct {
	Identified
	Keyed
	Body struct {
		Text      string   `json:"text,omitempty"`
		Source    string   `json:"source,omitempty"`
		Lifetime  duration `json:"lifetime,omitzero"`
		Fulfilled bool     `json:"fulfilled,omitempty"`
	}
}

func (a *routes) correctNote(ctx context.Context, agent authority.Agent, in *correctNoteInput) (*reply[*runs.NoteAnswer], error) {
	body := in.Body
	correction := runs.NoteCorrection{Text: body.Text, Source: body.Source, Lifetime: body.Lifetime.length, Fulfilled: body.Fulfilled}
	return replyWith(a.Runs.CorrectNote(ctx, agent, in.ID, correction, in.Key))
}

func (a *routes) deleteNote(ctx context.Context, agent authority.Agent, in *Identified) (*struct{}, error) {
	return nil, a.Runs.DeleteNote(ctx, agent, in.ID)
}
