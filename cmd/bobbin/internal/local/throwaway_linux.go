package local

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/supervisor"
	"github.com/bobbin/bobbin/internal/resource"
)

// StartThrowaway has a `bobbin local` of its own look after the cluster, so that all is cleared away
// even if this process is killed.
func StartThrowaway(ctx context.Context, node NodeShape, notef func(string, ...any)) (profile client.Profile, stop func(), err error) {
	room := node.Fixed.Add(node.Each.Times(int64(node.count())))
	// GPUs are the machine's real ones. Any other named resource is only a count.
	counted := maps.Clone(room.Named)
	delete(counted, resource.GPU)
	args := []string{"local", "--throwaway", "--nodes=1", "--cores=" + strconv.FormatInt(room.Cores, 10), fmt.Sprintf("--memory=%dm", room.MemoryMiB)}
	for key, value := range map[string]any{"agent.labels": node.Labels, "agent.resources": counted} {
		encoded, err := json.Marshal(value)
		if err != nil {
			return profile, nil, err
		}
		args = append(args, fmt.Sprintf("--set=%s=%s", key, encoded))
	}
	notef("running on a throwaway cluster on this machine (%v)", room)

	var output bytes.Buffer
	child, err := supervisor.Spawn(args, &output)
	if err != nil {
		return profile, nil, err
	}
	stopWatching := context.AfterFunc(ctx, child.Release)
	path, ready := child.Ready()
	stopWatching()
	stop = func() {
		child.Release()
		if err := child.Wait(); err != nil {
			notef("the throwaway cluster: %s", strings.TrimSpace(strings.TrimPrefix(output.String(), "bobbin: ")))
		}
	}
	err = cmp.Or(context.Cause(ctx), errors.New("the throwaway cluster did not start"))
	if ready {
		profile, err = client.ReadProfile(path)
	}
	if err != nil {
		stop()
	}
	return profile, stop, err
}

// count is as many as fit on this machine, within the limits.
func (n NodeShape) count() int {
	fit := min(int64(runtime.NumCPU())/n.Each.Cores, machineMemory().MiB()/n.Each.MemoryMiB)
	return max(n.Least, min(int(fit), n.Most))
}
