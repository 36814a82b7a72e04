// Package sparksubmit runs a program with this machine's spark-submit, on settings that last only as long as that does.
package sparksubmit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/spark/sparkdriver"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
	"github.com/bobbin/bobbin/internal/tap"
	pb "github.com/bobbin/bobbin/proto"
)

const deployModeKey, tagsKey = "spark.submit.deployMode", "spark.yarn.tags"

// Job is a program to run.
type Job struct {
	Home *sparkenv.Home
	// Command is the program and its arguments.
	Command []string
	Flags   Flags
	// Settings override the user's spark-defaults.conf, and must have the deploy mode.
	Settings map[string]string
	// Engine is the text for Application.Engine.
	Engine string
	// Priority, if not nil, overrides the setting.
	Priority *int32
	// Configure prepares and writes an Environment, and returns its variables.
	Configure func(sparkenv.Environment) (map[string]string, error)
	// Notef is told what the user should know.
	Notef func(format string, args ...any)
}

// Run returns when spark-submit has: in client mode at the program's end, and in cluster mode with the id of the
// application, which then has yet to run. If it fails, or ctx ends, it leaves no application alive.
func (j Job) Run(ctx context.Context, cluster pb.ApplicationsClient) (string, error) {
	defaults, err := j.Home.Defaults()
	if err != nil {
		return "", err
	}
	// The tag is how the application is found again.
	tag := "bobbin-submit-" + strings.ToLower(rand.Text())
	if err := j.submit(ctx, cluster, j.settings(defaults, tag)); err != nil {
		j.killTagged(context.WithoutCancel(ctx), cluster, tag)
		return "", cmp.Or(context.Cause(ctx), err)
	}
	if j.inClientMode() {
		return "", nil
	}
	list, err := cluster.List(context.WithoutCancel(ctx), &pb.ListApplications{Tags: []string{tag}, Limit: 1})
	if err != nil || len(list.Applications) == 0 {
		return "", cmp.Or(err, fmt.Errorf("spark-submit succeeded, but no application has its tag %s", tag))
	}
	return list.Applications[0].Id, nil
}

func (j Job) inClientMode() bool { return j.Settings[deployModeKey] == "client" }

func (j Job) settings(defaults map[string]string, tag string) map[string]string {
	const engineKey = spark.MasterEnvPrefix + yarnwire.EngineVariable
	settings := maps.Clone(j.Settings)
	tags, given := settings[tagsKey]
	if !given {
		tags = defaults[tagsKey]
	}
	maps.Copy(settings, map[string]string{
		tagsKey: strings.TrimPrefix(tags+","+tag, ","), engineKey: cmp.Or(settings[engineKey], j.Engine),
		"spark.master": "yarn", "spark.yarn.submit.waitAppCompletion": "false",
	})
	if j.Priority != nil {
		settings["spark.yarn.priority"] = fmt.Sprint(*j.Priority)
	}
	for flag := range j.Flags {
		if key, lists := ListFlags[flag]; lists {
			delete(settings, key)
		}
	}
	return settings
}

func (j Job) arguments() []string {
	args := []string{"--deploy-mode", j.Settings[deployModeKey]}
	for _, name := range slices.Sorted(maps.Keys(j.Flags)) {
		args = append(args, "--"+name, j.Flags[name])
	}
	return append(args, j.Command...)
}

func (j Job) submit(ctx context.Context, cluster pb.ApplicationsClient, settings map[string]string) error {
	dir, err := os.MkdirTemp("", "bobbin-spark-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	driver := sparkdriver.New(cluster, j.Command[0])
	if j.inClientMode() {
		settings[sparkdriver.Setting] = driver.ID
	}
	env, err := j.Configure(sparkenv.Environment{Home: j.Home, Dir: dir, Settings: settings})
	if err != nil {
		return err
	}
	events := filepath.Join(dir, "events")
	if err := os.Mkdir(events, 0o700); err != nil {
		return err
	}
	env[spark.EventsVariable] = events
	finishEvents := sparkdriver.SendEvents(events, cluster)

	cmd := child.Stoppable(ctx, j.Home.Submit(), j.arguments()...)
	stdout, stderr, finishOutput := tap.Streams()
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), child.Environ(env)...), os.Stdin, stdout, stderr
	if err = driver.Run(cmd, nil); err != nil {
		err = fmt.Errorf("spark-submit: %w", err)
	}
	// One that was interrupted is killed instead.
	if j.inClientMode() && cmd.ProcessState != nil && ctx.Err() == nil {
		j.warn(driver.Report(cmd.ProcessState))
	}
	err = errors.Join(err, tap.Incomplete("spark-submit", finishOutput()))
	j.warn(finishEvents())
	return err
}

func (j Job) warn(err error) {
	if err != nil {
		j.Notef("warning: %v", err)
	}
}

// killTagged ends what a spark-submit that failed or was interrupted has left behind.
func (j Job) killTagged(ctx context.Context, cluster pb.ApplicationsClient, tag string) {
	live := []pb.Application_State{pb.Application_PENDING, pb.Application_RUNNING}
	list, _ := cluster.List(ctx, &pb.ListApplications{Tags: []string{tag}, States: live}) // Its own error is the one to show.
	for _, app := range list.GetApplications() {
		if _, err := cluster.Kill(ctx, &pb.KillApplication{Application: app.Id, Reason: "its spark-submit has ended"}); err != nil {
			j.Notef("could not kill %s: %v", app.Id, err)
		}
	}
}
