package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/target"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/ids"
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
	Name     string   `json:"name"              yaml:"name"`
	Groups   []string `json:"groups"            yaml:"groups"`
	Admin    bool     `json:"admin"             yaml:"admin"`
	ProxyFor []string `json:"proxyFor"          yaml:"proxyFor"`
	Created  moment   `json:"created,omitempty" yaml:"-"`
}

func putUsers(ctx context.Context, cluster *client.Client, users []userView) ([]client.Profile, error) {
	tokens, err := cluster.Admin.PutUsers(ctx, &pb.UserList{Users: viewAll(users, func(u userView) *pb.User {
		return &pb.User{Name: u.Name, Groups: u.Groups, Admin: u.Admin, ProxyFor: u.ProxyFor}
	})})
	if err != nil {
		return nil, err
	}
	return viewAll(users, func(u userView) client.Profile {
		return client.NewProfile(tokens.Cluster, u.Name, tokens.Tokens[u.Name])
	}), nil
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
	users, err := fetchUsers(c.Context, cluster)
	if err != nil {
		return err
	}
	user := userView{Name: c.Args().First()}
	at := slices.IndexFunc(users, func(u userView) bool { return u.Name == user.Name })
	if at >= 0 {
		user = users[at]
	}
	if user, err = changedByFlags(c, user); err != nil {
		return err
	}
	profiles, err := putUsers(c.Context, cluster, []userView{user})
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

// readUsers checks the whole file, so that a slip near its end doesn't leave half a team.
func readUsers(path string) ([]userView, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct{ Users []userView }
	if err := conf.DecodeYAML(text, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(file.Users) == 0 {
		return nil, fmt.Errorf("%s lists no users; see `bobbin admin user apply --help`", path)
	}
	seen := map[string]bool{}
	for _, user := range file.Users {
		for _, name := range append([]string{user.Name}, user.Groups...) {
			if err := ids.CheckUser(name); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
		if seen[user.Name] {
			return nil, fmt.Errorf("%s lists %s twice", path, user.Name)
		}
		seen[user.Name] = true
	}
	return file.Users, nil
}

func applyUsers(c *cli.Context, cluster *client.Client) error {
	users, err := readUsers(c.Args().First())
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	const perCall = 100
	written := 0
	for batch := range slices.Chunk(users, perCall) {
		profiles, err := putUsers(c.Context, cluster, batch)
		if err != nil {
			return err
		}
		for _, profile := range profiles {
			path := filepath.Join(c.String("out"), profile.User+".yaml")
			if stillGood(c.Context, path, profile) {
				continue
			}
			if err := profile.Save(path); err != nil {
				return err
			}
			written++
		}
	}
	console.Notef("users applied: %d; profiles written to %s: %d", len(users), c.String("out"), written)
	return nil
}

// stillGood reports whether the profile at path does all that fresh would. It doesn't once its user was revoked.
func stillGood(ctx context.Context, path string, fresh client.Profile) bool {
	old, err := client.ReadProfile(path)
	if err != nil || old.CA != fresh.CA || old.User != fresh.User || !slices.Equal(old.Managers, fresh.Managers) {
		return false
	}
	return target.Connect(console, old, func(cluster *client.Client) error {
		_, err := cluster.Admin.Status(ctx, &pb.Empty{})
		return err
	}) == nil
}

func fetchUsers(ctx context.Context, cluster *client.Client) ([]userView, error) {
	list, err := cluster.Admin.ListUsers(ctx, &pb.Empty{})
	return viewAll(list.GetUsers(), func(u *pb.User) userView {
		return userView{u.Name, append([]string{}, u.Groups...), u.Admin, append([]string{}, u.ProxyFor...), moment(u.CreatedMs)}
	}), err
}

func listUsers(c *cli.Context, cluster *client.Client) error {
	users, err := fetchUsers(c.Context, cluster)
	if err != nil {
		return err
	}
	return printList(c, users, []string{"name", "groups", "admin", "proxy for", "created"}, func(u userView) []any {
		return []any{u.Name, strings.Join(u.Groups, ","), u.Admin, strings.Join(u.ProxyFor, ","), u.Created}
	})
}
