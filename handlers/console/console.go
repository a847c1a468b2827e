// Package console serves the pages that people use.
//
// Every action is a plain form: its handler calls a service, and then either leads to a page that says what was
// done or shows the form again with the reason. No GET changes anything, and no form acts twice if it is posted twice.
package console

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"countersign/internal/audit"
	"countersign/internal/node/boundary"
	"countersign/internal/notify"
	"countersign/internal/ops/database"
	"countersign/internal/signin"
	"countersign/internal/signin/oauth"
	"countersign/static"
)

// Services are what the console reads and calls.
type Services struct {
	DB *database.DB
	*boundary.Boundary
	Audit      *audit.Service
	Notify     *notify.Service
	OAuth      *oauth.Server
	LinkSender *signin.LinkSender
	Provider   *signin.Provider // nil if the company has none
	PublicURL  string
}

// Console holds the pages' handlers.
type Console struct {
	Services
	sessions *signin.Sessions
}

// Mount adds the console's routes.
func Mount(e *echo.Echo, s Services) {
	h := &Console{Services: s, sessions: signin.NewSessions(s.DB.Gorm, s.PublicURL)}
	site := e.Group("", secureHeaders, h.errorPages, h.ownFormsOnly())
	site.GET(static.Prefix+"*", echo.WrapHandler(http.HandlerFunc(static.Serve)))
	h.mountSignIn(site)

	workspace := site.Group("/w/:workspace", h.signedIn, h.inWorkspace)
	h.mountDeciding(workspace)
	h.mountAuthority(workspace)
	h.mountHistory(workspace)
}

func (h *Console) mountDeciding(workspace *echo.Group) {
	workspace.GET("", h.showInbox)
	workspace.GET("/", h.showInbox)
	workspace.GET("/live", h.streamChanges)
	workspace.GET("/following", h.showFollowed)
	workspace.GET("/next", h.goToNext)
	workspace.GET("/review", h.showReview)
	workspace.GET("/review/outcomes", h.showOutcomes)
	workspace.POST("/review", h.decideTogether)
	workspace.GET("/operations/:id", h.showOperation)
	workspace.POST("/operations/:id", h.decide)
	workspace.POST("/operations/:id/:decision", h.decide)
	workspace.GET("/operations/:id/perform", goToOperation)
	workspace.GET("/operations/:id/reopen", goToOperation)
	workspace.GET("/operations/:id/case", h.downloadCase)
	workspace.GET("/operations/:id/grant", h.grantForm)
	workspace.POST("/operations/:id/grant", h.grantForm, h.once)
}

func (h *Console) mountAuthority(workspace *echo.Group) {
	workspace.GET("/grants", h.showGrants)
	workspace.POST("/grants/:id/revoke", h.revokeGrant)
	workspace.GET("/agents", h.showAgents)
	workspace.GET("/agents/:agent", h.showAgent)
	workspace.POST("/agents/:agent", h.createToken, h.once)
	workspace.POST("/agents/:agent/tokens/:id/revoke", h.revokeToken)
	workspace.POST("/pause", h.pause)
	workspace.POST("/resume", h.resume)
	workspace.GET("/servers", h.showServers)
	workspace.POST("/servers", h.acceptTool)
	workspace.GET("/policy", h.showPolicy)
	workspace.GET("/notices", h.showNotices)
	workspace.POST("/notices/retry", h.retryNotices, h.once)
}

func (h *Console) mountHistory(workspace *echo.Group) {
	workspace.GET("/history", h.showHistory)
	workspace.POST("/history/export", h.exportHistory)
	workspace.GET("/operations/:id/events/:seq", h.showEvent)
	workspace.GET("/runs/:id", h.showRun)
	workspace.POST("/runs/:id/bundle", h.downloadBundle)
	workspace.GET("/overview", h.showOverview)
	workspace.GET("/activity", h.showActivity)
	workspace.POST("/activity/verify", h.verifyLog)
}
