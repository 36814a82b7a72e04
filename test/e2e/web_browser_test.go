package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

const markup = `<img src=x onerror="window.ran=1"><b>bold</b>`

func TestBrowserFollowsAJob(t *testing.T) {
	t.Parallel()
	b := openBrowser(t)
	c := cluster.Start(t, "--nodes", "3", "--cores", "4", "--memory", "8g")
	c.Must("admin", "queue", "add", "etl.nightly", "--guaranteed", "50%", "--max", "75%")
	c.Must("admin", "node", "label", "node-3", "disk=ssd")
	maria := c.AddUser("maria")
	job := maria.Must("submit", "--name", "orders by region", "--queue", "etl.nightly", "--num-executors", "3", "--executor-cores", "2",
		"--conf", "spark.hadoop.fs.s3a.secret.key=hunter2", cluster.Job(t, "test/jobs/report"), "join").ApplicationID()
	dir := t.TempDir()
	other := maria.Detach("run", "--name", markup+"\x1b[31m", "--", "sh", "-c",
		`printf '%s\033[2J\n' "$1"; until [ -e "$2/go" ]; do sleep 0.05; done; echo second line; sleep 600`, "sh", markup, dir)
	maria.Detach("run", "--name", "wide", "--tasks", "4", "--cores", "3", "--label", "disk=ssd", "--", "sleep", "600")

	link := maria.Go("ui", "--no-browser").Await(`http://\S+`)
	base, _, _ := strings.Cut(link, "/signin")
	b.do(chromedp.Navigate(base))
	b.awaitText("Run bobbin ui")
	b.picture("signin")
	b.do(chromedp.Navigate(link))
	b.awaitText("Sign out maria", "nightly", "disk=ssd")
	b.picture("cluster")

	b.press("Applications")
	b.awaitText("orders by region", markup+`\x1b[31m`)
	b.picture("applications")
	b.do(chromedp.KeyEvent("/\bORDERS\r")) // chromedp types the slash even though the page has taken it.
	b.await(`location.search.includes("ORDERS") && document.querySelectorAll("tbody tr").length === 1`)
	b.press("orders by region")
	b.awaitText(job, "(hidden)", "Peak memory")
	b.await(`!document.documentElement.outerHTML.includes("hunter2")`)
	b.picture("application")
	b.press("Jobs")
	b.awaitText("Before adaptation", "Cached data", "executor 1")
	b.picture("jobs")
	b.press("Stages")
	b.await(`document.querySelectorAll(".graph .edge").length >= 2 && document.querySelectorAll(".timeline title").length >= 40 &&
		document.querySelector(".timeline .straggler")`)
	b.picture("stages")
	b.press("Light or dark")
	b.await(`getComputedStyle(document.body).backgroundColor === "rgb(18, 21, 26)"`)
	b.picture("stages-dark")
	b.press("Light or dark")
	b.press("Skew in stage")
	b.awaitText("Median", "failures first, then the slowest")
	b.picture("stage")

	b.do(chromedp.Navigate(base + "/applications/" + other + "/logs"))
	b.awaitText(markup + `\x1b[2J`)
	b.await(`(window.sameDocument = true, document.querySelector(".log").focus(), !window.ran && !document.querySelector("main b, main img"))`)
	putFile(t, dir, "go", "")
	b.awaitText("second line")
	b.await(`window.sameDocument && document.activeElement.className === "log"`)
	b.picture("logs")

	// Another port of this host is the nearest that a site can be.
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Cookie") + r.Referer(); strings.Contains(got, "bobbin") || strings.Contains(got, "/s/") {
			t.Errorf("another port was sent %s", got)
		}
		_, _ = fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/applications/%s/kill"><button>Win a prize</button></form>`, base, other)
	}))
	defer elsewhere.Close()
	b.wantNoProblems()
	b.do(chromedp.Navigate(elsewhere.URL))
	b.press("Win a prize")
	b.awaitText("cross-origin request")
	if state := c.App(other).State; state != "RUNNING" {
		t.Fatalf("another site's form left the application %s", state)
	}

	b.do(chromedp.Navigate(base + "/applications/" + other))
	b.press("Kill…")
	b.picture("kill")
	b.do(chromedp.KeyEvent("\tnot needed\r"))
	b.awaitText("killed by maria: not needed")

	for _, visit := range [][3]string{
		{"Applications", "wide", ""}, {"wide", "Why it waits", "waiting"},
		{"Nodes", "node-2", "nodes"}, {"node-3", "Limits kept by", "node"}, {"Usage", "etl.nightly", "usage"}, {"Sign out", "not signed in", ""},
	} {
		b.press(visit[0])
		if b.awaitText(visit[1]); visit[2] != "" {
			b.picture(visit[2])
		}
	}
}

func TestAnApplicationsOwnUIWorksInABrowser(t *testing.T) {
	t.Parallel()
	b, c := openBrowser(t), cluster.Start(t, "--nodes", "0")
	ui := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch base := r.Header.Get("X-Forwarded-Context"); r.URL.Path {
		case "/":
			http.Redirect(w, r, "/jobs/", http.StatusFound)
		case "/static/ui.js":
			_, _ = fmt.Fprintf(w, `fetch("%s/api/").then(r => r.text()).then(text => document.body.append(text))`, base)
		case "/api/":
			_, _ = fmt.Fprint(w, "fetched")
		default:
			_, _ = fmt.Fprintf(w, `<!doctype html><body>at %s <a href="%s/stages/">Next</a><script src="%[2]s/static/ui.js"></script>`, r.URL.Path, base)
		}
	}))
	defer ui.Close()
	b.do(chromedp.Navigate(c.Go("ui", registerUI(t, c, ui.URL), "--no-browser").Await(`http://\S+`)))
	b.await(`!document.querySelector("a[target]").removeAttribute("target")`) // The test has one tab.
	b.press("Spark UI")
	b.awaitText("at /jobs/", "fetched")
	b.press("Next")
	b.awaitText("at /stages/", "fetched")
	// Spark prints such a link, with no session's prefix.
	bare, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.links[0].href`))
	must.Succeed(t, err)
	b.do(chromedp.Navigate(bare))
	b.awaitText("at /jobs/", "fetched")
}
