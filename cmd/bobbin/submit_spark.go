package main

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

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/spark/sparkdriver"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
	"github.com/bobbin/bobbin/internal/tap"
	pb "github.com/bobbin/bobbin/proto"
)

// passedFlags go to spark-submit as they are.
var passedFlags = map[string]string{
	"class": "start a jar at the class `NAME`", "jars": "add the jars `A,B`",
	"packages": "add the Maven artifacts `A,B`", "exclude-packages": "leave out the Maven artifacts `A,B`",
	"repositories": "look for artifacts in `A,B` too", "driver-java-options": "give the driver's JVM `OPTIONS`",
	"driver-class-path": "add `PATH` to the driver's class path", "driver-library-path": "add `PATH` to the driver's library path",
	"proxy-user": "as a service account, submit for `USER`",
}

func sparkFlags() []cli.Flag {
	flags := sparkSetupFlags()
	for _, name := range slices.Sorted(maps.Keys(passedFlags)) {
		flags = append(flags, &cli.StringFlag{Name: name, Usage: "Spark: " + passedFlags[name]})
	}
	return flags
}

// isSparkProgram also refuses Spark's flags for any other program.
func isSparkProgram(c *cli.Context) (bool, error) {
	if slices.Contains([]string{".py", ".jar"}, strings.ToLower(filepath.Ext(c.Args().First()))) {
		return true, nil
	}
	flag := jvmFlag(c)
	if c.IsSet("py-files") {
		flag = "py-files"
	} else if c.String("engine") == settings.SparkEngine && c.IsSet("engine") {
		flag = "engine spark"
	}
	if flag != "" {
		return false, cmdline.Usagef("--%s is only for Spark's programs, which are .py or .jar files", flag)
	}
	return false, nil
}

// jvmFlag returns one of passedFlags that was given, if any was.
func jvmFlag(c *cli.Context) string {
	for _, name := range slices.Sorted(maps.Keys(passedFlags)) {
		if c.IsSet(name) {
			return name
		}
	}
	return ""
}

// nodeForSpark allows for Spark's further kinds of overhead, and for a container for its app master in client mode.
func nodeForSpark(values settings.Values) nodeShape {
	node := nodeForJob(values)
	node.fixed = values.Driver().Amount()
	node.fixed.MemoryMiB += node.fixed.MemoryMiB + node.each.MemoryMiB*int64(node.least)
	return node
}

// submitSpark has spark-submit run the program. engine is "spark", and then why if that is bobbin's choice.
func submitSpark(c *cli.Context, values settings.Values, engine string) error {
	if program := c.Args().First(); !strings.Contains(program, ":") {
		if _, err := os.Stat(program); err != nil {
			return cmdline.WithStatus(cmdline.Refused, err)
		}
	}
	home, err := sparkenv.FindHome(c.Context)
	if why, chosen := strings.CutPrefix(engine, settings.SparkEngine+", because "); err != nil && chosen {
		return cmdline.Usagef("this needs --engine spark, because %s; but %w", why, err)
	} else if errors.Is(err, sparkenv.ErrNoSpark) && spark.IsPython(c.Args().First()) {
		return cmdline.Usagef("%w; or use --engine native, which needs neither Spark nor Java", err)
	} else if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	all, err := home.Defaults()
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	profile, err := chooseProfile(c, c.String("master"))
	if err != nil {
		return err
	}
	maps.Copy(all, values)
	// The tag is how the application is found again.
	tag := "bobbin-submit-" + strings.ToLower(rand.Text())
	values["spark.yarn.tags"], values[settings.Master.Name] = strings.TrimPrefix(all["spark.yarn.tags"]+","+tag, ","), "yarn"
	values["spark.yarn.submit.waitAppCompletion"] = "false"
	engineKey := settings.DriverEnvPrefix + yarnwire.EngineVariable
	values[engineKey] = cmp.Or(values[engineKey], engine)
	console.Notef("engine: %s", engine)
	if c.IsSet("priority") {
		values["spark.yarn.priority"] = c.String("priority")
	}
	if profile == nil {
		throwaway, stop, err := startThrowaway(c.Context, nodeForSpark(all))
		if err != nil {
			return err
		}
		defer stop()
		profile = &throwaway
	}
	return withProfile(*profile, func(cluster *client.Client) error {
		if err := checkAtMostOnce(c.Context, cluster, settings.AtMostOnce.Get(all)); err != nil {
			return err
		}
		if err := runSparkSubmit(c, sparkenv.Environment{Home: home, Settings: values}, *profile, cluster); err != nil {
			killTagged(c.Context, cluster, tag)
			return cmp.Or(context.Cause(c.Context), err)
		}
		if values[settings.DeployMode.Name] == clientMode {
			return nil
		}
		list, err := cluster.Applications.List(context.WithoutCancel(c.Context), &pb.ListApplications{Tags: []string{tag}, Limit: 1})
		if err != nil || len(list.Applications) == 0 {
			return cmp.Or(err, fmt.Errorf("spark-submit succeeded, but no application has its tag %s", tag))
		}
		// An app master that is set means cluster mode.
		return launch{submission: &pb.Submission{Master: &pb.LaunchSpec{}, Relay: pb.Submission_RELAY_MASTER}}.follow(c, cluster, &pb.Submitted{Application: list.Applications[0].Id})
	})
}

