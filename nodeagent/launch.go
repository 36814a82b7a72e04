package nodeagent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/nodeagent/logs"
	"github.com/bobbin/bobbin/nodeagent/output"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	maxFiles        = 10_000
	maxLabel        = 200
	parallelFetches = 4
	credentialsFile = ".bobbin-credentials"
)

// start needs a.mu.
func (a *Agent) start(c *container, spec *pb.LaunchSpec, credentials *pb.AttemptCredentials) {
	c.stopTimer()
	c.phase, c.app.hasFiles = preparing, true
	c.Label, c.MemorySetting, c.Yarn = shorten(spec.GetLabel()), shorten(spec.GetMemorySetting()), spec.GetYarn() != nil
	for _, gpu := range a.gpus {
		if int64(len(c.GPUs)) < c.grant.GetResources().GetNamed()[resource.GPU] && !a.busyGPUs[gpu] {
			a.busyGPUs[gpu], c.GPUs = true, append(c.GPUs, gpu)
		}
	}
	ctx, abandon := context.WithCancel(a.life)
	c.abandon, c.app.user = abandon, c.grant.GetUser()
	go func() {
		defer abandon()
		var launch *keeper.Launch
		err := a.place(ctx, c, spec)
		if err == nil {
			launch, err = a.prepare(ctx, c, spec, credentials, c.disks)
		}
		if err == nil && c.grant.GetMaster() {
			c.app.logs.ListMaster(c.forLogs())
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		switch {
		case a.life.Err() != nil:
		case c.stop != nil:
			a.finish(c, a.describe(c, &keeper.Exit{Cause: keeper.Stopped, Stop: c.stop}))
		case err != nil:
			failure := keeper.AsFailure(err)
			go a.notLaunched(c, &keeper.Exit{Cause: failure.Cause, Message: failure.Message})
		default:
			c.phase, c.launch = launched, launch
			a.keeper.send(keeper.Request{Launch: launch})
			c.app.logs.Launched(c.forLogs())
		}
	}()
}

// place chooses a container's disks. It waits while all that are good are full, since those are being cleared.
func (a *Agent) place(ctx context.Context, c *container, spec *pb.LaunchSpec) (err error) {
	var largest *pb.LocalResource
	for _, file := range spec.GetFiles() {
		if file.GetSize() > largest.GetSize() {
			largest = file
		}
	}
	waitErr := a.await(ctx, func() bool {
		good, problem := a.goodDisks()
		usable := slices.DeleteFunc(slices.Clone(good), func(dir string) bool { return a.diskAt(dir).space.Full() })
		switch {
		case c.app.stopped != "":
			err = keeper.BadLaunchf("%s", c.app.stopped)
		case len(good) == 0:
			err = errors.New(problem)
		case len(usable) == 0:
			return false
		default:
			a.launches++
			c.placement = placement{time.Now(), good}
			c.Disk, err = a.diskFor(usable, diskAsked(c), largest)
		}
		return true
	})
	return cmp.Or(waitErr, err)
}

// diskFor takes the disks in turn, but gives the emptiest to a container that the next has no room for. It needs a.mu.
func (a *Agent) diskFor(usable []string, asked int64, file *pb.LocalResource) (string, error) {
	limit := func(dir string) int64 { return a.diskAt(dir).space.Limit(a.cfg.Health.MaxDiskUse).Bytes }
	free := func(dir string) int64 { return limit(dir) - a.diskAt(dir).space.Used.Bytes }
	dir := usable[a.launches%len(usable)]
	if asked+file.GetSize() > free(dir) {
		dir = slices.MaxFunc(usable, func(x, y string) int { return cmp.Compare(free(x), free(y)) })
	}
	if most := limit(dir); most > 0 && file.GetSize() > most {
		return dir, keeper.BadLaunchf("its file %s is %v, and the work disk %s holds at most %v; read it from shared storage instead",
			file.GetName(), conf.Size(file.GetSize()), dir, conf.Size(most))
	}
	return dir, nil
}

func shorten(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxLabel)], "") }

