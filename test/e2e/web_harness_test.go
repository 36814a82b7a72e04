package e2e

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// site is a user's way to the leader's web port. It follows no redirect.
type site struct {
	t           *testing.T
	base, token string
	client      *http.Client
}

func openSite(t *testing.T, user cluster.Shell) site {
	t.Helper()
	profile, err := client.ReadProfile(user.Profile)
	must.Succeed(t, err)
	link, err := url.Parse(strings.TrimSpace(user.Must("ui", "--direct", "--no-browser").Stdout))
	must.Succeed(t, err)
	return site{t, "https://" + link.Host, profile.Token, trusting(t, profile.CA, auth.ManagerServer)}
}

func trusting(t *testing.T, ca, server string) *http.Client {
	t.Helper()
	trust, err := auth.NewTrust(ca)
	must.Succeed(t, err)
	transport := &http.Transport{TLSClientConfig: trust.ClientTLS(server), ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

type answer struct {
	code   int
	header http.Header
	body   string
}

// send takes further headers as names and values by turns.
func (s site) send(method, path, body string, headers ...string) answer {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.base+path, strings.NewReader(body))
	must.Succeed(s.t, err)
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.client.Do(request)
	must.Succeed(s.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	must.Succeed(s.t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (s site) want(code int, method, path string, headers ...string) answer {
	s.t.Helper()
	got := s.send(method, path, "", headers...)
	if got.code != code {
		s.t.Fatalf("%s %s answered %d, want %d: %.2000s", method, path, got.code, code, got.body)
	}
	return got
}

func (s site) get(path string) string {
	s.t.Helper()
	return s.want(http.StatusOK, http.MethodGet, path).body
}

func (s site) api(path string, into proto.Message) {
	s.t.Helper()
	must.Succeed(s.t, protojson.Unmarshal([]byte(s.get("/api/v1"+path)), into))
}

func (s site) withToken(token string) site {
	s.token = token
	return s
}

// browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context //nolint:containedctx // It is chromedp's handle on the tab.

	mu       sync.Mutex
	problems []string
}

func openBrowser(t *testing.T) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("skipped, as chromium is not on the PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1280, 800), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	b := &browser{t: t}
	b.ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	messages := chromedp.Console(b.ctx)
	go func() {
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				b.mu.Lock()
				b.problems = append(b.problems, message.Text)
				b.mu.Unlock()
			}
		}
	}()
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must.Succeed(b.t, chromedp.Do(b.ctx, steps...))
}

// await waits until a JavaScript expression holds, through any navigation.
func (b *browser) await(expression string) {
	b.t.Helper()
	cluster.Eventually(b.t, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+`)`))
		return holds
	})
}

func (b *browser) awaitText(parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		b.await("document.body.innerText.includes(" + strconv.Quote(part) + ")")
	}
}

// press uses a link or a button as someone with only a keyboard would.
func (b *browser) press(text string) {
	b.t.Helper()
	b.await(`(e => (e?.focus(), e === document.activeElement))([...document.querySelectorAll("a, button, summary")].find(
		e => e.textContent.trim().startsWith(` + strconv.Quote(text) + `)))`)
	b.do(chromedp.KeyEvent("\r"))
}

// picture saves the page in the folder $BOBBIN_TEST_PICTURES, if that is set.
func (b *browser) picture(name string) {
	b.t.Helper()
	if dir := os.Getenv("BOBBIN_TEST_PICTURES"); dir != "" {
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must.Succeed(b.t, err)
		must.Succeed(b.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600))
	}
}

// wantNoProblems fails on a script's error, or on something that the content security policy had to block.
func (b *browser) wantNoProblems() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.problems) > 0 {
		b.t.Fatalf("the browser reported %q", b.problems)
	}
}
