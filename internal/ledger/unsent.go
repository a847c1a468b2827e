package ledger

import (
	"slices"

	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/models"
)

// maxUnsentBytes bounds the large summaries that one batch loads for the calls of the runs that it ends.
const maxUnsentBytes = 8 << 20

type unsent struct {
	ID   string
	Size int // of its summary, or 0 if the batch has it already
}

func (tx *Tx) findUnsent(runID string) (found []unsent, _ error) {
	name := tx.Workspace.Name
	err := models.OpenIn(tx.DB(), api.Blocked, api.Prepared).Table("operations").
		Select("id, coalesce(octet_length(summary), 0) AS size").
		Where("workspace = ? AND run_id || '' = ?", name, runID). // by the index of open operations, not of the whole run
		Scan(&found).Error
	found = slices.DeleteFunc(found, func(row unsent) bool { return tx.batch.operations[key{name, row.ID}] != nil })
	for at, op := range tx.batch.operations {
		if op != nil && at.workspace == name && op.RunID == runID && op.State.Unsent() {
			found = append(found, unsent{ID: op.ID})
		}
	}
	return found, err
}

// UnsentIDs names a run's blocked and prepared operations.
func (tx *Tx) UnsentIDs(runID string) (ids []string, _ error) {
	found, err := tx.findUnsent(runID)
	for _, row := range found {
		ids = append(ids, row.ID)
	}
	return ids, err
}

// TakeUnsent reads a run's blocked and prepared operations. Those with large summaries that do not fit the batch are
// instead made due at once. No writer remembers such a record, so it can be changed where it is stored.
func (tx *Tx) TakeUnsent(runID string) ([]*models.Operation, error) {
	found, err := tx.findUnsent(runID)
	if err != nil {
		return nil, err
	}
	var now, later []string
	for _, row := range found {
		if row.Size > maxRememberedBytes && tx.batch.bytes+row.Size > maxUnsentBytes {
			later = append(later, row.ID)
		} else {
			now = append(now, row.ID)
			tx.batch.bytes += row.Size
		}
	}
	for ids := range slices.Chunk(later, maxBatch) {
		rows := tx.DB().Table("operations").Where("workspace = ? AND id IN ?", tx.Workspace.Name, ids)
		if err := rows.Update("due_at", gorm.Expr("now()")).Error; err != nil {
			return nil, err
		}
	}
	return tx.operationsAmong(now, func(op *models.Operation) bool { return op.State.Unsent() })
}
