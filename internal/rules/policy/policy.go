// Package policy parses, checks and compiles the workspace file.
//
// The file is the only source of authority, so whatever could be misread is
// refused with its line, and an expression that cannot be evaluated exactly is
// an error instead of a guess. A compiled Policy is immutable and safe for
// concurrent use. Only Read touches the disk.
package policy

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"countersign/internal/rules/arguments"
)

// Policy is a compiled workspace file.
type Policy struct {
	Workspace string
	Members   []*Member
	Agents    []*Agent
	Servers   []*Server
	Entries   []*Entry
	Rules     []*Rule
	Notices   []*Notice
	Retention time.Duration // how long payloads are kept; 0 keeps them for ever

	fileName string
	file     *workspaceFile
	members  map[string]*Member
	agents   map[string]*Agent
	servers  map[string]*Server
	tools    toolIndex

	masks             []arguments.Path            // those of all entries
	takeMasked        map[string][]arguments.Path // the tools that reverse masked calls, and the paths that take those values
	maskedFromResults bool
}

// Member finds a member by email in any letter case, or gives nil.
func (p *Policy) Member(email string) *Member { return p.members[LowerEmail(email)] }

// Agent finds an agent, or gives nil.
func (p *Policy) Agent(name string) *Agent { return p.agents[name] }

// Server finds a server, or gives nil.
func (p *Policy) Server(name string) *Server { return p.servers[name] }

// Compile checks a new file and reports all that is wrong with it, one line each.
func Compile(doc Document) (*Policy, error) {
	c := compile(doc)
	if c.policy != nil {
		c.checkNewFile()
	}
	return c.result()
}

// Load compiles a file that was accepted once. It leaves out the checks that may have been added since.
func Load(doc Document) (*Policy, error) { return compile(doc).result() }

// Empty is a policy that permits nothing to anyone.
func Empty(workspace string) *Policy { return &Policy{Workspace: workspace, file: &workspaceFile{}} }

// checkNewFile is the place for every check that a released program did not make. Anywhere else, it would stop the
// workspaces whose stored file fails it.
func (c *compiler) checkNewFile() {
	c.checkInputSchemas()
	for _, secret := range c.policy.file.secrets() {
		c.addf(secret.line, "%s", secret.complaint)
	}
	for _, f := range c.policy.file.Servers {
		c.checkReferencesInURL(cmp.Or(f.URL, f.A2A))
	}
}

func (c *compiler) result() (*Policy, error) {
	if err := c.err(); err != nil {
		return nil, err
	}
	return c.policy, nil
}

func compile(doc Document) *compiler {
	c := &compiler{report: report{fileName: doc.Name}, doc: doc, groups: map[string][]string{}, expressions: map[string]*expression{}}
	file := decodeFile(doc.Source, &c.report)
	if file == nil {
		return c
	}
	c.policy = &Policy{
		fileName: doc.Name, file: file, Retention: file.Retention.Value,
		members: map[string]*Member{}, agents: map[string]*Agent{}, servers: map[string]*Server{},
	}
	c.policy.Workspace = c.name(file.Workspace, "workspace")
	c.compileMembers(file.Members)
	c.compileGroups(file.Groups)
	c.compileAgents(file.Agents)
	c.compileServers(file.Servers)
	c.compileEntries(file.Tools)
	c.compileRules(file.Rules)
	c.compileNotices(file.Notices)
	c.policy.indexTools()
	c.policy.indexMasks()
	c.checkCalls()
	c.checkRules()
	return c
}

// compiler carries on after a fault, so that one run reports them all.
type compiler struct {
	report
	doc         Document
	policy      *Policy
	groups      map[string][]string // name to emails
	expressions map[string]*expression
}

// LowerEmail folds no letter into ASCII, or the Kelvin sign would sign in as K.
func LowerEmail(email string) string {
	return strings.Map(func(r rune) rune {
		if lower := unicode.ToLower(r); lower > unicode.MaxASCII || r <= unicode.MaxASCII {
			return lower
		}
		return r
	}, email)
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// appendNew adds the items that list lacks, and keeps the order.
func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Document is all that a policy is compiled from, and what is stored with a policy version.
type Document struct {
	Name      string
	Source    []byte
	Manifests map[string][]byte // by the path that the file gives
}

// Read loads a workspace file and the manifests that it names. Faults in the file are left to Compile.
func Read(path string) (Document, error) {
	source, err := readBounded(path, MaxFileBytes)
	if err != nil {
		return Document{}, fmt.Errorf("cannot read the workspace file: %w", err)
	}
	doc := Document{Name: path, Source: source}
	file := decodeFile(source, &report{})
	if file == nil {
		return doc, nil
	}
	unread := report{fileName: path}
	for _, agent := range file.Agents {
		if !agent.Manifest.set() {
			continue
		}
		location := agent.Manifest.Value
		if !filepath.IsAbs(location) {
			location = filepath.Join(filepath.Dir(path), location)
		}
		if doc.Manifests == nil {
			doc.Manifests = map[string][]byte{}
		}
		if doc.Manifests[agent.Manifest.Value], err = readBounded(location, maxManifestBytes); err != nil {
			unread.addf(agent.Manifest.Line, "cannot read the manifest: %v", err)
		}
	}
	return doc, unread.err()
}

func readBounded(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20)
	}
	return content, err
}
