package models

import (
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"gorm.io/gorm"
)

// Workspace is the row whose lock orders all changes to a tenant.
type Workspace struct {
	Name          string `gorm:"primaryKey"`
	Seq           int64  `use:"changing"` // the number of events in its log
	Epoch         int64  `use:"changing"` // rises whenever authority changes
	PolicyVersion int    `use:"changing"`
}

// FindWorkspace reads a workspace that has a policy.
func FindWorkspace(db *gorm.DB, name string) (*Workspace, error) {
	return first[Workspace](db.Where("name = ? AND policy_version > 0", name))
}

// Workspaces lists the workspaces that have a policy.
func Workspaces(db *gorm.DB) ([]*Workspace, error) {
	return all[Workspace](db.Where("policy_version > 0").Order("name"))
}

// EnsureWorkspace makes the row that a first policy needs to lock.
func EnsureWorkspace(db *gorm.DB, name string) error {
	return db.Exec(`INSERT INTO workspaces (name) SELECT @name
		WHERE NOT EXISTS (SELECT FROM workspaces WHERE name = @name) ON CONFLICT DO NOTHING`, map[string]any{"name": name}).Error
}

// PolicyVersion is a workspace file as it was applied.
type PolicyVersion struct {
	Workspace string `gorm:"primaryKey"`
	Version   int    `gorm:"primaryKey"`
	FileName  string
	Source    []byte
	Manifests map[string][]byte `gorm:"serializer:json"`
	Counters  map[string]string `gorm:"serializer:json"` // what each limit's charges are kept under, by its rule's name
	Author    string
	CreatedAt time.Time
}

// Digest is what the log holds of the version.
func (v *PolicyVersion) Digest() string {
	digested := fields(nil).text(string(v.Source))
	for _, name := range slices.Sorted(maps.Keys(v.Manifests)) {
		digested = digested.text(name, string(v.Manifests[name]))
	}
	return hex.EncodeToString(digested.sum())
}

func FindPolicyVersion(db *gorm.DB, workspace string, version int) (*PolicyVersion, error) {
	return first[PolicyVersion](db.Where("workspace = ? AND version = ?", workspace, version))
}

// Member says that a person belongs to a workspace. What they may do there is in its policy.
type Member struct {
	Workspace string `gorm:"primaryKey"`
	Email     string `gorm:"primaryKey"`
}

func ReplaceMembers(db *gorm.DB, workspace string, emails []string) error {
	if err := db.Where("workspace = ?", workspace).Delete(&Member{}).Error; err != nil || len(emails) == 0 {
		return err
	}
	members := make([]Member, len(emails))
	for i, email := range emails {
		members[i] = Member{workspace, email}
	}
	return db.Create(&members).Error
}

// WorkspacesOf names the workspaces that a person belongs to.
func WorkspacesOf(db *gorm.DB, email string) ([]string, error) {
	var names []string
	err := db.Model(&Member{}).Where("email = ?", email).Order("workspace").Pluck("workspace", &names).Error
	return names, err
}

// Pause stops an agent or, if Agent is empty, every agent.
type Pause struct {
	Workspace string `gorm:"primaryKey"`
	Agent     string `gorm:"primaryKey"`
	PausedBy  string
	PausedAt  time.Time
}

func Pauses(db *gorm.DB, workspace string) ([]*Pause, error) {
	return all[Pause](db.Where("workspace = ?", workspace).Order("agent"))
}
