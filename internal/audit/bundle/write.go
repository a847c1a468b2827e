package bundle

import (
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"countersign/internal/api/spell"
	"countersign/internal/audit/records"
	"countersign/internal/audit/tree"
)

// Order names the run to bundle.
type Order struct {
	Workspace, RunID string
	// Record is the run in one sentence, for the head of the page.
	Record string
	Key    *tree.Key
}

// A bundle is read by many small look-ups, which would take longer to plan each time than to run.
const lookUpSettings = "SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true)"

type writer struct {
	Order
	checkpoint tree.Checkpoint
	archive    *zip.Writer
	manifest   strings.Builder
}

// Write streams a bundle. It checks each record as Check will, so that it never signs for one that was altered.
func Write(ctx context.Context, pool *pgxpool.Pool, out io.Writer, order Order) error {
	return records.Snapshot(ctx, pool, func(tx pgx.Tx) (err error) {
		w := &writer{Order: order, archive: zip.NewWriter(out)}
		if _, err := tx.Exec(ctx, lookUpSettings); err != nil {
			return err
		}
		// Signed after the snapshot was taken, so that it covers every event in it.
		w.checkpoint, err = tree.Sign(ctx, pool, order.Workspace, order.Key)
		if err != nil {
			return err
		}
		return w.write(walk{ctx: ctx, tx: tx, workspace: order.Workspace, runID: order.RunID}, tree.Hashes(ctx, pool, order.Workspace))
	})
}

func (w *writer) write(items walk, hashes tlog.HashReader) error {
	fmt.Fprintf(&w.manifest, "%s\n%s\n%s\n", manifestTitle, w.Workspace, w.RunID)
	err := w.add(checkpointFile, writeBytes(w.checkpoint.Note))
	if err == nil {
		err = w.add(recordsFile, func(out io.Writer) error { return w.writeRecords(out, items, hashes) })
	}
	if err == nil {
		err = w.add(pageFile, func(out io.Writer) error { return w.writePage(out, items) })
	}
	if err != nil {
		return err
	}
	signed, err := note.Sign(&note.Note{Text: w.manifest.String()}, w.Key)
	if err != nil {
		return err
	}
	if err := w.add(manifestFile, writeBytes(signed)); err != nil {
		return err
	}
	return w.archive.Close()
}

func writeBytes(data []byte) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := out.Write(data)
		return err
	}
}

func (w *writer) add(name string, write func(io.Writer) error) error {
	file, err := w.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
	if err != nil {
		return err
	}
	digest := sha256.New()
	err = write(io.MultiWriter(file, digest))
	w.manifest.WriteString(manifestLine(name, digest.Sum(nil)))
	return err
}

// manifestLine is as sha256sum writes it.
func manifestLine(name string, digest []byte) string { return fmt.Sprintf("%x  %s\n", digest, name) }

func (w *writer) writeRecords(out io.Writer, items walk, hashes tlog.HashReader) error {
	lines, check := jsontext.NewEncoder(out), &checker{Report: Report{Checkpoint: w.checkpoint, RunID: w.RunID}}
	items.emit = func(next item) (err error) {
		if e := next.Event; e != nil {
			e.Proof, err = tlog.ProveRecord(w.checkpoint.Size, e.Seq-1, hashes)
			if err != nil {
				return err
			}
		}
		if err := check.add(next); err != nil {
			return err
		}
		return json.MarshalEncode(lines, next)
	}
	if err := items.run(); err != nil {
		return err
	}
	return check.finish()
}

//go:embed page.html
var pageSource string

var page = template.Must(template.New("").Funcs(template.FuncMap{
	"spell": spell.Out,
	"lines": spellLines,
	"json":  indented,
	"time":  func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") },
}).Parse(pageSource))

func spellLines(text []byte) string {
	lines := strings.Split(string(text), "\n")
	for i, line := range lines {
		lines[i] = spell.Out(line)
	}
	return strings.Join(lines, "\n")
}

func indented(value []byte) string {
	text := jsontext.Value(value).Clone()
	_ = text.Indent(jsontext.WithIndent("  ")) // what cannot be indented is shown as it is
	return spellLines(text)
}

// writePage writes the same items as a page that needs nothing else to be read.
func (w *writer) writePage(out io.Writer, items walk) error {
	buffer := bufio.NewWriter(out)
	show := func(part string, decoded interface{ Decode() error }) error {
		return cmp.Or(decoded.Decode(), page.ExecuteTemplate(buffer, part, decoded))
	}
	items.emit = func(next item) error {
		switch {
		case next.Run != nil:
			return show("run", next.Run.model(w.Workspace))
		case next.Operation != nil:
			return show("operation", next.Operation.model(w.Workspace, w.RunID))
		case next.Policy != nil:
			return page.ExecuteTemplate(buffer, "policy", next.Policy)
		}
		return show("event", next.Event.model(w.Workspace))
	}
	head := struct {
		Order
		Size int64
	}{w.Order, w.checkpoint.Size}
	return cmp.Or(page.ExecuteTemplate(buffer, "head", head), items.run(), buffer.Flush())
}
