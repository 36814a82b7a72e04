package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/bobbin/bobbin/client"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// signIn returns the pages as a new session sees them, and its Cookie header.
func signIn(pages site, user cluster.Shell) (site, string) {
	pages.t.Helper()
	link := strings.TrimPrefix(strings.TrimSpace(user.Must("ui", "--direct", "--no-browser").Stdout), pages.base)
	if strings.Contains(link, pages.token) {
		pages.t.Fatal("the link has the user's token")
	}
	pages = pages.withToken("")
	pages.want(http.StatusForbidden, http.MethodGet, link, "Sec-Fetch-Site", "cross-site")
	header := pages.want(http.StatusSeeOther, http.MethodGet, link).header
	cookie := header.Get("Set-Cookie")
	wantText(pages.t, cookie, "HttpOnly", "Secure")
	wantText(pages.t, pages.want(http.StatusUnauthorized, http.MethodGet, link).body, "has been used")
	cookie, _, _ = strings.Cut(cookie, ";")
	pages.base += strings.TrimSuffix(header.Get("Location"), "/cluster")
	return pages, cookie
}

func wantRefusedByGRPC(t *testing.T, user cluster.Shell, token string) {
	t.Helper()
	profile, err := client.ReadProfile(user.Profile)
	must.Succeed(t, err)
	profile.Token = token
	connected, err := client.Connect(profile)
	must.Succeed(t, err)
	defer connected.Close()
	if _, err := connected.Admin.Status(t.Context(), &pb.Empty{}); status.Code(err) != codes.Unauthenticated {
		t.Fatalf("gRPC answered %v", err)
	}
}

func TestPagesKeepToAccessRules(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	owner, stranger := c.AddUser("maria"), c.AddUser("sam")
	id := owner.Detach("run", "--name", markup, "--", "sh", "-c", "echo private words; sleep 600")
	path, own, other := "/applications/"+id, openSite(t, owner), openSite(t, stranger)
	cluster.Eventually(t, "the owner reads the log", func() bool { return strings.Contains(own.get(path+"/logs"), "private words") })
	wantText(t, openSite(t, c.Shell).get("/api/v1"+path+"/logs.txt?label=task+0&stream=stdout"), "private words", "from byte 0")

	nobody := own.withToken("")
	for _, page := range []string{"", "/jobs", "/stages", "/stages/0", "/logs"} {
		for _, prefix := range []string{"", "/api/v1"} {
			wantText(t, other.want(http.StatusForbidden, http.MethodGet, prefix+path+page).body, "belongs to maria")
			nobody.want(http.StatusUnauthorized, http.MethodGet, prefix+path+page)
		}
	}
	other.want(http.StatusForbidden, http.MethodGet, "/api/v1"+path+"/logs.txt")
	other.want(http.StatusForbidden, http.MethodPost, "/api/v1"+path+"/kill")
	other.want(http.StatusForbidden, http.MethodPut, "/api/v1"+path+"/spark-events")
	for _, page := range []string{"/cluster", "/nodes", "/nodes/node-1", "/usage", "/applications"} {
		nobody.want(http.StatusUnauthorized, http.MethodGet, page)
		answer := other.want(http.StatusOK, http.MethodGet, page+"?search="+url.QueryEscape(markup))
		if wantText(t, answer.header.Get("Content-Security-Policy"), "default-src 'none'"); strings.Contains(answer.body, "<b>") {
			t.Fatalf("%s has a user's markup", page)
		}
	}

	for page, says := range map[string]string{
		"/nodes?state=asleep": "one of DRAINED", "/applications?limit=1001": "from 1 to 1000", "/usage?from=January": "as 2027-01",
		path + "/stages?attempt=9": "from 1 to 1", path + "/logs?tail=x": "whole number", "/applications/17": "application",
	} {
		wantText(t, own.want(http.StatusBadRequest, http.MethodGet, "/api/v1"+page).body, `{"error":`, says)
	}

	browser, session := signIn(own, owner)
	browser.want(http.StatusOK, http.MethodGet, path, "Cookie", session)
	browser.want(http.StatusMethodNotAllowed, http.MethodGet, path+"/kill", "Cookie", session)
	browser.want(http.StatusForbidden, http.MethodPost, path+"/kill", "Cookie", session, "Origin", "https://elsewhere.test")
	_, sessionToken, _ := strings.Cut(session, "=")
	wantRefusedByGRPC(t, owner, sessionToken)
	var killed pb.Application
	must.Succeed(t, protojson.Unmarshal([]byte(own.want(http.StatusOK, http.MethodPost, "/api/v1"+path+"/kill?reason=enough").body), &killed))
	wantText(t, killed.Diagnostics, "killed by maria: enough")
	c.Must("admin", "user", "revoke", "maria")
	wantText(t, browser.want(http.StatusUnauthorized, http.MethodGet, path, "Cookie", session).body, "revoked")
}