// killTagged ends what a spark-submit that failed or was interrupted has left behind.
func killTagged(ctx context.Context, cluster *client.Client, tag string) {
	ctx = context.WithoutCancel(ctx)
	live := []pb.Application_State{pb.Application_PENDING, pb.Application_RUNNING}
	list, _ := cluster.Applications.List(ctx, &pb.ListApplications{Tags: []string{tag}, States: live}) // Its own error is the one to show.
	for _, app := range list.GetApplications() {
		if _, err := cluster.Applications.Kill(ctx, &pb.KillApplication{Application: app.Id, Reason: "its spark-submit has ended"}); err != nil {
			console.Notef("could not kill %s: %v", app.Id, err)
		}
	}
}

func runSparkSubmit(c *cli.Context, setup sparkenv.Environment, profile client.Profile, cluster *client.Client) (err error) {
	if setup.Dir, err = os.MkdirTemp("", "bobbin-spark-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(setup.Dir) }()
	args := []string{"--deploy-mode", setup.Settings[settings.DeployMode.Name]}
	// On YARN these flags stand for other settings than those of their names.
	for flag, key := range listSettings {
		if c.IsSet(flag) {
			args = append(args, "--"+flag, setup.Settings[key])
			delete(setup.Settings, key)
		}
	}
	for name := range passedFlags {
		if c.IsSet(name) {
			args = append(args, "--"+name, c.String(name))
		}
	}
	driver := sparkdriver.New(cluster.Applications, c.Args().First())
	watched := setup.Settings[settings.DeployMode.Name] == clientMode
	if watched {
		setup.Settings[sparkdriver.Setting] = driver.ID
	}
	env, err := writeSparkEnvironment(c, setup, profile, cluster)
	if err != nil {
		return err
	}
	events := filepath.Join(setup.Dir, "events")
	if err := os.Mkdir(events, 0o700); err != nil {
		return err
	}
	env[spark.EventsVariable] = events
	finish := sparkdriver.SendEvents(events, cluster.Applications)
	defer func() {
		if err := finish(); err != nil {
			console.Notef("warning: %v", err)
		}
	}()
	cmd := child.Stoppable(c.Context, setup.Home.Submit(), append(args, c.Args().Slice()...)...)
	stdout, stderr, finishOutput := tap.Streams()
	defer func() { err = errors.Join(err, tap.Incomplete("spark-submit", finishOutput())) }()
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), child.Environ(env)...), os.Stdin, stdout, stderr
	err = driver.Run(cmd, nil)
	// One that was interrupted is killed instead.
	if watched && cmd.ProcessState != nil && c.Context.Err() == nil {
		if err := driver.Report(cmd.ProcessState); err != nil {
			console.Notef("warning: %v", err)
		}
	}
	if err != nil {
		return cmdline.WithStatus(cmdline.Failed, fmt.Errorf("spark-submit: %w", err))
	}
	return nil
}
