// Package resource holds amounts of what a cluster hands out: cores, memory, and named resources such as GPUs.
package resource

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
)

// GPU is the named resource that agents find by themselves and hand out by device.
const GPU = "gpu"

// Disk is the named resource for room on a node's work disks, in MiB. A container that asks for some is held to that.
// It is a named one so that managers and app masters of every release pass it on and schedule it.
const Disk = "disk-mib"

// OfDisk returns that much of Disk.
func OfDisk(size conf.Size) Amount {
	if size == 0 {
		return Amount{}
	}
	return Amount{Named: map[string]int64{Disk: size.MiB()}}
}

// Amount is a quantity of each resource. It is a value: no method changes Named, and no caller may.
type Amount struct {
	Cores     int64
	MemoryMiB int64
	Named     map[string]int64
}

// Add returns a + b.
func (a Amount) Add(b Amount) Amount { return a.plus(b, 1) }

// Sub returns a - b, which may be negative.
func (a Amount) Sub(b Amount) Amount { return a.plus(b, -1) }

// Times returns n of a.
func (a Amount) Times(n int64) Amount { return Amount{}.plus(a, n) }

func (a Amount) plus(b Amount, times int64) Amount {
	sum := Amount{Cores: a.Cores + times*b.Cores, MemoryMiB: a.MemoryMiB + times*b.MemoryMiB, Named: a.Named}
	if len(b.Named) > 0 {
		sum.Named = make(map[string]int64, len(b.Named))
		maps.Copy(sum.Named, a.Named)
		for name, n := range b.Named {
			if sum.Named[name] += times * n; sum.Named[name] == 0 {
				delete(sum.Named, name)
			}
		}
	}
	return sum
}

// FitsIn reports whether room has at least as much of every resource as a.
func (a Amount) FitsIn(room Amount) bool {
	for name, n := range a.Named {
		if n > room.Named[name] {
			return false
		}
	}
	return a.Cores <= room.Cores && a.MemoryMiB <= room.MemoryMiB
}

// Special reports whether a has a resource that not every node has, such as a GPU.
func (a Amount) Special() bool {
	for name, n := range a.Named {
		if n != 0 && name != Disk {
			return true
		}
	}
	return false
}

// Equal reports whether a and b hold the same of every resource.
func (a Amount) Equal(b Amount) bool { return a.FitsIn(b) && b.FitsIn(a) }

// String reads like "2 cores, 4 GiB, 1 gpu".
func (a Amount) String() string {
	cores := fmt.Sprintf("%d cores", a.Cores)
	if a.Cores == 1 {
		cores = "1 core"
	}
	parts := []string{cores, (conf.Size(a.MemoryMiB) * conf.MiB).String()}
	for _, name := range slices.Sorted(maps.Keys(a.Named)) {
		if name == Disk {
			parts = append(parts, fmt.Sprint(conf.Size(a.Named[name])*conf.MiB, " of disk"))
		} else {
			parts = append(parts, fmt.Sprintf("%d %s", a.Named[name], name))
		}
	}
	return strings.Join(parts, ", ")
}

// Far above any machine or cluster, and low enough that sums over millions of containers can't overflow.
const (
	maxQuantity = 1 << 40
	maxNamed    = 8
)

var validName = regexp.MustCompile(`^[a-z][a-z0-9_./-]*$`)

// Check refuses negative or absurd quantities and malformed names.
func (a Amount) Check() error {
	if len(a.Named) > maxNamed {
		return fmt.Errorf("%d named resources; the limit is %d", len(a.Named), maxNamed)
	}
	low, high := min(a.Cores, a.MemoryMiB), max(a.Cores, a.MemoryMiB)
	for name, n := range a.Named {
		if len(name) > 63 || !validName.MatchString(name) || name == "cores" || name == "memory" {
			return fmt.Errorf("%q can't name a resource; use a lower-case word such as gpu", name)
		}
		low, high = min(low, n), max(high, n)
	}
	if low < 0 || high > maxQuantity {
		return fmt.Errorf("resources (%v) must each be between 0 and %d", a, int64(maxQuantity))
	}
	return nil
}

// Parse reads "cores=8,memory=32g,gpu=1". Resources left out are zero.
func Parse(text string) (Amount, error) {
	var sum Amount
	for part := range strings.SplitSeq(text, ",") {
		name, value, ok := strings.Cut(part, "=")
		if !ok {
			return Amount{}, fmt.Errorf("%q is not NAME=AMOUNT; write it as cores=8,memory=32g", part)
		}
		one, err := parseOne(strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value))
		if err != nil {
			return Amount{}, err
		}
		sum = sum.Add(one)
	}
	return sum, sum.Check()
}

func parseOne(name, value string) (Amount, error) {
	if name == "memory" {
		size, err := conf.ParseSize(value, conf.MiB)
		return Amount{MemoryMiB: size.MiB()}, err
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return Amount{}, fmt.Errorf("%s=%s: the amount must be a whole number", name, value)
	}
	if name == "cores" {
		return Amount{Cores: n}, nil
	}
	return Amount{Named: map[string]int64{name: n}}, nil
}