// prepare is the container's only user while it is in the phase of that name.
func (a *Agent) prepare(ctx context.Context, c *container, spec *pb.LaunchSpec, credentials *pb.AttemptCredentials, disks []string) (*keeper.Launch, error) {
	if len(spec.GetFiles()) > maxFiles {
		return nil, keeper.BadLaunchf("it has %d files, and the limit is %d; send them as an archive", len(spec.GetFiles()), maxFiles)
	}
	if !c.grant.GetMaster() {
		if err := c.app.logs.AwaitRoom(ctx); err != nil {
			return nil, err
		}
	}
	if err := a.makeFolders(ctx, c.app, c.grant.GetUser(), disks); err != nil {
		return nil, err
	}
	launch := &keeper.Launch{
		ID: c.id(), User: c.grant.GetUser(), Dir: spec.GetDirectory(), DirOptional: spec.GetDirectoryOptional(),
		Limits: a.limits(resource.FromProto(c.grant.GetResources())),
		Output: logs.Place(c.Disk, c.app.id), OutputCap: int64(a.cfg.Containers.LogCap) / output.Streams,
	}
	if launch.Dir != "" && !strings.HasPrefix(launch.Dir, "/") {
		return nil, keeper.BadLaunchf("its directory, %q, is not an absolute path", launch.Dir)
	}
	if launch.Dir == "" || launch.DirOptional || len(spec.GetFiles()) > 0 || credentials != nil || c.Yarn || diskAsked(c) > 0 {
		launch.Scratch = appPlace(c.Disk, c.app.id+"/"+c.id())
		launch.Links, launch.Files = map[string]string{}, map[string][]byte{}
	}
	asked := askedEnv(spec)
	if err := a.fetchFiles(ctx, c, spec, asked, launch.Links); err != nil {
		return nil, err
	}
	own := a.ownEnv(c, launch, disks)
	var errs [4]error
	if credentials != nil {
		own["BOBBIN_CREDENTIALS"] = launch.Scratch.String() + "/" + credentialsFile
		launch.Files[credentialsFile], errs[0] = auth.Encode(credentials)
	}
	if c.Yarn {
		a.launchThroughShell(launch, spec, asked, own)
		errs[3] = placeYarnSecrets(c, launch, spec.GetYarn(), credentials, disks)
		asked = nil
	} else {
		launch.Args = a.command(spec, launch)
	}
	launch.Env = mergeEnv(a.baseEnv, asked, own)
	c.Grant, errs[1] = proto.Marshal(c.grant)
	launch.Note, errs[2] = json.Marshal(c.note)
	return launch, errors.Join(errs[:]...)
}

func (a *Agent) limits(room resource.Amount) isolate.Limits {
	// In less, the kernel can't even start a process, and its refusal would look like the node's fault.
	const leastMiB = 4
	return isolate.Limits{MemoryBytes: max(room.MemoryMiB, leastMiB) * int64(conf.MiB), Cores: room.Cores, Processes: a.cfg.Containers.MaxProcesses}
}

func (a *Agent) command(spec *pb.LaunchSpec, launch *keeper.Launch) []string {
	args := make([]string, 0, len(spec.GetCommand())+1)
	if spec.GetNodeBobbin() {
		args = append(args, a.binary)
	}
	for _, word := range spec.GetCommand() {
		args = append(args, string(word))
	}
	if len(args) > 0 && launch.Links[args[0]] != "" {
		args[0] = launch.Scratch.String() + "/" + args[0]
	}
	return args
}

func (a *Agent) fetchFiles(ctx context.Context, c *container, spec *pb.LaunchSpec, env, links map[string]string) error {
	if len(spec.GetFiles()) == 0 {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for _, file := range spec.GetFiles() {
		group.Go(func() error {
			path, key, err := a.cache.Get(ctx, localize.Request{
				Application: c.app.id, User: c.grant.GetUser(), Disk: c.Disk, File: file, Storage: spec.GetStorage(), Env: env,
			})
			if err != nil {
				return err
			}
			a.mu.Lock()
			defer a.mu.Unlock()
			c.Cached = append(c.Cached, key)
			if other := links[file.GetName()]; other != "" && other != path {
				return keeper.BadLaunchf("two of its files are called %s; give one another name", file.GetName())
			}
			links[file.GetName()] = path
			return nil
		})
	}
	return group.Wait()
}

// baseEnv passes on only what describes the machine. The rest of the agent's environment may hold its secrets.
func baseEnv(cfg Config) map[string]string {
	env := map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin"}
	for _, name := range []string{"PATH", "LANG", "TZ", "JAVA_HOME", "HADOOP_HOME", "HADOOP_CONF_DIR"} {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	maps.Copy(env, cfg.Containers.Env)
	return env
}

func askedEnv(spec *pb.LaunchSpec) map[string]string {
	env := make(map[string]string, len(spec.GetEnv()))
	for _, variable := range spec.GetEnv() {
		name, value, _ := strings.Cut(string(variable), "=")
		env[name] = value
	}
	return env
}

// ownEnv holds the variables that a launch can't override.
func (a *Agent) ownEnv(c *container, launch *keeper.Launch, disks []string) map[string]string {
	localDirs := make([]string, len(disks))
	for i, disk := range disks {
		localDirs[i] = appPlace(disk, c.app.id).String()
	}
	env := map[string]string{
		"BOBBIN_APPLICATION": c.app.id,
		"BOBBIN_CONTAINER":   c.id(),
		"BOBBIN_NODE":        a.endpoint.GetNode(),
		"BOBBIN_HOST":        a.host,
		"BOBBIN_CORES":       strconv.FormatInt(c.grant.GetResources().GetCores(), 10),
		"BOBBIN_MEMORY_MIB":  strconv.FormatInt(c.grant.GetResources().GetMemoryMib(), 10),
		"BOBBIN_LOCAL_DIRS":  strings.Join(localDirs, ","),
	}
	if launch.Scratch.Path != "" {
		env["BOBBIN_SCRATCH"] = launch.Scratch.String()
	}
	if len(a.gpus) > 0 {
		env["CUDA_VISIBLE_DEVICES"] = strings.Join(c.GPUs, ",")
	}
	return env
}

// mergeEnv lets each layer override those before it.
func mergeEnv(layers ...map[string]string) []string {
	var env []string
	for i, layer := range layers {
		for name, value := range layer {
			overridden := slices.ContainsFunc(layers[i+1:], func(later map[string]string) bool { _, ok := later[name]; return ok })
			if !overridden {
				env = append(env, name+"="+value)
			}
		}
	}
	slices.Sort(env)
	return env
}
