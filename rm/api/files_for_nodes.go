package api

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/swarm"
)

const (
	ticketLifetime = 10 * time.Minute
	// A node whose sources have failed this often turns to the managers, without waiting for a turn.
	maxFailedSources = 3
)

// wanted is a file that a node may have.
type wanted struct {
	owner, hash string
	by          swarm.Peer
}

// wantedByNode succeeds for a file of an application that the calling node runs.
func (s Files) wantedByNode(ctx context.Context, ref *pb.BlobRef) (wanted, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE)
	if err != nil {
		return wanted{}, err
	}
	hosting, err := leader.Ask(ctx, s.Role, &cluster.GetHosting{Node: id, Applications: []string{ref.GetApplication()}})
	switch {
	case err != nil:
		return wanted{}, err
	case hosting.Awaited:
		return wanted{}, status.Error(codes.Unavailable, "the node has yet to attach to this leader")
	case !hosting.Of[0].Here:
		return wanted{}, status.Errorf(codes.PermissionDenied, "node %s doesn't run %s", id.Node, ref.GetApplication())
	}
	return wanted{hosting.Of[0].User, ref.Hash, swarm.Peer{Node: id.Node, Address: hosting.Address}}, nil
}

func (w wanted) open(ctx context.Context, read func(context.Context, blobs.Name) (*os.File, error)) (*os.File, error) {
	name, err := blobs.ByHash(w.owner, w.hash)
	if err != nil {
		return nil, invalid.Err(err)
	}
	file, err := read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, status.Errorf(codes.NotFound, "%v; submit it again", err)
	}
	return file, err
}

// OpenForNode opens the file that the caller's ticket names, or one of an application that the calling node runs.
func (s Files) OpenForNode(ctx context.Context, ref *pb.BlobRef) (*os.File, error) {
	if ticket, err := rpc.Caller(ctx, pb.Identity_KIND_BLOB); err == nil {
		return wanted{owner: ticket.Owner, hash: ticket.Blob}.open(ctx, s.Blobs.ReadChecked)
	}
	w, err := s.wantedByNode(ctx, ref)
	if err != nil {
		return nil, err
	}
	return w.open(ctx, s.Blobs.ReadChecked)
}

// Guide has the calling node try one source of a file after another, until try reports that it has fetched it.
func (s Files) Guide(ctx context.Context, ref *pb.BlobRef, try func(*pb.BlobSource) (fetched bool, _ error)) error {
	w, err := s.wantedByNode(ctx, ref)
	if err != nil {
		return err
	}
	file, err := w.open(ctx, s.Blobs.Read)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	for range maxFailedSources {
		turn, err := s.swarm.Await(ctx, w.owner+"/"+w.hash, w.by)
		if err != nil {
			return err
		}
		switch fetched, err := try(s.source(w, turn.Source, info.Size())); {
		case err != nil:
			turn.End(swarm.Abandoned)
			return err
		case fetched:
			turn.End(swarm.Fetched)
			return nil
		}
		turn.End(swarm.Failed)
	}
	_, err = try(s.source(w, swarm.Peer{}, info.Size()))
	return err
}

// source spares the leader, if there is a standby.
func (s Files) source(w wanted, peer swarm.Peer, size int64) *pb.BlobSource {
	ticket := &pb.Identity{Kind: pb.Identity_KIND_BLOB, Owner: w.owner, Blob: w.hash, ExpiresMs: time.Now().Add(ticketLifetime).UnixMilli()}
	if peer.Node != "" {
		return &pb.BlobSource{Node: peer.Node, Address: peer.Address, Size: size, Ticket: s.Issuer.Edition().NodeKeys(peer.Node).Sign(ticket).String()}
	}
	source := &pb.BlobSource{Address: s.Self.Address, Size: size, Ticket: s.Issuer.Token(ticket)}
	standbys := slices.DeleteFunc(slices.Clone(s.Store.Directory().Managers), func(m *pb.Manager) bool { return !m.Alive || m.Name == s.Self.Name })
	if len(standbys) > 0 {
		source.Address = standbys[rand.N(len(standbys))].Address
	}
	return source
}
