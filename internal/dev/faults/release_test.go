package faults

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/binary"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/stack"
)

func TestWhatAReleaseStoredStillOpens(t *testing.T) {
	t.Parallel()
	if *releasedProgram != "" {
		writeRelease(t)
	}
	var r release
	require.NoError(t, json.Unmarshal(readReleased(t, "release.json"), &r))

	t.Run("bundle", func(t *testing.T) {
		require.Contains(t, run(t, programOn(t, ""), "verify", "--bundle", released("run.bundle"), "--key", released("log.key")), r.Run)
	})
	t.Run("backup", func(t *testing.T) {
		program := programOn(t, dbtest.EmptyURL(t))
		run(t, program, "restore", released("all.backup"))
		requireWhole(t, program)
	})
	t.Run("database", func(t *testing.T) {
		program, tools := releaseTools(t, programOn(t, loadReleasedDatabase(t, "database.sql.gz")))
		s := served{&stack.Stack{T: t, URL: serve(t, program).URL}, program}
		requireWhole(t, program)
		assistant, refunder := s.Agent(r.Assistant), s.Agent(r.Refunder)

		refunder.Await(r.Sent, api.Unknown)
		require.Equal(t, r.Refund, refunder.Keyed("refund-1").Propose("billing.refund", keyedRefund).ID)
		require.Equal(t, api.Denied, refunder.Propose("billing.refund", `{"invoice":"inv_3","amount":101}`).State, "800 of 900 are used")
		require.Empty(t, tools.Received("refund"))
		require.Equal(t, http.StatusUnauthorized, s.Agent(r.OfFormerOwner).Propose("billing.look", `{}`).Status)
		require.Equal(t, "Not that plan.", assistant.Get("/operations/"+r.Denied).Note)

		s.signIn(stack.Finance).Get("/w/acme/operations/" + r.Waiting).Submit("Approve and run")
		assistant.Await(r.Waiting, api.Confirmed)
		require.Len(t, tools.Received("cancel"), 1, "the vote from before the upgrade was the other one")

		requireSecretHidden(t, s, r)
		apply(t, program, stack.Edit(t, releaseFile, writtenSecret, `"${TOOLS}"`, "name: cap", "name: renamed"))
		require.Equal(t, api.Denied, refunder.Propose("billing.refund", `{"invoice":"inv_3","amount":102}`).State)
		require.Equal(t, api.Confirmed, refunder.Propose("billing.refund", `{"invoice":"inv_3","amount":100}`).State)
		requireSecretHidden(t, s, r)
		requireWhole(t, program)
	})
}

func readReleased(t *testing.T, name string) []byte {
	content, err := os.ReadFile(released(name))
	require.NoError(t, err)
	return content
}

func loadReleasedDatabase(t *testing.T, name string) (url string) {
	unpacked, err := gzip.NewReader(bytes.NewReader(readReleased(t, name)))
	require.NoError(t, err)
	statements, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	url = dbtest.EmptyURL(t)
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), string(statements))
	require.NoError(t, errors.Join(err, conn.Close(t.Context())))
	return url
}

// exported is what never changes of an exported operation.
type exported struct {
	ID, Tool, Agent, Target string
	RunID                   string `json:"run_id"`
	Arguments               json.RawMessage
}

func exportedRows(t *testing.T, lines string) (rows []exported) {
	for line := range strings.Lines(lines) {
		var row exported
		require.NoError(t, json.Unmarshal([]byte(line), &row))
		require.NotEmpty(t, row.ID)
		rows = append(rows, row)
	}
	return rows
}

// requireWhole checks the log against the released checkpoint, and the records against the released export.
func requireWhole(t *testing.T, program *binary.Program) {
	run(t, program, "verify", "--workspace", "acme", "--checkpoint", released("log.checkpoint"), "--key", released("log.key"))
	then := exportedRows(t, string(readReleased(t, "export.jsonl")))
	require.Len(t, then, 7)
	require.Subset(t, exportedRows(t, run(t, program, "export", "--workspace", "acme")), then)
	require.Len(t, exportedRows(t, run(t, program, "export", "--workspace", "acme", "inv_1")), 1)
}

func requireSecretHidden(t *testing.T, s served, r release) {
	auditor := s.signIn(stack.Auditor)
	for _, page := range []string{"policy", "policy?version=1", "policy?version=2", "activity", "servers"} {
		shown := auditor.Get("/w/acme/" + page)
		require.Equal(t, http.StatusOK, shown.Status)
		require.NotContains(t, shown.Text, writtenSecret, page)
	}
	path := filepath.Join(t.TempDir(), "run.zip")
	run(t, s.program, "bundle", "--workspace", "acme", "--run", r.Run, "-o", path)
	run(t, s.program, "verify", "--bundle", path, "--key", released("log.key"))
	bundle, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer func() { _ = bundle.Close() }()
	for _, file := range bundle.File {
		content, err := fs.ReadFile(bundle, file.Name)
		require.NoError(t, err)
		require.NotContains(t, string(content), writtenSecret, file.Name)
	}
}
