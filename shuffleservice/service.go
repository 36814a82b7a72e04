// Package shuffleservice is the daemon that serves a node's map output, so that the executors that wrote it can go.
//
// One port has bobbin's protocol, Spark's, MapReduce's, and the health endpoints.
// It keeps no state: a token names an application, and the application's files are under the agent's work disks.
package shuffleservice

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/accept"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/health"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/portshare"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/shuffleservice/blocks"
	"github.com/bobbin/bobbin/shuffleservice/mapreduceapi"
	"github.com/bobbin/bobbin/shuffleservice/sparkapi"
)

// streamMemory bounds what the service holds for its connections, and has room for some 20,000.
const streamMemory = conf.GiB

// Config is a shuffle service's configuration. It must agree with the agent's.
type Config struct {
	// Credentials is the file that `bobbin join` wrote.
	Credentials string `yaml:"credentials"`
	// WorkDirs are the agent's.
	WorkDirs []string `yaml:"workDirs"`
	// Listen has the agent's shufflePort.
	Listen string `yaml:"listen"`
}

// DefaultConfig returns the settings that a file overrides.
func DefaultConfig() Config {
	return Config{
		Credentials: "/var/lib/bobbin-node/credentials.json",
		WorkDirs:    []string{"/var/lib/bobbin-work"},
		Listen:      ":7337",
	}
}

// Run serves until ctx ends. It calls ready once it takes connections.
func Run(ctx context.Context, cfg Config, log *zap.Logger, ready func()) error {
	if len(cfg.WorkDirs) == 0 {
		return errors.New("shuffle.workDirs must name the agent's work folders")
	}
	node, err := auth.OpenNodeFile(cfg.Credentials)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("shuffle.listen: %w", err)
	}
	log.Info("serving map output", zap.Stringer("address", listener.Addr()), zap.Strings("workDirs", cfg.WorkDirs))
	group, ctx := errgroup.WithContext(budget.WithPool(ctx, budget.New("the shuffle service of "+node.Current().GetNode(), streamMemory, "", log)))
	table := protocols(ctx, node, cfg.WorkDirs, log)
	ports := portshare.Split(ctx, listener, len(table), func(opening portshare.Opening) int {
		return slices.IndexFunc(table, func(p protocol) bool { return p.opens(opening) })
	})
	for i, p := range table {
		group.Go(func() error { return p.serve(ports[i]) })
	}
	health.Watch(ctx, portProbe(listener.Addr().String()))
	ready()
	return group.Wait()
}

type protocol struct {
	opens func(portshare.Opening) bool
	serve func(net.Listener) error
}

// protocols lists what the port serves. A connection goes to the first that it opens, and the last takes any.
func protocols(ctx context.Context, node *auth.NodeFile, disks []string, log *zap.Logger) []protocol {
	return []protocol{{
		func(o portshare.Opening) bool { return slices.Contains(o.Protocols, health.HTTP) },
		func(port net.Listener) error { return serveHealth(ctx, port, node, disks) },
	}, {
		func(o portshare.Opening) bool { return o.TLS },
		func(port net.Listener) error {
			return blocks.Serve(ctx, port, node.ServerTLS(), authorizer(node, disks))
		},
	}, {
		func(o portshare.Opening) bool { return strings.HasPrefix(o.First, mapreduceapi.Opening) },
		func(port net.Listener) error { return mapreduceapi.Serve(ctx, port, disks, log) },
	}, {
		func(portshare.Opening) bool { return true },
		func(port net.Listener) error { return sparkapi.Serve(ctx, port, disks) },
	}}
}

func authorizer(node *auth.NodeFile, disks []string) blocks.Authorizer {
	return func(token string) (*blocks.Store, error) {
		id, err := node.Verify(token)
		if err != nil {
			return nil, err
		}
		if _, err := ids.ParseApplication(id.Application); err != nil || id.Kind != pb.Identity_KIND_APPLICATION {
			return nil, errors.New("only an application's token for this node can reach map output")
		}
		store := blocks.NewStoreBeneath(disks, filepath.Join("apps", id.Application))
		store.User = id.User
		return store, nil
	}
}

func serveHealth(ctx context.Context, listener net.Listener, node *auth.NodeFile, disks []string) error {
	const maxScrapers, handshakeTimeout = 256, 30 * time.Second
	there := func(disk string) bool { _, err := os.Stat(disk); return err == nil }
	monitor := health.OnNode(node, map[string]func() bool{"disks": func() bool { return slices.ContainsFunc(disks, there) }}, func(*health.Samples) {})
	config := node.ServerTLS()
	config.NextProtos = []string{health.HTTP}
	return accept.Serve(ctx, listener, maxScrapers, func(ctx context.Context, plain net.Conn) {
		ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
		defer cancel()
		if conn := tls.Server(plain, config); conn.HandshakeContext(ctx) == nil {
			monitor.Serve(conn)
		}
	})
}
