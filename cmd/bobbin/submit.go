package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"github.com/urfave/cli/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/program"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/tap"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("", &cli.Command{
		Name: "submit", Category: forJobs, Usage: "Run a DataFrame job", ArgsUsage: "PROGRAM [ARG]...", Action: interruptible(submit),
		Description: `PROGRAM is a Go package, which is built for you, or a job's binary. In both deploy modes the
driver's output comes to your terminal, it gets its arguments byte for byte, and relative paths
mean what they mean here. Ctrl-C kills the application. Flags override --conf, which overrides
--properties-file.

A .py or .jar is run by the Spark on this machine, and as on YARN its paths must mean the same on
every node. With --engine native, a .py runs on bobbin's own engine. That needs no Java, only a
Python with PySpark's client: $PYSPARK_PYTHON, else python3. A statement that it doesn't support is
refused before it runs. --engine auto uses Apache Spark if the script or its settings show a need
for that, and otherwise runs natively up to the first unsupported statement, and on Spark from there.

  bobbin submit --engine native examples/revenue/revenue_job.py examples/revenue/orders.csv
  bobbin submit ./examples/revenue examples/revenue/orders.csv
  bobbin submit --deploy-mode cluster --num-executors 4 --executor-memory 4g ./job /data/orders`,
		Flags: submitFlags(),
	})
}

func submitFlags() []cli.Flag {
	engine := cmdline.ChoiceFlag("engine", settings.SparkEngine, "run a .py on Apache Spark, on bobbin's own engine, or on whichever it needs: `spark|native|auto`")
	return slices.Concat([]cli.Flag{engine}, driverFlags(), sparkFlags())
}

// driverFlags are those of any application that has a driver and executors.
func driverFlags() []cli.Flag {
	return append([]cli.Flag{
		cmdline.CountFlag("num-executors", 0, 1, math.MaxInt32, "keep `N` executors; without this their number follows the work"),
		cmdline.CountFlag("executor-cores", 1, 1, math.MaxInt32, "give each executor `N` cores"),
		cmdline.SizeFlag("executor-memory", "1g", "give each executor `SIZE` of memory, before overhead"),
		cmdline.CountFlag("driver-cores", 1, 1, math.MaxInt32, "give a cluster-mode driver `N` cores"),
		cmdline.SizeFlag("driver-memory", "1g", "give a cluster-mode driver `SIZE` of memory, before overhead"),
		&cli.BoolFlag{Name: "at-most-once", Usage: "fail if a cluster-mode driver is lost, preempted or drained, rather than run it again"},
		cmdline.ListFlag("py-files", "add the modules and zip files `A,B` to Python's path"),
		cmdline.ListFlag("conf", "a setting, under Spark's name for it, as `KEY=VALUE`"),
		&cli.StringFlag{Name: "properties-file", Usage: "read settings from `FILE`, written as spark-defaults.conf is"},
	}, launchFlags()...)
}

// flagSettings has the setting that each flag stands for.
var flagSettings = map[string]string{
	"num-executors": settings.ExecutorInstances.Name, "executor-cores": settings.ExecutorCores.Name,
	"executor-memory": settings.ExecutorMemory.Name, "driver-cores": settings.DriverCores.Name,
	"driver-memory": settings.DriverMemory.Name, "name": settings.AppName.Name, "queue": settings.Queue.Name,
	"master": settings.Master.Name, "at-most-once": settings.AtMostOnce.Name, "engine": settings.Engine.Name,
}

// listSettings is the same for the flags that list files.
var listSettings = map[string]string{"files": settings.Files.Name, "archives": settings.Archives.Name, "py-files": settings.PyFiles.Name}

func readSettings(c *cli.Context) (settings.Values, error) {
	values := settings.Values{}
	if path := c.String("properties-file"); path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, cmdline.Usagef("--properties-file: %w", err)
		}
		loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
		if text, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text); err != nil {
			return nil, cmdline.Usagef("%s: %w", path, err)
		}
		file, err := loader.LoadBytes(text)
		if err != nil {
			return nil, cmdline.Usagef("%s: %w", path, err)
		}
		for key, value := range file.Map() {
			values[key] = strings.TrimSpace(value)
		}
	}
	given, err := cmdline.Pairs(c, "conf")
	if err != nil {
		return nil, err
	}
	maps.Copy(values, given)
	for flag, key := range flagSettings {
		if c.IsSet(flag) {
			values[key] = c.String(flag)
		}
	}
	for flag, key := range listSettings {
		if c.IsSet(flag) {
			values[key] = strings.Join(c.StringSlice(flag), ",")
		}
	}
	values[settings.DeployMode.Name], err = deployMode(c, settings.DeployMode.Get(values))
	return values, err
}

