package stack

import (
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"github.com/stretchr/testify/require"

	"countersign/internal/signin"
)

// Person uses the console as a browser with script off does: over HTTP, with cookies, following redirects.
type Person struct {
	Client *http.Client
	// Header is added to every request.
	Header http.Header

	stack *Stack
}

// SignInLink makes a one-time link for a member.
func (s *Stack) SignInLink(email string) string {
	s.T.Helper()
	s.mustOwnNode("sign in") // a sign-in ends when its member leaves any workspace
	link, err := signin.NewLink(s.DB.Gorm, s.URL, email)
	require.NoError(s.T, err)
	return link
}

// Visitor is a person who has not signed in.
func (s *Stack) Visitor() *Person {
	jar, _ := cookiejar.New(nil) // never fails
	return &Person{Client: &http.Client{Transport: client.Transport, Timeout: client.Timeout, Jar: jar}, Header: http.Header{}, stack: s}
}

// SignIn signs a member in through a link.
func (s *Stack) SignIn(email string) *Person {
	s.T.Helper()
	p := s.Visitor()
	page := p.Get(s.SignInLink(email)).Submit("Sign in")
	require.Equal(s.T, http.StatusOK, page.Status, page.Text)
	return p
}

// Get loads a whole address, or a path such as /w/acme/history.
func (p *Person) Get(address string) *Page {
	p.stack.T.Helper()
	return p.do(http.MethodGet, address, "")
}

// Post sends a form that no page offered.
func (p *Person) Post(address string, form url.Values) *Page {
	p.stack.T.Helper()
	return p.do(http.MethodPost, address, form.Encode())
}

func (p *Person) do(method, address, body string) *Page {
	t := p.stack.T
	t.Helper()
	if strings.HasPrefix(address, "/") {
		address = p.stack.URL + address
	}
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	maps.Copy(request.Header, p.Header)
	response, err := p.Client.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return newPage(p, response, string(data))
}
