package signin

import (
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/sessions"
	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/internal/api/spell"
	"countersign/models"
)

const (
	// SignInLife is how long a sign-in lasts, however much it is used.
	SignInLife = 7 * 24 * time.Hour

	maxBrowserName = 200
	maxListed      = 200
)

// Method is how a person proved their address, in words that follow "Signed in by".
type Method string

const ByLink Method = "link"

// SignIn is one browser in which a person is signed in.
type SignIn struct {
	Hash      []byte `gorm:"primaryKey"`
	ID        string // names it on pages, and is no secret
	Email     string
	Method    Method
	Browser   string // as the browser describes itself
	CreatedAt time.Time
	ExpiresAt time.Time
}

// Sessions keeps sign-ins in cookies.
type Sessions struct{ store *store }

// NewSessions serves a console that people reach at publicURL.
func NewSessions(db *gorm.DB, publicURL string) *Sessions {
	return &Sessions{&store{db: db, secure: strings.HasPrefix(publicURL, "https:")}}
}

// Cookie returns a cookie with the console's flags. A negative life deletes it.
func (s *Sessions) Cookie(name, value string, life time.Duration) *http.Cookie {
	return s.store.cookie(s.CookieName(name), value, life)
}

// CookieName is the name under which Cookie stores one. Over HTTPS, its prefix keeps sibling hosts from setting it.
func (s *Sessions) CookieName(name string) string {
	if s.store.secure {
		return "__Host-countersign_" + name
	}
	return "countersign_" + name
}

// Current reads the request's sign-in from the database, and returns nil if it has none.
func (s *Sessions) Current(r *http.Request) (*SignIn, error) {
	session, err := s.store.New(r, s.CookieName(sessionCookie))
	return signInOf(session), err
}

// Start signs a member in under a new secret, and ends whichever sign-in the browser had.
func (s *Sessions) Start(w http.ResponseWriter, r *http.Request, email string, method Method) (*SignIn, error) {
	session, err := s.store.Get(r, s.CookieName(sessionCookie))
	if err != nil {
		return nil, err
	}
	browser := r.UserAgent()
	signIn := &SignIn{
		ID: models.NewID("signin"), Email: Normalize(email), Method: method,
		Browser: spell.Out(browser[:min(len(browser), maxBrowserName)]), ExpiresAt: time.Now().Add(SignInLife),
	}
	session.Values[signInKey{}] = signIn
	return signIn, session.Save(r, w)
}

// End signs the request's browser out.
func (s *Sessions) End(w http.ResponseWriter, r *http.Request) error {
	session, err := s.store.Get(r, s.CookieName(sessionCookie))
	if err != nil {
		return err
	}
	clear(session.Values)
	return session.Save(r, w)
}

// SignInsOf lists a person's sign-ins, newest first.
func SignInsOf(db *gorm.DB, email string) (signIns []*SignIn, err error) {
	err = db.Where("email = ?", email).Where(live).Order("id DESC").Limit(maxListed).Find(&signIns).Error
	return signIns, err
}

// EndSignIn ends one of a person's sign-ins.
func EndSignIn(db *gorm.DB, email, id string) error {
	if !api.ValidID(id) {
		return models.ErrNotFound
	}
	deletion := db.Where("email = ? AND id = ?", email, id).Delete(&SignIn{})
	if deletion.Error == nil && deletion.RowsAffected == 0 {
		return models.ErrNotFound
	}
	return deletion.Error
}

const sessionCookie = "session"

type signInKey struct{}

// store is a sessions.Store whose cookie holds only a secret, and whose one value is the sign-in that it names.
type store struct {
	db     *gorm.DB
	secure bool
}

func signInOf(session *sessions.Session) *SignIn {
	signIn, _ := session.Values[signInKey{}].(*SignIn)
	return signIn
}

func (s *store) Get(r *http.Request, name string) (*sessions.Session, error) {
	return sessions.GetRegistry(r).Get(s, name)
}

func (s *store) New(r *http.Request, name string) (*sessions.Session, error) {
	session := sessions.NewSession(s, name)
	session.IsNew = true
	cookies := r.CookiesNamed(name)
	if len(cookies) == 0 {
		return session, nil
	}
	var signIn SignIn
	query := s.db.WithContext(r.Context()).Where("hash = ?", models.HashSecret(cookies[0].Value)).Where(live).Find(&signIn)
	if query.RowsAffected > 0 {
		session.ID, session.IsNew, session.Values[signInKey{}] = cookies[0].Value, false, &signIn
	}
	return session, query.Error
}

// Save never keeps a secret: one that somebody planted in the browser is worth nothing after a sign-in.
func (s *store) Save(r *http.Request, w http.ResponseWriter, session *sessions.Session) error {
	db := s.db.WithContext(r.Context())
	if err := db.Where("hash = ?", models.HashSecret(session.ID)).Delete(&SignIn{}).Error; err != nil {
		return err
	}
	signIn := signInOf(session)
	if signIn == nil {
		http.SetCookie(w, s.cookie(session.Name(), "", -time.Second))
		return nil
	}
	session.ID = newSecret()
	signIn.Hash = models.HashSecret(session.ID)
	if err := insertForMember(db, signIn); err != nil {
		return err
	}
	http.SetCookie(w, s.cookie(session.Name(), session.ID, SignInLife))
	return nil
}

// cookie is Lax, so that a link in a notice opens its page, and no other site's form carries it.
func (s *store) cookie(name, value string, life time.Duration) *http.Cookie {
	return sessions.NewCookie(name, value, &sessions.Options{
		Path: "/", MaxAge: int(life.Seconds()), Secure: s.secure, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
