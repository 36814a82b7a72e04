package nodeagent

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/internal/storage"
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
	tokensFile      = ".bobbin-hadoop-tokens"
)

// launcher makes a container's folders, fetches its files, and turns its spec into a launch for the keeper.
type launcher struct {
	*daemon
	keeper  *keeperLink
	cache   *localize.Cache
	host    string
	baseEnv map[string]string
	gpus    []string
	// managers and ca are for the Hadoop configuration that containers get.
	managers func() []*pb.Manager
	ca       string
	// busyGPUs has exactly those in the GPUs of a container that has yet to end. mu guards it.
	busyGPUs map[string]bool
}

// assignGPUs needs mu.
func (l *launcher) assignGPUs(c *container) {
	for _, gpu := range l.gpus {
		if int64(len(c.GPUs)) < c.grant.GetResources().GetNamed()[resource.GPU] && !l.busyGPUs[gpu] {
			l.busyGPUs[gpu], c.GPUs = true, append(c.GPUs, gpu)
		}
	}
}

// adopt takes back the GPUs and files of a container that an earlier agent launched. It needs mu.
func (l *launcher) adopt(c *container) {
	l.cache.Hold(c.Cached...)
	for _, gpu := range c.GPUs {
		l.busyGPUs[gpu] = true
	}
}

// release frees the GPUs and files of a container that has ended. It needs mu.
func (l *launcher) release(c *container) {
	for _, gpu := range c.GPUs {
		delete(l.busyGPUs, gpu)
	}
	if len(c.Cached) > 0 {
		go l.cache.Release(c.Cached...)
	}
}

func shorten(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxLabel)], "") }

// prepare is the container's only user while it is in the phase of that name.
func (l *launcher) prepare(ctx context.Context, c *container, spec *pb.LaunchSpec, credentials *pb.AttemptCredentials, disks []string) (*keeper.Launch, error) {
	if len(spec.GetFiles()) > maxFiles {
		return nil, keeper.BadLaunchf("it has %d files, and the limit is %d; send them as an archive", len(spec.GetFiles()), maxFiles)
	}
	if !c.grant.GetMaster() {
		if err := c.app.logs.AwaitRoom(ctx); err != nil {
			return nil, err
		}
	}
	if err := l.makeFolders(ctx, c.app, c.grant.GetUser(), disks); err != nil {
		return nil, err
	}
	launch := &keeper.Launch{
		ID: c.id(), User: c.grant.GetUser(), Dir: spec.GetDirectory(), DirOptional: spec.GetDirectoryOptional(),
		Limits: l.cfg.limits(resource.FromProto(c.grant.GetResources())),
		Output: logs.Place(c.Disk, c.app.id), OutputCap: int64(l.cfg.Containers.LogCap) / output.Streams,
	}
	if launch.Dir != "" && !strings.HasPrefix(launch.Dir, "/") {
		return nil, keeper.BadLaunchf("its directory, %q, is not an absolute path", launch.Dir)
	}
	tokens := hadoopTokens(spec, credentials)
	if launch.Dir == "" || launch.DirOptional || len(tokens) > 0 || len(spec.GetFiles()) > 0 || credentials != nil || c.Yarn || diskAsked(c) > 0 {
		launch.Scratch = appPlace(c.Disk, c.app.id+"/"+c.id())
		launch.Links, launch.Files = map[string]string{}, map[string][]byte{}
	}
	asked := askedEnv(spec)
	if err := l.fetchFiles(ctx, c, spec, tokens, asked, launch.Links); err != nil {
		return nil, err
	}
	own := l.ownEnv(c, launch, disks)
	var errs [6]error
	if credentials != nil {
		own["BOBBIN_CREDENTIALS"] = launch.Scratch.String() + "/" + credentialsFile
		launch.Files[credentialsFile], errs[0] = auth.Encode(credentials)
	}
	if c.Yarn {
		if credentials != nil {
			errs[5] = checkJobSettings(launch, disks)
		}
		l.launchThroughShell(launch, spec, asked, own)
		errs[3] = placeYarnSecrets(c, launch, spec.GetYarn(), credentials, disks)
		asked, errs[4] = l.hadoopDefaults(launch)
	} else {
		launch.Args = l.command(spec, launch)
		if len(tokens) > 0 {
			own[storage.TokenFileVariable], launch.Files[tokensFile] = launch.Scratch.String()+"/"+tokensFile, tokens
		}
	}
	launch.Env = mergeEnv(l.baseEnv, asked, own)
	c.Grant, errs[1] = proto.Marshal(c.grant)
	launch.Note, errs[2] = json.Marshal(c.note)
	return launch, errors.Join(errs[:]...)
}

