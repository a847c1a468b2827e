package audit

import (
	"context"
	"errors"
	"slices"

	"gorm.io/gorm"

	"countersign/internal/audit/records"
	"countersign/internal/audit/search"
	"countersign/internal/rules/masking"
	"countersign/models"
)

// Bounds on one page of a run.
const (
	chaptersPerPage    = 40
	eventsPerOperation = 60
	maxIntentsShown    = 20
	maxUsesShown       = 50
)

// Story is a run, with one page of what happened in it.
type Story struct {
	Run    *models.Run
	Record string
	// Values are what the run's calls hide. They have been masked in all but those calls and their events.
	Values *masking.RunValues
	// Whole says that the reader may read all of the run, and not only the calls that they may grant.
	Whole bool
	// Intents are the latest events that set the intent, newest first.
	Intents []*models.Event
	Uses    []ToolUse
	Notes   models.Page[models.Note]
	// Delegated are the tokens that were made for sub-agents in this run.
	Delegated []*models.Credential
	Chapters  []Chapter
	Next      *Bookmark
}

// ToolUse counts a run's calls of one tool.
type ToolUse struct {
	Tool, Scope string
	Calls, Ran  int64
}

// Chapter is an operation with its events, or else one event about the run itself.
type Chapter struct {
	// Operation is not masked, since masking its events takes the real arguments.
	Operation *models.Operation
	Excerpt   []search.Piece
	Events    []*models.Event
}

// Bookmark is the last operation and the last event of the run's own that earlier pages showed.
type Bookmark struct {
	Operation string
	Event     int64
	Note      string // notes have pages of their own
}

// Story reads what a reader may know of a run.
func (s *Service) Story(ctx context.Context, reader models.Reader, id string, from Bookmark) (story *Story, err error) {
	db := s.read(ctx)
	run, err := reader.FindRun(db, id)
	if err != nil {
		return nil, err
	}
	story = &Story{Run: run, Whole: reader.All || run.Member == reader.Email}
	story.Values, err = records.ValuesOfRun(ctx, s.db.Pool, run.Workspace, run.ID)
	if err != nil {
		return nil, err
	}
	story.Record, err = models.RunRecord(reader.Operations(db), run)
	if err := errors.Join(err, story.readSummary(db, reader, from.Note), s.readChapters(ctx, reader, story, from)); err != nil {
		return nil, err
	}
	story.mask()
	return story, nil
}

func (story *Story) mask() {
	veil := records.VeilOfRun(story.Values)
	story.Run = veil.Run(story.Run)
	for _, note := range story.Notes.Rows {
		note.Text, note.Source = veil.RunText(note.Text), veil.RunText(note.Source)
	}
	for _, event := range story.Intents {
		event.Payload = veil.Payload(event)
	}
	for _, chapter := range story.Chapters {
		if chapter.Operation == nil {
			chapter.Events[0].Payload = veil.Payload(chapter.Events[0])
		}
	}
}

func ownEvents(db *gorm.DB, run *models.Run) *gorm.DB {
	return db.Where("workspace = ? AND run_id = ? AND operation_id = ''", run.Workspace, run.ID)
}

func (story *Story) readSummary(db *gorm.DB, reader models.Reader, afterNote string) error {
	run := story.Run
	err := models.LatestInRun(reader.Operations(db), run).
		Select("tool, scope, count(*) AS calls, count(*) FILTER (WHERE state = 'confirmed') AS ran").
		Group("tool, scope").Order("calls DESC, tool").Limit(maxUsesShown).Scan(&story.Uses).Error
	if err == nil && run.IntentRevision > 1 {
		kinds := []models.EventKind{models.EventRunOpened, models.EventIntentRevised}
		err = ownEvents(db, run).Where("kind IN ? AND payload IS NOT NULL", kinds).
			Order("seq DESC").Limit(maxIntentsShown).Find(&story.Intents).Error
	}
	if err != nil || !story.Whole {
		return err
	}
	notes := models.NotesSeenBy(db, run).Where("run_id = ?", run.ID)
	story.Notes, err = models.NotePage(notes, run.Workspace, afterNote, models.PageBytes)
	if err != nil {
		return err
	}
	story.Delegated, err = models.Credentials(db.Where("run_id = ?", run.ID).Limit(maxUsesShown), run.Workspace)
	return err
}

func (s *Service) readChapters(ctx context.Context, reader models.Reader, story *Story, from Bookmark) error {
	db, run := s.read(ctx), story.Run
	var ids []string
	err := models.InRun(reader.Operations(db), run.ID).Where("id > ?", from.Operation).
		Order("id").Limit(chaptersPerPage+1).Pluck("id", &ids).Error
	if err != nil {
		return err
	}
	fitting, err := models.FittingOperations(db.Omit("result"), run.Workspace, ids)
	if err != nil {
		return err
	}
	ops := models.Page[models.Operation]{More: fitting < len(ids)}
	err = records.Operations(ctx, s.db.Pool, run.Workspace, ids[:fitting], func(op *models.Operation) error {
		ops.Rows = append(ops.Rows, op)
		return nil
	})
	if err != nil {
		return err
	}
	own := ownEvents(db, run).Where("seq > ?", from.Event)
	if !story.Whole {
		own = own.Where("kind IN ?",
			[]models.EventKind{models.EventRunOpened, models.EventIntentRevised, models.EventRunEnded, models.EventErased})
	}
	events, err := models.EventPage(own.Order("seq"), run.Workspace, chaptersPerPage+1)
	if err != nil {
		return err
	}
	story.merge(ops, events, from)
	return story.readEvents(db)
}

// merge interleaves operations and the run's own events by time. It stops where either list was cut short, since what comes
// next may be the rest of that one.
func (story *Story) merge(calls models.Page[models.Operation], own models.Page[models.Event], mark Bookmark) {
	ops, events := calls.Rows, own.Rows
	for len(ops)+len(events) > 0 || calls.More || own.More {
		if len(story.Chapters) == chaptersPerPage || calls.More && len(ops) == 0 || own.More && len(events) == 0 {
			story.Next = &mark
			return
		}
		if len(ops) == 0 || len(events) > 0 && comesBefore(events[0], ops[0]) {
			story.Chapters = append(story.Chapters, Chapter{Events: events[:1]})
			mark.Event, events = events[0].Seq, events[1:]
		} else {
			excerpt := listed(ops[0], nil, story.Values, search.Query{}).Excerpt
			story.Chapters = append(story.Chapters, Chapter{Operation: ops[0], Excerpt: excerpt})
			mark.Operation, ops = ops[0].ID, ops[1:]
		}
	}
}

func comesBefore(event *models.Event, op *models.Operation) bool {
	return event.At.Before(op.CreatedAt) || event.At.Equal(op.CreatedAt) && event.Kind != models.EventRunEnded
}

func (story *Story) readEvents(db *gorm.DB) error {
	var ops []*models.Operation
	for _, chapter := range story.Chapters {
		if chapter.Operation != nil {
			ops = append(ops, chapter.Operation)
		}
	}
	if ops == nil {
		return nil
	}
	events, err := models.EventsOf(db, story.Run.Workspace, ops, eventsPerOperation)
	for _, event := range events {
		i := slices.IndexFunc(story.Chapters, func(c Chapter) bool { return c.Operation != nil && c.Operation.ID == event.OperationID })
		if i >= 0 {
			story.Chapters[i].Events = append(story.Chapters[i].Events, event)
		}
	}
	return err
}
