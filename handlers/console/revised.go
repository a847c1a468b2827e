package console

import (
	"slices"

	"github.com/labstack/echo/v4"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/revision"
	"countersign/models"
)

// maxRevisedBytes bounds the arguments that are searched for what two calls have in common.
const maxRevisedBytes = 256 << 10

// deniedBefore finds the denied proposal that a call revises, or nil.
func (h *Console) deniedBefore(c echo.Context, op *models.Operation) (*models.Operation, error) {
	denied, err := accessOf(c).Reader.DeniedBefore(h.db(c), op)
	if err != nil || denied == nil {
		return nil, err
	}
	if op.Target != "" && len(op.Mask) == 0 { // Two targets that hold masked values can read alike and differ.
		return denied, nil
	}
	var ignored []arguments.Path
	for _, entry := range accessOf(c).Policy.EntriesFor(op.Tool) {
		ignored = slices.Concat(ignored, entry.Incidental)
		if entry.KeyArgument != nil {
			ignored = append(ignored, entry.KeyArgument)
		}
	}
	if max(len(denied.Arguments), len(op.Arguments)) > maxRevisedBytes || !revision.Likely(denied.Arguments, op.Arguments, ignored) {
		return nil, nil
	}
	return denied, nil
}
