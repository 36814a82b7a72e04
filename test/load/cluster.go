//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// cluster is a `bobbin local` with managers only.
type cluster struct {
	dir     string
	local   *exec.Cmd
	profile client.Profile
	admin   *client.Client
	trust   auth.Trust
	keys    *auth.Keyring
}

func startCluster(ctx context.Context) (_ *cluster, err error) {
	c := &cluster{}
	if c.dir, err = os.MkdirTemp("", "bobbin-load"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.stop()
		}
	}()
	program := *binary
	if program == "" {
		program = filepath.Join(c.dir, "bobbin")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", program, "./cmd/bobbin").CombinedOutput(); err != nil {
			return nil, fmt.Errorf("build bobbin: %w\n%s", err, out)
		}
	}
	if err := c.launch(ctx, program); err != nil {
		return nil, err
	}
	return c, c.connect()
}

func (c *cluster) path(elements ...string) string {
	return filepath.Join(append([]string{c.dir, "state"}, elements...)...)
}

func (c *cluster) launch(ctx context.Context, program string) error {
	args := []string{"local", "--dir", c.path(), "--nodes", "0", "--managers", strconv.Itoa(*managers)}
	for setting := range strings.FieldsSeq(*settings) {
		args = append(args, "--set", setting)
	}
	local := exec.CommandContext(context.WithoutCancel(ctx), program, args...)
	local.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	out, err := local.StdoutPipe()
	if err != nil {
		return err
	}
	local.Stderr = local.Stdout
	if err := local.Start(); err != nil {
		return err
	}
	c.local = local
	var said []string
	ready := regexp.MustCompile(`\bready\b`)
	for lines := bufio.NewScanner(out); lines.Scan(); said = append(said, lines.Text()) {
		if ready.MatchString(lines.Text()) {
			return nil
		}
	}
	return errors.New("bobbin local ended: " + strings.Join(said, "\n"))
}

func (c *cluster) connect() (err error) {
	if c.profile, err = client.ReadProfile(c.path("profile.yaml")); err != nil {
		return err
	}
	if c.trust, err = auth.NewTrust(c.profile.CA); err != nil {
		return err
	}
	var secrets pb.Authority
	if err := auth.Load(c.path("rm-1", "authority.json"), &secrets); err != nil {
		return err
	}
	c.keys = auth.NewKeyring(secrets.FirstKey)
	c.admin, err = client.Connect(c.profile)
	return err
}

func (c *cluster) stop() {
	if c.local != nil {
		_ = c.local.Process.Signal(syscall.SIGTERM)
		_ = c.local.Wait()
	}
	_ = os.RemoveAll(c.dir)
}

// dial returns a connection of its own to whichever manager leads.
func (c *cluster) dial(token rpc.Token) (*rpc.Managers, error) {
	return rpc.NewManagers(slices.Clone(c.profile.Managers), c.trust.ClientTLS(auth.ManagerServer), token)
}

func (c *cluster) leader(ctx context.Context) (process, error) {
	status, err := c.admin.Admin.Status(ctx, &pb.Empty{})
	if err != nil {
		return 0, err
	}
	text, err := os.ReadFile(c.path("run", status.Leader+".pid"))
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return process(pid), err
}

// process is a process id. One that has gone reads as using nothing.
type process int

// memory returns a line of /proc/PID/status, such as VmRSS.
func (p process) memory(field string) conf.Size {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p))
	var kib conf.Size
	if match := regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(text); match != nil {
		kib, _ = conf.ParseSize(string(match[1]), conf.KiB)
	}
	return kib
}

func (p process) cpu() (used time.Duration) {
	const tick, userTimeField = 10 * time.Millisecond, 11
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p))
	_, afterName, _ := strings.Cut(string(text), ") ")
	if fields := strings.Fields(afterName); len(fields) > userTimeField+1 {
		for _, field := range fields[userTimeField : userTimeField+2] {
			ticks, _ := strconv.Atoi(field)
			used += time.Duration(ticks) * tick
		}
	}
	return used
}
