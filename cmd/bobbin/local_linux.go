package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"unicode"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/local"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/supervisor"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
)

func init() {
	register("", &cli.Command{
		Name: "local", Category: forClusters, Usage: "Run a whole cluster on this machine, in the foreground", Action: interruptible(runLocal),
		Description: `It prints a line with "ready" once DIR/profile.yaml works. Each daemon is a process of its own on a
loopback address, with its id in DIR/run/NAME.pid and its log in DIR/logs, and is restarted when it
dies. Ctrl-C or SIGTERM stops everything. The same DIR starts again with its state and its size.

  bobbin local --dir /tmp/cluster --nodes 3 --cores 4 --memory 8g &
  export BOBBIN_PROFILE=/tmp/cluster/profile.yaml`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "dir", Usage: "keep the cluster's state in `DIR`", DefaultText: "~/.local/state/bobbin/local"},
			cmdline.CountFlag("nodes", 2, 0, local.MaxNodes, "run `N` nodes"),
			cmdline.CountFlag("cores", 0, 1, math.MaxInt32, "give each node `N` cores; by default its share of the machine, or 4 if that is more"),
			cmdline.SizeFlag("memory", "", "give each node `SIZE` of memory; by default its share of the machine, or 8g if that is more"),
			cmdline.CountFlag("managers", 1, 1, local.MaxManagers, "run `N` managers"),
			setFlag(),
			&cli.BoolFlag{Name: "throwaway", Hidden: true},
		},
	})
}

func runLocal(c *cli.Context) (err error) {
	cluster := local.Cluster{Overrides: c.StringSlice("set"), Throwaway: c.Bool("throwaway"), Note: console.Notef}
	if _, err := readConfig(nil, cluster.Overrides); err != nil {
		return err
	}
	if cluster.Dir, err = localDir(c); err != nil {
		return err
	}
	if cluster.Throwaway {
		defer func() { err = errors.Join(err, removeAll(cluster.Dir)) }()
	}
	if cluster.Layout, err = localLayout(c, cluster.Dir); err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	ctx, tellParent := supervisor.Inherited(c.Context)
	err = cluster.Run(ctx, func(profile string) {
		tellParent(profile)
		_, _ = fmt.Fprintf(console.Stdout, "ready: export %s=%s\n", client.ProfileVariable, shellWord(profile))
	})
	if errors.Is(err, local.ErrInUse) {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	return cmdline.WithStatus(cmdline.Failed, err)
}

func localDir(c *cli.Context) (string, error) {
	dir := c.String("dir")
	var err error
	if c.Bool("throwaway") {
		dir, err = os.MkdirTemp("", "bobbin-throwaway-")
	} else if dir == "" {
		dir, err = os.UserHomeDir()
		dir = filepath.Join(dir, ".local", "state", "bobbin", "local")
	}
	if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

// removeAll also removes the read-only folders that jobs and the file cache leave.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error { // RemoveAll says what is wrong.
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

func localLayout(c *cli.Context, dir string) (local.Layout, error) {
	layout, found, err := local.ReadLayout(dir)
	switch {
	case err != nil:
		return layout, err
	case !found:
		nodes := max(c.Int("nodes"), 1)
		layout = local.Layout{
			Managers: c.Int("managers"), Nodes: c.Int("nodes"), Cores: int64(max(4, runtime.NumCPU()/nodes)),
			Memory: max(8*conf.GiB, machineMemory()/conf.Size(nodes)/conf.GiB*conf.GiB),
		}
	case c.IsSet("managers") && c.Int("managers") != layout.Managers:
		return layout, fmt.Errorf("the cluster in %s has --managers %d, which can't change; give another --dir", dir, layout.Managers)
	case c.IsSet("nodes"):
		layout.Nodes = c.Int("nodes")
	}
	layout.Cores, layout.Memory = cmp.Or(int64(c.Int("cores")), layout.Cores), cmp.Or(cmdline.Size(c, "memory"), layout.Memory)
	return layout, nil
}

func machineMemory() conf.Size {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only for a bad pointer.
	return conf.Size(info.Totalram) * conf.Size(info.Unit)
}

// startThrowaway has a `bobbin local` of its own look after the cluster, so that all is cleared away
// even if this process is killed.
func startThrowaway(ctx context.Context, node nodeShape) (profile client.Profile, stop func(), err error) {
	room := node.fixed.Add(node.each.Times(int64(node.count())))
	// GPUs are the machine's real ones. Any other named resource is only a count.
	counted := maps.Clone(room.Named)
	delete(counted, resource.GPU)
	args := []string{"local", "--throwaway", "--nodes=1", "--cores=" + strconv.FormatInt(room.Cores, 10), fmt.Sprintf("--memory=%dm", room.MemoryMiB)}
	for key, value := range map[string]any{"agent.labels": node.labels, "agent.resources": counted} {
		encoded, err := json.Marshal(value)
		if err != nil {
			return profile, nil, err
		}
		args = append(args, fmt.Sprintf("--set=%s=%s", key, encoded))
	}
	console.Notef("running on a throwaway cluster on this machine (%v)", room)

	var output bytes.Buffer
	child, err := supervisor.Spawn(args, &output)
	if err != nil {
		return profile, nil, err
	}
	stopWatching := context.AfterFunc(ctx, child.Release)
	path, ready := child.Ready()
	stopWatching()
	stop = func() {
		child.Release()
		if err := child.Wait(); err != nil {
			console.Notef("the throwaway cluster: %s", strings.TrimSpace(strings.TrimPrefix(output.String(), "bobbin: ")))
		}
	}
	err = cmp.Or(context.Cause(ctx), errors.New("the throwaway cluster did not start"))
	if ready {
		profile, err = client.ReadProfile(path)
	}
	if err != nil {
		stop()
	}
	return profile, stop, err
}

// count is as many as fit on this machine, within the limits.
func (n nodeShape) count() int {
	fit := min(int64(runtime.NumCPU())/n.each.Cores, machineMemory().MiB()/n.each.MemoryMiB)
	return max(n.least, min(int(fit), n.most))
}

func shellWord(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-", r)
	}) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}
