package yarnimport

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/rm/scheduler"
)

var wholeCluster = scheduler.Share{Percent: 100}

// roundDown keeps four decimals, so that parts never add up to more than their whole.
func roundDown(percent float64) scheduler.Percent {
	return scheduler.Percent(math.Floor(percent*1e4+1e-6) / 1e4)
}

// times returns a multiple of a share, at most the whole cluster.
func times(share scheduler.Share, factor float64) scheduler.Share {
	scale := func(n int64) int64 { return int64(float64(n) * factor) }
	part := scheduler.Share{
		Percent: roundDown(min(float64(share.Percent)*factor, 100)),
		Amount:  resource.Amount{Cores: scale(share.Amount.Cores), MemoryMiB: scale(share.Amount.MemoryMiB)},
	}
	for name, n := range share.Amount.Named {
		part.Amount = part.Amount.Add(resource.Amount{Named: map[string]int64{name: scale(n)}})
	}
	return part
}

// asCap drops a cap that caps nothing.
func asCap(share scheduler.Share) scheduler.Share {
	if share.Percent >= 100 {
		return scheduler.Share{}
	}
	return share
}

var (
	quantity = regexp.MustCompile(`^([\d.]+) *(%?) *([a-z-]*)$`)
	// The older form puts nothing but a space between quantities: "4096 mb 4 vcores".
	runOn = regexp.MustCompile(`(mb|vcores|cpu|memory) +(\d)`)
)

// parseResources reads "[memory=10Gi,vcores=4,yarn.io/gpu=1]", "vcores=4, memory-mb=4096", "4096 mb, 4 vcores", "50%"
// and "50% cpu, 50% memory".
func parseResources(text string) (share scheduler.Share, err error) {
	clean := runOn.ReplaceAllString(strings.ToLower(strings.Trim(strings.Join(strings.Fields(text), " "), "[]")), "$1,$2")
	percents, amounts := map[float64]bool{}, 0
	for _, part := range conf.CommaList(clean) {
		name, value, named := strings.Cut(part, "=")
		if !named {
			value = part
		}
		match := quantity.FindStringSubmatch(strings.TrimSpace(value))
		if match == nil {
			return scheduler.Share{}, fmt.Errorf("%q is not an amount or a percentage", part)
		}
		n, err := parseNumber(match[1])
		if err != nil {
			return scheduler.Share{}, err
		}
		if match[2] == "%" {
			percents[n], share.Percent = true, roundDown(min(n, 100))
			continue
		}
		unit := match[3]
		if !named {
			name, unit = unit, ""
		}
		one, err := amountOf(strings.TrimSpace(name), match[1], unit, n)
		if err != nil {
			return scheduler.Share{}, err
		}
		share.Amount, amounts = share.Amount.Add(one), amounts+1
	}
	if len(percents) > 1 || len(percents) > 0 && amounts > 0 {
		return scheduler.Share{}, errors.New("a share is one percentage of every resource, or amounts only")
	}
	return share, share.Amount.Check()
}

func amountOf(name, number, unit string, n float64) (resource.Amount, error) {
	switch {
	case name == "memory" || name == "memory-mb" || name == "mb":
		size, err := conf.ParseSize(number+strings.TrimSuffix(unit, "i"), conf.MiB)
		return resource.Amount{MemoryMiB: size.MiB()}, err
	case unit != "" || name == "":
		return resource.Amount{}, fmt.Errorf("%s%s has no resource or unit that bobbin knows", number, unit)
	case name == "vcores":
		return resource.Amount{Cores: int64(n)}, nil
	}
	return resource.Amount{Named: map[string]int64{strings.TrimPrefix(name, "yarn.io/"): int64(n)}}, nil
}

var errZeroCap = errors.New("bobbin has no cap of zero; stop the queue instead")

func setCap(most *scheduler.Share, text string) error {
	share, err := parseResources(text)
	if err == nil && share.IsZero() {
		err = errZeroCap
	}
	if err == nil {
		*most = asCap(share)
	}
	return err
}
