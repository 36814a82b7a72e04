package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/pause"
)

const (
	worthFreeing = int64(256 * conf.MiB)
	// A member stops serving while it is defragmented. Where there is no hurry, each waits about this many rounds, at
	// random, so that they don't all stop at once.
	defragmentOdds = 30
)

// space is how full etcd was last seen to be. Its sizes are the largest member's.
type space struct {
	size, used, quota atomic.Int64
	trouble           atomic.Pointer[string]
	// compacted is the last revision that upkeep compacted to.
	compacted int64
}

// database is one member's file.
type database struct {
	clientv3.Maintenance
	*clientv3.StatusResponse
}

// Size returns how large etcd's database is, or 0 if etcd has yet to say.
func (s *Store) Size() int64 {
	if s.embedded != nil {
		return s.embedded.etcd.Server.Backend().Size()
	}
	return s.space.size.Load()
}

// nearlyFull keeps the last quarter of the quota for elections and for ending applications, which is what frees room.
func (s *Store) nearlyFull() bool {
	used := s.space.used.Load()
	if s.embedded != nil {
		used = s.embedded.etcd.Server.Backend().SizeInUse()
	}
	return used > s.Quota()/4*3
}

// maintains reports whether etcd is bobbin's to compact and defragment.
func (s *Store) maintains() bool { return s.embedded != nil || s.config.Maintain }

// Trouble says why etcd isn't being kept small, if it needs to be and isn't.
func (s *Store) Trouble() string {
	if size := s.Size(); !s.maintains() && size > s.Quota()/2 {
		return fmt.Sprintf("etcd's database has grown to %v of its quota of %v, and submissions are refused once three quarters are in use; "+
			"compact and defragment it (etcd's --auto-compaction-retention, `etcdctl defrag`), or if it is bobbin's alone set etcd.maintain", conf.Size(size), conf.Size(s.Quota()))
	}
	return *cmp.Or(s.space.trouble.Load(), new(""))
}

func (s *Store) noteTrouble(ctx context.Context, err error) {
	var trouble string
	switch {
	case ctx.Err() != nil:
		return
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		trouble = "etcd lets only its root role compact and defragment it; give that to bobbin's user, or turn etcd.maintain off"
	case err != nil:
		trouble = "etcd's database couldn't be shrunk: " + err.Error()
	}
	if before := s.space.trouble.Swap(&trouble); trouble != "" && (before == nil || *before != trouble) {
		s.log.Warn(trouble)
	}
}

// upkeep keeps etcd's database small, and promotes learners. It returns when ctx is done or the embedded member stops.
func (s *Store) upkeep(ctx context.Context) error {
	members := map[string]clientv3.Maintenance{}
	for pause.For(ctx, time.Second) {
		if s.embedded != nil {
			select {
			case <-s.embedded.etcd.Server.StopNotify():
				return errors.New("the embedded etcd has stopped, as it does when this manager is removed from the cluster")
			default:
			}
			s.embedded.promoteLearners(ctx)
			members[""] = ownMaintenance{s.client, s.embedded}
		}
		// The client's own Status would connect and sign in anew each time.
		for _, endpoint := range s.config.Endpoints {
			if members[endpoint] != nil {
				continue
			}
			if conn, err := s.client.Dial(endpoint); err == nil {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
				members[endpoint] = clientv3.NewMaintenanceFromMaintenanceClient(clientv3.RetryMaintenanceClient(s.client, conn), s.client)
			}
		}
		s.tend(ctx, members)
	}
	return context.Cause(ctx)
}

// measure returns the members that answer.
func (s *Store) measure(ctx context.Context, members map[string]clientv3.Maintenance) (databases []database) {
	var size, used int64
	for _, member := range members {
		try, cancel := context.WithTimeout(ctx, time.Second)
		if status, err := member.Status(try, ""); err == nil {
			databases, size, used = append(databases, database{member, status}), max(size, status.DbSize), max(used, status.DbSizeInUse)
			s.space.quota.Store(max(status.DbSizeQuota, 0))
		}
		cancel()
	}
	s.space.size.Store(size)
	s.space.used.Store(used)
	return databases
}

func (s *Store) tend(ctx context.Context, members map[string]clientv3.Maintenance) {
	databases := s.measure(ctx, members)
	// An external etcd is left to the leader. One that is full grants no lease, so there may be none.
	if leader := s.Leader(); len(databases) == 0 || !s.maintains() || s.embedded == nil && leader != nil && leader.Name != s.member.Name {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	alarmed := slices.ContainsFunc(databases[0].Errors, func(text string) bool { return strings.Contains(text, "NOSPACE") })
	if alarmed || s.space.size.Load() > s.Quota()/4*3 {
		s.noteTrouble(ctx, s.makeRoom(ctx, members, databases[0].Header.Revision, alarmed))
		return
	}
	for _, d := range databases {
		if d.DbSize-d.DbSizeInUse > max(d.DbSizeInUse, min(worthFreeing, s.Quota()/4)) && rand.N(defragmentOdds) == 0 {
			_, err := d.Defragment(ctx, "")
			s.noteTrouble(ctx, err)
		}
	}
}

// makeRoom does what etcd's manual has an operator do about a full database: compact, defragment, disarm.
func (s *Store) makeRoom(ctx context.Context, members map[string]clientv3.Maintenance, revision int64, alarmed bool) error {
	if revision != s.space.compacted {
		// A member counts freed pages as in use until its commit after, which a repeat brings about. Requests go to each in turn.
		for range 2 * len(members) {
			if err := s.compact(ctx, revision, clientv3.WithCompactPhysical()); err != nil {
				return err
			}
		}
		s.space.compacted = revision
	}
	for _, d := range s.measure(ctx, members) {
		if d.DbSize-d.DbSizeInUse > s.Quota()/20 {
			if _, err := d.Defragment(ctx, ""); err != nil {
				return err
			}
		}
	}
	if s.measure(ctx, members); !alarmed || s.space.size.Load() > s.Quota()/10*9 {
		return nil
	}
	// Every member's alarm goes, or that of one that is down would stop all writes. One that is still full raises its own again.
	list, err := s.client.AlarmList(ctx)
	for i := 0; err == nil && i < len(list.Alarms); i++ {
		if alarm := list.Alarms[i]; alarm.Alarm == etcdserverpb.AlarmType_NOSPACE {
			_, err = s.client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm))
		}
	}
	return err
}

func (s *Store) compact(ctx context.Context, revision int64, options ...clientv3.CompactOption) error {
	if _, err := s.client.Compact(ctx, revision, options...); !errors.Is(err, rpctypes.ErrCompacted) {
		return err
	}
	return nil
}
