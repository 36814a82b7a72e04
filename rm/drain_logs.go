package rm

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
)

const saveLogsTimeout = 5 * time.Minute

// saveLogs takes all of a draining node's logs of live applications once its last container has ended. The node would
// hand them in only at their ends, by when it may have been switched off, and the leader's copies are bounded.
func (l *leader) saveLogs(n *node) {
	if !n.draining || len(n.containers) > 0 {
		n.logsSaved = false
		return
	}
	if n.logsSaved || n.savingLogs || n.link == nil || len(n.applications) == 0 {
		return
	}
	var applications []string
	for a := range n.applications {
		applications = append(applications, a.id)
	}
	source := logSource{address: n.record.Endpoint.AgentAddress, keys: l.nodeKeys(n)}
	n.logsSaved, n.savingLogs = true, true
	go func() {
		ctx, cancel := context.WithTimeout(l.term.Context(), saveLogsTimeout)
		defer cancel()
		for _, id := range applications {
			err := l.blobs.WriteLogs(ctx, blobs.SavedLogs(id, n.name), bounded(func(file io.Writer) error {
				reader := logReader{m: l.manager, request: &pb.LogRequest{Application: id}}
				return reader.readAgent(ctx, n.name, source, func(batch *pb.LogChunks) error {
					bundle, err := logbundle.Append(nil, batch.Chunks...)
					if err == nil {
						_, err = file.Write(bundle)
					}
					return err
				})
			}))
			if err != nil && status.Code(err) != codes.NotFound {
				l.log.Warn("a draining node's logs couldn't be saved", zap.String("node", n.name), zap.String("application", id), zap.Error(err))
			}
		}
		l.do(func() {
			n.savingLogs = false
			l.reviewDrain(n)
		})
	}()
}