func submit(c *cli.Context) error {
	values, err := readSettings(c)
	if err != nil {
		return err
	}
	if isSpark, err := isSparkProgram(c); err != nil {
		return err
	} else if isSpark {
		return submitScript(c, values)
	}
	if err := values.Check(); err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	for _, warning := range values.Warnings() {
		console.Notef("warning: %s", warning)
	}
	profile, err := profileFor(c, values)
	if err != nil {
		return err
	}
	shipments, err := shipping.Plan(conf.CommaList(settings.Files.Get(values)), conf.CommaList(settings.Archives.Get(values)))
	if err != nil {
		return err
	}
	job, err := program.Prepare(c.Context, c.Args().First(), func() { console.Progress("building " + c.Args().First()) })
	console.Progress("")
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, withOtherCommand(c, err))
	}
	defer job.Close()

	// The program comes first: that is how the driver finds it.
	binary := client.File{Path: job.ForNodes, Name: job.Name, Kind: pb.LocalResource_KIND_EXECUTABLE}
	for shipping.Taken(shipments, binary.Name) {
		binary.Name += "_"
	}
	return withCluster(c.Context, profile, nodeForJob(values), func(cluster *client.Client) error {
		if err := checkAtMostOnce(c.Context, cluster, settings.AtMostOnce.Get(values)); err != nil {
			return err
		}
		files, err := shipping.Send(c.Context, console, cluster, append([]client.File{binary}, shipments...)...)
		if err != nil {
			return err
		}
		l, err := jobLaunch(c, job, values, files)
		if err != nil {
			return err
		}
		return l.run(c, cluster)
	})
}

// profileFor is chooseProfile with the master that the settings give.
func profileFor(c *cli.Context, values settings.Values) (*client.Profile, error) {
	master := settings.Master.Get(values)
	if !slices.Contains([]string{"", "local", "yarn"}, master) {
		return nil, cmdline.Usagef("%s: %q is not one of local, yarn", settings.Master.Name, master)
	}
	return chooseProfile(c, master)
}

// jobType is that of an application on bobbin's engine.
const jobType = "bobbin"

// jobSubmission is that of a driver of bobbin's engine, in client mode.
func jobSubmission(c *cli.Context, name string, values settings.Values, files []*pb.LocalResource) *pb.Submission {
	return &pb.Submission{
		Name: cmp.Or(settings.AppName.Get(values), name), Type: jobType, Queue: settings.Queue.Get(values),
		Priority: int32(c.Int("priority")), MaxAttempts: int32(settings.MaxAppAttempts.Get(values)), Conf: values.WithOwnUmask(), Files: files,
		ExpectedAsk: &pb.Ask{Id: 1, Change: 1, Resources: values.Executor().Amount().Proto()}, AtMostOnce: settings.AtMostOnce.Get(values),
	}
}

// placeDriver has a node run it instead.
func placeDriver(submission *pb.Submission, values settings.Values, files []*pb.LocalResource, command []string) error {
	directory, err := workingDirectory()
	submission.MasterResources = values.Driver().Amount().Proto()
	submission.Master = &pb.LaunchSpec{
		Command: client.Bytes(command...), Env: client.Bytes(child.Environ(values.Prefixed(settings.DriverEnvPrefix))...),
		Files: files, Storage: values.Prefixed(settings.HadoopPrefix), Directory: directory, DirectoryOptional: true,
		Label: "driver", MemorySetting: settings.DriverMemory.Name,
	}
	return err
}

func jobLaunch(c *cli.Context, job *program.Program, values settings.Values, files []*pb.LocalResource) (launch, error) {
	l := launch{submission: jobSubmission(c, job.Name, values, files)}
	if settings.DeployMode.Get(values) == clientMode {
		stdout, stderr, finish := tap.Streams()
		l.finishOutput = finish
		l.master = func(ctx context.Context, credentials *pb.AttemptCredentials) error {
			if err := job.RunDriver(ctx, c.Args().Tail(), stdout, stderr, credentials, lastWords); err != nil {
				return fmt.Errorf("the driver %w", err)
			}
			return nil
		}
		return l, nil
	}
	err := placeDriver(l.submission, values, files, append([]string{files[0].Name}, c.Args().Tail()...))
	return l, errors.Join(err, job.Close())
}

// nodeForJob has room for the driver, and for the executors that were asked for or else enough to use this machine.
func nodeForJob(values settings.Values) nodeShape {
	allocation := values.Allocation()
	node := nodeShape{each: values.Executor().Amount(), least: max(allocation.Initial, allocation.Min, 1)}
	if allocation.Dynamic {
		node.most = allocation.Max
	}
	if settings.DeployMode.Get(values) == clusterMode {
		node.fixed = values.Driver().Amount()
	}
	return node
}
