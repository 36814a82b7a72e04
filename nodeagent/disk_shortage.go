package nodeagent

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/nodeagent/diskuse"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// A large file's room comes back some time after its name has gone, and meanwhile looks like another program's.
	settleTime = time.Second
	// reliefTimeout is how long a disk may stay short while files are being removed.
	reliefTimeout = time.Minute
	// A container that fails within excuseTime of a shortage may have failed for it.
	excuseTime = 30 * time.Second
	// An application that meets this many shortages with no culprit is taken to be their cause.
	maxUnexplained = 5
	// An application's first clearing spares short output, which tells what it did, and the second nothing.
	maxClearings = 2
	// The node's status warns of this many stopped applications, each for stopShown, and asks for this many to be ended.
	shownStops, pendingStops = 3, 8
	stopShown                = time.Hour
)

// shortage is the state of a disk that is, or has been, over its limit.
type shortage struct {
	// began is when it went over, or last lost an application; zero while it is under. unexplained is since when
	// there has been nothing left to remove.
	began, unexplained time.Time
	// calm is how it was shared when it was last under.
	calm diskuse.Shares
	// strained is when writes may last have failed, and blamed when culprit was last being cleared away.
	strained, blamed time.Time
	culprit          string
	// evicting is set while the cache is being emptied.
	evicting bool
}

// applicationSpace is how an application stands with the node's disks. daemon.mu guards it.
type applicationSpace struct {
	// stopped says why it may run nothing more here.
	stopped string
	// clearing is set while its files are being removed; cleared is when that last ended.
	clearing  bool
	clearings int
	cleared   time.Time
	// excuses counts the shortages with no culprit for which it was excused, the last at excused.
	excuses int
	excused time.Time
}

type diskStop struct {
	warning string
	at      time.Time
}

// review acts on a survey: it evicts the cache and stops applications if the disk is short, and enforces containers' caps.
func (s *spaceWatcher) review(survey *diskuse.Survey) {
	d := s.disks.at(survey.Disk)
	if d == nil {
		return
	}
	inUse := s.cache.InUse(d.dir)
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.announce()
	defer s.statusChanged()
	first := d.surveyed.IsZero()
	holdings, idle := s.attribute(survey, inUse)
	d.surveyed, d.surveyedUse, d.surveySteps, d.holdings = time.Now(), survey.After.Used, survey.Steps, holdings
	s.takeSpace(d, survey.Before)
	s.takeSpace(d, survey.After)
	s.accountContainers()

	shares, freeing := s.share(d, survey, idle)
	limit := d.space.Limit(s.cfg.Health.MaxDiskUse)
	// The offer never falls while the agent runs, since an ask that no node could meet is refused for good.
	if room := limit.Less(shares.Others).Bytes; first || room > d.offer+d.offer/10 {
		s.setOffer(d, room)
	}
	if !d.space.Over(s.cfg.Health.MaxDiskUse) {
		d.calm = shares
		return
	}
	if first {
		d.calm.Others, d.unexplained = shares.Others, time.Now().Add(-settleTime)
	}
	d.began = cmp.Or(d.began, time.Now())
	if !d.evicting {
		d.evicting = true
		go func() {
			s.cache.Free(d.dir)
			s.update(func() { d.evicting = false })
		}()
	}
	victims, relieved := diskuse.Choose(d.space.Total, limit, shares, d.calm)
	for _, victim := range victims {
		s.evict(d, s.work.applications[victim.Application])
	}
	freeing = freeing || len(victims) > 0
	if freeing {
		d.strained, d.blamed = time.Now(), time.Now()
	}
	stuck := time.Since(d.began) > reliefTimeout
	if (relieved || freeing || d.removals.Load() > 0) && !stuck {
		d.unexplained = time.Time{}
	} else if d.unexplained = cmp.Or(d.unexplained, time.Now()); time.Since(d.unexplained) >= settleTime && d.crowded == "" {
		s.setCrowded(d, s.describeCrowding(d, shares))
	}
}

// share splits a disk's use, and reports whether a stopped application's files are on their way out. It needs mu.
func (s *spaceWatcher) share(d *disk, survey *diskuse.Survey, idle diskuse.Amount) (shares diskuse.Shares, freeing bool) {
	// What was written or removed during the walk is not other programs'.
	shares.Others = survey.Before.Used.Less(survey.Before.Used.Less(survey.After.Used)).Less(idle)
	for app, h := range d.holdings {
		leaving := app.clearing || time.Since(app.cleared) < settleTime
		if !leaving && app.clearings >= maxClearings {
			continue // what is left can't be removed
		}
		if shares.Others = shares.Others.Less(h.total()); leaving {
			freeing, d.culprit = true, app.id
			continue
		}
		holder := diskuse.Holder{Application: app.id, User: app.user, Held: h.total()}
		if app.ending {
			holder.Held = h.output // the rest goes anyway
		}
		for _, c := range app.containers {
			holder.Asked += diskAsked(c)
		}
		shares.Holders = append(shares.Holders, holder)
	}
	return shares, freeing
}

