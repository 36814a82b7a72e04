package nodeagent_test

import (
	"strings"
	"testing"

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
