// Package integrations writes, reads and compares the integration manifest: what a workspace's servers spoke and offered
// at one time. It holds no time and no address, so that two of them differ only if a server does.
package integrations

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api/spell"
	"countersign/internal/api/strictjson"
	"countersign/internal/rules/policy"
	"countersign/internal/upstream"
	"countersign/internal/upstream/pool"
)

const maxManifest = 16 << 20

// Manifest lists a workspace's servers.
type Manifest struct {
	Workspace string             `json:"workspace"`
	Servers   []pool.Integration `json:"servers"`
}

// Write prints the manifest in a form that makes small diffs.
func (m Manifest) Write(w io.Writer) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), m, json.Deterministic(true))
}

// ReadFile reads a manifest that was written earlier.
func ReadFile(path string) (m Manifest, err error) {
	file, err := os.Open(path)
	if err != nil {
		return m, err
	}
	defer func() { _ = file.Close() }() // it was only read
	text, err := strictjson.ReadText(file, maxManifest)
	if err == nil {
		err = strictjson.Decode(text, &m)
	}
	if err != nil {
		return m, fmt.Errorf("%s is not an integration manifest: %w", path, err)
	}
	return m, nil
}

// Differences says, a line each, how the manifest differs from a pinned one. Order and layout do not count.
func (m Manifest) Differences(pinned Manifest) (lines []string) {
	if m.Workspace != pinned.Workspace {
		lines = append(lines, fmt.Sprintf("the workspace was %q, and is now %q", pinned.Workspace, m.Workspace))
	}
	before, now := pinned.facts(), m.facts()
	for _, server := range keysOf(before, now) {
		switch {
		case before[server] == nil:
			lines = append(lines, server+": the server is new")
		case now[server] == nil:
			lines = append(lines, server+": the server is gone")
		default:
			lines = append(lines, changes(server, before[server], now[server])...)
		}
	}
	for i, line := range lines {
		lines[i] = spell.Out(line)
	}
	return lines
}

func changes(server string, before, now map[string]string) (lines []string) {
	for _, fact := range keysOf(before, now) {
		if before[fact] != now[fact] {
			was, is := cmp.Or(before[fact], "absent"), cmp.Or(now[fact], "absent")
			lines = append(lines, fmt.Sprintf("%s: %s was %s, and is now %s", server, fact, was, is))
		}
	}
	return lines
}

// facts holds all that is said of each server, as text.
func (m Manifest) facts() map[string]map[string]string {
	servers := map[string]map[string]string{}
	for _, s := range m.Servers {
		capabilities := s.Capabilities.Clone()
		_ = capabilities.Canonicalize(jsontext.CanonicalizeRawInts(false)) // fails only if there are none
		facts := map[string]string{
			"protocol": s.Protocol, "revision": s.Revision, "binding": s.Binding,
			"software": strconv.Quote(s.Software), "version": strconv.Quote(s.Version), "capabilities": string(capabilities),
		}
		for name, digest := range s.Tools {
			facts["the tool "+name] = digest
		}
		servers[s.Name] = facts
	}
	return servers
}

func keysOf[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// Tools connects to a server for just long enough to ask what it offers.
func Tools(ctx context.Context, server *policy.Server, timeout time.Duration) ([]upstream.Tool, error) {
	client, err := pool.Connect(server, os.LookupEnv, nil)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return client.Tools(ctx)
}
