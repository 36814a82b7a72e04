package target

import (
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func TestAThrowawayClusterNeverHidesAProfile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv(client.ProfileVariable, "")
	good := filepath.Join(dir, "good.yaml")
	must.Do(client.NewProfile(&pb.Cluster{Managers: []string{"127.0.0.1:1"}, Ca: "PEM"}, "ana", "token").Save(good))
	for _, c := range []struct {
		profile, master    string
		throwaway, refused bool
	}{
		{throwaway: true}, {master: "yarn", refused: true}, {profile: good}, {profile: good, master: "local", throwaway: true},
		{profile: good + ".mistyped", refused: true},
	} {
		chosen, err := Choose(c.profile, c.master)
		if (cmdline.ExitStatus(err) == cmdline.Refused) != c.refused || chosen.Throwaway() != c.throwaway {
			t.Errorf("%+v: got %+v, %v", c, chosen, err)
		}
	}
}
