package jsonrpc

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api/rawjson"
)

const maxLine = 64 << 20

// Line is a message that was read as one line. A line that is no JSON object has no members.
type Line struct {
	Raw     []byte // as it came
	Text    []byte // without a byte order mark and white space
	Members rawjson.Object
	Method  string
	ID      jsontext.Value
	Params  rawjson.Object
}

// EachLine reads messages, one a line, until the stream ends.
func EachLine(from io.Reader, take func(*Line)) error {
	reader := bufio.NewReaderSize(from, 64<<10)
	for raw := []byte(nil); ; {
		part, err := reader.ReadSlice('\n')
		raw = append(raw, part...)
		switch {
		case len(raw) > maxLine:
			return fmt.Errorf("a message is longer than the limit of %d MiB", maxLine>>20)
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case len(raw) > 0:
			text := bytes.TrimSpace(bytes.TrimPrefix(raw, []byte(byteOrderMark)))
			members := rawjson.Split(text)
			take(&Line{raw, text, members, members.Text("method"), members.Get("id"), members.Object("params")})
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		raw = nil
	}
}

func AsLine(message []byte) []byte { return slices.Concat(rawjson.OneLine(message), []byte("\n")) }

// Writer takes whole lines from many goroutines.
type Writer struct {
	To io.Writer
	mu sync.Mutex
}

func (w *Writer) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.To.Write(line)
}

// Send writes a line and ignores errors, since a peer that has gone closes its output too.
func (w *Writer) Send(line []byte) { _, _ = w.Write(line) }

// NextLine returns a reader of the next line, for a message that may be too large to hold.
func NextLine(from *bufio.Reader) io.Reader { return &lineReader{from: from, breaks: "\n"} }

// A lineReader reads up to a line break, and fails if the stream ends first.
type lineReader struct {
	from   *bufio.Reader
	breaks string
	end    byte // the break that ended it, once it has ended
}

func (l *lineReader) Read(p []byte) (int, error) {
	if l.end != 0 {
		return 0, io.EOF
	}
	if _, err := l.from.Peek(1); err != nil {
		return 0, unexpectedEOF(err)
	}
	ready, _ := l.from.Peek(min(len(p), l.from.Buffered()))
	used := len(ready)
	if i := bytes.IndexAny(ready, l.breaks); i >= 0 {
		l.end = ready[i]
		ready, used = ready[:i], i+1
	}
	n := copy(p, ready)
	_, err := l.from.Discard(used)
	return n, err
}

func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
