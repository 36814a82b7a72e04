package identity

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/store"
)

const idle = 90 * day

func TestATokenLapsesAfterItsIdleTimeAndSeldomCostsAWrite(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const step = idle / tokenUseSteps
	for range 200 {
		now := time.Unix(2e9, 0)
		began, lastUse, writes := now, now, 0
		uses, id := tokenUses{idle: idle, last: map[store.TokenID]time.Time{undatedTokens: now}}, &pb.Identity{User: "ada"}
		if random.IntN(2) == 0 {
			id.IssuedMs = now.Truncate(step).UnixMilli()
		}
		for good := true; good; lastUse = now {
			now = now.Add(time.Duration(random.Int64N(int64([]time.Duration{time.Hour, step, idle * 5 / 4}[random.IntN(3)]))))
			var changes []records.Change
			changes, good = uses.use(id, now)
			if unused := now.Sub(lastUse); good && unused > idle+step || !good && unused <= idle {
				t.Fatalf("after %v of disuse, good is %t", unused, good)
			}
			if writes += min(len(changes), 1); writes > 1+int(now.Sub(began)/step) {
				t.Fatalf("%d writes in %v", writes, now.Sub(began))
			}
		}
		if _, good := uses.use(id, now); good {
			t.Fatal("a refused use revived the token")
		}
	}
}

func TestOneUsersTokensCrowdOutOnlyTheirOwn(t *testing.T) {
	now := time.Unix(2e9, 0)
	uses, issued := tokenUses{idle: idle, last: map[store.TokenID]time.Time{}}, now.Add(-10*day).UnixMilli()
	ada := &pb.Identity{User: "ada", IssuedMs: issued}
	uses.use(ada, now)
	for i := range maxTokenUses + 10 {
		uses.use(&pb.Identity{User: "bob", IssuedMs: issued, From: []string{fmt.Sprint(i)}}, now.Add(time.Duration(i+1)))
	}
	if len(uses.last) != maxTokenUses+1 {
		t.Errorf("there are %d records", len(uses.last))
	}
	if _, good := uses.use(ada, now.Add(idle)); !good {
		t.Error("ada's token lost its record")
	}
	if uses.use(ada, now.Add(idle*3/2)); len(uses.last) != 1 {
		t.Errorf("%d records are left, after all but one have lapsed", len(uses.last))
	}
}
