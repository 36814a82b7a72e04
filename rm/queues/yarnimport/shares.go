package yarnimport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/rm/scheduler"
)

var wholeCluster = scheduler.Share{Percent: 100}

// percentOf keeps four decimals, and rounds down so that parts don't add up to more than their whole. It never
// returns zero, which would be no limit.
func percentOf(n float64) scheduler.Percent {
	return scheduler.Percent(max(math.Floor(min(n, 100)*1e4+1e-6), 1) / 1e4)
}

// times returns a multiple of a share, at most the whole cluster. What the share has some of, so has the result.
func times(share scheduler.Share, factor float64) (part scheduler.Share) {
	scale := func(n int64) int64 { return max(int64(float64(n)*factor+1e-6), min(n, 1)) }
	if share.Percent > 0 {
		part.Percent = percentOf(float64(share.Percent) * factor)
	}
	part.Amount = resource.Amount{Cores: scale(share.Amount.Cores), MemoryMiB: scale(share.Amount.MemoryMiB), Named: maps.Clone(share.Amount.Named)}
	for name, n := range share.Amount.Named {
		part.Amount.Named[name] = scale(n)
	}
	part.Percents = maps.Clone(share.Percents)
	for name, n := range share.Percents {
		part.Percents[name] = percentOf(float64(n) * factor)
	}
	return part
}

// vector is a quantity of each resource that a setting names, by bobbin's names.
type vector map[string]quantity

// everyKey in a vector stands for all resources.
const memoryKey, coresKey, everyKey = "memory", "cores", ""

type quantity struct {
	n float64
	// unit is percent, weight, or empty for an amount.
	unit string
}

const percent, weight = "%", "w"

var (
	numberAndUnit = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *(%|[kmgt]i?|w|) *$`)
	unnamed       = regexp.MustCompile(`^([\d. ]+[%w]?) *(mb|vcores|cpu|memory|)$`)
	// The older form puts nothing but a space between quantities: "4096 mb 4 vcores".
	runOn = regexp.MustCompile(`(mb|vcores|cpu|memory) +(\d)`)
)

// parseVector reads "[memory=10Gi,vcores=2w,yarn.io/gpu=50%]", "vcores=4, memory-mb=4096", "4096 mb, 4 vcores", "50%",
// "3w" and "50% cpu, 50% memory".
func parseVector(text string) (vector, error) {
	clean, v := strings.ToLower(strings.Join(strings.Fields(text), " ")), vector{}
	for _, part := range conf.CommaList(runOn.ReplaceAllString(strings.Trim(clean, "[]"), "$1,$2")) {
		name, value, named := strings.Cut(part, "=")
		if match := unnamed.FindStringSubmatch(part); match != nil {
			name, value = match[2], match[1]
		} else if !named {
			return nil, fmt.Errorf("%.100q is not an amount or a percentage", part)
		}
		if err := v.set(name, value, strings.HasPrefix(clean, "[")); err != nil {
			return nil, err
		}
	}
	if every, set := v[everyKey]; len(v) == 0 || set && (every.unit == "" || len(v) > 1) {
		return nil, errors.New("it doesn't say which resources it means")
	}
	return v, nil
}

func resourceKey(name string) string {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "memory-mb", "mb":
		return memoryKey
	case "vcores", "cpu":
		return coresKey
	}
	return strings.TrimPrefix(name, "yarn.io/")
}

// set reads one quantity. With decimal, a G of memory is 10^9 bytes, and only a Gi is 2^30.
func (v vector) set(name, text string, decimal bool) error {
	key, match := resourceKey(name), numberAndUnit.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return fmt.Errorf("%.100q is not an amount or a percentage", text)
	}
	n, err := parseNumber(match[1])
	unit := match[2]
	if unit != "" && unit != percent && unit != weight {
		if key != memoryKey {
			return fmt.Errorf("%s has a unit, and only memory may", key)
		}
		base := 1024.0
		if decimal && len(unit) == 1 {
			base = 1000
		}
		n, unit = n*math.Pow(base, float64(1+strings.IndexByte("kmgt", unit[0])))/float64(conf.MiB), ""
	}
	v[key] = quantity{n, unit}
	names := vector{}
	for key := range v {
		names[key] = quantity{}
	}
	return cmp.Or(err, names.amounts().Amount.Check())
}

// of returns a resource's quantity, which is zero if the vector leaves it out.
func (v vector) of(key string) quantity { return cmp.Or(v[key], v[everyKey]) }

// amounts returns the part of the vector that is fixed. A named resource may be there as zero.
func (v vector) amounts() (share scheduler.Share) {
	const ample = 1 << 40
	for key, q := range v {
		switch n := int64(min(q.n, ample)); {
		case q.unit != "" && q.n > 0, key == everyKey:
		case key == memoryKey:
			share.Amount.MemoryMiB = n
		case key == coresKey:
			share.Amount.Cores = n
		case share.Amount.Named == nil:
			share.Amount.Named = map[string]int64{key: n}
		default:
			share.Amount.Named[key] = n
		}
	}
	return share
}

// orNone adds those of YARN's resources that the vector leaves out, with none of each.
func (v vector) orNone(types []string) {
	for _, name := range types {
		if _, set := v[resourceKey(name)]; !set && v[everyKey].unit == "" {
			v[resourceKey(name)] = quantity{}
		}
	}
}

// closed reports whether a limit leaves no memory or no core.
func (v vector) closed() bool {
	for _, key := range []string{everyKey, memoryKey, coresKey} {
		if q, set := v[key]; set && (q.n == 0 || q.unit == "" && q.n < 1) {
			return true
		}
	}
	return false
}

// share returns the vector as a limit. Its percentages are of whole.
func (v vector) share(whole scheduler.Share) (scheduler.Share, error) {
	limits := maps.Clone(v)
	for key, q := range v {
		switch part := times(whole, q.n/100); {
		case q.unit == weight:
			return scheduler.Share{}, errors.New("only a capacity can be a weight")
		case q.unit == "" || q.n == 0:
		case q.n >= 100:
			delete(limits, key)
		case key == everyKey:
			return part, nil
		case whole.Percent > 0 || whole.Percents[key] > 0:
			limits[key] = quantity{float64(part.Percent + part.Percents[key]), percent}
		default: // If whole doesn't limit the resource, the percentage is of the cluster's.
			if n := map[string]int64{memoryKey: part.Amount.MemoryMiB, coresKey: part.Amount.Cores}[key] + part.Amount.Named[key]; n > 0 {
				limits[key] = quantity{n: float64(n)}
			}
		}
	}
	share := limits.amounts()
	for key, q := range limits {
		if q.unit == percent && q.n > 0 {
			share.Percents = maps.Collect(maps.All(share.Percents))
			share.Percents[key] = percentOf(q.n)
		}
	}
	if same := share.Percents[memoryKey]; len(limits) == 2 && same > 0 && same == share.Percents[coresKey] {
		return scheduler.Share{Percent: same}, nil
	}
	return share, nil
}

// least returns the lower of two limits, of which zero is none.
func least[T cmp.Ordered](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// setCap sets most, which is one of the queue's settings. Percentages are of the cluster.
func (v vector) setCap(q *scheduler.QueueConfig, most *scheduler.Share) (outcome error) {
	if *most, outcome = v.share(wholeCluster); v.closed() {
		return stop(q)
	}
	return outcome
}
