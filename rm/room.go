package rm

import (
	"context"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/store"
)

// The parts of etcd's quota, as divisors, that records may take. The leader has them all in memory too.
const (
	endedShare = 3
	// These two are for each user.
	liveShare   = 8
	stagedShare = 16
	// recordOverhead is about what etcd spends on a record beside its value.
	recordOverhead = 256
)

// references are the records that say what blobs are kept for: a running etcd's, or a stopped one's.
type references interface {
	References(context.Context) (map[string]bool, map[string]*pb.Submission, error)
	Owners(context.Context, []string) (map[string]string, error)
}

type blobCatalog struct {
	references
	// stopped says that no submission is on its way.
	stopped bool
	lost    func(application string) bool
}

func (c blobCatalog) Wanted(ctx context.Context) (blobs.Wanted, error) {
	wanted := blobs.Wanted{At: time.Now(), Lost: c.lost, Live: map[string]bool{}}
	if c.stopped {
		wanted.At = wanted.At.Add(time.Hour)
	}
	applications, submissions, err := c.References(ctx)
	wanted.Applications, wanted.InUse = applications, blobsInUse(submissions)
	for id := range submissions {
		wanted.Live[id] = true
	}
	return wanted, err
}

// openBlobs comes before anything is written, since the disk may be so full of blobs that some must go first.
func (m *manager) openBlobs() (err error) {
	m.heavyUsers.log = m.log
	if m.blobs, err = blobs.Open(m.config.blobDir(), m.otherManagers); err != nil {
		return err
	}
	m.blobs.Damaged = func(name blobs.Name) { m.log.Warn("a stored file is damaged", zap.String("file", string(name))) }
	roomToStart := store.RoomToStart(m.config.etcdDir())
	if store.MeasureDisk(m.config.Dir).Free >= roomToStart {
		return nil
	}
	store.DropPreallocated(m.config.etcdDir())
	short := roomToStart - store.MeasureDisk(m.config.Dir).Free
	if short <= 0 {
		return nil
	}
	// With no records to say what is needed, everything stays.
	if records, err := store.ReadStopped(m.config.Etcd, m.config.etcdDir()); err == nil {
		m.log.Warn("the disk is full; dropping programs and logs that no live application needs, so that etcd can start")
		m.blobs.Limits = blobs.Limits{Catalog: blobCatalog{references: records, stopped: true}, Manager: m.config.Name, Grace: m.blobGrace(), Warn: m.heavyUsers.warn}
		m.blobs.Free(short)
	}
	return nil
}

// limitBlobs is for a manager that is about to serve. A restore has no limits.
func (m *manager) limitBlobs() {
	m.self.EtcdQuota = m.store.OwnQuota()
	lost := func(application string) bool { return m.store.MayBeLost(application, m.config.KeepFor.Std()) }
	m.blobs.Limits = blobs.Limits{
		Catalog: blobCatalog{references: m.store, lost: lost}, Manager: m.config.Name, Grace: m.blobGrace(), Warn: m.heavyUsers.warn,
		Spare: int64(m.config.BlobSpace), UserSpace: int64(m.config.UserBlobSpace),
		Room: func() blobs.Room {
			disk := store.MeasureDisk(m.config.blobDir())
			reserve, least := m.store.Reserve(disk)
			return blobs.Room{Free: disk.Free, Reserve: reserve, Least: least}
		},
	}
}

// roomWarnings may wait for the disk, so it is not for the loop.
func (m *manager) roomWarnings() []string {
	warnings := firstFew(m.heavyUsers.warnings(), "more warnings of heavy users")
	if shortage := m.blobs.Shortage(); shortage != "" {
		warnings = append(warnings, shortage)
	}
	return warnings
}

// checkRecordRoom refuses to store more for a user whose live applications have their part of etcd.
func (l *leader) checkRecordRoom(user string, more int) error {
	load, limit := l.userLoad[user], min(maxUserSubmissions, conf.Size(l.store.Quota()/liveShare))
	if load == nil || more <= 0 || load.bytes+conf.Size(more+2*recordOverhead*load.applications) <= limit {
		return nil
	}
	l.heavyUsers.warn(user, "has as much in etcd as one user may, so their submissions and checkpoints are refused")
	return status.Errorf(codes.ResourceExhausted, "the settings, environments and checkpoints of %s's waiting and running applications are at the limit of %v; wait for some to end", user, limit)
}

// saveCheckpoint stores what an app master leaves for the next attempt, and charges its user.
func (l *leader) saveCheckpoint(a *application, data []byte, done func(error)) {
	if err := l.checkRecordRoom(a.record.Application.User, len(data)-len(a.checkpoint)); err != nil {
		done(err)
		return
	}
	// It is charged while on its way too, or many at once would all pass.
	load := l.userLoad[a.record.Application.User]
	load.bytes += conf.Size(len(data))
	l.try(func(err error) {
		if load.bytes -= conf.Size(len(data)); err == nil && !a.over() {
			load.bytes += conf.Size(len(data) - len(a.checkpoint))
			a.checkpoint = data
		}
		done(err)
	}, store.PutCheckpoint(a.id, data))
}
