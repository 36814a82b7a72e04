package storage_test

import (
	"context"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/test/must"
)

// relay stands for one name node of a pair. It passes connections to the real one until ctx ends, if accept says so.
func relay(ctx context.Context, t *testing.T, nameNode string, accept func() bool) string {
	t.Helper()
	listener := must.Get(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(ctx, "tcp", nameNode)
			if err != nil || !accept() {
				_ = client.Close()
				continue
			}
			context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })
			go func() { _, _ = io.Copy(server, client) }()
			go func() { _, _ = io.Copy(client, server) }()
		}
	}()
	return listener.Addr().String()
}

// checkFailover loses the active name node between opening a file and reading it, and the other turns the client away at first.
func checkFailover(t *testing.T, root string, config storage.Config) {
	ctx, real := t.Context(), must.Get(url.Parse(root))
	first, kill := context.WithCancel(ctx)
	defer kill()
	var tries atomic.Int32
	addresses := []string{
		relay(first, t, real.Host, func() bool { return true }),
		relay(ctx, t, real.Host, func() bool { return first.Err() != nil && tries.Add(1) > 1 }),
	}
	config = with(config,
		"dfs.nameservices", "ha", "dfs.ha.namenodes.ha", "a,b", "dfs.namenode.rpc-address.ha.a", addresses[0], "dfs.namenode.rpc-address.ha.b", addresses[1],
		"dfs.client.failover.sleep.base.millis", "50", "dfs.client.failover.sleep.max.millis", "200", "dfs.client.failover.max.attempts", "300")
	store, location := storage.New(config), "hdfs://ha"+real.Path+"/failover"
	defer store.Close()
	must.Succeed(t, store.WriteFile(ctx, location, []byte("whole")))
	reader := must.Get(store.Read(ctx, location))
	defer reader.Close()
	kill()
	if got, err := io.ReadAll(reader); string(got) != "whole" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
	must.Succeed(t, store.Rename(ctx, location, location+"-2"))

	config.Hadoop = map[string]string{"ipc.client.connect.retry.interval": "1"}
	if _, err := storage.New(config).Stat(ctx, "hdfs://"+addresses[0]+"/"); err == nil || !strings.Contains(err.Error(), "no active name node answered at "+addresses[0]+" in 11 tries") {
		t.Error(err)
	}
}
