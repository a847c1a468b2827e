package runs

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/ledger"
	"countersign/models"
)

const (
	// MaxNoteText bounds one note of an agent's, in bytes.
	MaxNoteText = 64 << 10
	// maxNotes bounds what one run sees.
	maxNotes = 500
)

// NoteOrder is context that an agent stores for itself. Notes are data: none ever reaches a decision.
type NoteOrder struct {
	Kind     models.NoteKind
	Text     string
	Source   string
	Scope    models.NoteScope // the run's unless it says otherwise
	Lifetime time.Duration    // zero: until it is deleted
}

// NoteCorrection changes the fields that are set.
type NoteCorrection struct {
	Text      string
	Source    string
	Lifetime  time.Duration
	Fulfilled bool
}

// NoteAnswer is a note as its agent is told of it.
type NoteAnswer struct {
	ID        string           `json:"id"`
	RunID     string           `json:"run_id"`
	Kind      models.NoteKind  `json:"kind"`
	Text      string           `json:"text"`
	Source    string           `json:"source"`
	Scope     models.NoteScope `json:"scope"`
	Revision  int              `json:"revision"`
	CreatedAt time.Time        `json:"created_at"`
	ExpiresAt *time.Time       `json:"expires_at,omitempty"`
	Fulfilled bool             `json:"fulfilled,omitempty"`
}

func noteAnswer(note *models.Note) *NoteAnswer {
	return &NoteAnswer{
		ID: note.ID, RunID: note.RunID, Kind: note.Kind, Text: string(note.Text), Source: string(note.Source), Scope: note.Scope,
		Revision: note.Revision, CreatedAt: note.CreatedAt, ExpiresAt: note.ExpiresAt, Fulfilled: note.FulfilledAt != nil,
	}
}

func noteAnswers(notes []*models.Note) []*NoteAnswer {
	answers := make([]*NoteAnswer, len(notes))
	for i, note := range notes {
		answers[i] = noteAnswer(note)
	}
	return answers
}

func (o NoteOrder) check() error {
	switch {
	case !slices.Contains(models.NoteKinds, o.Kind):
		return api.Refuse(api.Invalid, "invalid_note", "a note's kind is one of %s, not %q", models.NoteKinds, o.Kind)
	case o.Scope != models.RunScope && o.Scope != models.ActorScope:
		return api.Refuse(api.Invalid, "invalid_note", "a note's scope is run or actor, not %q", o.Scope)
	case strings.TrimSpace(o.Text) == "" || strings.TrimSpace(o.Source) == "":
		return api.Refuse(api.Invalid, "invalid_note", "a note needs a text, and a source that says where it came from")
	}
	return NoteCorrection{Text: o.Text, Source: o.Source, Lifetime: o.Lifetime}.check()
}

func (n NoteCorrection) check() error {
	if n.Lifetime < 0 {
		return api.Refuse(api.Invalid, "invalid_note", "a note's lifetime cannot be negative")
	}
	return cmp.Or(api.CheckText("the note's text", n.Text, MaxNoteText), api.CheckText("the note's source", n.Source, api.MaxNote))
}

// StoreNote stores a note in a run or, if none is named, in the credential's own.
func (s *Service) StoreNote(
	ctx context.Context, agent authority.Agent, runID string, order NoteOrder, key string,
) (answer *NoteAnswer, err error) {
	order.Scope = cmp.Or(order.Scope, models.RunScope)
	if err := order.check(); err != nil {
		return nil, err
	}
	err = s.authority.Commit(ctx, agent, ledger.Needs{Run: runID}, func(tx authority.Tx) error {
		if tx.Bearer.Delegated() && order.Scope == models.ActorScope {
			return errDelegated("leave notes for other runs")
		}
		id, err := authority.Once(tx, tx.Bearer, "note "+runID, key, order, func() (string, error) {
			return s.in(tx).storeNote(tx.Bearer, runID, order)
		})
		if err != nil {
			return err
		}
		note, err := s.in(tx).noteOf(tx.Bearer, id)
		if err == nil {
			answer = noteAnswer(note)
		}
		return err
	})
	return answer, err
}

func (tx Tx) storeNote(who authority.Bearer, runID string, order NoteOrder) (string, error) {
	run, err := tx.RunFor(who, runID)
	if err != nil {
		return "", err
	}
	var seen int64
	if err := cmp.Or(models.NotesSeenBy(tx.DB(), run).Count(&seen).Error, mustBeOpen(run)); err != nil {
		return "", err
	}
	if seen >= maxNotes {
		return "", api.Refuse(api.Conflict, "too_many_notes", "the run already sees %d notes, which is the limit; delete some", maxNotes)
	}
	note := &models.Note{
		Workspace: who.Workspace, ID: models.NewID("note"), Actor: who.Actor, CredentialID: who.ID, RunID: run.ID, Kind: order.Kind,
		Scope: order.Scope, Revision: 1, CreatedAt: tx.Now, Text: []byte(order.Text), Source: []byte(order.Source),
	}
	if order.Lifetime > 0 {
		note.ExpiresAt = new(tx.Now.Add(order.Lifetime))
	}
	run.ActiveAt, run.Obliged = tx.Now, run.Obliged || note.Kind == models.Obligation
	return note.ID, cmp.Or(tx.DB().Create(note).Error, tx.logNote(models.EventNoteStored, who, note))
}

