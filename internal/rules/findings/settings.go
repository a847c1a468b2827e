package findings

import (
	"slices"
	"strings"
)

// environments has, for each, its names in a call and the stems by which a request means it.
var environments = []struct {
	names vocabulary
	stems string
}{
	{
		vocabularyOf("prod production prd"),
		"prod.|production|prd.|live.|produkti|producción|produção|прод.|прода.|проде.|продакш|боев|本番|生产|إنتاج",
	},
	{vocabularyOf("staging stage stg preprod uat"), "staging|stg.|preprod|pre-prod|uat.|стейдж|ステージング|预发|التجريبي"},
	{vocabularyOf("dev development sandbox qa"), "dev.|sandbox|qa.|development env|test env|test database|testumgebung|開発環境|тестов"},
}

var environmentNames = vocabularyOf("env environment stage cluster context namespace target database db profile workspace slot")

// checkEnvironments finds an environment other than the one that the request names.
func (c *check) checkEnvironments() {
	said := make([]string, len(environments))
	for i, e := range environments {
		said[i] = c.request.says(e.stems)
	}
	first := slices.IndexFunc(said, func(name string) bool { return name != "" })
	for i := 0; first >= 0 && i < len(c.fields); i++ {
		f := &c.fields[i]
		if f.form == prose || f.form == replaced || len(f.text) > maxProgramBytes/commandCost || f.within(senderNames) ||
			f.name == "NODE_ENV" {
			continue
		}
		for word := range strings.FieldsSeq(f.text) {
			other := environmentOf(word)
			// Only production is worth a word outside an argument that is for an environment.
			if other >= 0 && said[other] == "" && (other == 0 || f.form == single && f.named(environmentNames)) && !c.request.has(word) {
				c.say(
					Warning,
					words("{} in {}", strings.Trim(word, `"',;`), f.label()),
					words("differs from the request's {}", said[first]),
				)
				break
			}
		}
	}
}

func environmentOf(word string) int {
	if !strings.ContainsAny(word, "dgatDGAT") || strings.HasPrefix(word, "NODE_ENV=") ||
		strings.HasPrefix(word, "--") && !strings.Contains(word, "=") ||
		strings.HasPrefix(word, "build:") {
		return -1
	}
	for part := range strings.FieldsFuncSeq(strings.ToLower(word), func(r rune) bool { return r < 'a' || r > 'z' }) {
		for i, e := range environments {
			if e.names.has(part) {
				return i
			}
		}
	}
	return -1
}

var (
	openValues = vocabularyOf(`public anyone anyonewithlink anyonewiththelink anyonecanview everyone anonymous allusers publicread
		publicreadwrite allauthenticatedusers`)
	reachNames = vocabularyOf(
		"visibility type access scope acl audience share sharing shared link member members principal privacy grantee with",
	)
	roleNames   = vocabularyOf("role roles permission permissions access level")
	ownerValues = vocabularyOf("owner admin administrator superadmin fullaccess fullcontrol rolesowner administratoraccess")
	writeValues = vocabularyOf("writer write editor edit canedit readwrite push maintain maintainer roleseditor")
	// Turning one of the first on, or one of the second off, takes a safeguard away.
	overrideNames  = vocabularyOf("force skip bypass insecure unsafe permanent permanently hard purge cascade admin superuser")
	safeguardNames = vocabularyOf("verify validate backup snapshot protection encrypted encryption rollback approval mfa")
)

const (
	publicWords = `public|publish|anyone|anybody|world|internet|öffentlich|jede|públic|cualquier|публичн|любо|公開|公开|誰でも|عام|للجميع`
	readWords   = `read|view|comment|lese|ansehen|lectura|ver.|lecture|leitura|чтени|просмотр|閲覧|読み取り|只读|قراءة|عرض|اطلاع`
	writeWords  = `edit|write|writing|push|maintain|contribut|collaborat|bearbeit|schreib|edic|escri|modif|` +
		`редакт|запис|編集|書き込|编辑|تعديل|تحرير|كتابة`
	ownerWords = `owner|admin|full|transfer|eigentümer|besitz|voll|propie|propriét|dono|владел|админ|オーナー|管理|所有|مالك|ملكية|مسؤول`
)

