package node_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/handlers/rest"
	"countersign/internal/api/rawjson"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/runs"
	"countersign/models"
)

// blockMixed makes small calls among large ones, one of which is larger than a page.
func (w *largeWorld) blockMixed() (ids []string) {
	for _, size := range []int{8, mib, mib, 8, 8, 3 * mib, 8, mib} {
		ids = append(ids, w.block("docs.store", size, 8))
	}
	return ids
}

func TestAnAgentGetsEveryRecordOnceAcrossPagesThatEndByBytes(t *testing.T) {
	t.Parallel()
	w := startDocuments(t)
	waiting := w.blockMixed()
	w.storeNotes(80)

	var listed []string
	pages := 0
	for after := ""; pages == 0 || after != ""; pages++ {
		page := stack.Into[rest.OperationList](t, w.agent.Get("/operations?state=open&after="+after))
		for _, op := range page.Operations {
			require.True(t, slices.Equal(w.Operation(op.ID).Arguments, op.Arguments))
			listed = append(listed, op.ID)
		}
		after = page.NextAfter
	}
	require.Equal(t, waiting, listed)
	require.Equal(t, 4, pages)

	listed, pages = nil, 0
	for after := ""; pages == 0 || after != ""; pages++ {
		page := stack.Into[rest.NoteList](t, w.agent.Get("/runs/"+w.run+"/notes?after="+after))
		listed, after = append(listed, noteIDs(page.Notes)...), page.NextAfter
	}
	require.Equal(t, w.notes, listed)
	require.Equal(t, 3, pages)

	var open, notes []string
	for after, first := "", true; first || after != ""; first = false {
		page := stack.Into[runs.Resumption](t, w.agent.Get("/runs/"+w.run+"/resume?after="+after))
		for _, op := range page.OpenOperations {
			open = append(open, op.ID)
			require.Equal(t, slices.Contains(page.Abridged, op.ID), op.Arguments == nil)
		}
		require.Equal(t, first, len(page.Abridged) == 4)
		require.Equal(t, first, strings.Contains(strings.Join(page.LeftOut, " "), "Read each by its id"))
		notes, after = slices.Concat(notes, noteIDs(page.Notes), noteIDs(page.Obligations)), page.NextAfter
	}
	require.Equal(t, waiting, open)
	require.ElementsMatch(t, w.notes, notes)

	resumed := rawjson.Split([]byte(callOverMCP(w.agent, "countersign_wait", "{}").body)).Object("result").Object("structuredContent")
	later := callOverMCP(w.agent, "countersign_wait", `{"after":"`+resumed.Text("next_after")+`"}`).body
	require.True(t, strings.Contains(later, w.notes[24]) && !strings.Contains(later, w.notes[0]))
	require.Equal(t, "invalid_cursor", w.agent.Get("/runs/"+w.run+"/resume?after=op_1").Code)
	require.Equal(t, "invalid_cursor", w.agent.Get("/runs/"+w.run+"/notes?after=%00").Code)
}

func noteIDs(notes []*runs.NoteAnswer) (ids []string) {
	for _, note := range notes {
		ids = append(ids, note.ID)
	}
	return ids
}

// following reads a page of the console and those that a link leads on to, and collects what a pattern finds in them.
func following(person *stack.Person, path, link, pattern string) (found []string, pages int) {
	for page := person.Get(path); ; page = page.Follow(link) {
		var onPage []string
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page.Body, -1) {
			onPage = append(onPage, match[1])
		}
		found, pages = append(found, slices.Compact(onPage)...), pages+1
		if !strings.Contains(page.Body, ">"+link+"</a>") {
			return found, pages
		}
	}
}

func TestReadersGetEveryRecordOnceAcrossPagesThatEndByBytes(t *testing.T) {
	t.Parallel()
	w := startDocuments(t)
	waiting := w.blockMixed()
	newestFirst := slices.Clone(waiting)
	slices.Reverse(newestFirst)
	for range 7 {
		w.cost(w.mcpRequest("/mcp/docs", "resources/read", `"uri":"docs://book"`))
	}
	w.storeNotes(40)
	owner, reader := w.SignIn(stack.Owner), w.Agent(strings.TrimPrefix(w.headersOf("reader")[1], "Bearer "))

	const link = `href="/w/acme/operations/(op_\w+)"`
	found, pages := following(owner, "/w/acme/history", "Older", link)
	require.Equal(t, newestFirst, found)
	require.Equal(t, 4, pages)
	found, _ = following(owner, "/w/acme/runs/"+w.run, "Later", link)
	require.Equal(t, waiting, found)
	found, _ = following(owner, "/w/acme/runs/"+w.run, "Later", `(?s)(docs://book).*?0123456 0123456`)
	require.NotEmpty(t, found)
	_, pages = following(owner, "/w/acme/runs/"+w.run, "Later notes", link)
	require.Equal(t, 2, pages)

	found = nil
	for cursor := "0"; cursor != ""; {
		page := stack.Into[struct {
			Operations []struct{ ID string }
			Next       string `json:"next_cursor"`
		}](t, reader.Get("/audit/operations?cursor="+cursor))
		for _, op := range page.Operations {
			found = append(found, op.ID)
		}
		cursor = page.Next
	}
	require.Equal(t, newestFirst, found)

	head, err := models.FindWorkspace(w.DB.Gorm, w.Workspace)
	require.NoError(t, err)
	for last := int64(0); last < head.Seq; {
		page := stack.Into[struct {
			Events []struct{ Seq int64 }
			Next   int64
		}](t, reader.Get(fmt.Sprintf("/audit/events?limit=1000&after=%d", last)))
		for _, event := range page.Events {
			last++
			require.Equal(t, last, event.Seq)
		}
		require.NotEmpty(t, page.Events)
		require.Equal(t, last, page.Next)
	}
}

