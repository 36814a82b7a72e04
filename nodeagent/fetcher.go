package nodeagent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/nodeagent/logs"
)

// fetcher is the agent as the cache sees it.
type fetcher struct{ *Agent }

func (f fetcher) MakeUserDir(ctx context.Context, place keeper.Place, user string) error {
	return f.keeper.call(ctx, &keeper.Call{Place: place, MakeFor: user, AgentWrites: true})
}

func (f fetcher) Discard(place keeper.Place) { f.disks.remove(place) }

func (f fetcher) RunJob(ctx context.Context, request localize.Request, job localize.Job) error {
	text, err := json.Marshal(job)
	if err != nil {
		return err
	}
	id := "localize-" + rand.Text()
	folder := logs.Place(request.Disk, request.Application)
	exit, err := f.keeper.runJob(ctx, &keeper.Launch{
		ID: id, User: request.User, Args: []string{f.binary, "localize"}, Env: mergeEnv(f.launcher.baseEnv),
		Limits:  f.cfg.limits(resource.Amount{Cores: 1, MemoryMiB: 1024}),
		Scratch: appPlace(request.Disk, request.Application+"/"+id), Files: map[string][]byte{localize.JobFile: text},
		Output: folder, OutputCap: int64(conf.MiB),
	})
	if err != nil || exit.Cause == keeper.Exited && exit.Code == 0 {
		return err
	}
	message := cmp.Or(strings.TrimSpace(string(logs.StderrTail(folder, id))), exit.Message, fmt.Sprintf("%s, with status %d", exit.Cause, exit.Code))
	_ = logs.Remove(folder, id) // they go with the application's anyway
	if exit.Code == localize.ExitBadJob || exit.Cause == keeper.OverMemory || exit.Cause == keeper.BadLaunch {
		return keeper.BadLaunchf("%s", message)
	}
	return errors.New(message)
}
