package manual_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	markdown "github.com/yuin/goldmark/ast"
	tables "github.com/yuin/goldmark/extension/ast"
)

// notForAgents are the refusals that no agent can meet.
var notForAgents = []string{
	// Only the console, the command line and auditors' tools get these.
	"already_created", "evidence_required", "invalid_form", "invalid_format", "invalid_grant", "invalid_name", "invalid_query",
	"not_a_grantor", "not_an_auditor", "not_an_owner", "not_denied", "not_grantable", "not_in_acts_for", "not_in_bulk",
	"not_the_denier", "other_key", "stale", "unknown_agent", "unknown_member",
	// The REST API answers invalid_request before it comes to these.
	"invalid_lifetime", "invalid_outcome",
	// The caller has gone.
	"cancelled",
}

func TestTheManualListsEveryRefusalCode(t *testing.T) {
	t.Parallel()
	refusals, reasons := codesInSource(t)
	listed := codesInTable(t, "Code")
	for _, code := range refusals {
		assert.True(t, slices.Contains(listed, code) || slices.Contains(notForAgents, code),
			"add %s to docs/agent-developer/errors.md, or to notForAgents if no agent can meet it", code)
	}
	for _, code := range listed {
		assert.True(t, slices.Contains(refusals, code) || slices.Contains(reasons, code), "nothing is refused with %s", code)
	}
}

func TestTheManualListsEveryReasonCode(t *testing.T) {
	t.Parallel()
	_, reasons := codesInSource(t)
	assert.ElementsMatch(t, reasons, codesInTable(t, "Reason codes"))
}

// codesInTable reads the first column of the table of errors that has a heading.
func codesInTable(t *testing.T, heading string) (codes []string) {
	t.Helper()
	p := readPage(t, filepath.Join(repository, "docs", "agent-developer", "errors.md"))
	for _, table := range find[*tables.Table](p.root) {
		if p.textOf(table.FirstChild().FirstChild()) != heading {
			continue
		}
		for _, row := range find[*tables.TableRow](table) {
			for _, code := range find[*markdown.CodeSpan](row.FirstChild()) {
				codes = append(codes, p.textOf(code))
			}
		}
	}
	require.NotEmpty(t, codes, "the table %q", heading)
	return distinct(codes)
}

// codesInSource reads the program's syntax, which takes far less time than its types would.
func codesInSource(t *testing.T) (refusals, reasons []string) {
	t.Helper()
	files := parseProgram(t)
	takers := codeTakers(files)
	for _, file := range files {
		for node := range ast.Preorder(file) {
			refusals = append(refusals, codesAmong(refusalCodesOf(node, takers))...)
			if constant, ok := node.(*ast.ValueSpec); ok && file.Name.Name == "decide" && nameOf(constant.Type) == "Code" {
				reasons = append(reasons, codesAmong(constant.Values)...)
			}
		}
	}
	return distinct(refusals), distinct(reasons)
}

// parseProgram leaves out OAuth's endpoints, whose errors are those of its standards, and the tools of development.
func parseProgram(t *testing.T) (files []*ast.File) {
	t.Helper()
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{"oauth", "authserver", "dev"}, entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		files = append(files, file)
		return err
	}
	for _, folder := range []string{"handlers", "internal"} {
		require.NoError(t, filepath.WalkDir(filepath.Join(repository, folder), visit))
	}
	return files
}

// codeTakers gives, by the name of a function, the places of its parameters that are a code.
func codeTakers(files []*ast.File) map[string][]int {
	takers := map[string][]int{}
	for _, file := range files {
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if !ok {
				continue
			}
			var parameters []string
			for _, field := range function.Type.Params.List {
				for _, name := range field.Names {
					parameters = append(parameters, name.Name+" "+nameOf(field.Type))
				}
			}
			if place := slices.Index(parameters, "code string"); place >= 0 {
				takers[function.Name.Name] = append(takers[function.Name.Name], place)
			}
		}
	}
	return takers
}

// refusalCodesOf gives the parts of a node that stand where a refusal's code does.
func refusalCodesOf(node ast.Node, takers map[string][]int) (found []ast.Expr) {
	switch node := node.(type) {
	case *ast.CallExpr:
		for _, place := range takers[nameOf(node.Fun)] {
			if place < len(node.Args) {
				found = append(found, node.Args[place])
			}
		}
		if nameOf(node.Fun) == "with" && len(node.Args) == 2 && slices.Contains(codesAmong(node.Args[:1]), "code") {
			if quoted, ok := node.Args[1].(*ast.CallExpr); ok { // the data of an MCP error
				found = quoted.Args
			}
		}
	case *ast.CompositeLit:
		if name := nameOf(node.Type); name == "Failure" || name == "Refusal" {
			found = node.Elts
		}
	case *ast.KeyValueExpr:
		if nameOf(node.Key) == "Code" {
			found = append(found, node.Value)
		}
	case *ast.AssignStmt:
		if slices.ContainsFunc(node.Lhs, func(field ast.Expr) bool { return nameOf(field) == "Code" }) {
			found = node.Rhs
		}
	}
	return found
}

var codeForm = regexp.MustCompile(`^[a-z_]+$`)

// codesAmong picks the literal texts that have the form of a code.
func codesAmong(values []ast.Expr) (codes []string) {
	for _, value := range values {
		if literal, ok := value.(*ast.BasicLit); ok {
			if text, _ := strconv.Unquote(literal.Value); codeForm.MatchString(text) {
				codes = append(codes, text)
			}
		}
	}
	return codes
}

// nameOf gives a name without its package or receiver, and "" for any other expression.
func nameOf(expression ast.Expr) string {
	switch expression := expression.(type) {
	case *ast.Ident:
		return expression.Name
	case *ast.SelectorExpr:
		return expression.Sel.Name
	}
	return ""
}

func distinct(codes []string) []string { return slices.Compact(slices.Sorted(slices.Values(codes))) }
