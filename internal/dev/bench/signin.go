package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"countersign/internal/signin"
	"countersign/internal/signin/oauth"
)

// signIns measures a person's sign-in with the company's provider, and a client's through OAuth.
func (b *bench) signIns() {
	provider := startProvider()
	defer provider.Close()
	company := setup{env: []string{"COUNTERSIGN_OIDC_ISSUER=" + provider.URL, "COUNTERSIGN_OIDC_CLIENT_ID=countersign",
		"COUNTERSIGN_OIDC_CLIENT_SECRET=secret"}}
	b.withRig(company, func(r *rig) {
		connected := r.payment(usualRevision)
		m := b.alternate(1, inFull(r.signInAtProvider), inFull(func(int64) { connected.token = r.connectClient() }))
		b.report.note("Signing in through a provider that answers at once", "%.1f ms", m[0].median)
		b.report.note("Connecting a client through OAuth, from registration to a refresh", "%.1f ms", m[1].median)
		b.compare("an ordinary token's", []work{r.allowed(r.payment(usualRevision)), r.allowed(connected)}, "Writes with an access token")
	})
}

// startProvider vouches for the owner. The code that it is given is the nonce to put in the ID token.
func startProvider() *httptest.Server {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	public := oidctest.PublicKey{PublicKey: key.Public(), KeyID: "key", Algorithm: oidc.ES256}
	keys := &oidctest.Server{PublicKeys: []oidctest.PublicKey{public}, Algorithms: []string{oidc.ES256}}
	mux := http.NewServeMux()
	mux.Handle("/", keys)
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		claims := fmt.Sprintf(`{"iss":"http://%s","sub":"1","aud":"countersign","exp":%d,"nonce":%q,"email":%q,"email_verified":true}`,
			r.Host, time.Now().Add(time.Hour).Unix(), r.FormValue("code"), owner)
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":"a","token_type":"Bearer","id_token":%q}`,
			oidctest.SignIDToken(key, "key", oidc.ES256, claims))
	})
	server := httptest.NewServer(mux)
	keys.SetIssuer(server.URL)
	return server
}

func (r *rig) signInAtProvider(int64) {
	asked, browser := redirected(http.MethodGet, r.node.URL+"/sign-in/oidc", "", http.Header{})
	answer := url.Values{"state": {asked.Get("state")}, "code": {asked.Get("nonce")}}
	redirected(http.MethodGet, r.node.URL+signin.CallbackPath+"?"+answer.Encode(), "", browser)
}

// connectClient goes through the whole flow, and returns an access token.
func (r *rig) connectClient() string {
	const callback = "http://127.0.0.1/callback" // which is never fetched
	registered := request(http.MethodPost, r.node.URL+oauth.RegisterPath,
		`{"client_name":"Bench","token_endpoint_auth_method":"none","redirect_uris":["`+callback+`"]}`,
		r.payment("").header(), http.StatusCreated)
	flow := oauth2.Config{ClientID: between(registered, `"client_id":"`), RedirectURL: callback, Endpoint: oauth2.Endpoint{
		AuthURL: r.node.URL + oauth.AuthorizePath, TokenURL: r.node.URL + oauth.TokenPath, AuthStyle: oauth2.AuthStyleInParams,
	}}
	verifier := oauth2.GenerateVerifier()
	consent := flow.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier))
	request(http.MethodGet, consent, "", r.browser, http.StatusOK, "Bench")
	granted, _ := redirected(http.MethodPost, consent+"&countersign_agent="+workspace+"/clerk", "answer=yes&scope=bank:write", r.browser)
	token := must(flow.Exchange(r.ctx, granted.Get("code"), oauth2.VerifierOption(verifier)))
	return must(flow.TokenSource(r.ctx, &oauth2.Token{RefreshToken: token.RefreshToken}).Token()).AccessToken
}
