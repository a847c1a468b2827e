package models

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"gorm.io/gorm"

	"countersign/internal/ops/room"
)

const (
	// MaxRowArguments is the most of an operation's arguments that a list loads. Longer ones are left out whole.
	MaxRowArguments = 16 << 10
	// MaxRowText is the most of its summary that a list loads, and so the longest text that a list has.
	MaxRowText = 4 << 10
)

// AbridgedOperations reads operations as rows of a list: with no result, no long arguments and only the start of a long summary.
// Such a row names a call. It is never enough to approve, judge or store one.
func AbridgedOperations(query *gorm.DB) ([]*Operation, error) {
	columns := fmt.Sprintf("%s, substr(summary, 1, %d) AS summary, CASE WHEN octet_length(arguments) <= %d THEN arguments END AS arguments",
		factColumns, MaxRowText, MaxRowArguments)
	ops, err := all[Operation](query.Session(&gorm.Session{SkipHooks: true}).Select(columns))
	if err != nil {
		return nil, err
	}
	for _, op := range ops {
		if len(op.SummaryJSON) == MaxRowText {
			op.SummaryJSON = closeObject(op.SummaryJSON)
		}
		if err := op.Decode(); err != nil {
			return nil, err
		}
	}
	return ops, nil
}

// closeObject makes JSON of the start of an object. It keeps the members that are whole, and ends a cut text with an ellipsis.
func closeObject(start []byte) []byte {
	dec := jsontext.NewDecoder(bytes.NewReader(start), lenient)
	_, _ = dec.ReadToken() // the opening brace
	for {
		whole := start[:dec.InputOffset()]
		_, err := dec.ReadToken()
		if err != nil || dec.StackDepth() == 0 {
			return slices.Concat(whole, []byte("}"))
		}
		named := int(dec.InputOffset())
		if dec.SkipValue() == nil {
			continue
		}
		if !bytes.HasPrefix(start[named:], []byte(`:"`)) {
			return slices.Concat(whole, []byte("}"))
		}
		return closeText(start, named+len(`:"`))
	}
}

// closeText steps back over a character or an escape that was cut in two.
func closeText(start []byte, textAt int) []byte {
	for end := len(start); ; end-- {
		closed := slices.Concat(start[:end], []byte(`…"}`))
		if end == textAt || jsontext.Value(closed[textAt-1:len(closed)-1]).IsValid() {
			return closed
		}
	}
}

// Outline is the start of a list of operations in which those that do not fit its budget of bytes are abridged.
type Outline struct {
	Page[Operation]
	Abridged []string // their ids
}

// OutlineOf reads up to limit of a query's operations for an answer, so that a large one hides none that follows it.
func OutlineOf(query *gorm.DB, workspace string, limit, budget int) (outline Outline, err error) {
	query = query.Session(&gorm.Session{})
	rows, err := measure[Operation, string](query.Limit(limit+1), "id", bytesOf(query, operationPayload))
	if err != nil || len(rows) == 0 {
		return outline, err
	}
	outline.More = len(rows) > limit
	rows = rows[:min(len(rows), limit)]
	fitting, others, size := lightest(rows, budget)
	if err := room.Take(query.Statement.Context, workspace, size+len(others)*MaxRowText, room.Encoded); err != nil {
		return outline, err
	}
	byID := query.Session(&gorm.Session{NewDB: true}).Where("workspace = ?", workspace).Session(&gorm.Session{})
	outline.Rows, err = all[Operation](byID.Omit(query.Statement.Omits...).Where("id IN ?", fitting))
	if err != nil {
		return outline, err
	}
	if len(others) > 0 {
		var abridged []*Operation
		abridged, err = AbridgedOperations(byID.Where("id IN ?", others))
		outline.Rows = append(outline.Rows, abridged...)
		outline.Abridged = others
	}
	place := func(op *Operation) int {
		return slices.IndexFunc(rows, func(row measured[string]) bool { return row.Key == op.ID })
	}
	slices.SortFunc(outline.Rows, func(a, b *Operation) int { return place(a) - place(b) })
	return outline, err
}
