// Package users adds users to a cluster, from a file of them if need be, and makes their profiles.
package users

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
)

// User is one as an administrator writes it.
type User struct {
	Name     string   `json:"name"     yaml:"name"`
	Groups   []string `json:"groups"   yaml:"groups"`
	Admin    bool     `json:"admin"    yaml:"admin"`
	ProxyFor []string `json:"proxyFor" yaml:"proxyFor"`
}

// Read checks the whole file, so that a slip near its end doesn't leave half a team.
func Read(path string) ([]User, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct{ Users []User }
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

// Put adds or replaces users, and returns their profiles in order.
func Put(ctx context.Context, cluster *client.Client, users ...User) (profiles []client.Profile, err error) {
	list := new(pb.UserList)
	for _, u := range users {
		list.Users = append(list.Users, &pb.User{Name: u.Name, Groups: u.Groups, Admin: u.Admin, ProxyFor: u.ProxyFor})
	}
	tokens, err := cluster.Admin.PutUsers(ctx, list)
	if err != nil {
		return nil, err
	}
	for _, u := range users {
		profiles = append(profiles, client.NewProfile(tokens.Cluster, u.Name, tokens.Tokens[u.Name]))
	}
	return profiles, nil
}

// Apply is Put for any number. It writes to dir the profile of each who has none there that works.
func Apply(ctx context.Context, cluster *client.Client, users []User, dir string) (written int, err error) {
	const perCall = 100
	for batch := range slices.Chunk(users, perCall) {
		profiles, err := Put(ctx, cluster, batch...)
		if err != nil {
			return written, err
		}
		for _, profile := range profiles {
			path := filepath.Join(dir, profile.User+".yaml")
			if stillGood(ctx, path, profile) {
				continue
			}
			if err := profile.Save(path); err != nil {
				return written, err
			}
			written++
		}
	}
	return written, nil
}

// stillGood reports whether the profile at path does all that fresh would. It doesn't once its user was revoked.
func stillGood(ctx context.Context, path string, fresh client.Profile) bool {
	old, err := client.ReadProfile(path)
	if err != nil || old.CA != fresh.CA || old.User != fresh.User || !slices.Equal(old.Managers, fresh.Managers) {
		return false
	}
	cluster, err := client.Connect(old)
	if err != nil {
		return false
	}
	defer cluster.Close()
	_, err = cluster.Admin.Status(ctx, &pb.Empty{})
	return err == nil
}
