package authority

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"countersign/internal/rules/policy"
	"countersign/models"
)

const maxRememberedCredentials = 1000

// Snapshot is all that a workspace's decisions rest on, at one epoch. It never changes once loaded.
// The epoch is read first, so a commit that finds the same epoch knows that all the rest is current, but for
// whether a delegated credential has been revoked.
type Snapshot struct {
	Workspace string
	Epoch     int64
	loaded    time.Time // tells two snapshots apart, even at the same epoch
	Version   int
	Policy    *policy.Policy
	// unreadable says why the stored policy cannot be used. The policy is then empty, and only the operator is let in.
	unreadable error
	Tools      map[string]*PinnedTool
	Reached    map[string]bool // servers whose definitions have been pinned
	pauses     []*models.Pause
	Grants     []*models.Grant // not revoked; their uses are counted under the lock

	credentials sync.Map // id → *models.Credential, each read after the epoch was
	remembered  atomic.Int64
	earlier     earlierPolicies
}

// loadSnapshot reuses what was compiled for the previous one, where it can.
func loadSnapshot(db *gorm.DB, row *models.Workspace, previous *Snapshot) (auth *Snapshot, err error) {
	auth = &Snapshot{Workspace: row.Name, Epoch: row.Epoch, loaded: time.Now(), Version: row.PolicyVersion, Reached: map[string]bool{}}
	if previous == nil {
		previous = &Snapshot{}
	}
	auth.Policy, auth.unreadable = previous.Policy, previous.unreadable
	if previous.Version != auth.Version {
		stored, err := models.FindPolicyVersion(db, row.Name, row.PolicyVersion)
		if err != nil {
			return nil, err
		}
		auth.Policy, auth.unreadable = LoadPolicy(stored)
		if auth.unreadable != nil {
			auth.Policy = policy.Empty(row.Name)
		}
	}
	if auth.Tools, err = loadTools(db, row.Name, previous.Tools); err != nil {
		return nil, err
	}
	servers, err := models.Servers(db, row.Name)
	if err != nil {
		return nil, err
	}
	for _, server := range servers {
		auth.Reached[server.Name] = server.PinnedAt != nil
	}
	if auth.pauses, err = models.Pauses(db, row.Name); err != nil {
		return nil, err
	}
	if auth.Grants, err = models.Grants(db.Where("revoked_at IS NULL AND until > now()"), row.Name); err != nil {
		return nil, err
	}
	return auth, auth.renameDestinations(db)
}

// Credential reads a credential as it is at this epoch or later.
func (s *Service) Credential(ctx context.Context, auth *Snapshot, id string) (*models.Credential, error) {
	if known, ok := auth.credentials.Load(id); ok {
		return known.(*models.Credential), nil
	}
	credential, err := models.FindCredential(s.db.Read(ctx), auth.Workspace, id)
	if err == nil && auth.remembered.Add(1) <= maxRememberedCredentials {
		auth.credentials.Store(id, credential)
	}
	return credential, err
}

// ServerOf returns the server that a tool's name points at, or nil.
func (a *Snapshot) ServerOf(tool string) *policy.Server {
	name, _, _ := strings.Cut(tool, ".")
	return a.Policy.Server(name)
}

// UnreadablePolicy is a stored policy that this program cannot compile. Its message is fit for anyone. Its cause may quote
// the file, and is for the operator.
type UnreadablePolicy struct {
	Workspace string
	Version   int
	Cause     error
}

func (e *UnreadablePolicy) Error() string {
	return fmt.Sprintf("policy version %d of %s cannot be read by this version of Countersign; `countersign apply` replaces it", e.Version,
		e.Workspace)
}

func IsUnreadable(err error) bool {
	_, unreadable := errors.AsType[*UnreadablePolicy](err)
	return unreadable
}

// LoadPolicy compiles a stored version of a workspace's file.
func LoadPolicy(stored *models.PolicyVersion) (*policy.Policy, error) {
	compiled, err := policy.Load(policy.Document{Name: stored.FileName, Source: stored.Source, Manifests: stored.Manifests})
	if err != nil {
		return nil, &UnreadablePolicy{stored.Workspace, stored.Version, err}
	}
	compiled.UseCounters(stored.Counters)
	return compiled, nil
}

func (s *Service) Policy(ctx context.Context, workspace string) (*policy.Policy, error) {
	auth, err := s.Current(ctx, workspace)
	if err != nil {
		return nil, err
	}
	return auth.Policy, nil
}