// CorrectNote rewrites a note, or marks an obligation as fulfilled. Its earlier text is not kept.
func (s *Service) CorrectNote(
	ctx context.Context, agent authority.Agent, id string, correction NoteCorrection, key string,
) (answer *NoteAnswer, err error) {
	if err := correction.check(); err != nil {
		return nil, err
	}
	err = s.authority.Commit(ctx, agent, ledger.Needs{}, func(tx authority.Tx) error {
		note, err := s.in(tx).noteOf(tx.Bearer, id)
		if err != nil {
			return err
		}
		if correction.Fulfilled && note.Kind != models.Obligation {
			return api.Refuse(api.Invalid, "invalid_note", "only an obligation can be fulfilled, and this note is a %s", note.Kind)
		}
		_, err = authority.Once(tx, tx.Bearer, "correction "+id, key, correction, func() (string, error) {
			correction.applyTo(note, tx.Now)
			return id, cmp.Or(tx.DB().Save(note).Error, s.in(tx).logNote(models.EventNoteCorrected, tx.Bearer, note))
		})
		answer = noteAnswer(note)
		return err
	})
	return answer, err
}

func (n NoteCorrection) applyTo(note *models.Note, now time.Time) {
	note.Revision++
	note.Text, note.Source = []byte(cmp.Or(n.Text, string(note.Text))), []byte(cmp.Or(n.Source, string(note.Source)))
	if n.Lifetime > 0 {
		note.ExpiresAt = new(now.Add(n.Lifetime))
	}
	if n.Fulfilled {
		note.FulfilledAt = cmp.Or(note.FulfilledAt, &now)
	}
}

// DeleteNote removes a note for good. The log keeps that it existed and, for an obligation, whether it was still owed.
func (s *Service) DeleteNote(ctx context.Context, agent authority.Agent, id string) error {
	return s.authority.Commit(ctx, agent, ledger.Needs{}, func(tx authority.Tx) error {
		note, err := s.in(tx).noteOf(tx.Bearer, id)
		if err != nil {
			return err
		}
		return cmp.Or(tx.DB().Delete(note).Error, s.in(tx).logNote(models.EventNoteDeleted, tx.Bearer, note))
	})
}

// Notes lists a page of the notes that a run sees, oldest first, after an id. If there are more, next is the id that they follow.
func (s *Service) Notes(ctx context.Context, agent authority.Agent, runID, after string) (answers []*NoteAnswer, next string, err error) {
	if err := api.CheckCursor(after, "a note"); err != nil {
		return nil, "", err
	}
	who, err := s.authority.Check(ctx, agent)
	if err != nil {
		return nil, "", err
	}
	run, err := s.runOf(ctx, who, runID)
	if err != nil {
		return nil, "", err
	}
	page, err := models.NotePage(models.NotesSeenBy(who.OwnRows(s.db.Read(ctx)), run), who.Workspace, after, models.PageBytes)
	answers = noteAnswers(page.Rows)
	if err == nil && page.More {
		next = answers[len(answers)-1].ID
	}
	return answers, next, err
}

func (tx Tx) noteOf(who authority.Bearer, id string) (*models.Note, error) {
	note, err := models.FindNote(tx.DB(), who.Workspace, id)
	if err == nil && !who.Owns(note.Actor, note.CredentialID) {
		return nil, models.ErrNotFound
	}
	return note, err
}

func (tx Tx) logNote(kind models.EventKind, who authority.Bearer, note *models.Note) error {
	run, err := tx.Run(note.RunID)
	if err != nil {
		return err
	}
	tx.LogRun(run, models.Event{Kind: kind, Author: who.Author(), Detail: note.Detail()})
	return nil
}

func (tx Tx) mustOweNothing(run *models.Run) error {
	if !run.Obliged {
		return nil
	}
	var owed []string
	err := models.OwedBy(tx.DB(), run.Workspace, run.Actor).Where("run_id = ?", run.ID).Order("id").Limit(1).Pluck("id", &owed).Error
	if err == nil && len(owed) > 0 {
		return api.Refuse(api.Conflict, "open_obligation",
			"the run cannot finish as a success while the obligation %s is open; fulfil it, or finish the run as failed", owed[0])
	}
	return err
}
