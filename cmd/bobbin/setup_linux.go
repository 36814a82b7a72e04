package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/machine"
	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("admin", &cli.Command{
		Name: "init", Usage: "Make this machine the first manager of a new cluster", Action: withMachine(initCluster),
		Description: `It makes the cluster's CA and keys, starts the manager under systemd, and gives the first
administrator a profile. It is safe to run again, and never replaces a cluster whose state is lost.
For an etcd of your own, give
--set 'etcd.endpoints=[https://a:2379, https://b:2379]' with etcd.ca, etcd.cert and etcd.key.`,
		Flags: append(machineFlags(), &cli.StringFlag{Name: "user", Usage: "make `USER` the first administrator", DefaultText: "whoever ran sudo"},
			&cli.BoolFlag{Name: "anew", Usage: "found an empty cluster on a machine that was a manager, and whose folder is gone"}),
	})
	register("", &cli.Command{
		Name: "join", Category: forClusters, Usage: "Make this machine a worker, or a further manager", ArgsUsage: "TOKEN", Action: withMachine(join),
		Description: `TOKEN comes from "bobbin admin join-token", which also decides the role; "-" reads it from standard
input. The daemons are started under systemd. It is safe to run again, even once the token has expired.

  sudo bobbin join --set agent.labels.zone=a bobbin1.MTAu...`,
		Flags: append(machineFlags(), &cli.BoolFlag{Name: "anew", Usage: "get a worker new credentials, after it was removed or copied, or to move it to another cluster"}),
	})
	snapshotCommands.Subcommands = append(snapshotCommands.Subcommands, &cli.Command{
		Name: "restore", Usage: "Make this machine the only manager of a saved cluster", ArgsUsage: "FILE",
		Description: "Stop every manager first, and move this one's etcd folder aside. Further managers then join as new ones.\n" +
			"It lists the users that it brings back: revoke again any that were revoked after the snapshot was saved.",
		Flags: machineFlags(), Action: withMachine(restoreSnapshot),
	})
}

func machineFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "name", Usage: "call this machine `NAME`", DefaultText: "the name that it had, or its host name"},
		&cli.StringFlag{Name: "address", Usage: "the `HOST` name or address by which other machines reach this one"},
		cmdline.ListFlag("set", "keep a setting, by its dotted key, as in agent.cores=8: `KEY=VALUE`"),
		&cli.StringFlag{Name: "root", Value: "/", Usage: "keep settings and state beneath `DIR`, and leave systemd alone"},
	}
}

// withMachine makes an action of one that sets this machine up, and returns the daemons to start.
func withMachine(setUp func(*cli.Context, *machine.Machine) ([]string, error)) cli.ActionFunc {
	return func(c *cli.Context) error {
		m, err := describeMachine(c)
		if err != nil {
			return cmdline.WithStatus(cmdline.Refused, err)
		}
		daemons, err := setUp(c, m)
		if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
			err = fmt.Errorf("%w; run this with sudo", err)
		}
		if _, fromCluster := status.FromError(err); !fromCluster {
			err = cmdline.WithStatus(cmdline.Refused, err)
		}
		if err != nil {
			return err
		}
		commands, err := m.Start(c.Context, daemons...)
		if len(commands) == 0 {
			return done(err, "running under systemd: bobbin-%s", strings.Join(daemons, ", bobbin-"))
		}
		console.Notef("systemd doesn't run bobbin here, so keep these running yourself:")
		_, err = fmt.Fprintln(console.Stdout, strings.Join(commands, "\n"))
		return err
	}
}

func describeMachine(c *cli.Context) (*machine.Machine, error) {
	hostName, _ := os.Hostname() // Without one, the check asks for --name.
	m := &machine.Machine{Name: cmp.Or(c.String("name"), strings.ToLower(hostName)), Named: c.IsSet("name"), Host: c.String("address"), Note: console.Notef}
	if err := ids.CheckMachine(m.Name); err != nil {
		return nil, fmt.Errorf("%w; give another with --name", err)
	}
	if _, _, err := net.SplitHostPort(m.Host); err == nil {
		return nil, fmt.Errorf("--address: give %q without its port; rm.address and agent.listen set the ports", m.Host)
	}
	var rootErr, setErr error
	m.Root, rootErr = filepath.Abs(c.String("root"))
	m.Set, setErr = cmdline.Pairs(c, "set")
	return m, cmp.Or(rootErr, setErr)
}

func initCluster(c *cli.Context, m *machine.Machine) ([]string, error) {
	profile, err := m.Init(c.Context, cmp.Or(c.String("user"), os.Getenv("SUDO_USER"), os.Getenv("USER"), "root"), c.Bool("anew"))
	if err != nil {
		return nil, err
	}
	paths, err := m.HandOut(c.Context, profile, "root", profile.User)
	return []string{"rm"}, done(err, "this machine is a manager at %s. The profile of %s, its administrator, is in %s. Add workers with `bobbin admin join-token`",
		profile.Managers[0], profile.User, strings.Join(paths, " and "))
}

func join(c *cli.Context, m *machine.Machine) ([]string, error) {
	text := c.Args().First()
	if text == "-" {
		typed, err := io.ReadAll(io.LimitReader(os.Stdin, 64<<10))
		if err != nil {
			return nil, err
		}
		text = string(typed)
	}
	invitation, forManager, err := machine.ReadInvitation(text)
	if err != nil {
		return nil, err
	}
	if forManager {
		name, err := m.JoinAsManager(c.Context, invitation)
		return []string{"rm"}, done(err, "this machine is the manager %s", name)
	}
	name, err := m.JoinAsWorker(c.Context, invitation, c.Bool("anew"))
	return machine.WorkerDaemons, done(err, "this machine is the node %s", name)
}

func restoreSnapshot(c *cli.Context, m *machine.Machine) ([]string, error) {
	snapshot, err := os.Open(c.Args().First())
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	users, err := m.Restore(c.Context, snapshot)
	names := viewAll(users, func(user *pb.User) string {
		if user.Admin {
			return user.Name + " (administrator)"
		}
		return user.Name
	})
	return []string{"rm"}, done(err, "restored %s, with these users: %s. Their profiles work again, even if they were revoked since it was saved; "+
		"if so, repeat `bobbin admin user revoke NAME`", snapshot.Name(), strings.Join(names, ", "))
}
