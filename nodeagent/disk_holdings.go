package nodeagent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/nodeagent/diskuse"
	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/nodeagent/logs"
)

// shownContainers bounds how many containers' use is in the node's status.
const shownContainers = 128

// holding is what one application has on one disk.
type holding struct {
	// files are in its folders, or deleted and still open. fetched are the cache entries that it uses.
	files, output, fetched diskuse.Amount
	// own is the bytes of files that are one container's.
	own map[*container]int64
	// ended is the bytes of files in scratch folders whose containers have gone.
	ended int64
}

func (h *holding) total() diskuse.Amount { return h.files.Plus(h.output).Plus(h.fetched) }

func (h *holding) String() string {
	var kinds []string
	for i, part := range []diskuse.Amount{h.files, h.output, h.fetched} {
		if part.Bytes*10 > h.total().Bytes || part.Inodes*10 >= max(h.total().Inodes, 1000) {
			kinds = append(kinds, []string{"scratch and local files", "output", "files sent with it"}[i])
		}
	}
	return fmt.Sprintf("%v in %d files (%s)", conf.Size(h.total().Bytes), h.total().Inodes, strings.Join(kinds, ", "))
}

// attribute says whose each part of a survey is, and how much belongs to nobody and can be freed. It needs mu.
func (s *spaceWatcher) attribute(survey *diskuse.Survey, inUse map[string]localize.Use) (holdings map[*application]*holding, idle diskuse.Amount) {
	holdings, users := map[*application]*holding{}, map[string]*application{}
	of := func(app *application) *holding {
		if holdings[app] == nil {
			holdings[app] = &holding{own: map[*container]int64{}}
		}
		return holdings[app]
	}
	for _, c := range s.work.containers {
		for _, key := range c.Cached {
			users[key] = c.app
		}
	}
	for part, amount := range survey.Parts {
		top, rest, _ := strings.Cut(part, "/")
		id, child, _ := strings.Cut(rest, "/")
		app := s.work.applications[id]
		if use, used := inUse[part]; used {
			app = cmp.Or(users[use.Key], s.work.applications[use.Application])
		}
		switch {
		case app == nil && (top == localize.Dir || s.work.ended.has(id)):
			idle = idle.Plus(amount)
		case app == nil:
		case top == localize.Dir:
			of(app).fetched = of(app).fetched.Plus(amount)
		case top == logs.Dir:
			of(app).output = of(app).output.Plus(amount)
		case top == appsDir:
			of(app).files = of(app).files.Plus(amount)
			if c := app.containers[child]; c != nil {
				of(app).own[c] += amount.Bytes
			} else if s.work.spent.has(child) {
				of(app).ended += amount.Bytes
			}
		}
	}
	return holdings, idle
}

func diskAsked(c *container) int64 {
	return c.grant.GetResources().GetNamed()[resource.Disk] * int64(conf.MiB)
}

// containerUse is each running container's own files, and its part of those that its application's containers share.
// An app master has a part only if it is alone. It needs mu.
func (s *spaceWatcher) containerUse() map[*container]int64 {
	use, shared := map[*container]int64{}, map[*application]int64{}
	for _, d := range s.disks.all {
		for app, h := range d.holdings {
			shared[app] += h.files.Bytes - h.ended
			for c, bytes := range h.own {
				use[c], shared[app] = use[c]+bytes, shared[app]-bytes
			}
		}
	}
	for app, bytes := range shared {
		sharers := slices.DeleteFunc(slices.Collect(maps.Values(app.containers)), func(c *container) bool {
			return c.phase != launched || c.grant.GetMaster() && len(app.containers) > 1
		})
		for _, c := range sharers {
			use[c] += bytes / int64(len(sharers))
		}
	}
	maps.DeleteFunc(use, func(c *container, _ int64) bool { return s.work.containers[c.id()] != c })
	return use
}

// accountContainers stops the containers that use more than they asked for, and publishes what each uses. It needs mu.
func (s *spaceWatcher) accountContainers() {
	use := s.containerUse()
	heaviest := slices.SortedFunc(maps.Keys(use), func(x, y *container) int { return cmp.Compare(use[y], use[x]) })
	shown := map[string]int64{}
	for _, c := range heaviest {
		bytes, asked := use[c], diskAsked(c)
		over := asked > 0 && bytes > asked
		if over {
			s.fail(c, fmt.Sprintf("killed for using too much disk: it held %v and its limit is %v; raise --disk, or spark.bobbin.executor.disk or spark.bobbin.driver.disk",
				conf.Size(bytes), conf.Size(asked)))
		}
		// Each change costs the leader an event, so small ones wait.
		if last := s.diskBytes[c.id()]; !over && max(bytes-last, last-bytes) < last/20 {
			bytes = last
		}
		if bytes >= int64(conf.MiB) && len(shown) < shownContainers {
			shown[c.id()] = bytes
		}
	}
	s.diskBytes = shown
}
