package rm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// dialBlobs reaches one manager, whether it leads or not.
func (c *testCluster) dialBlobs(m *testManager, token string) pb.BlobsClient {
	connection := must.Get(rpc.Dial(m.config.Address, must.Get(auth.NewTrust(c.authority.Secrets.Ca.Chain)).ClientTLS(auth.ManagerServer), rpc.FixedToken(token)))
	c.t.Cleanup(func() { _ = connection.Close() })
	return pb.NewBlobsClient(connection)
}

// has lists the managers that have an application's file.
func (c *testCluster) has(id, file string) (managers []*testManager) {
	return slices.DeleteFunc(slices.Clone(c.managers), func(m *testManager) bool {
		_, err := os.Stat(filepath.Join(m.config.blobDir(), "v1", "applications", id, file))
		return err != nil
	})
}

func TestStandbysTakeLogsAndServeFiles(t *testing.T) {
	c := newCluster(t)
	peers := map[string]string{"rm-1": c.address(1, 17442), "rm-2": c.address(2, 17442), "rm-3": c.address(3, 17442)}
	for range peers {
		c.addManager(func(config *Config) { config.Etcd.Peers, config.NodeTimeout = peers, conf.Duration(time.Minute) })
	}
	c.start(c.managers...)
	eventually(t, "all three are in the directory", func() bool { return len(c.status().Managers) == 3 })
	standbys := slices.DeleteFunc(slices.Clone(c.managers), func(m *testManager) bool { return m.config.Name == c.status().Leader })
	c.attach("node-1", nil)
	credentials, master := c.clientMode()
	master.lease(1)
	c.attach("node-2", nil)
	id := credentials.Application
	piece := func(offset int64, text string) []byte {
		return must.Get(logbundle.Append(nil, &pb.LogChunk{Container: "container", Offset: offset, Data: []byte(text)}))
	}
	copyTo := func(m *testManager, node string, bundle []byte) (*pb.LogAllowance, error) {
		return c.dialBlobs(m, c.nodeToken(node)).CopyLogs(c.ctx, &pb.LogCopies{Copies: []*pb.LogCopy{{Application: id, Bundle: bundle, Cap: 1 << 20}}})
	}
	read := func() (text string) {
		_ = c.Logs(c.ctx, &pb.LogRequest{Application: id}, func(batch *pb.LogChunks) error { // The node itself can't be read.
			for _, chunk := range batch.Chunks {
				text += string(chunk.Data)
			}
			return nil
		})
		return text
	}

	first, second := must.Get(copyTo(standbys[0], "node-1", piece(0, "one "))), must.Get(copyTo(standbys[1], "node-1", piece(4, "two ")))
	if got := c.has(id, "copied-node-1+growing"); first.Holder == second.Holder || !slices.Equal(got, standbys) || read() != "one two " {
		t.Errorf("%d managers have copies, which read %q; the answers were %v and %v", len(got), read(), first, second)
	}
	if must.Get(copyTo(standbys[0], "node-2", piece(0, "forged"))); len(c.has(id, "copied-node-2+growing")) > 0 {
		t.Error("a node that doesn't host the application has a copy")
	}
	_, err := copyTo(standbys[0], "node-3", piece(0, "forged"))
	wantError(t, err, codes.Unavailable, "not attached")

	handIn := func() error {
		stream := must.Get(c.dialBlobs(standbys[0], c.nodeToken("node-1")).PutLogs(c.ctx))
		_, _ = stream.Send(&pb.LogUpload{Application: id}), stream.Send(&pb.LogUpload{Bundle: piece(0, "one two three")}) // The answer has the reason.
		_, err := stream.CloseAndRecv()
		return err
	}
	wantError(t, handIn(), codes.NotFound, "not wanted")
	must.Get(c.applications().Kill(c.ctx, &pb.KillApplication{Application: id}))
	must.Succeed(t, handIn())
	if got := c.has(id, "copied-node-1+growing"); len(c.has(id, "logs-node-1")) < 2 || !slices.Equal(got, standbys[1:]) || read() != "one two three" {
		t.Errorf("%d managers have copies, and the logs read %q", len(got), read())
	}

	// With the others stopped no loop runs anywhere, and a standby goes on with what it knows.
	credentials, master = c.clientMode()
	node := master.lease(1)[0].Endpoint.Node
	id = credentials.Application
	must.Get(copyTo(standbys[0], node, piece(0, "before")))
	program := must.Get(c.Upload(c.ctx, "job", strings.NewReader("program"), nil))
	ticket := c.authority.FirstKeys().Sign(&pb.Identity{Kind: pb.Identity_KIND_BLOB, Owner: "ada", Blob: program.Blob}).String()
	fetch := func() string {
		return string(must.Get(must.Get(c.dialBlobs(standbys[0], ticket).Get(c.ctx, &pb.BlobRef{})).Recv()).Data)
	}
	fetch()
	for _, m := range slices.Concat(standbys[1:], c.managers) {
		if m != standbys[0] {
			m.stop()
		}
	}
	if _, err := copyTo(standbys[0], node, piece(6, " and after")); err != nil || fetch() != "program" {
		t.Errorf("got %v and %q", err, fetch())
	}
}
