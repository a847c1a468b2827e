package policy

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/rules/masking"
)

const (
	aSecret     = "Zq7hunter2xW9"
	sampleURL   = "url: http://127.0.0.1:9100/mcp"
	sampleAuth  = `{Authorization: "Bearer ${BILLING_TOKEN}"}`
	sampleEnv   = "{LANG: C.UTF-8}"
	sampleWords = `"/srv/my project"`
)

// Each is a text of the sample, what replaces it, and what the refusal says to write.
var writtenSecrets = [][3]string{
	{sampleAuth, `{Authorization: "Bearer ` + aSecret + `"}`, `Authorization: "Bearer ${NAME}"`},
	{sampleAuth, `{authorization: ` + aSecret + `}`, `authorization: "${NAME}"`},
	{sampleAuth, "\n      Authorization: >-\n        Basic\n        " + aSecret, `"Basic ${NAME}"`},
	{sampleAuth, `{X-Api-Key: '` + aSecret + `'}`, `X-Api-Key: "${NAME}"`},
	{sampleAuth, `{Ocp-Apim-Subscription-Key: ` + aSecret + `}`, `Ocp-Apim-Subscription-Key: "${NAME}"`},
	{sampleAuth, `{X-Acme-Access: ` + aSecret + `}`, `X-Acme-Access: "${NAME}"`},
	{sampleURL, sampleURL + "?k=" + aSecret, "k=${NAME}"},
	{sampleEnv, "{ACME: " + aSecret + aSecret + "}", `ACME: "${NAME}"`},
	{sampleAuth, `{Cookie: "session=` + aSecret + `"}`, `Cookie: "${NAME}"`},
	{sampleAuth, `{Authorization: "Bearer ` + aSecret + `", X-Team: "${TEAM}"} # was ` + aSecret, `"Bearer ${NAME}"`},
	{sampleAuth, "{}\n    member_headers: [{member: owner@example.com, headers: {Authorization: " + aSecret + "}}]", `"${NAME}"`},
	{sampleURL, sampleURL + "?api_key=" + aSecret, "api_key=${NAME}"},
	{sampleURL, sampleURL + "?team=a&accessToken=" + aSecret + "&v=2", "accessToken=${NAME}"},
	{sampleURL, sampleURL + "?KEY=" + aSecret, "KEY=${NAME}"},
	{sampleEnv, "{GITHUB_TOKEN: " + aSecret + "}", `GITHUB_TOKEN: "${NAME}"`},
	{sampleEnv, `{DATABASE_URL: "postgres://app:` + aSecret + `@db/app"}`, `DATABASE_URL: "${NAME}"`},
	{sampleAuth, `{Authorization: "Bearer ` + aSecret + aSecret + ` ${X}"}`, `"Bearer ${NAME}"`},
	{sampleAuth, `{X-Honeycomb-Team: ` + aSecret + `}`, `X-Honeycomb-Team: "${NAME}"`},
	{sampleEnv, `{JDBC_URL: "jdbc:oracle:thin:scott/` + aSecret + `@db:1521/app"}`, `JDBC_URL: "${NAME}"`},
	{sampleEnv, `{BOT: "123456789:AA` + aSecret + aSecret + `"}`, `BOT: "${NAME}"`},
	{sampleEnv, `{HOOK_URL: "https://chat.example.com/services/T01/` + aSecret + aSecret + `"}`, `HOOK_URL: "${NAME}"`},
	{sampleWords, "--headers, X-API-Key, " + aSecret, "word 4 of the command"},
	{sampleWords, "-u, root, -p, " + aSecret, "word 5 of the command"},
	{sampleWords, "--api-key, " + aSecret, "word 3 of the command"},
	{sampleWords, "--password=" + aSecret, "word 2 of the command"},
	{sampleWords, `--header, "Authorization: Bearer ` + aSecret + `"`, "word 3 of the command"},
}

