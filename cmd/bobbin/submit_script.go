package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/native"
	"github.com/bobbin/bobbin/appmaster/native/signs"
	"github.com/bobbin/bobbin/appmaster/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
	pb "github.com/bobbin/bobbin/proto"
)

// withSparkDefaults lays settings over the user's spark-defaults.conf, so that no answer depends on the engine.
func withSparkDefaults(c *cli.Context, values settings.Values) (settings.Values, error) {
	all, err := sparkenv.Defaults()
	if err != nil {
		return nil, cmdline.WithStatus(cmdline.Refused, err)
	}
	maps.Copy(all, values)
	all[settings.Master.Name] = c.String("master") // For Spark too, only the flag can ask for a throwaway cluster.
	// YARN's own names for these are the ones that its users have.
	for key, yarnKey := range map[string]string{settings.Files.Name: "files", settings.Archives.Name: "archives", settings.PyFiles.Name: "pyFiles"} {
		if more := all["spark.yarn.dist."+yarnKey]; more != "" {
			all[key] = strings.Join(conf.CommaList(all[key], more), ",")
			delete(all, "spark.yarn.dist."+yarnKey)
		}
	}
	return all, nil
}

// submitScript runs a .py or a .jar on the engine that was chosen.
func submitScript(c *cli.Context, given settings.Values) error {
	noteLateFlag(c)
	values, err := withSparkDefaults(c, given)
	if err != nil {
		return err
	}
	// The rest may be settings that only Spark can judge.
	if err := settings.Engine.Check(values); err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	engine := settings.Engine.Get(values)
	if engine == settings.SparkEngine {
		return submitSpark(c, given, engine)
	}
	need := needOfSpark(c, values)
	if engine == settings.NativeEngine {
		if need != "" {
			return cmdline.Usagef("%s; use --engine spark, or --engine auto", need)
		}
		return submitNative(c, values, engine)
	}
	if need = cmp.Or(need, signs.Find(c.Args().First(), conf.CommaList(settings.PyFiles.Get(values)))); need == "" {
		python, packages := native.MissingClient(c.Context, values)
		if packages != "" {
			need = fmt.Sprintf("%s lacks %s, which PySpark's Connect client needs", python, packages)
			if _, err := sparkenv.FindHome(c.Context); err != nil {
				return cmdline.Usagef("neither engine can run this: %s, and %w; for the native engine, run `%s -m pip install %s`", need, err, python, packages)
			}
		}
	}
	if need != "" {
		return submitSpark(c, given, "spark, because "+need)
	}
	return submitNative(c, values, "native, because nothing in the script or its settings needs Apache Spark")
}

// needOfSpark says what in a submission's flags and settings the native engine can't follow, if anything.
func needOfSpark(c *cli.Context, values settings.Values) string {
	if !spark.IsPython(c.Args().First()) {
		return "a jar needs a JVM"
	} else if flag := jvmFlag(c); flag != "" {
		return "--" + flag + " needs a JVM"
	} else if unsupported, ok := errors.AsType[*ast.Unsupported](session.CheckSettings(values)); ok {
		return "the native engine doesn't follow " + unsupported.What
	} else if err := values.Check(); err != nil && settings.Engine.Get(values) == settings.AutoEngine {
		return "the native engine can't take " + err.Error()
	}
	return ""
}

func submitNative(c *cli.Context, values settings.Values, engine string) error {
	script, err := shipping.Find(c.Args().First(), pb.LocalResource_KIND_FILE)
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	job, err := planNative(c, script.Name, values.WithOwnPython())
	if err != nil {
		return err
	}
	if job.inClientMode() {
		files := viewAll(job.shipments, func(f client.File) native.File {
			return native.File{Location: f.Location(), Name: f.Name, Kind: f.Kind}
		})
		// Python's imports take longer than all the rest, so they begin before the submission.
		python, err := native.Script{Path: script.Location(), Args: c.Args().Tail(), Files: files}.Start(c.Context, job.values)
		if err != nil {
			return cmdline.WithStatus(cmdline.Refused, err)
		}
		defer python.Close()
		job.work = python.Run
	}
	for shipping.Taken(job.shipments, script.Name) {
		script.Name = "_" + script.Name
	}
	job.args = append([]string{scriptKind, script.Name}, c.Args().Tail()...)
	job.driverFile = func(cluster *client.Client) (*pb.LocalResource, error) {
		shipped, err := shipping.Send(c.Context, console, cluster, script)
		if err != nil {
			return nil, err
		}
		return shipped[0], nil
	}
	console.Notef("engine: %s", engine)
	return withModuleHint(c.Args().First(), job.run(c, engine))
}
