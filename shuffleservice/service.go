// Package shuffleservice is the daemon that serves a node's map output, so that the executors that wrote it can go.
//
// It keeps no state: a token names an application, and the application's files are under the agent's work disks.
package shuffleservice

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/shuffleservice/blocks"
)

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
	ready()
	return blocks.Serve(ctx, listener, node.ServerTLS(), func(token string) (*blocks.Store, error) {
		id, err := node.Verify(token)
		if err != nil {
			return nil, err
		}
		if _, err := ids.ParseApplication(id.Application); err != nil || id.Kind != pb.Identity_KIND_APPLICATION {
			return nil, errors.New("only an application's token for this node can reach map output")
		}
		return blocks.NewStoreBeneath(cfg.WorkDirs, filepath.Join("apps", id.Application)), nil
	})
}
