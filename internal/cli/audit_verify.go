package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"countersign/internal/api/strictjson"
	"countersign/internal/audit"
	"countersign/internal/audit/bundle"
	"countersign/internal/audit/tree"
	"countersign/internal/audit/verify"
	"countersign/internal/authority"
	"countersign/internal/node"
	"countersign/internal/ops/database"
)

// maxSmallFile bounds a key or a checkpoint.
const maxSmallFile = 1 << 20

type verifyCommand struct {
	Workspace  string        `help:"The workspace whose log and records to check."`
	Checkpoint []string      `sep:"none" type:"path" placeholder:"FILE" help:"A checkpoint that was kept elsewhere, or a folder of them. The log must continue each."`
	Bundle     string        `type:"path" placeholder:"FILE" help:"An evidence bundle to check instead, with no database."`
	Key        []verifierKey `placeholder:"KEY" help:"The log's verifier key, or a file that holds it. Without it, the one that follows from the secret key."`
}

func (c *verifyCommand) Run(e *env) error {
	switch {
	case c.Bundle != "" && len(c.Key) == 0:
		return errors.New("--bundle needs --key: a bundle cannot vouch for itself, so get the key from a source that you trust")
	case c.Bundle != "" && len(c.Checkpoint) > 0:
		return errors.New("--checkpoint is checked against a workspace's log, not against a bundle")
	case c.Bundle != "":
		return c.verifyBundle(e)
	case c.Workspace == "":
		return errors.New("give --workspace to check a log, or --bundle and --key to check a file")
	}
	return c.verifyLog(e)
}

func (c *verifyCommand) verifyLog(e *env) error {
	kept, err := c.keptCheckpoints()
	if err != nil {
		return err
	}
	options := node.Options{Audit: audit.Options{FormerKeys: keyTexts(c.Key)}}
	if len(c.Key) == 0 {
		options.SecretKey, err = database.ExistingSecretKey(e.DataDir, e.SecretKey)
		if err != nil {
			return err
		}
	}
	return e.inWorkspace(c.Workspace, options, func(n *node.Node, access *authority.Access) error {
		report, err := n.Audit.Verify(e.ctx, access, kept...)
		if err != nil {
			return err
		}
		e.print("Verified %s: %s, %s and %s agree, under %s.", c.Workspace,
			counted(report.Events, "event"), counted(report.Operations, "operation"),
			counted(report.Runs, "run"), counted(report.Checkpoints, "checkpoint"))
		if unsigned := report.Events - report.Signed; unsigned > 0 {
			e.say("No checkpoint covers the last %s yet.", counted(unsigned, "event"))
		}
		e.tellOfKeyChanges(report)
		if len(c.Key) == 0 && options.SecretKey == nil && report.Checkpoints > 0 {
			e.say("The checkpoints' signatures were not checked, since there is no key here. Give --key to check them.")
		}
		return nil
	})
}

func (e *env) tellOfKeyChanges(report verify.Report) {
	for _, change := range slices.CompactFunc(report.KeyChanges, func(a, b verify.KeyChange) bool { return a.LogKey == b.LogKey }) {
		e.print("Its key was changed at event %d, by %s at %s.", change.Seq, change.Author, change.At.Format(time.RFC3339))
	}
	if report.Unchecked > 0 {
		e.print("The signatures of %s were not checked, since their key was lost. The later key vouches for those "+
			"events only as they stood at the change. If you have the earlier log key, give both as --key.",
			counted(report.Unchecked, "earlier checkpoint"))
	}
}

func (c *verifyCommand) keptCheckpoints() (kept []tree.Checkpoint, _ error) {
	for _, path := range c.Checkpoint {
		files, err := checkpointFiles(path, c.Workspace)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			signed, err := readSmallFile(file)
			if err != nil {
				return nil, err
			}
			checkpoint, err := tree.Parse(signed)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			kept = append(kept, checkpoint)
		}
	}
	return kept, nil
}

// checkpointFiles takes a file, the folder that serve writes to, or the workspace's folder within that.
func checkpointFiles(path, workspace string) (files []string, _ error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	for _, dir := range []string{path, filepath.Join(path, workspace)} {
		entries, _ := os.ReadDir(dir) // one of the two is enough
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".checkpoint" {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	if files == nil {
		return nil, fmt.Errorf("%s holds no checkpoint of %s", path, workspace)
	}
	return files, nil
}

// readSmallFile reads a key or a checkpoint as it was signed, whatever an editor or a mail program did to its line ends.
func readSmallFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := strictjson.ReadText(file, maxSmallFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return append(bytes.TrimSpace(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))), '\n'), nil
}

func (c *verifyCommand) verifyBundle(e *env) error {
	keys, err := tree.ParseKeys(keyTexts(c.Key)...)
	if err != nil {
		return err
	}
	file, err := os.Open(c.Bundle)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	report, err := bundle.Check(file, info.Size(), keys)
	if err != nil {
		return err
	} else if c.Workspace != "" && c.Workspace != report.Checkpoint.Workspace {
		return fmt.Errorf("the bundle is of the workspace %s, not %s", report.Checkpoint.Workspace, c.Workspace)
	}
	e.print("Verified %s of %s: %s and %s lie under a signed checkpoint of %s.", report.RunID, report.Checkpoint.Workspace,
		counted(report.Operations, "operation"), counted(report.Events, "event"), counted(report.Checkpoint.Size, "event"))
	if report.Masked > 0 {
		e.say("The payloads of %s held secrets and are masked. Only the bundle's signature vouches for those copies.",
			counted(report.Masked, "record"))
	}
	for _, version := range report.MaskedPolicies {
		e.say("Policy version %d held secrets and is masked. Only the bundle's signature vouches for that copy.", version)
	}
	return nil
}

func counted(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}
