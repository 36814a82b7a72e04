package main

import (
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/launch"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
	"github.com/bobbin/bobbin/internal/spark/sparksubmit"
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

func sparkFlags() []cli.Flag {
	flags := sparkSetupFlags()
	for _, name := range slices.Sorted(maps.Keys(sparksubmit.JVMFlags)) {
		flags = append(flags, &cli.StringFlag{Name: name, Usage: "Spark: " + sparksubmit.JVMFlags[name]})
	}
	return flags
}

// flagSettings has the setting that each flag stands for.
var flagSettings = map[string]string{
	"num-executors": settings.ExecutorInstances.Name, "executor-cores": settings.ExecutorCores.Name,
	"executor-memory": settings.ExecutorMemory.Name, "driver-cores": settings.DriverCores.Name,
	"driver-memory": settings.DriverMemory.Name, "name": settings.AppName.Name, "queue": settings.Queue.Name,
	"master": settings.Master.Name, "at-most-once": settings.AtMostOnce.Name, "engine": settings.Engine.Name,
}

func readSettings(c *cli.Context) (settings.Values, error) {
	values := settings.Values{}
	if path := c.String("properties-file"); path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, cmdline.Usagef("--properties-file: %w", err)
		}
		if values, err = sparkenv.ParseSettings(text); err != nil {
			return nil, cmdline.Usagef("%s: %w", path, err)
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
	for flag, key := range sparksubmit.ListFlags {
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
	program, flags := c.Args().First(), sparksubmit.Flags{}
	for name := range sparksubmit.JVMFlags {
		if c.IsSet(name) {
			flags[name] = c.String(name)
		}
	}
	for name, key := range sparksubmit.ListFlags {
		if c.IsSet(name) {
			flags[name] = values[key]
		}
	}
	if sparksubmit.IsProgram(program) {
		return launcher(c).Script(c.Context, launch.Script{Path: program, Args: c.Args().Tail(), Flags: flags, Settings: values})
	}
	misplaced := flags.JVMFlag()
	if c.IsSet("py-files") {
		misplaced = "py-files"
	} else if c.String("engine") == settings.SparkEngine && c.IsSet("engine") {
		misplaced = "engine spark"
	}
	if misplaced != "" {
		return cmdline.Usagef("--%s is only for Spark's programs, which are .py or .jar files", misplaced)
	}
	return launcher(c).Job(c.Context, program, c.Args().Tail(), values)
}
