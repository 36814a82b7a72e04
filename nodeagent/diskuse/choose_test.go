package diskuse_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/nodeagent/diskuse"
)

var total, limit = diskuse.Amount{Bytes: 100, Inodes: 100}, diskuse.Amount{Bytes: 90, Inodes: 90}

// holder names an application by its user's letter and a number.
func holder(name string, bytes, asked int64) diskuse.Holder {
	return diskuse.Holder{Application: name, User: name[:1], Held: diskuse.Amount{Bytes: bytes}, Asked: asked}
}

func shares(others int64, holders ...diskuse.Holder) diskuse.Shares {
	return diskuse.Shares{Holders: holders, Others: diskuse.Amount{Bytes: others}}
}

func TestWhoPays(t *testing.T) {
	manyFiles := diskuse.Holder{Application: "b1", User: "b", Held: diskuse.Amount{Bytes: 1, Inodes: 95}}
	for name, c := range map[string]struct {
		now, calm diskuse.Shares
		want      string
	}{
		"the heaviest user's heaviest": {now: shares(0, holder("a1", 40, 0), holder("b1", 30, 0), holder("b2", 25, 0)), want: "[b1] true"},
		"as many as it takes":          {now: shares(80, holder("a1", 7, 0), holder("a2", 7, 0), holder("a3", 6, 0)), calm: shares(80), want: "[a2 a1] true"},
		"not for what was asked for":   {now: shares(0, holder("a1", 60, 60), holder("b1", 35, 0)), want: "[b1] true"},
		"inodes count":                 {now: shares(0, holder("a1", 50, 0), manyFiles), want: "[b1] true"},
		"the cache will do":            {now: shares(10, holder("a1", 70, 0)), want: "[] true"},
		"others alone are over":        {now: shares(91, holder("a1", 9, 0)), calm: shares(91), want: "[] false"},
		"the last straw":               {now: shares(89, holder("a1", 2, 0)), calm: shares(89), want: "[] false"},
		"others grew":                  {now: shares(70, holder("a1", 25, 0)), calm: shares(5, holder("a1", 24, 0)), want: "[] false"},
		"the job grew":                 {now: shares(70, holder("a1", 25, 0)), calm: shares(70, holder("a1", 19, 0)), want: "[a1] true"},
	} {
		victims, relieved := diskuse.Choose(total, limit, c.now, c.calm)
		var names []string
		for _, victim := range victims {
			names = append(names, victim.Application)
		}
		if got := fmt.Sprint(names, relieved); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestNoMoreAreStoppedThanRelieveTheDisk(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		now := shares(random.Int64N(100))
		for left := 100 - now.Others.Bytes; left > 0 && random.IntN(8) > 0; {
			bytes := 1 + random.Int64N(left)
			now.Holders = append(now.Holders, holder(fmt.Sprintf("%c%d", 'a'+random.IntN(3), left), bytes, random.Int64N(2)*random.Int64N(40)))
			left -= bytes
		}
		victims, relieved := diskuse.Choose(total, limit, now, shares(random.Int64N(90)))
		used := now.Others.Bytes + now.Jobs().Bytes
		for _, victim := range victims {
			if used <= limit.Bytes || now.Others.Bytes > limit.Bytes || victim.Held.Bytes <= victim.Asked || !slices.Contains(now.Holders, victim) {
				t.Fatalf("%v is stopped for nothing in %v", victim, now)
			}
			used -= victim.Held.Bytes
		}
		if relieved != (used <= limit.Bytes) {
			t.Fatalf("relieved is %v with %d left of %v", relieved, used, now)
		}
	}
}
