package blobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	copyTimeout   = 30 * time.Minute
	repairTimeout = 30 * time.Second
)

// Peers returns a client for each of the other managers.
type Peers func() []pb.PeersClient

// Replicate returns once a majority of the managers hold the file. The rest go on copying it.
// Where its owner is over their quota on too many, an upload is refused, and an application's file makes do with fewer copies.
func (s *Store) Replicate(ctx context.Context, name Name) error {
	if s.archive(ctx, name) {
		return nil
	}
	file, err := os.Stat(s.path(name))
	if err != nil {
		return err
	}
	peers := s.peers()
	results := make(chan error, len(peers))
	for _, peer := range peers {
		go func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), copyTimeout)
			defer cancel()
			_, err := peer.Pull(ctx, &pb.PeerFile{Path: string(name), Size: file.Size()})
			results <- err
		}()
	}
	var failure error
	for needed, left := (len(peers)+1)/2, len(peers); needed > 0; left-- {
		if left < needed && status.Code(failure) == codes.ResourceExhausted {
			return s.refusedByPeers(name, failure)
		} else if left < needed {
			return status.Errorf(codes.Unavailable, "a majority of the managers couldn't store the file: %s", status.Convert(failure).Message())
		}
		select {
		case err := <-results:
			if err == nil {
				needed--
			} else if status.Code(failure) != codes.ResourceExhausted {
				failure = err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (s *Store) refusedByPeers(name Name, refusal error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warn(s.knownOwner(name), "has reached their quota on the standbys' disks, so their uploads are refused and their logs have fewer copies")
	if name.application() != "" {
		return nil
	}
	return refusal
}

// has reports whether this manager has the file, at that size unless it is 0: a few are written again when they have grown.
func (s *Store) has(name Name, size int64) bool {
	file, err := os.Stat(s.path(name))
	return err == nil && (size == 0 || size == file.Size())
}

// pull makes sure that this manager has a sound copy of the file. It asks all the others at once, since a silent one would stall it.
func (s *Store) pull(ctx context.Context, name Name, size int64, scrub bool) error {
	if s.has(name, size) && s.sound(name, scrub) && s.Touch(name) {
		return nil
	}
	pulled := s.pulls.DoChan(fmt.Sprint(name, " ", size), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), copyTimeout)
		defer cancel()
		// Damaged logs are still worth reading, so a silent peer isn't waited for long.
		var timeout <-chan time.Time
		if s.has(name, size) {
			timeout = time.After(repairTimeout)
		}
		peers := s.peers()
		offers := make(chan offer, len(peers))
		for _, peer := range peers {
			go func() { offers <- ask(ctx, peer, &pb.PeerFile{Path: string(name), Size: size}) }()
		}
		failure := fmt.Errorf("no manager that is up has a sound copy of %s: %w", name, fs.ErrNotExist)
		for range peers {
			var o offer
			select {
			case o = <-offers:
			case <-timeout:
				return nil, s.retrieve(ctx, name, failure)
			}
			if o.stream == nil {
				continue
			}
			// A peer of an earlier release offers what it has unchecked.
			if err := s.Write(name, o.copyTo); err == nil || overQuota(err) {
				return nil, err
			} else if !errors.Is(err, ErrWrongHash) {
				failure = err
			}
		}
		return nil, s.retrieve(ctx, name, failure)
	})
	select {
	case result := <-pulled:
		return result.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// offer is a peer's answer to a read. stream is nil if it doesn't have the file.
type offer struct {
	stream grpc.ServerStreamingClient[pb.BlobChunk]
}

func ask(ctx context.Context, peer pb.PeersClient, file *pb.PeerFile) offer {
	stream, err := peer.Read(ctx, file)
	if err == nil {
		_, err = stream.Recv()
	}
	if err != nil {
		return offer{}
	}
	return offer{stream}
}

func (o offer) copyTo(w io.Writer) error {
	return rpc.Each(o.stream.Recv, func(chunk *pb.BlobChunk) error {
		_, err := w.Write(chunk.Data)
		return err
	})
}

// PeerService serves this manager's files to the others.
type PeerService struct {
	pb.UnimplementedPeersServer
	Store *Store
}

func peerFile(ctx context.Context, file *pb.PeerFile) (Name, error) {
	if _, err := rpc.Caller(ctx, pb.Identity_KIND_MANAGER); err != nil {
		return "", err
	}
	return ParseName(file.Path)
}

// Read implements pb.PeersServer. An empty first chunk says that the file is here.
func (p PeerService) Read(request *pb.PeerFile, stream grpc.ServerStreamingServer[pb.BlobChunk]) error {
	name, err := peerFile(stream.Context(), request)
	if err != nil {
		return err
	}
	// A file that is asked for by its size has just been written, or checked, by the one who spreads it.
	if !p.Store.has(name, request.Size) || request.Size == 0 && !p.Store.sound(name, true) {
		return status.Errorf(codes.NotFound, "this manager doesn't have %s", name)
	}
	file, err := os.Open(p.Store.path(name))
	if err != nil {
		return status.Error(codes.NotFound, err.Error())
	}
	_ = stream.Send(&pb.BlobChunk{}) // If this fails, so does the next.
	return rpc.SendFile(file, stream)
}

// Pull implements pb.PeersServer.
func (p PeerService) Pull(ctx context.Context, request *pb.PeerFile) (*pb.Empty, error) {
	name, err := peerFile(ctx, request)
	if err != nil {
		return nil, err
	}
	err = p.Store.pull(ctx, name, request.Size, false)
	if status.Code(err) == codes.ResourceExhausted && !overQuota(err) {
		err = status.Error(codes.Unavailable, err.Error()) // A full disk is worth another try.
	}
	return &pb.Empty{}, err
}

// Inventory implements pb.PeersServer.
func (p PeerService) Inventory(_ *pb.Empty, stream grpc.ServerStreamingServer[pb.PeerFile]) error {
	if _, err := rpc.Caller(stream.Context(), pb.Identity_KIND_MANAGER); err != nil {
		return err
	}
	for _, file := range p.Store.inventory() {
		if err := stream.Send(&pb.PeerFile{Path: string(file.name), Size: file.size}); err != nil {
			return err
		}
	}
	return nil
}