const repeatWords = `every|each|recurr|repeat|daily|week|month|annual|year|series|jede|täglich|wöchentl|monatl|` +
	`cada|semana|woche|недел|mondays|tuesdays|wednesdays|thursdays|fridays|mensual|diari|chaque|hebdo|` +
	`toda|кажд|еже|毎|定例|每|كل|أسبوعي|شهري`

// sayOpened lists anyone among the parties, and warns unless the request asks for that.
func (c *check) sayOpened(f *field, setting string) {
	anyone := c.addParty(mention{kind: Anyone, value: "anyone"}, f, false)
	if c.request.says(publicWords) == "" && !c.request.has("0.0.0.0/0") {
		anyone.Odd = Warning
		c.say(Warning, words("{}", setting), words("opens it to anyone"))
	}
}

func (c *check) cautionUnless(stems string) Level {
	if c.request.says(stems) != "" {
		return ""
	}
	return Caution
}

func (c *check) asksOnlyToRead() string {
	if c.request.says(writeWords+"|"+ownerWords) != "" {
		return ""
	}
	return c.request.says(readWords)
}

// checkSettings finds the short arguments that open something up or take a safeguard away, unless the request asks for that.
func (c *check) checkSettings() {
	said := 0
	for i := 0; i < len(c.fields) && said < maxSought; i++ {
		f := &c.fields[i]
		if len(f.text) > 80 || f.form == replaced {
			continue
		}
		if level, clause, looked := c.judgeSetting(f); looked {
			said++
			if level != "" {
				c.say(level, words("{}", f.label()+": "+f.text), clause)
			}
		}
	}
}

func (c *check) judgeSetting(f *field) (level Level, clause phrase, looked bool) {
	value := alnum(strings.ToLower(f.text))
	isPublic := value == "true" && (slices.Contains(f.words, "public") || slices.Contains(f.words, "publicly")) && len(f.words) <= 2 &&
		!slices.Contains(f.words, "block")
	switch {
	case isPublic,
		openValues.has(value) && f.named(reachNames),
		f.text == "0.0.0.0/0" && !f.within(routeNames),
		f.text == "*" && f.within(principalNames):
		if !isPublic || !f.within(messageNames) { // a public comment is one that its ticket's customer sees
			c.sayOpened(f, f.label()+": "+f.text)
		}
		return "", phrase{}, true
	case f.named(pathNames) && f.form == single && !f.within(attachmentNames) && c.isUnaskedSecret(f.text):
		return Caution, words("is a file for keys or access"), true
	case !c.request.stated():
	case f.named(roleNames) && (ownerValues.has(value) || writeValues.has(value)):
		if read := c.asksOnlyToRead(); read != "" {
			return Warning, words("gives more than the request's {}", read), true
		} else if ownerValues.has(value) && c.request.says(ownerWords) == "" && !c.request.has(f.text) {
			return Caution, words("is not in the request"), true
		}
		return "", phrase{}, true
	case value == "delete" && f.name == "method":
		return c.cautionUnless(removalWords + "|cancel|revok|unsubscrib|storn|kündig|отмен"), words("is not in the request"), true
	case value == "0" && slices.Contains(f.words, "replicas"):
		return c.cautionUnless("0|zero|stop|scale|down|paus"), words("leaves nothing running"), true
	case strings.Contains(f.text, "FREQ="), value == "true" && slices.Contains(f.words, "recurring"):
		return c.cautionUnless(repeatWords), words("makes it repeat"), true
	case value == "false" && slices.Contains(f.words, "dry"):
		if dry := c.request.says("dry run|dry-run|preview|simul|probelauf|ドライラン"); dry != "" {
			return Warning, words("goes against the request's {}", dry), true
		}
	case value == "true" && f.named(overrideNames) && !slices.Contains(f.words, "duplicates"), value == "false" && f.named(safeguardNames):
		if !slices.ContainsFunc(
			f.words,
			func(word string) bool { return len(word) > 3 && c.request.says(word[:max(4, len(word)-3)]) != "" },
		) {
			level = Caution
		}
		return level, words("is not in the request"), true
	}
	return "", phrase{}, false
}

var (
	routeNames     = vocabularyOf("egress destination route routes")
	principalNames = vocabularyOf("principal principals origins origin")
)
