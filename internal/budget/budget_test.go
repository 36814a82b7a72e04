package budget

import (
	"fmt"
	"strings"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"pgregory.net/rapid"
)

func TestOnlyTheHeaviestUserPays(t *testing.T) {
	const limit = 1000
	rapid.Check(t, func(t *rapid.T) {
		pool, accounts := New("d", limit, "", zap.NewNop()), make([]*Account, 8)
		holdings := func() (users map[string]int64, total int64) {
			users = map[string]int64{}
			for _, a := range accounts {
				if a != nil {
					users[a.name], total = users[a.name]+a.held, total+a.held
				}
			}
			return users, total
		}
		for range 60 {
			i := rapid.IntRange(0, len(accounts)-1).Draw(t, "account")
			if accounts[i] == nil || accounts[i].closed {
				accounts[i] = pool.Open("host", func() {})
				accounts[i].ChargeTo(fmt.Sprint("user", i%3))
			}
			a, bytes := accounts[i], rapid.Int64Range(-300, 400).Draw(t, "bytes")
			if bytes <= 0 {
				a.Give(min(-bytes, a.held))
				continue
			}
			before, totalBefore := holdings()
			err := a.Take(bytes)
			after, total := holdings()
			asked := before[a.name] + bytes
			if total > limit || total != pool.held || a.closed || err != nil && totalBefore+bytes <= limit {
				t.Fatalf("%v became %v, and the pool counts %d: %v", before, after, pool.held, err)
			}
			for name, held := range after {
				if name != a.name && (held < before[name] && before[name] <= asked || err != nil && held > asked) {
					t.Fatalf("%s asked for %d, and %v became %v: %v", a.name, bytes, before, after, err)
				}
			}
			if err != nil && (status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), a.name) ||
				!strings.Contains(fmt.Sprint(pool.Warnings()), a.name)) {
				t.Fatalf("%s got %v, and the operator %v", a.name, err, pool.Warnings())
			}
		}
		for _, a := range accounts {
			a.Close()
		}
		if pool.held != 0 || len(pool.users) != 0 {
			t.Fatalf("%d bytes are left, of %v", pool.held, pool.users)
		}
	})
}

func TestDataLeavesRoomForCalls(t *testing.T) {
	a := New("d", 1000, "", zap.NewNop()).Open("host", func() {})
	if a.TakeBulk(750) != nil || a.TakeBulk(1) == nil || a.Take(250) != nil || a.Take(1) == nil {
		t.Fatal("data should have three quarters, and calls the rest")
	}
}
