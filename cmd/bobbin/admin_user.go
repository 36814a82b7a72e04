package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/users"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("admin", &cli.Command{Name: "user", Usage: "Add, list and revoke users", Subcommands: []*cli.Command{
		{
			Name: "add", Usage: "Add or change a user, and print their profile", ArgsUsage: "NAME", Action: withClient(addUser),
			Description: `NAME is the Unix account that the user's containers run as. Hand them the profile, to keep as
~/.config/bobbin/profile.yaml. For a user who exists, only what a flag names is changed, and
their earlier profiles stay good. To take away, give --group none, --proxy-for none or --admin=false.`,
			Flags: []cli.Flag{
				cmdline.ListFlag("group", "put them in the groups `A,B`, which queues' access lists can name"),
				&cli.BoolFlag{Name: "admin", Usage: "make them an administrator"},
				cmdline.ListFlag("proxy-for", "let this service account submit for the users `A,B`, or for *"),
				&cli.StringFlag{Name: "out", Usage: "write the profile to `FILE`, readable only by you"},
				profileFlag(),
			},
		},
		{
			Name: "apply", Usage: "Add or change all the users in a file", ArgsUsage: "FILE", Action: withClient(applyUsers),
			Description: `Each user gets a profile in DIR/NAME.yaml. It is safe to run again: a profile that is there
is kept, and users that the file leaves out are left alone. The file reads:

  users:
    - {name: ana, groups: [etl], admin: true}
    - {name: airflow, proxyFor: [ana]}`,
			Flags: []cli.Flag{&cli.StringFlag{Name: "out", Value: "profiles", Usage: "write the profiles to `DIR`"}, profileFlag()},
		},
		{Name: "list", Usage: "List the users", Flags: []cli.Flag{outputFlag(), profileFlag()}, Action: withClient(listUsers)},
		{
			Name: "revoke", Usage: "Remove a user, void all their profiles, and end their applications", ArgsUsage: "NAME", Action: withClient(revokeUser),
			Description: "For a service account, it also ends what that submitted for others.",
			Flags:       []cli.Flag{&cli.BoolFlag{Name: "keep-applications", Usage: "let their waiting and running applications go on"}, profileFlag()},
		},
	}})
}

func revokeUser(c *cli.Context, cluster *client.Client) error {
	name := c.Args().First()
	if _, err := cluster.Admin.RevokeUser(c.Context, &pb.User{Name: name, KeepApplications: c.Bool("keep-applications")}); err != nil {
		return err
	}
	console.Notef("revoked the user %s", name)
	// A leader of the first release ends none. The list fails for one who has revoked themselves.
	live := &pb.ListApplications{User: name, States: []pb.Application_State{pb.Application_PENDING, pb.Application_RUNNING}}
	if left, err := cluster.List(c.Context, live); err == nil && len(left) > 0 {
		console.Notef("their applications go on; see `bobbin app list --user %s`", name)
	}
	return nil
}

type userView struct {
	users.User
	Created moment `json:"created,omitempty"`
}

// changedByFlags returns user with the rights that the command line names replaced.
func changedByFlags(c *cli.Context, user userView) (userView, error) {
	if c.IsSet("admin") {
		user.Admin = c.Bool("admin")
	}
	for flag, list := range map[string]*[]string{"group": &user.Groups, "proxy-for": &user.ProxyFor} {
		switch given := conf.CommaList(c.StringSlice(flag)...); {
		case !c.IsSet(flag):
		case slices.Equal(given, []string{"none"}):
			*list = nil
		case len(given) == 0 || slices.Contains(given, "none"):
			return user, cmdline.Usagef("--%s takes names, or none alone to clear them", flag)
		default:
			*list = given
		}
	}
	return user, nil
}

func addUser(c *cli.Context, cluster *client.Client) error {
	path := c.String("out")
	if err := checkReplaceable(path, "a profile", func() error { _, err := client.ReadProfile(path); return err }); err != nil {
		return err
	}
	all, err := fetchUsers(c.Context, cluster)
	if err != nil {
		return err
	}
	user := userView{User: users.User{Name: c.Args().First()}}
	at := slices.IndexFunc(all, func(u userView) bool { return u.Name == user.Name })
	if at >= 0 {
		user = all[at]
	}
	if user, err = changedByFlags(c, user); err != nil {
		return err
	}
	profiles, err := users.Put(c.Context, cluster, user.User)
	if err != nil {
		return err
	}
	if at >= 0 {
		console.Notef("%s was a user already, and now has groups: %s; admin: %v; proxy for: %s", user.Name,
			cmp.Or(strings.Join(user.Groups, ","), "none"), user.Admin, cmp.Or(strings.Join(user.ProxyFor, ","), "none"))
	}
	if path != "" {
		return done(profiles[0].Save(path), "the profile of %s is in %s", profiles[0].User, path)
	}
	text, err := profiles[0].Encode()
	if err == nil {
		_, err = console.Stdout.Write(text)
	}
	return err
}

func applyUsers(c *cli.Context, cluster *client.Client) error {
	listed, err := users.Read(c.Args().First())
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	written, err := users.Apply(c.Context, cluster, listed, c.String("out"))
	return done(err, "users applied: %d; profiles written to %s: %d", len(listed), c.String("out"), written)
}

func fetchUsers(ctx context.Context, cluster *client.Client) ([]userView, error) {
	list, err := cluster.Admin.ListUsers(ctx, &pb.Empty{})
	return viewAll(list.GetUsers(), func(u *pb.User) userView {
		return userView{
			users.User{Name: u.Name, Groups: append([]string{}, u.Groups...), Admin: u.Admin, ProxyFor: append([]string{}, u.ProxyFor...)},
			moment(u.CreatedMs),
		}
	}), err
}

func listUsers(c *cli.Context, cluster *client.Client) error {
	all, err := fetchUsers(c.Context, cluster)
	if err != nil {
		return err
	}
	return printList(c, all, []string{"name", "groups", "admin", "proxy for", "created"}, func(u userView) []any {
		return []any{u.Name, strings.Join(u.Groups, ","), u.Admin, strings.Join(u.ProxyFor, ","), u.Created}
	})
}
