package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/display"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/snapshotfile"
)

// snapshotCommands gains `restore` where there can be a manager.
var snapshotCommands = &cli.Command{Name: "snapshot", Usage: "Back up and restore the cluster's state", Subcommands: []*cli.Command{{
	Name: "save", Usage: "Save the cluster's state to a file", ArgsUsage: "FILE", Flags: []cli.Flag{profileFlag()}, Action: withClient(saveSnapshot),
	Description: "The file holds the cluster's keys, so keep it as you would a password. It appears whole or not at all.\n" +
		"It may replace an older snapshot, but no other file.",
}}}

func init() {
	register("admin", snapshotCommands, &cli.Command{
		Name: "status", Usage: "Show the managers, the cluster's use, and what needs attention",
		Action: withClient(printClusterStatus),
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "update-profile", Usage: "write the managers' present addresses into your profile"},
			outputFlag(), profileFlag(),
		},
	}, &cli.Command{
		Name: "join-token", Usage: "Print a token with which machines join the cluster", Action: withClient(printJoinToken),
		Description: "One token serves any number of machines until it expires. It pins the cluster's CA.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "manager", Usage: "for further managers, and not for workers"},
			cmdline.TimeFlag("lifetime", "1d", "let it expire after `TIME`"),
			profileFlag(),
		},
	}, &cli.Command{Name: "manager", Usage: "Change the set of managers", Subcommands: []*cli.Command{{
		Name: "remove", Usage: "Take a manager out of the cluster and of its etcd", ArgsUsage: "NAME", Flags: []cli.Flag{profileFlag()},
		Action: withClient(func(c *cli.Context, cluster *client.Client) error {
			_, err := cluster.Admin.RemoveManager(c.Context, &pb.Manager{Name: c.Args().First()})
			return done(err, "removed the manager %s", c.Args().First())
		}),
	}}})
}

// done tells the user of a change that has no other result, unless err says that it wasn't made.
func done(err error, format string, args ...any) error {
	if err == nil {
		console.Notef(format, args...)
	}
	return err
}

type managerView struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Role    string `json:"role"`
	Version string `json:"version"`
}

func (m managerView) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s at %s, %s %s", m.Name, m.Address, m.Role, m.Version))
}

type clusterView struct {
	Leader       string           `json:"leader"`
	LeaderSince  moment           `json:"leaderSince"`
	Epoch        int64            `json:"epoch"`
	Version      string           `json:"version"`
	Format       int32            `json:"format"`
	Managers     []managerView    `json:"managers"`
	Nodes        map[string]int32 `json:"nodes"`
	Applications map[string]int32 `json:"applications"`
	Containers   int64            `json:"containers"`
	Capacity     amountView       `json:"capacity"`
	Used         amountView       `json:"used"`
	EtcdBytes    int64            `json:"etcdBytes"`
	Warnings     []string         `json:"warnings"`
}

func printClusterStatus(c *cli.Context, cluster *client.Client) error {
	s, err := cluster.Admin.Status(c.Context, &pb.Empty{})
	if err != nil {
		return err
	}
	if err := checkProfile(cluster.Profile, s.Cluster.GetManagers(), c.Bool("update-profile")); err != nil {
		return err
	}
	view := clusterView{
		Leader: s.Leader, LeaderSince: moment(s.LeaderSinceMs), Epoch: s.Epoch, Version: s.Version, Format: s.Format,
		Nodes: orEmpty(s.Nodes), Applications: orEmpty(s.Applications), Containers: s.Containers,
		Capacity: viewAmount(s.Capacity), Used: viewAmount(s.Used), EtcdBytes: s.EtcdBytes, Warnings: append([]string{}, s.Warnings...),
	}
	view.Managers = viewAll(s.Managers, func(m *pb.Manager) managerView {
		role := "down"
		if m.Name == s.Leader {
			role = "leader"
		} else if m.Alive {
			role = "standby"
		}
		return managerView{m.Name, m.Address, role, m.Version}
	})
	return printOne(c, view, []display.Field{
		{Name: "Leader", Value: fmt.Sprintf("%s, since %v (epoch %d)", s.Leader, view.LeaderSince, s.Epoch)},
		{Name: "Managers", Value: someLines(view.Managers)},
		{Name: "Nodes", Value: counts(s.Nodes)},
		{Name: "Applications", Value: counts(s.Applications)},
		{Name: "Containers", Value: s.Containers},
		{Name: "Capacity", Value: view.Capacity},
		{Name: "Used", Value: view.Used},
		{Name: "etcd", Value: conf.Size(s.EtcdBytes)},
		{Name: "Warnings", Value: strings.Join(s.Warnings, "\n")},
	})
}

// checkProfile finds a profile that was made before some manager joined, and so might not survive a failover.
func checkProfile(profile client.Profile, managers []string, update bool) error {
	if !slices.ContainsFunc(managers, func(address string) bool { return !slices.Contains(profile.Managers, address) }) {
		return nil
	}
	if !update {
		console.Notef("%s doesn't list every manager; add them with --update-profile", profile.Path)
		return nil
	}
	profile.Managers = managers
	return done(profile.Save(profile.Path), "%s now lists every manager", profile.Path)
}

// orEmpty keeps null out of JSON.
func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

// counts reads like "1 lost, 4 running".
func counts(byState map[string]int32) string {
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		if byState[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", byState[state], strings.ToLower(state)))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func printJoinToken(c *cli.Context, cluster *client.Client) error {
	request := &pb.JoinTokenRequest{Manager: c.Bool("manager"), LifetimeMs: cmdline.Time(c, "lifetime").Milliseconds()}
	token, err := cluster.Admin.CreateJoinToken(c.Context, request)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(console.Stdout, token.Text)
	return done(err, "until %v, `sudo bobbin join TOKEN` adds a machine with this token", moment(token.ExpiresMs))
}

// checkReplaceable refuses a path that holds something, unless read takes it for the kind of file that will replace it.
func checkReplaceable(path, kind string, read func() error) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode().IsRegular() && (info.Size() == 0 || read() == nil) {
		return nil // If the path can't be reached, writing says why.
	}
	return cmdline.Usagef("%s exists, and can't be read as %s; give another name, or remove it first", path, kind)
}

func checkSnapshot(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = snapshotfile.Open(file)
	return err
}

func saveSnapshot(c *cli.Context, cluster *client.Client) error {
	path := c.Args().First()
	if err := checkReplaceable(path, "a snapshot", func() error { return checkSnapshot(path) }); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return cmdline.Usagef("can't write %s: %w", path, cmp.Or(errors.Unwrap(err), err)) // err names a temporary file.
	}
	defer func() { _ = file.Cleanup() }()
	if err := cluster.SaveSnapshotNoting(c.Context, file, func(notice string) { console.Notef("%s", notice) }); err != nil {
		return err
	}
	return done(file.CloseAtomicallyReplace(), "saved the cluster's state in %s", path)
}
