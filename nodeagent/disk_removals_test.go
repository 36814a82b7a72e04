package nodeagent

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/nodeagent/diskuse"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/test/must"
)

// The keeper here never answers by itself, so a removal lasts as long as the test likes.
func TestFilesThatAreBeingRemovedAreNotTakenForAnotherPrograms(t *testing.T) {
	for name, remove := range map[string]func(*spaceWatcher, string){
		"ended":   func(s *spaceWatcher, dir string) { s.disks.remove(appPlace(dir, "app")) },
		"evicted": func(s *spaceWatcher, _ string) { s.removeEvicted(&application{id: "app"}) },
	} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			agent := &daemon{cfg: Config{WorkDirs: []string{dir}}, log: zap.NewNop(), life: t.Context(), statusChanged: func() {}}
			agent.cfg.Health.MaxDiskUse = 90
			link := newKeeperLink(agent, nil)
			s := &spaceWatcher{daemon: agent, disks: newWorkDisks(agent, link), keeper: link, cache: must.Get(localize.New(nil, localize.Limits{})), work: new(workload)}
			s.work.capacity.Named = map[string]int64{}
			// A file whose name has gone, and whose room has yet to come back, is in no part of a survey.
			crowdedAt := func(percent int64) bool {
				space := diskuse.Space{Total: diskuse.Amount{Bytes: 100 << 30}, Used: diskuse.Amount{Bytes: percent << 30}}
				for range 2 {
					s.review(&diskuse.Survey{Disk: dir, Before: space, After: space})
					time.Sleep(2 * settleTime) // on synctest's clock
				}
				return s.disks.at(dir).crowded != ""
			}
			crowdedAt(10)
			go remove(s, dir)
			if synctest.Wait(); crowdedAt(95) {
				t.Errorf("an %s application's files are blamed on another program", name)
			}
			for ; len(link.calls) > 0; synctest.Wait() {
				link.answer(&keeper.Reply{Number: link.called})
			}
			if !crowdedAt(95) {
				t.Errorf("what is left after an %s application's files is not blamed on another program", name)
			}
		})
	}
}
