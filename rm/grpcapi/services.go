package grpcapi

import (
	"context"
	"io"
	"slices"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/logs"
)

// Each service has its unary calls from what it embeds. Being "unsafe" makes it an error here to lack one.

type applications struct {
	pb.UnsafeApplicationsServer
	api.Applications
	*logs.Service
	*identity.Callers
}

func (s applications) Watch(ref *pb.ApplicationRef, stream grpc.ServerStreamingServer[pb.Application]) error {
	return s.Applications.Follow(stream.Context(), ref.Application, stream.Send)
}

func (s applications) Logs(request *pb.LogRequest, stream grpc.ServerStreamingServer[pb.LogChunks]) error {
	return s.ReadLogs(stream.Context(), request, stream.Send)
}

func (s applications) History(request *pb.HistoryRequest, stream grpc.ServerStreamingServer[pb.HistoryChunk]) error {
	return s.ReadHistory(stream.Context(), request, stream.Send)
}

type masters struct {
	pb.UnsafeMastersServer
	api.Masters
	*logs.Service
	streams *streams
}

func (s masters) Negotiate(stream grpc.BidiStreamingServer[pb.MasterUpdate, pb.MasterEvents]) error {
	return serve(s.streams, stream, false, s.negotiate)
}

func (s masters) Renegotiate(stream grpc.BidiStreamingServer[pb.MasterUpdate, pb.MasterEvents]) error {
	return serve(s.streams, stream, true, s.negotiate)
}

func (s masters) negotiate(stream grpc.BidiStreamingServer[pb.MasterUpdate, pb.MasterEvents], first *pb.MasterUpdate) error {
	session, err := s.Register(stream.Context(), first.Register)
	if err != nil {
		return err
	}
	first.Register = nil // It may be large.
	session.Update(first, nil)
	go receive(stream.Recv, func(update *pb.MasterUpdate) { session.Update(update, nil) }, session.Close)
	pulsed := func(pulse *pb.Pulse) *pb.MasterEvents {
		pulse.ReturnAfterMs = 0 // App masters are few, and in a hurry.
		return &pb.MasterEvents{Pulse: pulse}
	}
	return forward(stream.Context(), s.streams, session.Outbox, pulsed, session.Take, stream.Send)
}

type nodes struct {
	pb.UnsafeNodesServer
	nodes   api.Nodes
	streams *streams
}

func (s nodes) Attach(stream grpc.BidiStreamingServer[pb.NodeReport, pb.NodeOrders]) error {
	return serve(s.streams, stream, false, s.attach)
}

func (s nodes) Reattach(stream grpc.BidiStreamingServer[pb.NodeReport, pb.NodeOrders]) error {
	return serve(s.streams, stream, true, s.attach)
}

func (s nodes) attach(stream grpc.BidiStreamingServer[pb.NodeReport, pb.NodeOrders], first *pb.NodeReport) error {
	link, err := s.nodes.Attach(stream.Context(), first)
	if err != nil {
		return err
	}
	go receive(stream.Recv, link.Report, link.Close)
	return forward(stream.Context(), s.streams, link.Outbox, func(pulse *pb.Pulse) *pb.NodeOrders { return &pb.NodeOrders{Pulse: pulse} }, link.Take, stream.Send)
}

type admin struct {
	pb.UnsafeAdminServer
	api.Admin
	api.Nodes
	*identity.Users
}

func (admin) Ping(context.Context, *pb.Empty) (*pb.Empty, error) { return &pb.Empty{}, nil }

func (s admin) ListNodes(_ *pb.Empty, stream grpc.ServerStreamingServer[pb.NodeList]) error {
	all, err := s.Summaries(stream.Context())
	for some := range slices.Chunk(all, api.MaxPage) {
		if err := stream.Send(&pb.NodeList{Nodes: some}); err != nil {
			return err
		}
	}
	return err
}

func (s admin) SaveSnapshot(_ *pb.Empty, stream grpc.ServerStreamingServer[pb.SnapshotChunk]) error {
	return s.Snapshot(stream.Context(), stream.Send)
}

type files struct {
	pb.UnsafeBlobsServer
	api.Files
	*logs.Service
}

func (s files) Put(stream grpc.ClientStreamingServer[pb.BlobChunk, pb.Empty]) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	name, err := s.Name(stream.Context(), first.ProxyUser, first.Hash)
	if err != nil {
		return err
	}
	err = s.Files.Blobs.Put(stream.Context(), name, func(file io.Writer) error {
		write := func(chunk *pb.BlobChunk) error {
			_, err := file.Write(chunk.Data)
			return err
		}
		if err := write(first); err != nil {
			return err
		}
		return rpc.Each(stream.Recv, write)
	})
	if err != nil {
		return err
	}
	return stream.SendAndClose(&pb.Empty{})
}

func (s files) Get(ref *pb.BlobRef, stream grpc.ServerStreamingServer[pb.BlobChunk]) error {
	file, err := s.OpenForNode(stream.Context(), ref)
	if err != nil {
		return err
	}
	return rpc.SendFile(file, stream)
}

func (s files) Locate(stream grpc.BidiStreamingServer[pb.BlobSearch, pb.BlobSource]) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	return s.Guide(stream.Context(), first.Blob, func(source *pb.BlobSource) (bool, error) {
		_ = stream.Send(source) // Recv has the reason.
		outcome, err := stream.Recv()
		return outcome.GetFetched(), err
	})
}

func (s files) PutLogs(stream grpc.ClientStreamingServer[pb.LogUpload, pb.Empty]) error {
	if err := s.HandIn(stream.Context(), stream.Recv); err != nil {
		return err
	}
	return stream.SendAndClose(&pb.Empty{})
}

type peers struct {
	blobs.PeerService
	*logs.Service
}

type queues struct {
	pb.UnsafeQueuesServer
	api.Queues
}

type monitoring struct {
	pb.UnsafeMonitoringServer
	api.Applications
	*identity.Users
	trusted bool
}

func (s monitoring) CreateTicket(ctx context.Context, _ *pb.Empty) (*pb.Ticket, error) {
	text, err := s.Browsers.NewTicket(ctx)
	return &pb.Ticket{Text: text, WebAddress: s.Self.WebAddress, Trusted: s.trusted}, err
}
