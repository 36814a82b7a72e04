// Package diskuse measures what a work disk holds, and decides who pays when it runs short.
//
// Stat is cheap and says whether there is trouble. Measure walks the disk and needs the keeper's access.
// Choose is pure.
package diskuse

import (
	"cmp"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Amount is a quantity of the two things that a disk runs out of.
type Amount struct{ Bytes, Inodes int64 }

// Plus returns a + b.
func (a Amount) Plus(b Amount) Amount { return Amount{a.Bytes + b.Bytes, a.Inodes + b.Inodes} }

// Less returns a - b, but nothing below zero.
func (a Amount) Less(b Amount) Amount {
	return Amount{max(0, a.Bytes-b.Bytes), max(0, a.Inodes-b.Inodes)}
}

// Space is a file system as users meet it: without root's reserve. One with no bound on inodes has 0 in all.
type Space struct {
	Total, Used Amount
	// Device tells one file system from another.
	Device uint64
}

// Stat returns the space of the file system that holds dir.
func Stat(dir string) (Space, error) {
	var stat unix.Statfs_t
	var folder unix.Stat_t
	if err := cmp.Or(unix.Statfs(dir, &stat), unix.Stat(dir, &folder)); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	used := Amount{int64(stat.Blocks-stat.Bfree) * stat.Frsize, int64(stat.Files - stat.Ffree)}
	return Space{Device: folder.Dev, Used: used, Total: used.Plus(Amount{int64(stat.Bavail) * stat.Frsize, int64(stat.Ffree)})}, nil
}

// Limit is that percentage of the total. It stops short of 100, since writes fail before the last block is taken.
func (s Space) Limit(percent float64) Amount {
	part := func(total, slack int64) int64 {
		return min(int64(float64(total)*percent/100), total-min(total/100, slack))
	}
	return Amount{part(s.Total.Bytes, 64<<20), part(s.Total.Inodes, 1000)}
}

// Over reports whether more than Limit is used, of bytes or of inodes.
func (s Space) Over(percent float64) bool { return s.Used.Less(s.Limit(percent)) != Amount{} }

// Full reports whether writes may be failing.
func (s Space) Full() bool { return s.Over(100) }
