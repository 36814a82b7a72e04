package executor

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/shuffleservice/blocks"
)

// peers is an executor's dealings with the others: it serves its map output and cached blocks, and reads theirs.
type peers struct {
	pb.UnimplementedCacheServer
	executor *executor

	mu          sync.Mutex
	connections map[string]*grpc.ClientConn
}

func newPeers(e *executor) *peers {
	return &peers{executor: e, connections: map[string]*grpc.ClientConn{}}
}

func (p *peers) check(token string) error {
	if subtle.ConstantTimeCompare([]byte(token), []byte(p.executor.welcome.PeerToken)) != 1 {
		return errors.New("the token is not this application's")
	}
	return nil
}

func (p *peers) serve(ctx context.Context, shuffleListener, cacheListener net.Listener) error {
	e := p.executor
	pair, err := auth.KeyPair(e.welcome.Certificate)
	if err != nil {
		return fmt.Errorf("read the application's certificate: %w", err)
	}
	config := auth.ServerTLS(func() *tls.Certificate { return pair })
	server := rpc.NewServer(config, func(token string) (*pb.Identity, error) { return new(pb.Identity), p.check(token) })
	pb.RegisterCacheServer(server, p)
	context.AfterFunc(ctx, server.Stop)
	// If either server fails, its readers report it, and what it held is computed again.
	e.running.Go(func() { _ = server.Serve(cacheListener) })
	e.running.Go(func() {
		_ = blocks.Serve(ctx, shuffleListener, config, func(token string) (*blocks.Store, error) { return e.shuffle.store, p.check(token) })
	})
	return nil
}

func (p *peers) close() {
	for _, connection := range p.connections {
		_ = connection.Close()
	}
}

func blockOf(block *pb.CachedBlock) task.Block {
	return task.Block{Dataset: task.Dataset(block.GetDataset()), Partition: block.GetPartition()}
}

func (p *peers) ReadBlock(block *pb.CachedBlock, stream pb.Cache_ReadBlockServer) error {
	found, err := p.executor.cache.read(blockOf(block), func(frame []byte, disk bool) error {
		return stream.Send(&pb.CachedFrame{Data: frame, Disk: disk})
	})
	if !found {
		return status.Error(codes.NotFound, "the block is not cached here")
	}
	return err
}

func (p *peers) connect(address string) (_ *grpc.ClientConn, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.connections[address] == nil {
		e := p.executor
		connection, err := rpc.Dial(address, e.trust.ClientTLS(auth.ApplicationServer(e.Start.Application)), rpc.FixedToken(e.welcome.PeerToken))
		if err != nil {
			return nil, err
		}
		p.connections[address] = connection
	}
	return p.connections[address], nil
}

// readBlock returns false if the block couldn't be read at all, so that the task can compute it instead.
func (p *peers) readBlock(ctx context.Context, remote *pb.RemoteBlock, each func(*pb.CachedFrame) error) (bool, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var stream pb.Cache_ReadBlockClient
	connection, err := p.connect(remote.Address)
	if err == nil {
		stream, err = pb.NewCacheClient(connection).ReadBlock(ctx, remote.Block)
	}
	begun := false
	for err == nil {
		var frame *pb.CachedFrame
		if frame, err = stream.Recv(); err == nil {
			if err := each(frame); err != nil {
				return true, err
			}
			begun = true
		}
	}
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		return true, ctx.Err()
	}
	p.executor.reportBlock(&pb.BlockUpdate{Block: remote.Block, Executor: remote.Executor})
	if begun {
		return true, &fetchError{error: fmt.Errorf("cannot read a cached block from executor %d: %s", remote.Executor, rpc.Describe(err))}
	}
	return false, nil
}

func (p *peers) copyBlock(ctx context.Context, remote *pb.RemoteBlock) error {
	w := p.executor.cache.fill(blockOf(remote.Block), false)
	defer w.discard()
	found, err := p.readBlock(ctx, remote, func(frame *pb.CachedFrame) error {
		w.disk = frame.Disk
		return w.Write(frame.Data)
	})
	if !found || err != nil {
		return err
	}
	return w.Commit()
}
