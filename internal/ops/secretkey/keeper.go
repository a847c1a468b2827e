package secretkey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"countersign/internal/audit/records"
	"countersign/internal/audit/tree"
	"countersign/internal/authority"
	"countersign/internal/ledger"
	"countersign/internal/ops/database"
	"countersign/models"
)

// Keeper finds the secret key for one process.
type Keeper struct {
	DB *database.DB
	// Given is the key from a flag or the environment. Without it the key is the one in DataDir.
	Given, DataDir string
	// Former says that the key is being changed on purpose, and Author is who that is recorded under.
	Former Former
	Author string
}

// Settled is the database's secret key.
type Settled struct {
	Secret []byte
	// Changed is true if it has just replaced another, and Logs are then those that it took over.
	Changed bool
	Logs    []RekeyedLog
}

// Settle makes the key here the database's, or returns a Mismatch. It makes a new key only for a database that has none,
// or to replace the former one. Of processes that start at once, one goes first and the others are held to its key.
func (k Keeper) Settle(ctx context.Context) (settled Settled, _ error) {
	lock := k.DB.NewPool(1, "SET idle_in_transaction_session_timeout = 0") // apart from the work, which commits as it goes
	defer lock.Close()
	err := pgx.BeginFunc(ctx, lock.Pool, func(tx pgx.Tx) (err error) {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1::text::regclass::oid::bigint)", Table); err != nil {
			return err
		}
		settled, err = k.settle(ctx)
		return err
	})
	return settled, err
}

func (k Keeper) settle(ctx context.Context) (s Settled, _ error) {
	present, keyErr := database.ExistingSecretKey(k.DataDir, k.Given)
	evidence, err := Read(ctx, k.DB)
	if err := errors.Join(keyErr, err); err != nil {
		return s, err
	}
	mismatch := evidence.Check(present)
	if mismatch != nil && !evidence.MayChange(present, k.Former) {
		return s, mismatch
	}
	s.Secret, err = database.SecretKey(k.DataDir, k.Given)
	if err != nil {
		return s, err
	}
	s.Changed = mismatch != nil
	if s.Changed {
		s.Logs, err = k.change(ctx, s.Secret)
		if err != nil {
			return s, err
		}
	}
	if evidence.fingerprint == fingerprint(s.Secret) {
		return s, nil
	}
	return s, k.store(ctx, fingerprint(s.Secret))
}

func (k Keeper) store(ctx context.Context, fingerprint string) error {
	const upsert = "INSERT INTO " + Table + " VALUES (true, $1) ON CONFLICT (only_row) DO UPDATE SET fingerprint = $1"
	_, err := k.DB.Pool.Exec(ctx, upsert, fingerprint)
	return err
}

// Former is what an operator says of the key that is being replaced: the secret, the log keys that follow from it, or that
// it is lost.
type Former struct {
	Secret  []byte
	LogKeys []string
	Lost    bool
}

// logKey returns the verifier key with an id, or "".
func (f Former) logKey(workspace, id string) string {
	candidates := slices.Clone(f.LogKeys)
	if key, err := tree.DeriveKey(f.Secret, workspace); err == nil {
		candidates = append(candidates, key.Public)
	}
	for _, candidate := range candidates {
		if key := strings.TrimSpace(candidate); strings.HasPrefix(key, id+"+") {
			return key
		}
	}
	return ""
}

// RekeyedLog is one workspace's log under its new key.
type RekeyedLog struct {
	Workspace, LogKey string
	Altered           bool // so that no key can continue it
}

// change first takes the fingerprint away, which stops the nodes that have the former key. After a crash at any step,
// running it again finishes the change.
func (k Keeper) change(ctx context.Context, secret []byte) (logs []RekeyedLog, _ error) {
	if err := k.store(ctx, changing); err != nil {
		return nil, err
	}
	workspaces, err := records.Column[string](ctx, k.DB.Pool, "SELECT name FROM workspaces WHERE seq > 0 ORDER BY name")
	if err != nil {
		return nil, err
	}
	log := ledger.New(k.DB)
	defer log.Close()
	recorder := authority.New(nil, log, nil) // recording reads no authority and counts against no quota
	for _, workspace := range workspaces {
		key, err := tree.DeriveKey(secret, workspace)
		if err == nil {
			err = k.rekey(ctx, recorder, workspace, key)
		}
		altered := errors.Is(err, tree.ErrAltered)
		if err != nil && !altered {
			return nil, fmt.Errorf("sign the log of %s with the new key: %w", workspace, err)
		}
		logs = append(logs, RekeyedLog{workspace, key.Public, altered})
	}
	return logs, nil
}

// rekey records the change, and has the new key sign that record.
func (k Keeper) rekey(ctx context.Context, recorder *authority.Service, workspace string, key *tree.Key) error {
	signers, err := k.signersSinceLastChange(ctx, workspace)
	if err != nil || len(signers) > 0 && signers[0] == tree.IDOf(key) {
		return err
	}
	key.Replaces = signers
	err = recorder.Commit(ctx, authority.Recorder(workspace), ledger.Needs{}, func(tx authority.Tx) error {
		for _, detail := range k.Former.describe(workspace, signers) {
			detail.Digest = key.Public
			tx.Log(models.Event{Kind: models.EventLogKeyChanged, Author: k.Author, Detail: detail})
		}
		return nil
	})
	if err == nil {
		_, err = tree.Sign(ctx, k.DB.Pool, workspace, key)
	}
	return err
}

// A change that no checkpoint covers was interrupted, and does not count.
const sinceLastChangeSQL = `SELECT note FROM checkpoints WHERE workspace = $1 AND size >= (
	SELECT coalesce(max(seq), 0) FROM events WHERE workspace = $1 AND run_id = '' AND operation_id = '' AND kind = $2
		AND seq <= (SELECT max(size) FROM checkpoints WHERE workspace = $1)) ORDER BY size DESC`

// signersSinceLastChange lists the keys' ids, the latest first. There are several where an earlier version changed the key
// with no record.
func (k Keeper) signersSinceLastChange(ctx context.Context, workspace string) (signers []string, _ error) {
	var signed []byte
	args := []any{workspace, string(models.EventLogKeyChanged)}
	err := records.Each(ctx, k.DB.Pool, sinceLastChangeSQL, args, []any{&signed}, func() error {
		if id := tree.SignerOf(signed); id != "" && !slices.Contains(signers, id) {
			signers = append(signers, id)
		}
		return nil
	})
	return signers, err
}

// describe names each earlier key that the operator has given, or has called lost.
func (f Former) describe(workspace string, signers []string) (details []models.EventDetail) {
	for _, id := range signers {
		if known := f.logKey(workspace, id); known != "" {
			details = append(details, models.EventDetail{Subject: known})
		} else if f.Lost {
			details = append(details, models.EventDetail{Subject: id, Finding: models.FoundAbsent})
		}
	}
	if details == nil {
		return []models.EventDetail{{}}
	}
	return details
}
