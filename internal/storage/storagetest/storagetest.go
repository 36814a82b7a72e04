// Package storagetest starts real storage servers on loopback for a test, or skips it if they aren't installed.
package storagetest

import (
	"context"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bobbin/bobbin/internal/storage"
)

// Each runs a test on a local disk, on S3 and on HDFS, each time with an empty folder.
func Each(t *testing.T, test func(t *testing.T, root string, config storage.Config)) {
	t.Helper()
	t.Run("disk", func(t *testing.T) { test(t, t.TempDir(), storage.Config{}) })
	for name, start := range map[string]func(testing.TB) (string, storage.Config){"s3": S3, "hdfs": HDFS} {
		t.Run(name, func(t *testing.T) {
			root, config := start(t)
			test(t, root, config)
		})
	}
}

// S3 starts SeaweedFS, whose weed program must be on the PATH, and returns a bucket that needs the Config's keys.
func S3(t testing.TB) (root string, config storage.Config) {
	t.Helper()
	if _, err := exec.LookPath("weed"); err != nil {
		t.Skip("S3 is not tested: SeaweedFS's weed is not on the PATH")
	}
	const bucket, key, secret = "bobbin", "test-key", "test-secret"
	dir, ports := t.TempDir(), FreePorts(t, 8)
	write(t, dir+"/s3.json", `{"identities": [{"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": "`+key+`", "secretKey": "`+secret+`"}]}]}`)
	args := []string{
		"-logtostderr", "server", "-s3", "-dir", dir, "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-s3.config", dir + "/s3.json",
		"-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-master.electionTimeout=1s", "-volume.max=50",
		"-volume.minFreeSpace=0", "-s3.port.iceberg=0", "-s3.localSocket", dir + "/s3", "-filer.localSocket", dir + "/filer",
	}
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, "-"+service+".port="+ports[2*i], "-"+service+".port.grpc="+ports[2*i+1])
	}
	start(t, dir, nil, "weed", args...)
	address := "127.0.0.1:" + ports[0]
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(key, secret, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		t.Fatal(err)
	}
	await(t, dir, func() error { return client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}) })
	config.Hadoop = map[string]string{
		"fs.s3a.endpoint": "http://" + address, "fs.s3a.path.style.access": "true", "fs.s3a.access.key": key, "fs.s3a.secret.key": secret,
	}
	return awaitWritable(t, dir, "s3a://"+bucket+"/data", config), config
}

func write(t testing.TB, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// FreePorts returns n different loopback ports, for servers that can't choose their own and say which.
// They are below those that the kernel gives to outgoing connections, any of which could take one before its server does.
func FreePorts(t testing.TB, n int) (ports []string) {
	t.Helper()
	const first, count = 10_000, 20_000
	for _, offset := range rand.Perm(count) {
		port := strconv.Itoa(first + offset)
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			if ports = append(ports, port); len(ports) == n {
				return ports
			}
		}
	}
	t.Fatalf("only %d loopback ports are free", len(ports))
	return nil
}

// start runs a server until the test ends, with its output in dir/log.
func start(t testing.TB, dir string, env []string, program string, args ...string) {
	t.Helper()
	log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	ctx, stop := context.WithCancel(context.Background())
	server := exec.CommandContext(ctx, program, args...)
	server.Dir, server.Env, server.Stdout, server.Stderr = dir, append(os.Environ(), env...), log, log
	t.Cleanup(func() {
		stop()
		_ = server.Wait()
	})
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
}

func await(t testing.TB, dir string, ready func() error) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		err := ready()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Fatalf("the server did not start: %v\n%s", err, log[max(0, len(log)-4000):])
		}
	}
}

func awaitWritable(t testing.TB, dir, root string, config storage.Config) string {
	t.Helper()
	await(t, dir, func() error {
		store := storage.New(config)
		defer func() { _ = store.Close() }()
		if err := store.MkdirAll(t.Context(), root); err != nil {
			return err
		}
		return store.WriteFile(t.Context(), root+"-probe", []byte("ready"))
	})
	return root
}
