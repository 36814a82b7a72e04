package rm

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
)

const notFinalized = "the upgrade is not finalised: you can still go back, and what CHANGELOG.md marks as needing it is off; " +
	"once every machine runs this release, `bobbin admin upgrade finalize`"

// finalized reports whether the cluster may store what the release before refuses, and depend on what that would
// drop. Any goroutine may ask. Once true, it stays so.
func (l *leader) finalized() bool { return l.term.Format() >= version.Format }

func (s adminService) FinalizeUpgrade(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	user, err := s.m.administrator(ctx)
	if err != nil {
		return nil, err
	}
	shuffleBehind, err := s.oldShuffleServices(ctx)
	if err != nil {
		return nil, err
	}
	return await(ctx, s.m, func(l *leader, answer func(*pb.Empty, error)) {
		if l.finalized() {
			answer(&pb.Empty{}, nil)
		} else if behind := append(l.notUpgraded(), shuffleBehind...); len(behind) > 0 {
			answer(nil, status.Errorf(codes.FailedPrecondition, "the upgrade can't be finalised yet: %s", strings.Join(firstFew(behind, "more"), "; ")))
		} else {
			l.audit(user, "finalize upgrade")
			l.startTokenClocks()
			l.term.Finalize(func(err error) { answer(&pb.Empty{}, refusedWrite(err)) })
		}
	})
}

// notUpgraded describes the machines that may run an earlier release. Lost nodes don't count: checkFormat meets them if they return.
func (l *leader) notUpgraded() (behind []string) {
	for _, manager := range l.store.Directory().Managers {
		if !manager.Alive {
			behind = append(behind, "manager "+manager.Name+" is down")
		} else if manager.Format < version.Format {
			behind = append(behind, "manager "+manager.Name+" runs an earlier release")
		}
	}
	for _, n := range l.nodes {
		switch {
		case n.removed() || n.lost():
		case n.link == nil:
			behind = append(behind, "node "+n.name+" has yet to report")
		case n.format < version.Format:
			behind = append(behind, "node "+n.name+" runs an earlier release")
		case n.status.GetOldKeeper():
			behind = append(behind, "the keeper of "+n.name+" runs an earlier release (`systemctl reload bobbin-keeper`)")
		}
	}
	return behind
}

// checkFormat refuses an agent that lacks what the cluster has come to depend on.
func (l *leader) checkFormat(hello *pb.Hello) error {
	if max(hello.Format, 1) < l.term.Format() {
		return status.Errorf(codes.FailedPrecondition, "node %s runs an earlier release than the cluster, whose upgrade is finalised; install the managers' release there", hello.Endpoint.Node)
	}
	return nil
}
