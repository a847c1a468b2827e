// Package jsonrpc holds the errors and messages of JSON-RPC 2.0, and their framing as lines and as server-sent events.
// Ids, params and results are raw JSON, and pass byte for byte.
package jsonrpc

import (
	"errors"
	"fmt"
	"slices"

	"countersign/internal/api/rawjson"
)

// The standard error codes. Only InternalError leaves open whether the request ran.
const (
	ParseError     = -32700
	InvalidRequest = -32600
	MethodNotFound = -32601
	InvalidParams  = -32602
	InternalError  = -32603
)

type Error struct {
	Code    int64
	Message string
	Data    []byte // raw JSON, or nil
}

func (e *Error) Error() string { return fmt.Sprintf("%s (JSON-RPC error %d)", e.Message, e.Code) }

func (e *Error) Bytes() []byte {
	return fmt.Appendf(nil, `{"code":%d,"message":%s%s}`, e.Code, rawjson.Quote(e.Message), member("data", e.Data))
}

// HasCode reports whether err wraps an Error with one of the codes.
func HasCode(err error, codes ...int64) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(codes, e.Code)
}

// Request encodes a request, or a notification if id is nil. The params may be nil.
func Request(id []byte, method string, params []byte) []byte {
	return slices.Concat(Start(id, "method"), rawjson.Quote(method), member("params", params), []byte("}"))
}

func Result(id, result []byte) []byte { return slices.Concat(Start(id, "result"), result, []byte("}")) }

// Failure encodes an error response. The id is nil if the request could not be read.
func Failure(id []byte, e *Error) []byte {
	return slices.Concat(Start(id, "error"), e.Bytes(), []byte("}"))
}

// Start encodes a message as far as the value of the member that follows the id.
func Start(id []byte, name string) []byte {
	return slices.Concat([]byte(`{"jsonrpc":"2.0"`), member("id", id), []byte(`,"`+name+`":`))
}

func member(name string, value []byte) []byte {
	if value == nil {
		return nil
	}
	return append([]byte(`,"`+name+`":`), value...)
}
