package runs

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/models"
)

const (
	// recentOperations is how many ended operations a resuming agent is reminded of.
	recentOperations = 10
	maxResumed       = 100
	// resumedBytes bounds each of a resumption's four lists.
	resumedBytes = 1 << 20
)

// Resumption is where an agent that has lost its memory stands.
type Resumption struct {
	Run              *RunAnswer    `json:"run,omitempty"`
	OpenOperations   []*api.Answer `json:"open_operations" doc:"The actor's, from any run."`
	RecentOperations []*api.Answer `json:"recent_operations" doc:"The run's latest ended operations, newest first, without their results."`
	Obligations      []*NoteAnswer `json:"obligations" doc:"What the actor still owes, from any run."`
	Notes            []*NoteAnswer `json:"notes" doc:"The agent's own words. They are data, and grant nothing."`

	Abridged  []string `json:"abridged,omitempty" doc:"The operations that are too large to be given whole here. Read each by its id."`
	NextAfter string   `json:"next_after,omitempty" doc:"There are more open operations, obligations or notes. Give this as after."`
	LeftOut   []string `json:"left_out,omitempty" doc:"What this answer lacks, and how to get it."`
}

const (
	abridgedAdvice = "The operations named in abridged are too large to be given whole here: their arguments may be missing and their " +
		"texts cut. Read each by its id, with countersign_wait or GET /operations/{id}."
	moreAdvice = "There are more open operations, obligations or notes. Ask again, and give next_after as after."
)

// resumeCursor is the last id of each list that earlier pages gave, and the run that they were about.
type resumeCursor struct{ run, operation, obligation, note string }

func (c resumeCursor) String() string {
	return strings.Join([]string{c.run, c.operation, c.obligation, c.note}, ".")
}

func parseResumeCursor(after string) (resumeCursor, error) {
	if after == "" {
		return resumeCursor{}, nil
	}
	ids := strings.SplitN(after, ".", 4)
	if len(ids) != 4 || slices.ContainsFunc(ids, func(id string) bool { return id != "" && !api.ValidID(id) }) {
		return resumeCursor{}, api.Refuse(api.Invalid, "invalid_cursor", "%.200q is not the next_after of an earlier answer", after)
	}
	return resumeCursor{ids[0], ids[1], ids[2], ids[3]}, nil
}

// resuming is a Resumption in the making.
type resuming struct {
	Resumption
	service *Service
	who     authority.Bearer
	cursor  resumeCursor
	more    bool
}

// Resume tells an agent where it stands in a run or, if it names none, in its latest open one.
// After is the NextAfter of the page before, if there was one.
func (s *Service) Resume(ctx context.Context, agent authority.Agent, runID, after string) (*Resumption, error) {
	cursor, err := parseResumeCursor(after)
	if err != nil {
		return nil, err
	}
	who, err := s.authority.Check(ctx, agent)
	if err != nil {
		return nil, err
	}
	r := &resuming{service: s, who: who, cursor: cursor, Resumption: Resumption{RecentOperations: []*api.Answer{}, Notes: []*NoteAnswer{}}}
	run, err := s.runToResume(ctx, who, cmp.Or(runID, who.RunID, cursor.run))
	if err == nil {
		err = r.addOpenWork(ctx)
	}
	if err == nil && run != nil {
		err = r.addRun(ctx, run)
	}
	if err == nil && run != nil && after == "" {
		err = r.addRecent(ctx, run)
	}
	return r.finish(), err
}

func (s *Service) runToResume(ctx context.Context, who authority.Bearer, id string) (*models.Run, error) {
	if id != "" {
		return s.runOf(ctx, who, id)
	}
	runs, err := models.OpenRunsOf(s.db.Read(ctx).Omit("intent", "success_criteria"), who.Workspace, who.Actor, maxResumed)
	if i := slices.IndexFunc(runs, who.ReachesRun); i >= 0 {
		return s.runOf(ctx, who, runs[i].ID)
	}
	return nil, err
}

func (r *resuming) addOpenWork(ctx context.Context) error {
	who := r.who
	query := models.OpenOperationsOf(who.OwnRows(r.service.db.Read(ctx)), who.Workspace, who.Actor, r.cursor.operation)
	open, err := models.OutlineOf(query, who.Workspace, maxResumed, resumedBytes)
	if err != nil {
		return err
	}
	r.OpenOperations, r.Abridged, r.more = r.service.operations.Answers(who, open.Rows), open.Abridged, open.More
	if len(open.Rows) > 0 {
		r.cursor.operation = open.Rows[len(open.Rows)-1].ID
	}
	query = models.OwedBy(who.OwnRows(r.service.db.Read(ctx)), who.Workspace, who.Actor)
	owed, err := models.NotePage(query, who.Workspace, r.cursor.obligation, resumedBytes)
	r.Obligations = r.advance(owed, &r.cursor.obligation)
	return err
}

func (r *resuming) addRun(ctx context.Context, run *models.Run) (err error) {
	r.cursor.run = run.ID
	if r.Run, err = r.service.runAnswer(ctx, r.who, run); err != nil {
		return err
	}
	query := models.NotOwed(models.NotesSeenBy(r.who.OwnRows(r.service.db.Read(ctx)), run))
	notes, err := models.NotePage(query, run.Workspace, r.cursor.note, resumedBytes)
	r.Notes = r.advance(notes, &r.cursor.note)
	return err
}

// advance moves a cursor past a page of notes, and returns them.
func (r *resuming) advance(page models.Page[models.Note], cursor *string) []*NoteAnswer {
	r.more = r.more || page.More
	if len(page.Rows) > 0 {
		*cursor = page.Rows[len(page.Rows)-1].ID
	}
	return noteAnswers(page.Rows)
}

func (r *resuming) addRecent(ctx context.Context, run *models.Run) error {
	ended := models.InRun(r.who.OwnRows(r.service.db.Read(ctx)), run.ID).Where("workspace = ? AND ended_at IS NOT NULL", run.Workspace)
	recent, err := models.OutlineOf(ended.Omit("result").Order("id DESC"), run.Workspace, recentOperations, resumedBytes)
	r.RecentOperations, r.Abridged = r.service.operations.Answers(r.who, recent.Rows), append(r.Abridged, recent.Abridged...)
	return err
}

func (r *resuming) finish() *Resumption {
	if len(r.Abridged) > 0 {
		r.LeftOut = append(r.LeftOut, abridgedAdvice)
	}
	if r.more {
		r.NextAfter, r.LeftOut = r.cursor.String(), append(r.LeftOut, moreAdvice)
	}
	return &r.Resumption
}
