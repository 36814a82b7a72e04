package spark_test

import (
	"bytes"
	"net"
	"os"
	"regexp"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// wantWritten checks that token is what `bobbin env` leaves for Hadoop, and the profile's own is not.
func (u user) wantWritten(shell cluster.Shell, flags ...string) {
	u.t.Helper()
	shell.Env = []string{"XDG_CACHE_HOME=" + u.t.TempDir()}
	exports := shell.Must(append([]string{"env", "--class-data=off"}, flags...)...).Stdout
	file := must.Get(os.ReadFile(regexp.MustCompile(`HADOOP_TOKEN_FILE_LOCATION='(.*)'`).FindStringSubmatch(exports)[1]))
	if !bytes.Contains(file, u.token.Password) || bytes.Contains(file, must.Get(auth.ParseToken(u.profile.Token)).Password) {
		u.t.Errorf("`bobbin env` wrote the wrong token: %q", file)
	}
}

func TestHadoopsTokenIsOfNoUseToANode(t *testing.T) {
	c := cluster.Start(t, "--nodes", "1")
	admin := userOf(t, c.Shell)
	admin.wantWritten(c.Shell)
	own := admin.startMaster("")

	onNode := admin
	onNode.from = net.ParseIP(own.grant().Node.Host)
	onNode.refused("getNewApplication", new(yarn.Empty), ipc.InvalidToken, "this call comes from "+onNode.from.String())
	wantText(t, onNode.web("GET", "/ws/v1/cluster/apps", ""), "401", "--token-from")
	wantText(t, onNode.web("PUT", "/webhdfs/v1/application_1_0001/x?op=CREATE", "x"), "401")
	network := onNode.from.String() + "/24"
	onNode.token = must.Get(auth.ParseToken(must.Get(c.Client().HadoopToken(t.Context(), network))))
	onNode.wantWritten(c.Shell, "--token-from", network)
	onNode.newID()
	c.Run("env", "--token-from", "anywhere").Expect(2, `"anywhere" is neither an IP address nor a network`)

	profile := admin.profile
	profile.Token = admin.token.String()
	native := must.Get(client.Connect(profile))
	defer native.Close()
	if _, err := native.Admin.Status(t.Context(), &pb.Empty{}); status.Code(err) != codes.Unauthenticated {
		t.Errorf("bobbin's own API answered %v", err)
	}

	whole := admin
	whole.token = must.Get(auth.ParseToken(admin.profile.Token))
	whole.refused("getNewApplication", new(yarn.Empty), ipc.InvalidToken, "a profile's own token is refused")

	hers := userOf(t, c.AddUser("ada")).startMaster("").id
	c.Must("admin", "queue", "set", "default", "--admin", "bob")
	for _, mighty := range []user{admin, userOf(t, c.AddUser("bob"))} {
		mighty.refused("forceKillApplication", &yarn.Kill{Id: hers}, ipc.Refused, "reach only their user's applications")
	}
	wantText(t, whole.web("PUT", "/ws/v1/cluster/apps/"+yarnwire.ApplicationText(hers)+"/state", `{"state":"KILLED"}`), "200")
}