func TestPagesFollowTheLeader(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0", "--managers", "3")
	pages := openSite(t, c.Shell)
	var before pb.ClusterPage
	cluster.Eventually(t, "all managers are known", func() bool { pages.api("/cluster", &before); return len(before.Status.Managers) == 3 })
	for _, manager := range before.Status.Managers {
		if standby := (site{t, "https://" + manager.WebAddress, "", pages.client}); manager.Name != before.Status.Leader {
			cluster.Eventually(t, "a standby is ready", func() bool { return standby.send(http.MethodGet, "/readyz", "").code == http.StatusOK })
			wantText(t, standby.want(http.StatusTemporaryRedirect, http.MethodGet, "/nodes?search=a").header.Get("Location"), pages.base+"/nodes?search=a")
		}
	}
	relayed := site{t, c.Go("ui", "--no-browser").Await(`http://[\d.:]+`), "", pages.client}
	browser, session := signIn(pages, c.Shell)
	relayed.base += strings.TrimPrefix(browser.base, pages.base)
	c.Crash(before.Status.Leader)
	cluster.Eventually(t, "the session works at the next leader", func() bool {
		var after pb.ClusterPage
		answer := relayed.send(http.MethodGet, "/api/v1/cluster", "", "Cookie", session)
		return protojson.Unmarshal([]byte(answer.body), &after) == nil && after.Status.GetEpoch() > before.Status.Epoch
	})
}

func TestAnApplicationsOwnUIIsShownOnAPortOfItsOwn(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	ui := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.Redirect(w, r, "http://"+r.Host+"/jobs/", http.StatusFound)
		}
		w.Header().Set("Set-Cookie", "planted=1")
		_, _ = fmt.Fprintf(w, "at %s with %q", r.URL.Path, r.Header.Get("Cookie")+r.Header.Get("Authorization"))
	}))
	defer ui.Close()
	pages, path := openSite(t, c.Shell), "/applications/"+registerUI(t, c, ui.URL)
	wantText(t, pages.get(path), path+"/ui", "Spark UI")
	link, err := url.Parse(pages.want(http.StatusFound, http.MethodGet, path+"/ui").header.Get("Location"))
	must.Succeed(t, err)
	proxy := site{t, "https://" + link.Host, pages.token, pages.client}
	answer := proxy.want(http.StatusOK, http.MethodGet, proxy.want(http.StatusFound, http.MethodGet, link.Path).header.Get("Location"))
	if proxy.base == pages.base || answer.body != `at /jobs/ with "proxy-user=`+c.App(strings.TrimPrefix(path, "/applications/")).User+`"` || answer.header.Get("Set-Cookie") != "" {
		t.Fatalf("%s answered %+v", proxy.base, answer)
	}
	proxy.withToken("").want(http.StatusUnauthorized, http.MethodGet, link.Path)
	proxy.withToken(openSite(t, c.AddUser("sam")).token).want(http.StatusForbidden, http.MethodGet, link.Path)

	// What a browser gets for the UI opens nothing else, and ends with its session.
	browser, session := signIn(pages, c.Shell)
	header := browser.want(http.StatusFound, http.MethodGet, path+"/ui", "Cookie", session).header
	narrow, _, _ := strings.Cut(header.Get("Set-Cookie"), ";")
	prefix, _, _ := strings.Cut(strings.TrimPrefix(header.Get("Location"), proxy.base), "/proxy/")
	proxy = proxy.withToken("")
	proxy.want(http.StatusOK, http.MethodGet, prefix+link.Path+"jobs/", "Cookie", narrow)
	proxy.want(http.StatusUnauthorized, http.MethodGet, prefix+"/proxy/application_1_0001/", "Cookie", narrow)
	pages.withToken("").want(http.StatusUnauthorized, http.MethodGet, prefix+path, "Cookie", narrow)
	browser.want(http.StatusSeeOther, http.MethodPost, "/signout", "Cookie", session)
	proxy.want(http.StatusUnauthorized, http.MethodGet, prefix+link.Path+"jobs/", "Cookie", narrow)
}

// registerUI returns the id of a running application whose own UI is at address.
func registerUI(t *testing.T, c *cluster.Cluster, address string) string {
	submitted, err := c.Client().Submit(t.Context(), &pb.Submission{Name: "own UI", Type: "SPARK"})
	must.Succeed(t, err)
	master, err := client.Register(t.Context(), submitted.Credentials, &pb.Register{TrackingUrl: address})
	must.Succeed(t, err)
	t.Cleanup(master.Close)
	return submitted.Application
}
