package nodeagent

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/nodeagent/diskuse"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/localize"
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

// spaceWatcher measures the work disks, offers their room to the leader, and stops whoever fills one.
type spaceWatcher struct {
	*daemon
	disks  *workDisks
	keeper *keeperLink
	cache  *localize.Cache
	// Of work it changes only the capacity, and each applicationSpace.
	work *workload
	// fail ends a container at once, as its own fault. It needs mu.
	fail func(c *container, message string)

	// mu guards the rest. stops are the latest applications to be stopped, and stopping those that the leader has yet to end.
	stops    []diskStop
	stopping []*application
	// diskBytes is what each heavy container uses. It is replaced and never changed, since reports share it.
	diskBytes map[string]int64
}

// diskSpace is what is known of a disk's room. daemon.mu guards it.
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

// watch surveys a disk as soon as it runs short, and otherwise seldom.
func (s *spaceWatcher) watch(d *disk) {
	for wait := time.Duration(0); pause.For(s.life, wait); {
		space, err := diskuse.Stat(d.dir)
		if wait = min(longestPoll, s.cfg.Health.DiskInterval.Std()); err != nil {
			continue // the disk's check says so
		}
		s.mu.Lock()
		s.takeSpace(d, space)
		due, crowded := s.surveyDue(d), d.crowded != ""
		s.mu.Unlock()
		if due {
			s.survey(d)
		}
		if !crowded {
			left := space.Limit(s.cfg.Health.MaxDiskUse).Less(space.Used)
			seconds := float64(left.Bytes) / fastestBytes
			if space.Total.Inodes > 0 {
				seconds = min(seconds, float64(left.Inodes)/fastestInodes)
			}
			wait = max(shortestPoll, time.Duration(min(seconds, wait.Seconds())*float64(time.Second)))
		}
	}
}

// takeSpace needs mu.
func (s *spaceWatcher) takeSpace(d *disk, space diskuse.Space) {
	was := d.space
	if d.space = space; was.Total.Bytes == 0 {
		s.setOffer(d, space.Limit(s.cfg.Health.MaxDiskUse).Bytes)
	}
	if space.Full() {
		d.strained = time.Now()
	}
	if !space.Over(s.cfg.Health.MaxDiskUse) {
		d.began, d.unexplained = time.Time{}, time.Time{}
		s.setCrowded(d, "")
	}
	if was.Full() != space.Full() {
		s.announce()
	}
}

// setCrowded needs mu.
func (s *spaceWatcher) setCrowded(d *disk, why string) {
	if d.crowded != why {
		d.crowded = why
		s.statusChanged()
		s.announce()
	}
}

// surveyDue needs mu.
func (s *spaceWatcher) surveyDue(d *disk) bool {
	since, rest := time.Since(d.surveyed), time.Duration(d.surveySteps)*restPerStep
	moved := d.space.Used.Less(d.surveyedUse).Plus(d.surveyedUse.Less(d.space.Used))
	switch {
	case d.surveyed.IsZero():
		return true
	case d.crowded == "" && d.space.Over(s.cfg.Health.MaxDiskUse):
		return since >= rest/100
	case s.work.used.Named[resource.Disk] > 0:
		return since >= max(min(cappedInterval, s.cfg.Health.DiskInterval.Std()), rest/5)
	case moved.Bytes > d.space.Total.Bytes/20 || moved.Inodes > d.space.Total.Inodes/20:
		return since >= rest/5
	default:
		changed := moved.Bytes >= int64(conf.MiB) && len(s.work.containers) > 0
		return (changed || d.crowded != "") && since >= max(s.cfg.Health.DiskInterval.Std(), rest)
	}
}

// survey has the keeper measure a disk, and acts on what it finds. If it can't, all that is there counts as other programs'.
func (s *spaceWatcher) survey(d *disk) {
	space, err := diskuse.Stat(d.dir)
	if err != nil {
		return
	}
	reply, err := s.keeper.ask(s.life, &keeper.Call{
		Place: keeper.Place{Root: d.dir}, Measure: true, Survey: true, Thorough: space.Over(s.cfg.Health.MaxDiskUse),
	})
	if err != nil {
		return
	}
	if reply.Survey == nil {
		reply.Survey = &diskuse.Survey{Disk: d.dir, Before: space, After: space}
	}
	s.review(reply.Survey)
}

// awaitSurveys lets the node's first report say what its disks offer, unless they are slow to tell.
func (s *spaceWatcher) awaitSurveys() {
	s.awaitFor(time.Second, func() bool {
		return !slices.ContainsFunc(s.disks.all, func(d *disk) bool { return d.fault == "" && d.surveyed.IsZero() })
	})
}

// setOffer changes the node's capacity, unless the operator has set that. It needs mu.
func (s *spaceWatcher) setOffer(changed *disk, bytes int64) {
	changed.offer = bytes
	if _, set := s.cfg.Resources[resource.Disk]; set {
		return
	}
	// Folders on one file system offer its room once.
	offers := map[uint64]int64{}
	for _, d := range s.disks.all {
		offers[d.space.Device] = max(offers[d.space.Device], d.offer)
	}
	var sum int64
	for _, offer := range offers {
		sum += offer / int64(conf.MiB)
	}
	// Rounded down by up to 3%, so that like machines offer the same. The scheduler counts nodes by their size.
	sum &^= 1<<max(bits.Len64(uint64(sum))-6, 0) - 1
	s.work.capacity.Named = maps.Clone(s.work.capacity.Named)
	s.work.capacity.Named[resource.Disk] = max(sum, s.work.used.Named[resource.Disk])
	s.statusChanged()
}
