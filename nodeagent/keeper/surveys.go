package keeper

import (
	"os"
	"path"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/bobbin/bobbin/nodeagent/diskuse"
)

// surveyor measures work disks for the agent, which can't see into every folder and process.
type surveyor struct {
	watch   atomic.Pointer[Watch]
	surveys singleflight.Group
}

func (k *keeper) survey(disk string, thorough bool) (survey *diskuse.Survey, err error) {
	scope := diskuse.Scope{Sessions: map[int]string{}, Thorough: thorough}
	k.mu.Lock()
	for _, c := range k.containers {
		if c.PID != 0 && c.Exit == nil {
			scope.Sessions[c.PID] = path.Join(AppsDir, path.Base(c.Output.Path), c.ID)
		}
	}
	k.mu.Unlock()
	err = k.inRoot(Place{Root: disk}, func(root *os.Root) error {
		dir, err := root.Open(".")
		if err != nil {
			return err
		}
		defer func() { _ = dir.Close() }()
		survey, err = diskuse.Measure(disk, dir, scope)
		return err
	})
	return survey, err
}

// surveyShortDisks surveys the disks that are short as a container ends. A moment later its scratch folder is gone, and with it
// the proof of who filled the disk and made others fail.
func (c *container) surveyShortDisks(exit *Exit) {
	k := c.keeper
	watch := k.surveyor.watch.Load()
	if watch == nil || exit.Cause == Stopped || exit.Cause == Exited && exit.Code == 0 && c.Scratch.Path == "" {
		return
	}
	for _, disk := range watch.Disks {
		if space, err := diskuse.Stat(disk); err != nil || !space.Over(watch.MaxUse) {
			continue
		}
		_, _, _ = k.surveyor.surveys.Do(disk, func() (any, error) {
			survey, err := k.survey(disk, true)
			if err == nil {
				k.mu.Lock()
				defer k.mu.Unlock()
				k.tell(Event{Survey: survey})
			}
			return nil, err
		})
	}
}
