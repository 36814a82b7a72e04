package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bobbin/bobbin/internal/pause"
)

const (
	leaseSeconds = 4
	leaseTime    = leaseSeconds * time.Second
	renewEvery   = 500 * time.Millisecond
)

// ErrDeposed is why a term ends, unless its manager is stopping.
var ErrDeposed = errors.New("this manager no longer leads")

// session is a lease, renewed for as long as etcd answers.
type session struct {
	lease clientv3.LeaseID
	ctx   context.Context
	end   context.CancelCauseFunc
	// goodUntil counts from when the last renewal was sent, so etcd can't have let the lease go before it.
	goodUntil atomic.Pointer[time.Time]
}

func (s *Store) openSession(ctx context.Context) (*session, error) {
	se := new(session)
	err := s.persist(ctx, "get a lease", func(ctx context.Context) error {
		until := time.Now().Add(leaseTime)
		granted, err := s.client.Grant(ctx, leaseSeconds)
		if err == nil {
			se.lease = granted.ID
			se.goodUntil.Store(&until)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	se.ctx, se.end = context.WithCancelCause(ctx)
	go s.renew(se)
	return se, nil
}

func (se *session) good() bool { return se.ctx.Err() == nil && time.Now().Before(*se.goodUntil.Load()) }

func (s *Store) renew(se *session) {
	defer se.end(ErrDeposed)
	for began := time.Now(); pause.For(se.ctx, renewEvery-time.Since(began)) && se.good(); {
		began = time.Now()
		until := began.Add(leaseTime)
		try, cancel := context.WithTimeout(se.ctx, 3*renewEvery)
		_, err := s.client.KeepAliveOnce(try, se.lease)
		cancel()
		if err == nil {
			se.goodUntil.Store(&until)
		} else if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return
		}
	}
}

func (s *Store) revoke(ctx context.Context, lease clientv3.LeaseID) {
	_ = s.persist(ctx, "revoke a lease", func(ctx context.Context) error {
		if _, err := s.client.Revoke(ctx, lease); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
		return nil
	})
}

func (s *Store) closeSession(se *session) {
	se.end(ErrDeposed)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	s.revoke(ctx, se.lease)
}