// hadoopTokens returns a launch's file of Hadoop's tokens, or nothing.
func hadoopTokens(spec *pb.LaunchSpec, master *pb.AttemptCredentials) []byte {
	switch {
	case spec.GetYarn() != nil:
		return spec.Yarn.Tokens
	case master != nil:
		return master.HadoopCredentials
	}
	return spec.GetHadoopCredentials()
}

func (c *Config) limits(room resource.Amount) isolate.Limits {
	// In less, the kernel can't even start a process, and its refusal would look like the node's fault.
	const leastMiB = 4
	return isolate.Limits{MemoryBytes: max(room.MemoryMiB, leastMiB) * int64(conf.MiB), Cores: room.Cores, Processes: c.Containers.MaxProcesses}
}

func (l *launcher) command(spec *pb.LaunchSpec, launch *keeper.Launch) []string {
	args := make([]string, 0, len(spec.GetCommand())+1)
	if spec.GetNodeBobbin() {
		args = append(args, l.binary)
	}
	for _, word := range spec.GetCommand() {
		args = append(args, string(word))
	}
	if len(args) > 0 && launch.Links[args[0]] != "" {
		args[0] = launch.Scratch.String() + "/" + args[0]
	}
	return args
}

func (l *launcher) fetchFiles(ctx context.Context, c *container, spec *pb.LaunchSpec, tokens []byte, env, links map[string]string) error {
	if len(spec.GetFiles()) == 0 {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for _, file := range spec.GetFiles() {
		group.Go(func() error {
			path, key, err := l.cache.Get(ctx, localize.Request{
				Application: c.app.id, User: c.grant.GetUser(), Disk: c.Disk, File: file, Storage: spec.GetStorage(), Env: env, Tokens: tokens,
			})
			if err != nil {
				return err
			}
			l.mu.Lock()
			defer l.mu.Unlock()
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
	for _, name := range append([]string{"PATH", "LANG", "TZ", "JAVA_HOME", "HADOOP_HOME", "HADOOP_CONF_DIR"}, hadoopHomes...) {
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
func (l *launcher) ownEnv(c *container, launch *keeper.Launch, disks []string) map[string]string {
	localDirs := make([]string, len(disks))
	for i, disk := range disks {
		localDirs[i] = appPlace(disk, c.app.id).String()
	}
	env := map[string]string{
		"BOBBIN_APPLICATION": c.app.id,
		"BOBBIN_CONTAINER":   c.id(),
		"BOBBIN_NODE":        l.endpoint.GetNode(),
		"BOBBIN_HOST":        l.host,
		"BOBBIN_CORES":       strconv.FormatInt(c.grant.GetResources().GetCores(), 10),
		"BOBBIN_MEMORY_MIB":  strconv.FormatInt(c.grant.GetResources().GetMemoryMib(), 10),
		"BOBBIN_LOCAL_DIRS":  strings.Join(localDirs, ","),
	}
	if launch.Scratch.Path != "" {
		env["BOBBIN_SCRATCH"] = launch.Scratch.String()
	}
	if len(l.gpus) > 0 {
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

func (l *launcher) makeFolders(ctx context.Context, app *application, user string, disks []string) error {
	select {
	case app.preparing <- struct{}{}:
		defer func() { <-app.preparing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for _, disk := range disks {
		l.mu.Lock()
		prepared := app.prepared[disk]
		l.mu.Unlock()
		if prepared {
			continue
		}
		// The log folder comes first and goes last, so it marks the application for a later agent.
		if err := os.Mkdir(logs.Place(disk, app.id).String(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		// Not cut short with ctx, or the keeper could make the folder after the application's were removed.
		if err := l.keeper.call(l.life, &keeper.Call{Place: appPlace(disk, app.id), MakeFor: user}); err != nil {
			return err
		}
		// The shuffle service removes map output that is no longer needed.
		if err := l.keeper.call(l.life, &keeper.Call{Place: appPlace(disk, app.id+"/shuffle"), MakeFor: user, AgentWrites: true}); err != nil {
			return err
		}
		l.mu.Lock()
		app.prepared[disk] = true
		l.mu.Unlock()
	}
	return nil
}
