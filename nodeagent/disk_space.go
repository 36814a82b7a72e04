package nodeagent

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/nodeagent/diskuse"
	"github.com/bobbin/bobbin/nodeagent/keeper"
)

const (
	// A disk's free space is read as often as the fastest writer could take it to its limit, within these bounds.
	fastestBytes, fastestInodes = 2 << 30, 200_000 // in a second
	shortestPoll, longestPoll   = 20 * time.Millisecond, time.Second
	// Each step of a survey takes about 5 µs, so resting this long for each keeps routine ones to 1% of a core.
	restPerStep = 500 * time.Microsecond
	// Containers that asked for disk are measured this often, and at five times that cost.
	cappedInterval = time.Second
)

// diskSpace is what is known of a disk's room. Agent.mu guards it.
type diskSpace struct {
	space diskuse.Space
	// crowded says why the disk is over its limit, if stopping applications can't help that.
	crowded string
	// offer is the bytes that may be scheduled here.
	offer int64

	// surveyed is when the last survey was reviewed, surveyedUse the use that it found, and surveySteps its cost.
	surveyed    time.Time
	surveyedUse diskuse.Amount
	surveySteps int
	// holdings is what applications held then.
	holdings map[*application]*holding
	shortage
}

// watchSpace surveys a disk as soon as it runs short, and otherwise seldom.
func (a *Agent) watchSpace(d *disk) {
	for wait := time.Duration(0); pause.For(a.life, wait); {
		space, err := diskuse.Stat(d.dir)
		if wait = min(longestPoll, a.cfg.Health.DiskInterval.Std()); err != nil {
			continue // the disk's check says so
		}
		a.mu.Lock()
		a.takeSpace(d, space)
		due, crowded := a.surveyDue(d), d.crowded != ""
		a.mu.Unlock()
		if due {
			a.survey(d)
		}
		if !crowded {
			left := space.Limit(a.cfg.Health.MaxDiskUse).Less(space.Used)
			seconds := float64(left.Bytes) / fastestBytes
			if space.Total.Inodes > 0 {
				seconds = min(seconds, float64(left.Inodes)/fastestInodes)
			}
			wait = max(shortestPoll, time.Duration(min(seconds, wait.Seconds())*float64(time.Second)))
		}
	}
}

// takeSpace needs a.mu.
func (a *Agent) takeSpace(d *disk, space diskuse.Space) {
	was := d.space
	if d.space = space; was.Total.Bytes == 0 {
		a.setOffer(d, space.Limit(a.cfg.Health.MaxDiskUse).Bytes)
	}
	if space.Full() {
		d.strained = time.Now()
	}
	if !space.Over(a.cfg.Health.MaxDiskUse) {
		d.began, d.unexplained = time.Time{}, time.Time{}
		a.setCrowded(d, "")
	}
	if was.Full() != space.Full() {
		a.announce()
	}
}

// setCrowded needs a.mu.
func (a *Agent) setCrowded(d *disk, why string) {
	if d.crowded != why {
		d.crowded = why
		a.reportStatus()
		a.announce()
	}
}

// surveyDue needs a.mu.
func (a *Agent) surveyDue(d *disk) bool {
	since, rest := time.Since(d.surveyed), time.Duration(d.surveySteps)*restPerStep
	moved := d.space.Used.Less(d.surveyedUse).Plus(d.surveyedUse.Less(d.space.Used))
	switch {
	case d.surveyed.IsZero():
		return true
	case d.crowded == "" && d.space.Over(a.cfg.Health.MaxDiskUse):
		return since >= rest/100
	case a.used.Named[resource.Disk] > 0:
		return since >= max(min(cappedInterval, a.cfg.Health.DiskInterval.Std()), rest/5)
	case moved.Bytes > d.space.Total.Bytes/20 || moved.Inodes > d.space.Total.Inodes/20:
		return since >= rest/5
	default:
		changed := moved.Bytes >= int64(conf.MiB) && len(a.containers) > 0
		return (changed || d.crowded != "") && since >= max(a.cfg.Health.DiskInterval.Std(), rest)
	}
}

// survey has the keeper measure a disk, and acts on what it finds. If it can't, all that is there counts as other programs'.
func (a *Agent) survey(d *disk) {
	space, err := diskuse.Stat(d.dir)
	if err != nil {
		return
	}
	reply, err := a.keeper.ask(a.life, &keeper.Call{
		Place: keeper.Place{Root: d.dir}, Measure: true, Survey: true, Thorough: space.Over(a.cfg.Health.MaxDiskUse),
	})
	if err != nil {
		return
	}
	if reply.Survey == nil {
		reply.Survey = &diskuse.Survey{Disk: d.dir, Before: space, After: space}
	}
	a.review(reply.Survey)
}

// awaitSurveys lets the node's first report say what its disks offer, unless they are slow to tell.
func (a *Agent) awaitSurveys() {
	ctx, cancel := context.WithTimeout(a.life, time.Second)
	defer cancel()
	_ = a.await(ctx, func() bool {
		return !slices.ContainsFunc(a.disks, func(d *disk) bool { return d.fault == "" && d.surveyed.IsZero() })
	})
}

// watchExits tells the keeper which disks to look at as containers end, if that has changed. It needs a.mu.
func (a *Agent) watchExits(good []string) {
	if !slices.Equal(good, a.health.watched) {
		a.health.watched = good
		a.keeper.send(keeper.Request{Watch: &keeper.Watch{Disks: good, MaxUse: a.cfg.Health.MaxDiskUse}})
	}
}

// setOffer changes the node's capacity, unless the operator has set that. It needs a.mu.
func (a *Agent) setOffer(changed *disk, bytes int64) {
	changed.offer = bytes
	if _, set := a.cfg.Resources[resource.Disk]; set {
		return
	}
	// Folders on one file system offer its room once.
	offers := map[uint64]int64{}
	for _, d := range a.disks {
		offers[d.space.Device] = max(offers[d.space.Device], d.offer)
	}
	var sum int64
	for _, offer := range offers {
		sum += offer / int64(conf.MiB)
	}
	a.capacity.Named = maps.Clone(a.capacity.Named)
	a.capacity.Named[resource.Disk] = max(sum, a.used.Named[resource.Disk])
	a.reportStatus()
}