func TestACallIsShownWholeWhereItCanBeApprovedAndNowhereElse(t *testing.T) {
	t.Parallel()
	w := startDocuments(t)
	ids := []string{w.block("docs.replace", 3*mib, 8), w.block("docs.replace", 8, 3*mib), w.block("docs.replace", 8, 8)}
	grantor := w.SignIn(stack.Finance)

	inbox := grantor.Get("/w/acme")
	require.Less(t, len(inbox.Body), 64*kib)
	require.Regexp(t, `Writes (0123456 )+\d*…`, inbox.Text)
	require.NotContains(t, inbox.Body, "digest")

	refused := grantor.Get("/w/acme/review?" + url.Values{"id": ids}.Encode())
	require.Contains(t, refused.Text, "holds the first 1. Select fewer.")
	require.NotContains(t, refused.Body, "digest")
	// A long text comes in pages, which a browser lays out one at a time.
	copies := func(body string) int {
		return strings.Count(strings.ReplaceAll(body, `</span><span class="text lines page">`, ""), filler(3*mib))
	}
	require.Equal(t, 3, copies(grantor.Get("/w/acme/review?id="+ids[0]).Body), "the consequence, the call and its exact arguments")

	page := grantor.Get("/w/acme/operations/" + ids[1])
	require.Equal(t, 1, copies(page.Body), "the state shown, and not the look-up")
	require.Contains(t, page.Text, "Its details are too long for this page.")
	lookUp := grantor.Get(fmt.Sprintf("/w/acme/operations/%s/events/%d", ids[1], w.Operation(ids[1]).LastSeq))
	require.Positive(t, copies(lookUp.Body))
	require.Equal(t, http.StatusNotFound, grantor.Get(fmt.Sprintf("/w/acme/operations/%s/events/%d", ids[2], w.Operation(ids[1]).LastSeq)).Status)
	require.True(t, strings.Contains(grantor.Get("/w/acme/operations/"+ids[1]+"/case").Body, filler(3*mib)))
}

func TestCostlyArgumentsAreShownWholeInLittleMemory(t *testing.T) {
	w := startDocuments(t)
	for name, value := range map[string]string{
		"invisible characters": `"` + strings.Repeat("a\x7f", mib/2) + `"`,
		"lines":                `"` + strings.Repeat(`\n`, mib/2) + `"`,
		"a deep list":          strings.Repeat("[", 100) + strings.Repeat("1,", mib/4) + "1" + strings.Repeat("]", 100),
	} {
		id := w.agent.Propose("docs.store", `{"text":`+value+`}`).ID
		for _, path := range []string{"", "/grant"} {
			c := w.cost(w.request(http.MethodGet, "/w/acme/operations/"+id+path, "", w.headersOf("grantor")...))
			t.Logf("%s%s: %+v", name, path, c)
			require.Equal(t, http.StatusOK, c.status)
			require.Greater(t, c.answer, len(value), name)
			require.Less(t, c.answer, 16*len(value), name+path)
			require.Less(t, c.held, mostHeld, name+path)
		}
	}
}

func TestAFullBatchSaysWhatItDidNotCarryOut(t *testing.T) {
	t.Parallel()
	w := startDocuments(t)
	batch := slices.Repeat([]string{mcpMessage("tools/call", toolCall("docs.read", fmt.Sprintf(`{"size":%d}`, 3*mib)))}, 5)
	got := send(t, http.MethodPost, w.URL+"/mcp", strings.NewReader("["+strings.Join(batch, ",")+"]"), w.headersOf("agent")...)
	responses := rawjson.Elements([]byte(got.body))
	require.Len(t, responses, 5)
	for i, response := range responses {
		require.Equal(t, i < 3, strings.Contains(string(response), filler(3*mib)))
		require.Equal(t, i >= 3, strings.Contains(string(response), "was not carried out; send it again"))
	}
	require.Equal(t, 3, len(w.docs.Calls("read")))
}

func TestLongListsOfToolsComeInPages(t *testing.T) {
	short.Skip(t, "works on many megabytes")
	t.Parallel()
	server := toolserver.Start(t)
	var names []string
	for i := range 6 {
		names = append(names, fmt.Sprintf("app.t%d", i))
		server.Add(toolserver.Tool{Name: fmt.Sprintf("t%d", i), Description: filler(800 * kib)})
	}
	s := stack.StartBilling(t, "servers:\n", "servers:\n  - {name: app, url: "+server.URL+"}\n",
		"tools:\n", "tools:\n  - {name: app.*, action: read, scope: billing:read}\n")
	token := s.Token("reader").Token
	var listed []string
	pages := 0
	for params := ""; pages == 0 || params != ""; pages++ {
		got := send(t, http.MethodPost, s.URL+"/mcp/app", strings.NewReader(mcpMessage("tools/list", params)), "Authorization", "Bearer "+token)
		result := rawjson.Split([]byte(got.body)).Object("result")
		for _, tool := range rawjson.Elements(result.Get("tools")) {
			if name := rawjson.Split(tool).Text("name"); !strings.HasPrefix(name, "countersign_") {
				listed = append(listed, "app."+name)
			}
		}
		if params = ""; result.Has("nextCursor") {
			params = `"cursor":` + string(result.Get("nextCursor"))
		}
	}
	require.Equal(t, names, listed)
	require.Equal(t, 2, pages)

	require.NoError(t, s.DB.Gorm.Exec("UPDATE tool_definitions SET pinned_digest = 'earlier' WHERE server = 'app'").Error)
	listed, pages = following(s.SignIn(stack.Owner), "/w/acme/servers", "More tools", `name="tool" value="([^"]+)"`)
	require.Equal(t, names, listed)
	require.Greater(t, pages, 2)
}
