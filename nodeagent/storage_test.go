package nodeagent_test

import (
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func TestFilesComeFromEveryStorage(t *testing.T) {
	storagetest.Each(t, func(t *testing.T, root string, config storage.Config) {
		n := prepareNode(t).start()
		store := storage.New(config)
		defer func() { must.Do(store.Close()) }()
		put := func(name string, kind pb.LocalResource_Kind, data []byte) *pb.LocalResource {
			location := storage.Join(root, name)
			must.Do(store.MkdirAll(t.Context(), storage.Dir(location)))
			must.Do(store.WriteFile(t.Context(), location, data))
			entry := must.Get(store.Stat(t.Context(), location))
			return &pb.LocalResource{Name: name, Kind: kind, Url: location, Size: entry.Size, ModifiedMs: entry.Modified.UnixMilli()}
		}
		put("folder/deep/x", 0, []byte("nested\n"))
		spec := with(shell("cat file env.tar/a folder/deep/x"), put("file", 0, []byte("plain\n")),
			put("env.tar", pb.LocalResource_KIND_ARCHIVE, tarOf(map[string]string{"a": "packed\n"})),
			&pb.LocalResource{Name: "folder", Url: storage.Join(root, "folder")})
		spec.Storage = config.Hadoop
		for name, value := range config.Env {
			spec.Env = append(spec.Env, []byte(name+"="+value))
		}
		expect(t, "stdout", n.app(1, alice).run(spec), "plain\npacked\nnested\n")

		if strings.HasPrefix(root, "s3") {
			spec.Env, spec.Storage = nil, map[string]string{"fs.s3a.endpoint": config.Hadoop["fs.s3a.endpoint"]}
			n.expectExit(n.app(2, bob).start(spec), pb.Exit_CAUSE_LAUNCH_FAILED, -1, "can't fetch")
		}
	})
}

func TestAYarnLaunchIsFetchedWithItsOwnTokens(t *testing.T) {
	hdfs := storagetest.KerberizedHDFS(t, storagetest.Security{RPCProtection: "privacy", DataProtection: "integrity"})
	owner := hdfs.As("owner")
	owner.Hadoop["fs.permissions.umask-mode"] = "077"
	store, location := storage.New(owner), hdfs.Root+"/private"
	defer func() { must.Do(store.Close()) }()
	must.Do(store.WriteFile(t.Context(), location, []byte("mine\n")))
	entry := must.Get(store.Stat(t.Context(), location))

	// The node has site files, and the owner's ticket, which it must not lend.
	t.Setenv("HADOOP_CONF_DIR", hdfs.ConfDir)
	hdfs.KDC.LogIn(t, "owner", time.Hour)
	n := prepareNode(t).start()
	launch := func(principals ...string) *pb.LaunchSpec {
		var tokens yarnwire.Credentials
		for _, principal := range principals {
			tokens.Add(must.Get(hdfs.As(principal).GetToken(t.Context(), location, "")))
		}
		return &pb.LaunchSpec{
			Command: [][]byte{[]byte("cat file")}, Yarn: &pb.YarnLaunch{Tokens: tokens.Bytes()},
			Files: []*pb.LocalResource{{Name: "file", Url: location, Size: entry.Size, ModifiedMs: entry.Modified.UnixMilli()}},
		}
	}
	expect(t, "stdout", n.app(1, alice).run(launch("owner")), "mine\n")
	n.expectExit(n.app(2, bob).start(launch("other")), pb.Exit_CAUSE_LAUNCH_FAILED, -1, "permission denied")
	n.expectExit(n.app(3, bob).start(launch()), pb.Exit_CAUSE_LAUNCH_FAILED, -1, "needs Kerberos")
}
