package e2e

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestSigningOutEndsThatSessionForGood(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	maria := c.AddUser("maria")
	pages := openSite(t, maria)
	ended, cookie := signIn(pages, maria)
	kept, keptCookie := signIn(pages, maria)
	ended.want(http.StatusSeeOther, http.MethodPost, "/signout", "Cookie", cookie)
	ended.want(http.StatusUnauthorized, http.MethodGet, "/cluster", "Cookie", cookie)

	c.AddUser("maria", "--group", "etl")
	c.Crash("rm-1")
	c.Must("admin", "status")
	wantText(t, ended.want(http.StatusUnauthorized, http.MethodGet, "/cluster", "Cookie", cookie).body, "signed out")
	kept.want(http.StatusOK, http.MethodGet, "/cluster", "Cookie", keptCookie)

	// The record is bounded, and what drops out of it stays signed out.
	for range 33 {
		next, nextCookie := signIn(pages, maria)
		next.want(http.StatusSeeOther, http.MethodPost, "/signout", "Cookie", nextCookie)
	}
	ended.want(http.StatusUnauthorized, http.MethodGet, "/cluster", "Cookie", cookie)
}

func TestOtherPortsOfTheHostGetNoCookie(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	link := c.Go("ui", "--no-browser").Await(`http://\S+`)
	browser := &http.Client{Jar: must.Get(cookiejar.New(nil))}
	wantText(t, site{t, link, "", browser}.get(""), "Sign out")
	for _, path := range []string{"/", "/cluster", "/s/", "/proxy/"} {
		if sent := browser.Jar.Cookies(&url.URL{Scheme: "http", Host: "127.0.0.1:8888", Path: path}); len(sent) > 0 {
			t.Errorf("another server's %s gets %v", path, sent)
		}
	}
}

func TestAnApplicationsStatusShowsNoSecret(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	args := []string{"--conf", "spark.executorEnv.PYTHONPATH=/opt/shown"}
	for _, key := range []string{"hadoop.fs.s3a.encryption.key", "hadoop.fs.azure.account.key.acme.blob.core.test", "executorEnv.DB_PASS", "executorEnv.WAREHOUSE"} {
		args = append(args, "--conf", "spark."+key+"=hunter2")
	}
	id := c.Detach("submit", append(args, cluster.Job(t, "test/jobs/tasks"), "empty tasks=1 ms=600000")...)
	pages := openSite(t, c.Shell)
	for range 2 {
		for _, shown := range []string{c.Must("app", "status", id, "--output", "json").Stdout, pages.get("/applications/" + id), pages.get("/api/v1/applications/" + id)} {
			if wantText(t, shown, "DB_PASS", "/opt/shown"); strings.Contains(shown, "hunter2") {
				t.Fatalf("a secret is shown: %s", shown)
			}
		}
		c.Must("app", "kill", id)
	}
}
