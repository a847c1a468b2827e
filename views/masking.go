package views

import (
	"context"
	"strings"

	"countersign/internal/audit/records"
	"countersign/internal/rules/masking"
	"countersign/models"
)

// veilOf hides from the viewer what an operation's record must not show them. The values of its run may be nil.
func veilOf(ctx context.Context, op *models.Operation, run *masking.RunValues) *masking.Veil {
	return accessOf(ctx).Veil(op, records.Around(op, run))
}

// toolAndTarget names a call in a list.
func toolAndTarget(ctx context.Context, op *models.Operation) string {
	return strings.TrimSpace(op.Tool + " " + veilOf(ctx, op, nil).Sentence(op.Target))
}
