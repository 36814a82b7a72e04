package logs

import (
	"context"
	"io"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/logbundle"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/leader"
)

const saveTimeout = 5 * time.Minute

func (s *Service) save(l *leader.Loop, save cluster.SaveLogs) {
	defer l.Post(cluster.LogsSaved{Node: save.Node})
	ctx, cancel := context.WithTimeout(l.Term.Context(), saveTimeout)
	defer cancel()
	for _, id := range save.Applications {
		if s.Blobs.Touch(blobs.Logs(id, save.Node)) {
			continue
		}
		err := s.Blobs.WriteLogs(ctx, blobs.SavedLogs(id, save.Node), blobs.Bounded(func(file io.Writer) error {
			r := reader{Service: s, request: &pb.LogRequest{Application: id}}
			return r.readAgent(ctx, save.Node, cluster.LogSource{Address: save.Address}, func(batch *pb.LogChunks) error {
				bundle, err := logbundle.Append(nil, batch.Chunks...)
				if err == nil {
					_, err = file.Write(bundle)
				}
				return err
			})
		}))
		if err != nil && status.Code(err) != codes.NotFound {
			s.Log.Warn("a draining node's logs couldn't be saved", zap.String("node", save.Node), zap.String("application", id), zap.Error(err))
		}
		if status.Code(err) == codes.Unavailable {
			return
		}
	}
}