func TestTheFileIsJudgedAsCallsAre(t *testing.T) {
	t.Parallel()
	const key, uuid = "Zr8qT2vX9mK4pL7wB3n1", "3f2b8c1e-9a4d-4e7f-b6a1-0c5d2e8f7a91"
	judged := func(secret bool, inCall string, edit ...string) {
		doc := sample(t, edit...)
		_, err := Compile(doc)
		assert.Equal(t, secret, err != nil, "%s: %v", edit[1], err)
		assert.Equal(t, secret, string(HideSecrets(doc.Source)) != string(doc.Source), edit[1])
		if inCall != "" {
			assert.Equal(t, secret, string(masking.Mask{}.JSON([]byte(inCall))) != inCall, inCall)
		}
	}
	for secret, settings := range map[bool]string{
		true: "MYSQL_PASS=K REDIS_PWD=K OPENAI_KEY=K AZURE_DEVOPS_PAT=K NEO4J_AUTH=neo4j/K DB_PW=K SUPABASE_SERVICE_ROLE_KEY=K " +
			"AUTH_HEADER=K TELEGRAM_API_HASH=K DSN=app:pw@tcp(db)/x DB_PASSWORD=letters DB_PASSWORD=/K CREDENTIALS=ann:pw",
		false: "AZURE_TOKEN_CREDENTIALS=prod AZURE_TOKEN_CREDENTIALS=AzureCliCredential API_KEY=op://vault/item/key AUTH=none " +
			"JIRA_PROJECT_KEY=OPS PWD=/srv SSH_KEY=~/.ssh/id_rsa API_KEY_HEADER=X-Api-Key TENANT=" + uuid,
	} {
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			if start, has := strings.CutSuffix(value, "K"); has {
				value = start + key
			}
			judged(secret, fmt.Sprintf(`["%s=%s"]`, name, value), sampleEnv, fmt.Sprintf("{%s: %q}", name, value))
		}
	}
	for words, secret := range map[string]bool{
		"--key " + uuid: true, "start napi_" + strings.Repeat("a1b2c3d4", 8): true,
		"AC" + strings.Repeat("0a", 16) + "/SK01234567:" + key: true,
		"gateway run --secrets docker-desktop":                 false, "--use-token stdio": false, "-e GITHUB_TOKEN ghcr.io/a/b2": false,
	} {
		quoted := `"` + strings.ReplaceAll(words, " ", `", "`) + `"`
		judged(secret, "["+quoted+"]", sampleWords, quoted)
	}
	for rest, secret := range map[string]bool{
		"?code=" + key: true, "/s/" + key + "/sse": true, "/" + strings.Repeat("0a", 32): true, "?api_key=1": true,
		"?key=short7": true, "?api_key=/a/b": true,
		"?config=" + base64.StdEncoding.EncodeToString([]byte(`{"apiKey":"abc"}`)): true,
		"?auth=oauth&key=docs": false, "/" + uuid: false, "/" + strings.Repeat("0a", 16): false, "/acct_1032D82eZvKYlo2C": false,
	} {
		judged(secret, "", sampleURL, sampleURL+rest)
	}
	judged(true, "", sampleAuth, "{Authorization: none}")
	judged(true, "", sampleAuth, `{Authorization: "Bearer 9f3a71c0e85b42d6a1f07c3e ${X}"}`)
	judged(true, "", sampleAuth, `{Authorization: "Bearer ${X}qzkvhwpdmxrtjbnfgcylsuae"}`)
	judged(true, "", sampleAuth, "{X-Acme: "+uuid+"}")
	judged(true, "", sampleAuth, "{X-Acme: "+strings.Repeat("0a", 16)+"}")
	judged(false, "", sampleAuth, "{X-Tenant-Id: "+uuid+", OpenAI-Organization: org-"+key+", Stripe-Account: acct_1032D82eZvKYlo2C}")
	judged(false, "", sampleAuth, `{anthropic-beta: mcp-client-2025-04-04, X-MCP-Toolsets: "repos,issues,s3,ec2", User-Agent: Acme/2.1b}`)
	judged(false, "", sampleURL, "url: https://a1b2c3d4e5f6g7h8i9j0k1l2m3n4o5p6.lambda-url.us-east-1.on.aws/mcp?project_ref="+key)
	judged(false, "", sampleAuth, `{Authorization: "PVEAPIToken=root@pam!mcp=${T}", Cookie: "session=${T}; lang=en"}`)
}