func (s *spaceWatcher) describeCrowding(d *disk, shares diskuse.Shares) string {
	percent, limit := s.cfg.Health.MaxDiskUse, d.space.Limit(s.cfg.Health.MaxDiskUse)
	if d.space.Used.Bytes <= limit.Bytes {
		return fmt.Sprintf("its disk has used more than %v%% of its inodes (health.maxDiskUse), %d of them for files that are not jobs'; remove some",
			min(percent, 99), shares.Others.Inodes)
	}
	return fmt.Sprintf("its disk is more than %v%% full (health.maxDiskUse), and %v of its %v are files that are not jobs'; free some space",
		min(percent, 99), conf.Size(shares.Others.Bytes), conf.Size(d.space.Total.Bytes))
}

// evict stops an application for good and removes its files. The leader ends it everywhere else. It needs mu.
func (s *spaceWatcher) evict(d *disk, app *application) {
	h := d.holdings[app]
	d.culprit, d.began = app.id, time.Now()
	if app.stopped == "" {
		app.stopped = fmt.Sprintf("stopped for filling the work disk %s of %s, where it held %v; write less there, or spread it over more nodes",
			d.dir, s.endpoint.GetNode(), h)
		did := "was stopped"
		if app.ending {
			did = "had ended, and its files were dropped"
		}
		warning := fmt.Sprintf("%s of %s filled the work disk %s with %v at %s, and %s", app.id, cmp.Or(app.user, "an unknown user"), d.dir, h,
			time.Now().UTC().Format(time.RFC3339), did)
		s.log.Warn("an application filled a work disk", zap.String("what", warning))
		s.stops = append(s.stops[max(0, len(s.stops)-shownStops+1):], diskStop{warning, time.Now()})
		s.stopping = append(s.stopping, app)
		s.statusChanged() // before any exit, which would have its app master try elsewhere
	}
	for _, c := range app.containers {
		s.fail(c, app.stopped)
	}
	// Output goes only where it is a real part of the trouble.
	spared := map[*disk]int64{}
	app.clearing, app.clearings = true, app.clearings+1
	for _, d := range s.disks.all {
		h, total := d.holdings[app], d.space.Total
		switch {
		case h == nil:
		case app.clearings == maxClearings || total.Inodes > 0 && h.output.Inodes > total.Inodes/20:
			spared[d] = 0
		case h.output.Bytes > total.Bytes/20:
			spared[d] = int64(4 * conf.KiB)
		}
	}
	go func() {
		s.removeEvicted(app)
		for d, length := range spared {
			app.logs.Drop(d.dir, length)
		}
		s.update(func() { app.clearing, app.cleared = false, time.Now() })
	}()
}

func (s *spaceWatcher) removeEvicted(app *application) {
	// Once before its containers end, since an exit waits for room for the last of its output. They may be writing still.
	for _, d := range s.disks.all {
		_ = s.disks.tryRemove(appPlace(d.dir, app.id))
	}
	s.awaitFor(reliefTimeout/4, func() bool { return len(app.containers) == 0 })
	for _, d := range s.disks.all {
		s.disks.remove(appPlace(d.dir, app.id))
	}
}

// excuse says why a failure may be no fault of the container's: one of its disks was short while it ran. It needs mu.
func (s *spaceWatcher) excuse(c *container) string {
	for _, d := range s.disks.all {
		if !d.strained.After(c.began) || time.Since(d.strained) > excuseTime || c.disks != nil && !slices.Contains(c.disks, d.dir) {
			continue
		}
		if d.blamed.After(c.began) {
			return fmt.Sprintf("%s had filled the work disk %s", d.culprit, d.dir)
		}
		app := c.app
		if app.excused.Before(c.began) || app.excuses == 0 {
			app.excuses, app.excused = app.excuses+1, time.Now()
		}
		if app.excuses <= maxUnexplained {
			return fmt.Sprintf("the work disk %s was full", d.dir)
		}
	}
	return ""
}

// describe adds what containers use, and the applications that were stopped here, to the node's status. It needs mu.
func (s *spaceWatcher) describe(status *pb.NodeStatus) {
	status.DiskBytes = s.diskBytes
	s.stops = slices.DeleteFunc(s.stops, func(stop diskStop) bool { return time.Since(stop.at) > stopShown })
	for _, stop := range s.stops {
		status.Warnings = append(status.Warnings, stop.warning)
	}
	s.stopping = slices.DeleteFunc(s.stopping, func(app *application) bool { return app.ending })
	for _, app := range s.stopping[:min(len(s.stopping), pendingStops)] {
		status.Stops = append(status.Stops, &pb.ApplicationStop{Application: app.id, Message: app.stopped})
	}
}
