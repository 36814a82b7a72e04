package cluster

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
)

func TestRationedMessagesKeepTheirOrderAndNoLeaseOvertakesItsGrant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const spacing = messageBurst / 2
		var (
			nodes    [5]Stream[pb.NodeOrders]
			sessions [3]Stream[pb.MasterEvents]
			queue    = sendQueue{spacing: spacing}
			grants   int64
			messages int
		)
		pushed, told, got := map[int64]bool{}, map[*Stream[pb.MasterEvents]][]int64{}, map[*Stream[pb.MasterEvents]][]int64{}
		release := func(inBurst bool) time.Duration {
			var out Effects
			next := queue.release(inBurst, &out)
			if messages += len(out.Orders) + len(out.Events); time.Duration(messages-1)*spacing > queue.now {
				t.Fatalf("%d messages have left in %v", messages, queue.now)
			}
			for _, d := range out.Orders {
				for _, grant := range d.Message.Grants {
					pushed[grant.Ask] = true
				}
			}
			for _, d := range out.Events {
				for _, lease := range d.Message.Leases {
					if got[d.To] = append(got[d.To], lease.Grant.Ask); !pushed[lease.Grant.Ask] {
						t.Fatalf("lease %d has overtaken its grant", lease.Grant.Ask)
					}
				}
			}
			return next
		}
		t.Repeat(map[string]func(*rapid.T){
			"grant": func(t *rapid.T) {
				grants++
				session, grant := &sessions[rapid.IntRange(0, len(sessions)-1).Draw(t, "session")], &pb.Grant{Ask: grants}
				orders, events := nodes[rapid.IntRange(0, len(nodes)-1).Draw(t, "node")].message(&queue), session.message(&queue)
				orders.Grants, events.Leases, session.follows = append(orders.Grants, grant), append(events.Leases, &pb.Lease{Grant: grant}), true
				told[session] = append(told[session], grants)
			},
			"step": func(t *rapid.T) {
				queue.now += time.Duration(rapid.Int64Range(0, int64(2*spacing)).Draw(t, "time"))
				release(rapid.Bool().Draw(t, "in a burst"))
			},
		})
		for next := release(false); next != scheduler.Never; next = release(false) {
			queue.now = next
		}
		for session, want := range told {
			if !slices.Equal(got[session], want) {
				t.Fatalf("an app master got %v; want %v", got[session], want)
			}
		}
	})
}
