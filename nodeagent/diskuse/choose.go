package diskuse

import (
	"cmp"
	"slices"
)

// Holder is one application on one disk.
type Holder struct {
	Application, User string
	Held              Amount
	// Asked is the part of the disk that was scheduled for it. Only what it holds beyond that counts against it.
	Asked int64
}

// Shares splits a disk's use by whose it is. What is about to be freed, as idle cache entries are, is in neither.
type Shares struct {
	Holders []Holder
	// Others is what bobbin can't free: the system's and other programs' files.
	Others Amount
}

// Jobs is what all the holders have.
func (s Shares) Jobs() (sum Amount) {
	for _, h := range s.Holders {
		sum = sum.Plus(h.Held)
	}
	return sum
}

// Choose returns the applications to stop so that a disk comes under its limit, each the heaviest of the user who
// then holds most, and whether the disk is then under it. calm is how it was shared before it ran short.
//
// Other programs' files blame no job. So nobody is chosen if those alone pass the limit; nor once jobs hold less than
// a tenth of the disk; nor if other programs hold more than jobs do, and it was their files that grew.
func Choose(total, limit Amount, now, calm Shares) (victims []Holder, relieved bool) {
	relieved, staying := true, slices.Clone(now.Holders)
	grown, othersGrown := now.Jobs().Less(calm.Jobs()), now.Others.Less(calm.Others)
	for _, dimension := range []struct {
		of     func(Amount) int64
		excess func(Holder) int64
	}{
		{func(a Amount) int64 { return a.Bytes }, func(h Holder) int64 { return max(0, h.Held.Bytes-h.Asked) }},
		{func(a Amount) int64 { return a.Inodes }, func(h Holder) int64 { return h.Held.Inodes }},
	} {
		of := dimension.of
		room, tenth := of(limit)-of(now.Others), of(total)/10
		jobsDoing := of(now.Jobs()) > of(now.Others) || of(grown) >= min(of(othersGrown), tenth)
		for of(total) > 0 {
			held, excess := of(Shares{Holders: staying}.Jobs()), int64(0)
			for _, h := range staying {
				excess += dimension.excess(h)
			}
			if held <= room {
				break
			}
			if !jobsDoing || held < tenth || held-excess > room {
				relieved = false
				break
			}
			i := heaviest(staying, dimension.excess)
			victims = append(victims, staying[i])
			staying = slices.Delete(staying, i, i+1)
		}
	}
	return victims, relieved
}

func heaviest(holders []Holder, weigh func(Holder) int64) int {
	users := map[string]int64{}
	for _, h := range holders {
		users[h.User] += weigh(h)
	}
	return slices.Index(holders, slices.MaxFunc(holders, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(users[a.User], users[b.User]), cmp.Compare(weigh(a), weigh(b)), cmp.Compare(a.Application, b.Application))
	}))
}
