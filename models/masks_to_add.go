package models

import (
	"iter"

	"gorm.io/gorm"
)

// MasksToAdd names the workspaces whose calls of format 1 have not all been given their masks.
func MasksToAdd(db *gorm.DB) (workspaces []string, err error) {
	err = db.Raw("SELECT workspace FROM masks_to_add").Scan(&workspaces).Error
	return workspaces, err
}

// NoteMasksAdded takes a workspace off that list.
func NoteMasksAdded(db *gorm.DB, workspace string) error {
	return db.Exec("DELETE FROM masks_to_add WHERE workspace = ?", workspace).Error
}

// CallOutline is enough of an operation to tell whether it may be due a mask.
type CallOutline struct {
	ID, Tool, Action, Definition string
	Decision                     Decision
	PolicyVersion                int
	Reverses                     bool
}

// Outline gives the operation's outline.
func (o *Operation) Outline() CallOutline {
	return CallOutline{o.ID, o.Tool, o.Action, o.Definition, o.Decision, o.PolicyVersion, o.Reverses != ""}
}

const outlinesSQL = `SELECT id, tool, action, decision, coalesce(course->>'definition', '') AS definition,
		coalesce((course->>'policy_version')::int, 0) AS policy_version, course->>'reverses' IS NOT NULL AS reverses
	FROM operations WHERE workspace = ? AND id > ? AND salt IS NOT NULL ORDER BY id LIMIT 5000`

// UnerasedCalls goes through a workspace's operations from the oldest on. It holds no connection between them.
func UnerasedCalls(db *gorm.DB, workspace string) iter.Seq2[CallOutline, error] {
	return func(yield func(CallOutline, error) bool) {
		for after := ""; ; {
			var page []CallOutline
			if err := db.Raw(outlinesSQL, workspace, after).Scan(&page).Error; err != nil {
				yield(CallOutline{}, err)
				return
			}
			for _, call := range page {
				if !yield(call, nil) {
					return
				}
			}
			if len(page) == 0 {
				return
			}
			after = page[len(page)-1].ID
		}
	}
}
