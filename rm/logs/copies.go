package logs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/store"
)

// However many nodes print, and however much, the leader takes no more calls or text a second than this.
const (
	copyCallsASecond = 1000
	copyBytesASecond = 128 * conf.MiB
	leastCopyPause   = time.Second
	mostInACopyCall  = 8 * conf.MiB
	// A copy may grow to its share of rm.blobSpace, or of its user's quota if that is less, within these bounds.
	leastCopyRoom, mostCopyRoom = 64 * conf.KiB, 256 * conf.MiB
)

// logCopies are the copies that one node has begun on this leader, by application. mu is held while their files are written.
type logCopies struct {
	mu    sync.Mutex
	begun map[string]bool
}

func logAllowance(nodes int) *pb.LogAllowance {
	pauseMs := max(leastCopyPause.Milliseconds(), int64(nodes)*1000/copyCallsASecond)
	return &pb.LogAllowance{PauseMs: pauseMs, Bytes: min(int64(mostInACopyCall), int64(copyBytesASecond)*pauseMs/1000/int64(nodes))}
}

// nodeCopies has each node's logCopies, for one term.
type nodeCopies struct {
	mu     sync.Mutex
	term   *store.Term
	byNode map[string]*logCopies
}

func (all *nodeCopies) of(l *leader.Loop, node string) *logCopies {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.term != l.Term {
		all.term, all.byNode = l.Term, map[string]*logCopies{}
	}
	if all.byNode[node] == nil {
		all.byNode[node] = new(logCopies)
	}
	return all.byNode[node]
}

// hosting is for a call by a node about some applications.
func (s *Service) hosting(ctx context.Context, applications ...string) (node string, _ *logCopies, hosting cluster.Hosting, _ error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE)
	if err != nil {
		return "", nil, hosting, err
	}
	l, err := s.Role.Leading()
	if err != nil {
		return "", nil, hosting, err
	}
	hosting, err = leader.Ask(ctx, l, &cluster.GetHosting{Node: id, Applications: applications})
	return id.Node, s.copies.of(l, id.Node), hosting, err
}

// CopyLogs adds to the copies of a node's logs of live applications.
func (s *Service) CopyLogs(ctx context.Context, request *pb.LogCopies) (*pb.LogAllowance, error) {
	var applications []string
	for _, c := range request.Copies {
		applications = append(applications, c.Application)
	}
	node, copies, hosting, err := s.hosting(ctx, applications...)
	if err != nil {
		return nil, err
	} else if !hosting.Attached {
		return nil, status.Errorf(codes.Unavailable, "node %s is not attached to this leader", node)
	}
	for i, c := range request.Copies {
		if hosting.Of[i].Here && len(c.Bundle) > 0 {
			space := min(s.Space, conf.Size(s.Blobs.Quota(blobs.CopiedLogs(c.Application, node))))
			room := min(max(space/2/conf.Size(hosting.Nodes*hosting.Applications), leastCopyRoom), mostCopyRoom)
			err = errors.Join(err, copies.add(s.Blobs, node, c, min(int64(room), c.Cap)))
		}
	}
	return logAllowance(hosting.Nodes), err
}

// add extends a copy, and cuts it to half of its room when that is full. One that the disk has no room for
// keeps only its end, and fails nothing: the node has the whole, and the others in the call must go on.
func (c *logCopies) add(store *blobs.Store, node string, more *pb.LogCopy, room int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := blobs.CopiedLogs(more.Application, node)
	trim := func(limit int64) error {
		err := store.Rewrite(name, func(to io.Writer, from io.ReaderAt) error { return logbundle.Trim(to, limit, from) })
		if status.Code(err) == codes.ResourceExhausted {
			store.Abandon(name)
			return nil
		}
		return err
	}
	if c.begun == nil {
		c.begun = map[string]bool{}
	}
	// A crash or a full disk may have left half a piece at the end.
	if !c.begun[more.Application] {
		if err := trim(room); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	size, err := store.Append(name, blobs.AtEnd, more.Bundle)
	if status.Code(err) == codes.ResourceExhausted {
		err = store.Rewrite(name, func(to io.Writer, from io.ReaderAt) error {
			return logbundle.Trim(to, int64(leastCopyRoom)/2, from, bytes.NewReader(more.Bundle))
		})
		if c.begun[more.Application] = err == nil; status.Code(err) == codes.ResourceExhausted {
			return nil
		}
		return err
	}
	if c.begun[more.Application] = err == nil; err == nil && size > room {
		return trim(room / 2)
	}
	return err
}

// drop removes a copy, once the node has handed in the whole.
func (c *logCopies) drop(store *blobs.Store, application, node string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.begun, application)
	store.Abandon(blobs.CopiedLogs(application, node))
}

// spreading keeps the loss of a thousand nodes from opening all their files at once.
var spreading = make(chan struct{}, 4)

// spreadCopies gives the other managers what this one has of a lost node's logs, which may be all that there will ever be.
func (s *Service) spreadCopies(l *leader.Loop, node string) {
	spreading <- struct{}{}
	defer func() { <-spreading }()
	ctx := l.Term.Context()
	if ctx.Err() != nil {
		return
	}
	copies := s.copies.of(l, node)
	copies.mu.Lock()
	begun := maps.Clone(copies.begun)
	copies.mu.Unlock()
	for id := range begun {
		if err := s.Blobs.Publish(ctx, blobs.CopiedLogs(id, node)); err != nil && ctx.Err() == nil {
			s.Log.Warn("a lost node's logs couldn't be copied to the other managers", zap.String("node", node), zap.String("application", id), zap.Error(err))
		}
	}
}
