package nodeagent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/localize"
	pb "github.com/bobbin/bobbin/proto"
)

// fetcher is the agent as the cache sees it.
type fetcher struct{ *Agent }

func (f fetcher) MakeUserDir(ctx context.Context, place keeper.Place, user string) error {
	return f.keeper.call(ctx, &keeper.Call{Place: place, MakeFor: user, AgentWrites: true})
}

func (f fetcher) Discard(place keeper.Place) { f.remove(place) }

// ReadBlob rides out a failover: it reads the blob again and skips what it has written.
func (f fetcher) ReadBlob(ctx context.Context, application, hash string, to io.Writer) error {
	written := 0
	err := f.managers.Do(ctx, rpc.Forever, func(connection *grpc.ClientConn) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := pb.NewBlobsClient(connection).Get(ctx, &pb.BlobRef{Application: application, Hash: hash})
		for skip := written; err == nil; {
			var chunk *pb.BlobChunk
			if chunk, err = stream.Recv(); err == nil {
				old := min(skip, len(chunk.GetData()))
				_, err = to.Write(chunk.GetData()[old:])
				skip, written = skip-old, written+len(chunk.GetData())-old
			}
		}
		return err
	})
	switch code := status.Code(err); {
	case errors.Is(err, syscall.ENOSPC):
		// While the part that was fetched is still there to be counted.
		for _, d := range f.disks {
			if isFull(d.dir) {
				f.survey(d)
			}
		}
		return err
	case errors.Is(err, io.EOF):
		return nil
	case code == codes.NotFound || code == codes.PermissionDenied || code == codes.InvalidArgument || code == codes.DataLoss:
		return keeper.BadLaunchf("can't fetch one of its files: %s", status.Convert(err).Message())
	default:
		return err
	}
}

func (f fetcher) RunJob(ctx context.Context, request localize.Request, job localize.Job) error {
	text, err := json.Marshal(job)
	if err != nil {
		return err
	}
	id := "localize-" + rand.Text()
	logs := logPlace(request.Disk, request.Application)
	exit, err := f.keeper.runJob(ctx, &keeper.Launch{
		ID: id, User: request.User, Args: []string{f.binary, "localize"}, Env: mergeEnv(f.baseEnv),
		Limits:  f.limits(resource.Amount{Cores: 1, MemoryMiB: 1024}),
		Scratch: appPlace(request.Disk, request.Application+"/"+id), Files: map[string][]byte{localize.JobFile: text},
		Output: logs, OutputCap: int64(conf.MiB),
	})
	if err != nil || exit.Cause == keeper.Exited && exit.Code == 0 {
		return err
	}
	message := cmp.Or(strings.TrimSpace(string(stderrTail(logs, id))), exit.Message, fmt.Sprintf("%s, with status %d", exit.Cause, exit.Code))
	_ = eachStream(logs, id, (*os.Root).Remove) // they go with the application's anyway
	if exit.Code == localize.ExitBadJob || exit.Cause == keeper.OverMemory || exit.Cause == keeper.BadLaunch {
		return keeper.BadLaunchf("%s", message)
	}
	return errors.New(message)
}
