package rm

import (
	"context"
	"time"

	"go.uber.org/zap"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/store"
)

// references are the records that say what blobs are kept for: a running etcd's, or a stopped one's.
type references interface {
	References(context.Context) (map[string]bool, map[string]*pb.Submission, error)
	Owners(context.Context, []string) (map[string]string, error)
}

// stoppedRecords are the references of an etcd that isn't running.
type stoppedRecords struct{ *records.State }

func (s stoppedRecords) References(context.Context) (map[string]bool, map[string]*pb.Submission, error) {
	known, submissions := s.State.References()
	return known, submissions, nil
}

func (s stoppedRecords) Owners(context.Context, []string) (map[string]string, error) {
	return s.State.Owners(), nil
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
	wanted.Applications, wanted.InUse = applications, blobs.InUse(submissions)
	for id := range submissions {
		wanted.Live[id] = true
	}
	return wanted, err
}

// openBlobs comes before anything is written, since the disk may be so full of blobs that some must go first.
func (m *manager) openBlobs() (err error) {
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
	if state, err := store.ReadStopped(m.config.Etcd, m.config.etcdDir()); err == nil {
		m.log.Warn("the disk is full; dropping programs and logs that no live application needs, so that etcd can start")
		m.blobs.Limits = blobs.Limits{Catalog: blobCatalog{references: stoppedRecords{state}, stopped: true}, Manager: m.config.Name, Grace: m.blobGrace(), Warn: m.heavyUsers.Warn}
		m.blobs.Free(short)
	}
	return nil
}

// limitBlobs is for a manager that is about to serve. A restore has no limits.
func (m *manager) limitBlobs() {
	m.self.EtcdQuota = m.store.OwnQuota()
	lost := func(application string) bool { return m.store.MayBeLost(application, m.config.KeepFor.Std()) }
	m.blobs.Limits = blobs.Limits{
		Catalog: blobCatalog{references: m.store, lost: lost}, Manager: m.config.Name, Grace: m.blobGrace(), Warn: m.heavyUsers.Warn,
		Spare: int64(m.config.BlobSpace), UserSpace: int64(m.config.UserBlobSpace),
		Room: func() blobs.Room {
			disk := store.MeasureDisk(m.config.blobDir())
			reserve, least := m.store.Reserve(disk)
			return blobs.Room{Free: disk.Free, Reserve: reserve, Least: least}
		},
	}
}

// otherManagers are those to copy blobs to and from. With an external etcd any one manager can lead,
// so those that are down don't count towards a majority.
func (m *manager) otherManagers() []pb.PeersClient {
	var others []pb.PeersClient
	for _, other := range m.store.Directory().Managers {
		if other.Name == m.self.Name || !other.Alive && len(m.config.Etcd.Endpoints) > 0 {
			continue
		}
		if connection, err := m.peers.Connect(other.Address); err == nil {
			others = append(others, pb.NewPeersClient(connection))
		}
	}
	return others
}

// blobGrace follows a short rm.keepFor, so that logs go soon after their applications.
func (m *manager) blobGrace() time.Duration {
	return min(max(m.config.KeepFor.Std(), time.Minute), time.Hour)
}

func (m *manager) tendBlobs(ctx context.Context) error {
	wanted, err := m.blobs.Limits.Catalog.Wanted(ctx)
	if err != nil {
		return err
	}
	if err := m.blobs.Sweep(ctx, wanted); err != nil {
		return err
	}
	leader := m.store.Directory().Leader
	if leader == nil || leader.Address == m.self.Address {
		return nil
	}
	connection, err := m.peers.Connect(leader.Address)
	if err != nil {
		return err
	}
	return m.blobs.CatchUp(ctx, pb.NewPeersClient(connection), wanted)
}
