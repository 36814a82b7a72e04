package e2e

import (
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

type connectSession struct {
	*cluster.Process
	url, address, secret string
}

func startSession(c *cluster.Cluster, flags ...string) connectSession {
	c.T.Helper()
	s := connectSession{Process: c.Go(append([]string{"session"}, flags...)...)}
	s.Await(`sc://.*\n`)
	parts := regexp.MustCompile(`^(sc://(.*)/;bobbin-secret=(\w+))\n$`).FindStringSubmatch(s.SoFar().Stdout)
	if parts == nil {
		c.T.Fatalf("want the URL alone\n%v", s.SoFar())
	}
	s.url, s.address, s.secret = parts[1], parts[2], parts[3]
	return s
}

func connectClient(c *cluster.Cluster, python, url string, args ...string) *cluster.Process {
	c.T.Helper()
	cmd := exec.CommandContext(c.T.Context(), python, args...)
	cmd.Dir, cmd.Env = c.Dir, append(c.Environ(), "SPARK_REMOTE="+url)
	return cluster.Launch(c.T, cmd)
}

func TestNativeSessionsServeUnmodifiedClients(t *testing.T) {
	t.Parallel()
	withEachClient(t, func(t *testing.T, python string) {
		inBothModes(t, func(t *testing.T, mode string) {
			c := withoutJava(t, python)
			s := startSession(c, "--deploy-mode", mode, "--num-executors", "1", "--conf", "spark.dynamicAllocation.executorIdleTimeout=100ms")
			id, example := s.ApplicationID(), cluster.Root("examples/revenue")
			wantRevenue(t, connectClient(c, python, s.url, example+"/revenue_job.py", example+"/orders.csv").Wait().Expect(0).Stdout)
			cluster.Eventually(t, "it holds no executor", func() bool { return len(executorsOf(id)) == 0 })
			s.Signal(syscall.SIGTERM)
			said := s.Wait().Expect(0).Stderr + c.Must("app", "status", id, "--output", "json").Stdout + c.Must("app", "logs", id).Stdout
			if wantText(t, said, "SUCCEEDED"); strings.Contains(said, s.secret) {
				t.Errorf("the secret is in:\n%s", said)
			}
		})
	})
}

// relay passes connections on to an address. cut breaks those that it has.
func relay(t *testing.T, to string) (address string, cut func()) {
	t.Helper()
	listener := must.Get(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	var open sync.Map
	cut = func() { open.Range(func(conn, _ any) bool { _ = conn.(net.Conn).Close(); return true }) }
	t.Cleanup(func() { _ = listener.Close(); cut() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", to); err == nil {
				open.Store(near, true)
				open.Store(far, true)
				go io.Copy(near, far) //nolint:errcheck // It ends when it is cut.
				go io.Copy(far, near) //nolint:errcheck // Likewise.
			}
		}
	}()
	return listener.Addr().String(), cut
}

func TestNativeWritesOnceDespiteALostConnection(t *testing.T) {
	t.Parallel()
	python := needPython(t)
	c := withoutJava(t, python)
	s := startSession(c, "--engine", "auto")
	address, cut := relay(t, s.address)
	client := connectClient(c, python, strings.Replace(s.url, s.address, address, 1), script("append.py"), c.Dir)
	awaitFiles(t, 1, c.Dir+"/began")
	cut()
	putFile(t, c.Dir, "go", "")
	wantText(t, client.Wait().Expect(0).Stdout, appendedOnce)
}

func TestNativeSessionsRefuseAnotherAccount(t *testing.T) {
	t.Parallel()
	curl, err := exec.LookPath("curl")
	if os.Getuid() != 0 || err != nil {
		t.Skip("needs root, to be another account, and curl")
	}
	const owner, nobody = 0, 65534
	call := func(uid uint32, address string, flags ...string) cluster.Result {
		cmd := exec.CommandContext(t.Context(), curl, append(flags, "-q", "-sSi", "--noproxy", "*", "--http2-prior-knowledge", "--data", "",
			"-H", "content-type: application/grpc", "http://"+address+"/spark.connect.SparkConnectService/Config")...)
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		return cluster.Launch(t, cmd).Wait()
	}
	const refusal = "grpc-status: 16"
	for _, mode := range deployModes {
		s := startSession(withoutJava(t, ""), "--deploy-mode", mode)
		wantText(t, call(nobody, s.address).Stdout, refusal)
		wantText(t, call(nobody, s.address, "-H", "bobbin-secret: wrong").Stdout, refusal)
		if answer := call(owner, s.address, "-H", "bobbin-secret: "+s.secret).Stdout; strings.Contains(answer, refusal) || !strings.Contains(answer, "grpc-status") {
			t.Errorf("the owner gets:\n%s", answer)
		}
	}

	c, temporary := withoutJava(t, needPython(t)), must.Get(os.MkdirTemp("", "open-"))
	t.Cleanup(func() { _ = os.RemoveAll(temporary) })
	must.Do(os.Chmod(temporary, 0o777))
	c.Env = append(c.Env, "TMPDIR="+temporary)
	c.Go("submit", "--engine", "native", putFile(t, c.Dir, "wait.py", "import signal\nprint('waiting')\nsignal.pause()")).Await("waiting")
	socket := awaitFiles(t, 1, temporary+"/*/connect")[0]
	must.Do(os.Chmod(socket, 0o777)) // as with a umask of 0
	wantText(t, call(owner, "localhost", "--unix-socket", socket).Stdout, "grpc-status")
	call(nobody, "localhost", "--unix-socket", socket).Expect(7)
}
