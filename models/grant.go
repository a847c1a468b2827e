package models

import (
	"time"

	"github.com/shopspring/decimal"
	"gorm.io/gorm"
)

// Grant is a standing grant: a grantor's bounded order to approve calls like one that they have seen.
type Grant struct {
	Workspace string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	Actor
	Tool        string
	Scope       string
	Definition  string   // digest of the tool's definition and its destination
	Rules       []string `gorm:"serializer:json"` // those that the grantor saw; a call that meets another is not covered
	Grantor     string
	OperationID string // the operation that it was made from
	RunID       string // empty: any run
	Until       time.Time
	MaxUses     int
	UsedBy      []string `gorm:"serializer:json"` // ids of operations
	CreatedAt   time.Time
	RevokedAt   *time.Time

	Salt       []byte
	Bounds     []Bound `gorm:"-"`
	BoundsJSON []byte  `gorm:"column:bounds"` // nil once erased, and then it covers nothing
}

// Bound is what a grant allows of one argument. An argument that has no bound may not be given at all.
type Bound struct {
	Argument string           `json:"argument"`
	Equals   string           `json:"equals,omitzero"`  // salted digest of the one value allowed
	Display  string           `json:"display,omitzero"` // that value as masked JSON
	AtMost   *decimal.Decimal `json:"at_most,omitzero"` // from zero up to this
}

// Live reports whether the grant could still cover a call.
func (g *Grant) Live(now time.Time) bool {
	return g.RevokedAt == nil && now.Before(g.Until) && len(g.UsedBy) < g.MaxUses && g.BoundsJSON != nil
}

// CountUses reads how many calls the grant has approved.
func (g *Grant) CountUses() Statement {
	return Statement{"SELECT jsonb_array_length(used_by)::text FROM grants WHERE workspace = $1 AND id = $2", []any{g.Workspace, g.ID}}
}

// AddUse notes one more. The table refuses one too many.
func (g *Grant) AddUse(op *Operation) Statement {
	return Statement{
		"UPDATE grants SET used_by = used_by || to_jsonb($3::text) WHERE workspace = $1 AND id = $2", []any{g.Workspace, g.ID, op.ID},
	}
}

// Encode fills BoundsJSON.
func (g *Grant) Encode() error {
	bounds, err := encodeText(&g.Bounds)
	g.BoundsJSON = []byte(bounds)
	return err
}

// AfterFind is GORM's hook.
func (g *Grant) AfterFind(*gorm.DB) error { return decode(g.BoundsJSON, &g.Bounds) }

func FindGrant(db *gorm.DB, workspace, id string) (*Grant, error) {
	return byID[Grant](db, workspace, id)
}

// Grants lists a workspace's grants, newest first. The query may narrow them.
func Grants(db *gorm.DB, workspace string) ([]*Grant, error) {
	return all[Grant](db.Where("workspace = ?", workspace).Order("id DESC"))
}

// EndedRunsOf names those of some grants' runs that have ended.
func EndedRunsOf(db *gorm.DB, workspace string, grants []*Grant) (ended []string, err error) {
	var ids []string
	for _, grant := range grants {
		ids = append(ids, grant.RunID)
	}
	err = db.Model(&Run{}).Where("workspace = ? AND id IN ? AND ended_at IS NOT NULL", workspace, ids).Pluck("id", &ended).Error
	return ended, err
}
