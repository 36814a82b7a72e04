//go:build linux

// Package pages times the web pages, the JSON API and the metrics of one real manager under simulated nodes.
//
// One real manager serves simulated nodes, a hundredth of whose applications run. A time runs to the last byte, over TLS.
// Each first view reads an event log that nothing has read before. No peer is measured for the pages.
package pages

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/load"
	"github.com/bobbin/bobbin/test/must"
)

var linger = flag.Duration("linger", 0, "how long the large cluster stays up afterwards")

const (
	target      = 200 * time.Millisecond
	refresh     = 2 * time.Second
	asksASecond = 2000
	asking      = 3 * refresh
)

func TestMain(m *testing.M) { cluster.Main(m) }

// page is a path, and a text that its HTML and its JSON must have.
type page struct{ path, html, json string }

type site struct {
	b           *testing.B
	client      *http.Client
	base, token string
}

// view may be called from any goroutine.
func (s site) view(path, want string) time.Duration {
	start := time.Now()
	request, _ := http.NewRequestWithContext(s.b.Context(), http.MethodGet, s.base+path, nil) // The paths are all good.
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := s.client.Do(request)
	var text strings.Builder
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		_, err = io.Copy(&text, response.Body)
	}
	took := time.Since(start)
	if err != nil || response.StatusCode != http.StatusOK || !strings.Contains(text.String(), want) {
		s.b.Errorf("%s lacks %q: %v: %.500s", path, want, err, &text)
	}
	return took
}

// slowest returns the longest of the pages' medians.
func (s site) slowest(views int, prefix string, pages ...page) (longest time.Duration) {
	for _, p := range pages {
		want := p.html
		if prefix != "" {
			want = p.json
		}
		var all load.Recorder
		for range views {
			all.Add(s.view(prefix+p.path, want))
		}
		took := all.Take().At(0.5)
		fmt.Printf("%v %s\n", took.Round(100*time.Microsecond), prefix+p.path)
		longest = max(longest, took)
	}
	return longest
}

func BenchmarkPages(b *testing.B) {
	for _, nodes := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) { measure(b, nodes) })
	}
}

func measure(b *testing.B, nodes int) {
	b.Helper()
	many, spelled := 10*nodes, humanize.Comma(int64(10*nodes))
	c := load.Start(b, load.Size{Managers: 1, Nodes: nodes, Masters: nodes / 10, Containers: many}, "rm.keepApplications=200000")
	addEndedApplications(b, c, many)
	general := []page{
		{"/cluster", humanize.Comma(int64(nodes)) + " running", `"RUNNING"`}, {"/nodes", "node-99", "node-99"}, {"/nodes?search=999", "node-999", "node-999"},
		{"/nodes/node-7", "node-7", "node-7"}, {"/applications", "Nightly report", "Nightly report"}, {"/usage", "user99", "user99"},
	}
	search := page{"/applications?search=no+such+name", "No application matches", "[]"}
	var histories []page
	log := largeStage(many)
	for _, p := range []page{{"", "Skew in stage 0", "SKEW"}, {"/jobs", "executor 200", "node-199"}, {"/stages", "straggler", "STRAGGLER"}, {"/stages/0", "Median", "runUs"}} {
		histories = append(histories, page{"/applications/" + record(b, c, log) + p.path, p.html, p.json})
	}
	transport := &http.Transport{TLSClientConfig: c.Trust.ClientTLS(auth.ManagerServer)}
	defer transport.CloseIdleConnections()
	s := site{b, &http.Client{Transport: transport}, "https://" + c.Status().Managers[0].WebAddress, c.Admin.Profile.Token}
	scrape, err := pb.NewMonitoringClient(c.Admin).CreateScrapeToken(b.Context(), &pb.ScrapeTokenRequest{User: "prometheus"})
	must.Succeed(b, err)
	scraper := site{b, s.client, s.base, scrape.Text}

	size, tasks := humanize.Comma(int64(nodes))+" nodes, "+spelled+" applications", "a stage of "+spelled+" tasks"
	report := func(feature, size string, took time.Duration) {
		figure.Row{Feature: feature, Via: figure.Web, Size: size, Bobbin: figure.Time(took), Peer: "target", Theirs: figure.Time(target)}.Report()
	}
	all := slices.Concat(general, []page{search}, histories)
	report("The slowest of the cluster's pages", size, s.slowest(5, "", general...))
	report("A search of all applications", size, s.slowest(5, "", search))
	report("The slowest first view of an application", tasks, s.slowest(1, "", histories...))
	report("The slowest later view of it", tasks, s.slowest(5, "", histories...))
	report("The slowest call of the JSON API", size, s.slowest(5, "/api/v1", all...))
	report("Metrics", size, scraper.slowest(5, "", page{path: "/metrics", html: fmt.Sprintf(`bobbin_nodes{state="running"} %d`, nodes)}))
	report("Node discovery for Prometheus", size, scraper.slowest(3, "", page{path: "/discovery", html: "node-999"}))

	alone := c.Asks(asksASecond, 1, asking)
	viewed := c.AsksBeside(func() error {
		load.Offer(float64(len(all))/refresh.Seconds(), asking, func(n int, _ time.Time) { s.view(all[n%len(all)].path, all[n%len(all)].html) })
		return nil
	}, asksASecond, 1, asking)
	figure.Row{
		Feature: "Ask to grant at 2,000 a second, 99th percentile, with every page open", Via: figure.GRPC, Size: size,
		Bobbin: figure.Time(viewed.Delays.At(0.99)), Peer: "limit: without", Theirs: figure.Time(alone.Delays.At(0.99)),
	}.Report()
	c.Check()
	if nodes == 10_000 && *linger > 0 {
		fmt.Printf("bobbin ui --profile %s\n", c.Profile)
		time.Sleep(*linger)
	}
}
