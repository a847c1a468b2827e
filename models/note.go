package models

import (
	"time"

	"gorm.io/gorm"

	"countersign/internal/ops/room"
)

type NoteKind string

// Obligation is the one kind that the boundary acts on: a run cannot succeed while one is open.
const Obligation NoteKind = "obligation"

var NoteKinds = []NoteKind{"preference", "fact", "hypothesis", "document", "conversation", Obligation}

// NoteScope says which runs see a note.
type NoteScope string

const (
	RunScope   NoteScope = "run"
	ActorScope NoteScope = "actor"
)

// Note is context that an agent stored for itself. No decision reads one.
type Note struct {
	Workspace string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	Actor
	CredentialID string
	RunID        string // where it was written
	Kind         NoteKind
	Scope        NoteScope
	Revision     int
	CreatedAt    time.Time
	ExpiresAt    *time.Time
	FulfilledAt  *time.Time
	Text         []byte
	Source       []byte
}

// Owed reports whether the note is an obligation that has not been fulfilled.
func (n *Note) Owed() bool { return n.Kind == Obligation && n.FulfilledAt == nil }

// Detail is what the log keeps of the note.
func (n *Note) Detail() EventDetail {
	detail := EventDetail{Subject: n.ID, Purpose: string(n.Kind)}
	if n.Owed() {
		detail.State = "owed"
	} else if n.Kind == Obligation {
		detail.State = "fulfilled"
	}
	return detail
}

// An obligation that is still owed outlives its lifetime: time passing must not erase a commitment.
const noteLapsed = "(expires_at IS NOT NULL AND expires_at <= now() AND (kind <> 'obligation' OR fulfilled_at IS NOT NULL))"

// FindNote reads one note that has not lapsed.
func FindNote(db *gorm.DB, workspace, id string) (*Note, error) {
	return byID[Note](db.Where("NOT "+noteLapsed), workspace, id)
}

// NotesSeenBy starts a query on the notes that a run sees: its own, and those of its actor's that have actor scope.
func NotesSeenBy(db *gorm.DB, run *Run) *gorm.DB {
	return db.Model(&Note{}).Where("workspace = ? AND agent = ? AND member = ?", run.Workspace, run.Agent, run.Member).
		Where("run_id = ? OR scope = ?", run.ID, ActorScope).Where("NOT " + noteLapsed)
}

const noteOwed = "(kind = 'obligation' AND fulfilled_at IS NULL)"

// NotOwed leaves the open obligations out of a query on notes.
func NotOwed(db *gorm.DB) *gorm.DB { return db.Where("NOT " + noteOwed) }

// OwedBy starts a query on what an actor still owes, from any run.
func OwedBy(db *gorm.DB, workspace string, actor Actor) *gorm.DB {
	return db.Model(&Note{}).Where("workspace = ? AND agent = ? AND member = ?", workspace, actor.Agent, actor.Member).Where(noteOwed)
}

// notesPerPage is more than one run may store.
const notesPerPage = 1000

// NotePage reads those of a query's notes that follow an id, oldest first.
func NotePage(query *gorm.DB, workspace, after string, bytes int) (Page[Note], error) {
	const cost = room.Parsed // escapes can make a text many times longer
	order := pageOrder{"id", bytesOf(query, notePayload), notesPerPage, bytes, workspace, cost}
	return readPage[Note, string](query.Where("id > ?", after).Order("id"), order)
}

// DeleteLapsedNotes removes the notes, of any workspace, whose lifetime is over.
func DeleteLapsedNotes(db *gorm.DB) error { return db.Where(noteLapsed).Delete(&Note{}).Error }
