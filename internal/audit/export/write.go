package export

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api"
	"countersign/internal/api/spell"
)

const bufferSize = 64 << 10

// Format is a kind of file.
type Format string

const (
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
)

func ParseFormat(name string) (Format, error) {
	if format := Format(strings.ToLower(name)); format == CSV || format == JSONLines {
		return format, nil
	}
	return "", api.Refuse(api.Invalid, "invalid_format", "An export's format is csv or jsonl, not %.20q.", name)
}

// MediaType is the format's Content-Type.
func (f Format) MediaType() string {
	if f == CSV {
		return "text/csv; charset=utf-8"
	}
	return "application/jsonl"
}

// Writer writes a row for each operation. The columns of a CSV file are the fields of OperationRow.
type Writer struct {
	out   *bufio.Writer
	table *csv.Writer
	lines *jsontext.Encoder
	cells []string
}

// NewWriter starts a file. Nothing reaches out before its buffer fills or Flush is called.
func NewWriter(out io.Writer, format Format) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, bufferSize)}
	if format == JSONLines {
		w.lines = jsontext.NewEncoder(w.out, jsontext.AllowInvalidUTF8(true))
		return w
	}
	w.table = csv.NewWriter(w.out)
	for field := range reflect.TypeFor[OperationRow]().Fields() {
		w.cells = append(w.cells, field.Tag.Get("json"))
	}
	_ = w.table.Write(w.cells) // into the buffer
	return w
}

func (w *Writer) Write(op *OperationRow) error {
	if w.lines != nil {
		return json.MarshalEncode(w.lines, op)
	}
	for i := range w.cells {
		w.cells[i] = inert(cellOf(reflect.ValueOf(op).Elem().Field(i).Addr()))
	}
	return w.table.Write(w.cells)
}

// Flush ends the file.
func (w *Writer) Flush() error {
	if w.table != nil {
		w.table.Flush()
	}
	return w.out.Flush()
}

const formulaStarts = "=+-@＝＋－＠"

// A spreadsheet that is set to split at semicolons starts a cell after each.
var afterSemicolons = func() *strings.Replacer {
	var pairs []string
	for _, start := range formulaStarts {
		pairs = append(pairs, ";"+string(start), ";'"+string(start))
	}
	return strings.NewReplacer(pairs...)
}()

// inert keeps a cell on one line, and a spreadsheet from taking it for a formula.
func inert(text string) string {
	text = spell.Out(text)
	if strings.Contains(text, ";") {
		text = afterSemicolons.Replace(text)
	}
	if first, _ := utf8.DecodeRuneInString(strings.TrimLeft(text, " ")); strings.ContainsRune(formulaStarts, first) {
		return "'" + text
	}
	return text
}

// cellOf takes a pointer to a field of a row.
func cellOf(field reflect.Value) string {
	switch value := field.Interface().(type) {
	case *time.Time:
		return value.UTC().Format(time.RFC3339Nano)
	case **time.Time:
		if *value == nil {
			return ""
		}
		return cellOf(field.Elem())
	case *[]string:
		return strings.Join(*value, " | ")
	case *JSON:
		compact := jsontext.Value(*value).Clone()
		_ = compact.Compact() // what cannot be compacted is left as it is
		return string(compact)
	case *int, *bool:
		return fmt.Sprint(field.Elem().Interface())
	}
	return field.Elem().String()
}
