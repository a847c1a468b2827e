package rest

import (
	"context"
	"strconv"
	"time"

	"countersign/internal/audit/export"
	"countersign/internal/audit/search"
	"countersign/models"
)

type searchInput struct {
	Query  string `query:"q" doc:"As on the history page."`
	Cursor int64  `query:"cursor" minimum:"0" doc:"The next_cursor of the page before."`
	Limit  int    `query:"limit" minimum:"1" maximum:"200" default:"50"`
}

func (in *searchInput) request(reader models.Reader) (search.Request, error) {
	query, err := search.Parse(in.Query)
	return search.Request{Reader: reader, Query: query, Cursor: in.Cursor, Limit: in.Limit}, err
}

// SearchPage is what any page of a search says about itself.
type SearchPage struct {
	NextCursor string   `json:"next_cursor,omitempty" doc:"Absent on the last page. A page may be short, or empty, and still not be the last."`
	Behind     bool     `json:"behind,omitempty" doc:"The latest calls are still being indexed."`
	Hints      []string `json:"hints,omitempty"`
}

func searchPageOf(request search.Request, page search.Page) SearchPage {
	about := SearchPage{Behind: page.Behind, Hints: request.Query.Hints}
	if page.Next > 0 {
		about.NextCursor = strconv.FormatInt(page.Next, 10)
	}
	return about
}

type foundOperations struct {
	Operations []*export.OperationRow `json:"operations"`
	SearchPage
}

func (a *routes) searchOperations(ctx context.Context, reader models.Reader, in *searchInput) (*reply[foundOperations], error) {
	request, err := in.request(reader)
	if err != nil {
		return nil, err
	}
	page, err := a.history.FindOperations(ctx, request)
	if err != nil {
		return nil, err
	}
	rows := []*export.OperationRow{}
	err = a.history.EachOperation(ctx, reader, page.IDs, func(op *export.OperationRow) error {
		rows = append(rows, op)
		return nil
	})
	return replyWith(foundOperations{rows, searchPageOf(request, page)}, err)
}

type foundRuns struct {
	Runs []*export.RunRow `json:"runs"`
	SearchPage
}

func (a *routes) searchRuns(ctx context.Context, reader models.Reader, in *searchInput) (*reply[foundRuns], error) {
	request, err := in.request(reader)
	if err != nil {
		return nil, err
	}
	request.Runs = true
	listing, err := a.history.List(ctx, request)
	rows := []*export.RunRow{}
	for _, run := range listing.Runs {
		rows = append(rows, export.RunOf(run))
	}
	return replyWith(foundRuns{rows, searchPageOf(request, listing.Page)}, err)
}

type followInput struct {
	After int64 `query:"after" minimum:"0" doc:"The seq of the last event that you have."`
	Limit int   `query:"limit" minimum:"1" maximum:"1000" default:"200"`
	Wait  int   `query:"wait" minimum:"0" maximum:"50" doc:"Seconds to wait if there is no such event yet."`
}

type followedEvents struct {
	Events []*export.EventRow `json:"events"`
	Next   int64              `json:"next" doc:"What to give as after in the next request."`
}

func (a *routes) followEvents(ctx context.Context, reader models.Reader, in *followInput) (*reply[followedEvents], error) {
	events, err := a.history.Events(ctx, reader.Workspace, in.After, in.Limit, time.Duration(in.Wait)*time.Second)
	next := in.After
	if len(events) > 0 {
		next = events[len(events)-1].Seq
	}
	return replyWith(followedEvents{events, next}, err)
}

type signedCheckpoint struct {
	Size int64  `json:"size"`
	Note string `json:"note" doc:"Save it as a file for countersign verify --checkpoint."`
}

func (a *routes) readCheckpoint(ctx context.Context, reader models.Reader, _ *struct{}) (*reply[signedCheckpoint], error) {
	latest, err := a.history.LatestCheckpoint(ctx, reader.Workspace)
	return replyWith(signedCheckpoint{latest.Size, string(latest.Note)}, err)
}
