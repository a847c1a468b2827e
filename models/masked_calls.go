package models

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgtype"
	"gorm.io/gorm"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/masking"
)

// HasMask is the predicate of the indexes of the operations that have masked paths.
const HasMask = `strpos(course::text, '"mask":') > 0`

// HasOnlySecrets is the predicate of the index of the other operations that hide something.
const HasOnlySecrets = `strpos(course::text, '"holds_secret":') > 0 AND strpos(course::text, '"mask":') = 0`

// Bounds on the search for the calls that a new one may reverse.
const (
	maskedCallsSearched = 2000
	likelyOriginals     = 3
)

// A summary holds its reversal's values as JSON, so the one that has most of a call's values is the likeliest to have offered it.
const likelyOriginalsSQL = `SELECT id FROM (
		SELECT id, summary, ended_at FROM operations
		WHERE workspace = @workspace AND agent = @agent AND member = @member AND state = 'confirmed' AND ` + HasMask + `
			AND ended_at <= coalesce(CAST(@before AS timestamptz), 'infinity')
		ORDER BY ended_at DESC LIMIT @searched) latest
	WHERE position(convert_to(@offer, 'UTF8') IN summary) > 0
	ORDER BY (SELECT count(*) FROM unnest(CAST(@values AS bytea[])) value WHERE position(value IN summary) > 0) DESC,
		ended_at DESC LIMIT @most`

// LikelyOriginals names the few among the masked calls before an operation whose reversal is most like it, given its JSON values.
// One that is not stored yet comes after them all.
func LikelyOriginals(db *gorm.DB, op *Operation, values [][]byte) (ids []string, err error) {
	quoted, err := jsontext.AppendQuote(nil, op.Tool)
	if err != nil {
		return nil, err
	}
	size := []pgtype.ArrayDimension{{Length: int32(len(values)), LowerBound: 1}}
	err = db.Raw(likelyOriginalsSQL, map[string]any{
		"workspace": op.Workspace, "agent": op.Agent, "member": op.Member, "searched": maskedCallsSearched, "most": likelyOriginals,
		"before": pgtype.Timestamptz{Time: op.CreatedAt, Valid: !op.CreatedAt.IsZero()},
		"offer":  `"reversal":{"tool":` + string(quoted),
		"values": pgtype.Array[[]byte]{Elements: values, Dims: size, Valid: true},
	}).Scan(&ids).Error
	return ids, err
}

// HidesValues reports whether an operation's arguments hold something that its run must not show either.
func (o *Operation) HidesValues() bool { return len(o.Mask) > 0 || o.HoldsSecret }

// Asking for the latest such call keeps to its index. Given EXISTS, the planner expects an early match and scans the table.
const (
	callOfRun   = `(SELECT true FROM operations o WHERE o.workspace = runs.workspace AND o.run_id = runs.id AND `
	latestOnly  = ` ORDER BY o.created_at DESC LIMIT 1)`
	runHidesSQL = `coalesce(` + callOfRun + HasMask + latestOnly + `, ` + callOfRun + HasOnlySecrets + latestOnly + `, false)`
)

// FindRunAndWhetherItHides reads one run, and reports whether any of its calls has a masked path or a secret.
func FindRunAndWhetherItHides(db *gorm.DB, workspace, id string) (run *Run, hides bool, err error) {
	type row struct {
		Run
		Hides bool
	}
	found, err := byID[row](db.Table("runs").Select("*, "+runHidesSQL+" AS hides"), workspace, id)
	if err != nil {
		return nil, false, err
	}
	return &found.Run, found.Hides, nil
}

// Masking says what to hide of an operation from its readers.
func (o *Operation) Masking() masking.Mask {
	return masking.Mask{Paths: masking.Paths(o.Mask), AtAnyDepth: o.Decision == Deny, Late: o.MaskedLate || o.ForGrantors != nil}
}

// MaskingForGrantors says what to hide of an operation even from those who decide it.
func (o *Operation) MaskingForGrantors() masking.Mask {
	return masking.Mask{Paths: masking.Paths(masking.WithoutPaths(o.Mask, masking.Paths(o.ForGrantors))), ShowSecrets: true, Late: o.MaskedLate}
}

// Hide masks some paths for everyone. Nothing is ever unmasked.
func (o *Operation) Hide(paths []arguments.Path) {
	o.Mask, o.ForGrantors = masking.AddPaths(o.Mask, paths), masking.WithoutPaths(o.ForGrantors, paths)
}

// HideFromReaders masks some paths for all but the grantors, who must see what an agent may have put there.
func (o *Operation) HideFromReaders(paths []arguments.Path) {
	known := len(o.Mask)
	o.Mask = masking.AddPaths(o.Mask, paths)
	o.ForGrantors = append(slices.Clip(o.ForGrantors), o.Mask[known:]...)
}

// NoteReversalMasks gives the writes that remember which arguments of which tools have taken masked values.
func NoteReversalMasks(workspace string, taken map[string][]arguments.Path) (writes []Statement) {
	for tool, paths := range taken {
		for _, path := range paths {
			const insert = "INSERT INTO reversal_masks VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
			writes = append(writes, Statement{insert, []any{workspace, tool, path[0]}})
		}
	}
	return writes
}

// ReversalMasks reads those arguments of one tool or, given "", of any.
func ReversalMasks(db *gorm.DB, workspace, tool string) (names []string, err error) {
	err = db.Raw("SELECT DISTINCT argument FROM reversal_masks WHERE workspace = ? AND ? IN (tool, '') ORDER BY 1", workspace, tool).
		Scan(&names).Error
	return names, err
}