func TestASecretInTheFileIsRefusedWhenNewAndHiddenWhenStored(t *testing.T) {
	t.Parallel()
	clean := compiled(t, sample(t))
	for _, c := range writtenSecrets {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			doc := sample(t, c[0], c[1])
			doc.Source = []byte(strings.ReplaceAll(string(doc.Source), "\n", lineEnd))
			_, err := Compile(doc)
			require.ErrorContains(t, err, c[2], c[1])
			require.NotContains(t, err.Error(), aSecret)

			stored, err := Load(doc)
			require.NoError(t, err, c[1])
			shown := string(HideSecrets(doc.Source))
			require.Contains(t, shown, masking.Masked)
			require.Equal(t, strings.Count(string(doc.Source), "\n"), strings.Count(shown, "\n"), "line numbers still hold")
			shown += strings.Join(append(Changes(nil, stored), append(Changes(clean, stored), Changes(stored, clean)...)...), "\n")
			for _, server := range stored.Servers {
				shown += server.Destination()
			}
			require.NotContains(t, shown, aSecret, c[1])
		}
	}
}

func TestOrdinarySettingsAreNoSecrets(t *testing.T) {
	t.Parallel()
	for _, edit := range [][]string{
		{sampleAuth, `{X-Team: acme, X-Api-Version: "2027-01-01", Accept-Language: en, X-Api-Key: "${KEY}", Authorization: "Basic ${PAIR}"}`},
		{sampleURL, sampleURL + "/${TENANT}?api_key=${KEY}&project=staging&read_only=true&max_tokens=500"},
		{sampleEnv, `{DB: production, USE_AUTH: "true", MAX_TOKENS: "4096", GOOGLE_APPLICATION_CREDENTIALS: /etc/google/key.json, TOKEN_FILE: ./token.txt}`},
		{sampleEnv, `{DATABASE_URL: "postgres://app:${PASSWORD}@db/app", OTHER: "postgres://app@db:5432/app", AUTH_MODE: oauth}`},
		{sampleEnv, `{SECRET_ARN: "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-Ab1", SONAR_PROJECT_KEY: acme_AYx3kP9qLm2Zr8Tv,
			GIT_COMMIT: 4dbfb6d0a1b2c3d4e5f60718293a4b5c6d7e8f90}`},
		{sampleWords, `-p, "8080:80", -e, API_KEY2, -y, mcp-server-secret, ./Data2027`},
		{sampleWords, "--token-file, /run/secrets/token, --no-auth, --port, '8080'"},
	} {
		doc := sample(t, edit...)
		compiled(t, doc)
		require.Equal(t, doc.Source, HideSecrets(doc.Source))
	}
}

func TestAVariableInAURLStaysInItsPlace(t *testing.T) {
	t.Parallel()
	server := compiled(t, sample(t, sampleURL, sampleURL+"/${A}?key=${A}")).Server("billing")
	resolved, err := server.Resolve(func(string) (string, bool) { return "a/b?c&d=e#f g", true })
	require.NoError(t, err)
	require.Equal(t, "http://127.0.0.1:9100/mcp/a%2Fb%3Fc&d=e%23f%20g?key=a%2Fb%3Fc%26d%3De%23f+g", resolved.URL)
	require.Equal(t, server.DestinationDigest, resolved.DestinationDigest)
}

func TestAllThatSaysWhereACallGoesIsInItsDestination(t *testing.T) {
	t.Parallel()
	digests := func(edit ...string) string {
		p := compiled(t, sample(t, edit...))
		return p.Server("billing").DestinationDigest + p.Server("files").DestinationDigest
	}
	for _, edit := range [][]string{
		{sampleEnv, "{LANG: C.UTF-8, DB: production}"}, {sampleEnv, "{LANG: C}"}, {sampleWords, "/srv/other"},
		{"BILLING_TOKEN", "ADMIN_TOKEN"}, {sampleAuth, "{}"}, {sampleURL, sampleURL + "2"},
	} {
		require.NotEqual(t, digests(), digests(edit...), edit)
	}
	require.Equal(t, digests(), digests("{Authorization:", "{authorization:", "max_result: 2MB", "max_result: 1MB"))
}

func TestAKeyInACommentIsHidden(t *testing.T) {
	t.Parallel()
	shown := string(HideSecrets(sample(t, sampleEnv, sampleEnv+" # old key Zr8qT2vX9mK4pL7wB3n6, see ticket OPS-1234").Source))
	require.Contains(t, shown, "# old key "+masking.Masked+", see ticket OPS-1234")
}
