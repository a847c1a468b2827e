// Package mcpwire holds the names, codes and headers that Countersign's MCP clients and its MCP endpoint share.
package mcpwire

import (
	"bytes"
	"encoding/base64"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api/rawjson"
)

const (
	// StatelessRevision has no handshake: each request describes its client.
	StatelessRevision = "2026-07-28"
	// SessionHeader carries the id of an MCP session.
	SessionHeader = "Mcp-Session-Id"
	// RevisionHeader and, in the stateless revision, the _meta key RevisionKey name the revision of a request.
	RevisionHeader = "Mcp-Protocol-Version"
	RevisionKey    = "io.modelcontextprotocol/protocolVersion"
	// CapabilitiesKey and LogLevelKey are the _meta keys in which a stateless client describes itself.
	CapabilitiesKey = "io.modelcontextprotocol/clientCapabilities"
	LogLevelKey     = "io.modelcontextprotocol/logLevel"
)

// The error codes that the stateless revision adds.
const (
	HeaderMismatch      = -32020
	MissingCapability   = -32021
	UnsupportedRevision = -32022
)

// TextBlock encodes a block of text content.
func TextBlock(text string) jsontext.Value {
	return rawjson.Texts("type", "text", "text", text).Bytes()
}

// LogLevels are MCP's, least severe first.
var LogLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// NameMember is the member of a method's params that the Mcp-Name header repeats, or "".
func NameMember(method string) string {
	switch method {
	case "tools/call", "prompts/get":
		return "name"
	case "resources/read":
		return "uri"
	case "tasks/get", "tasks/update", "tasks/cancel":
		return "taskId"
	}
	return ""
}

// SetParamHeaders sets the Mcp-Param headers that a tool's definition asks for.
func SetParamHeaders(header http.Header, definition, arguments []byte) {
	if bytes.Contains(definition, []byte("x-mcp-header")) {
		setParamHeader(header, rawjson.Split(definition).Get("inputSchema"), arguments)
	}
}

// setParamHeader walks a schema and its value together. Whatever does not fit
// is left out, for the server to refuse.
func setParamHeader(header http.Header, rawSchema, value jsontext.Value) {
	var schema struct {
		Header     string                    `json:"x-mcp-header"`
		Properties map[string]jsontext.Value `json:"properties"`
	}
	if json.Unmarshal(rawSchema, &schema, rawjson.Lenient...) != nil {
		return
	}
	if text, ok := primitiveText(value); ok && schema.Header != "" {
		header.Set("Mcp-Param-"+schema.Header, EncodeHeader(text))
	}
	var members map[string]jsontext.Value
	if len(schema.Properties) == 0 || json.Unmarshal(value, &members, rawjson.Lenient...) != nil {
		return
	}
	for name, member := range members {
		if property, ok := schema.Properties[name]; ok {
			setParamHeader(header, property, member)
		}
	}
}

func primitiveText(value jsontext.Value) (string, bool) {
	const maxSafeInteger = 1<<53 - 1
	switch value.Kind() {
	case '"':
		text, err := jsontext.AppendUnquote(nil, value)
		return string(text), err == nil
	case 't', 'f':
		return string(value), true
	case '0':
		n, err := strconv.ParseFloat(string(value), 64)
		return strconv.FormatInt(int64(n), 10), err == nil && n == math.Trunc(n) && math.Abs(n) <= maxSafeInteger
	}
	return "", false
}

const base64Prefix, base64Suffix = "=?base64?", "?="

// EncodeHeader wraps in Base64 any text that a header would not carry unchanged.
func EncodeHeader(text string) string {
	unsafe := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	looksWrapped := strings.HasPrefix(text, base64Prefix) && strings.HasSuffix(text, base64Suffix)
	if unsafe || looksWrapped || strings.TrimSpace(text) != text {
		return base64Prefix + base64.StdEncoding.EncodeToString([]byte(text)) + base64Suffix
	}
	return text
}

// DecodeHeader is the reverse of EncodeHeader.
func DecodeHeader(header string) (text string, ok bool) {
	rest, prefixed := strings.CutPrefix(header, base64Prefix)
	encoded, suffixed := strings.CutSuffix(rest, base64Suffix)
	if !prefixed || !suffixed {
		return header, true
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return string(decoded), err == nil
}
