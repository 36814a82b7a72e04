package launch

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/native"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/engine"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/internal/spark/sparksubmit"
	pb "github.com/bobbin/bobbin/proto"
)

// Script is a .py or a .jar.
type Script struct {
	Path  string
	Args  []string
	Flags sparksubmit.Flags
	// Settings are those that were given, without the user's defaults.
	Settings settings.Values
}

// Script runs one on the engine that it asks for, or needs.
func (l Launcher) Script(ctx context.Context, script Script) error {
	if flag := sparksubmit.LateFlag(script.Path, script.Args); flag != "" {
		l.Console.Notef("warning: %s comes after %s, so it is the script's argument; bobbin's flags go before the script", flag, script.Path)
	}
	values, err := l.withSparkDefaults(script.Settings)
	if err != nil {
		return err
	}
	choice, err := engine.Choose(ctx, script.Path, script.Flags, values)
	switch {
	case err != nil:
		return err
	case choice.Name == settings.SparkEngine:
		return l.onSpark(ctx, script, choice)
	}
	return l.onNative(ctx, script, values, choice)
}

func (l Launcher) withSparkDefaults(given settings.Values) (settings.Values, error) {
	all, err := sparksubmit.WithDefaults(given)
	if err != nil {
		return nil, cmdline.WithStatus(cmdline.Refused, err)
	}
	all[settings.Master.Name] = l.Master // For Spark too, only the flag can ask for a throwaway cluster.
	return all, nil
}

func (l Launcher) onNative(ctx context.Context, script Script, values settings.Values, choice engine.Choice) error {
	file, err := shipping.Find(script.Path, pb.LocalResource_KIND_FILE)
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	job, err := l.planNative(file.Name, values.WithOwnPython())
	if err != nil {
		return err
	}
	if inClientMode(job.values) {
		here := native.Script{Path: file.Location(), Args: script.Args}
		for _, f := range job.files {
			here.Files = append(here.Files, native.File{Location: f.Location(), Name: f.Name, Kind: f.Kind})
		}
		// Python's imports take longer than all the rest, so they begin before the submission.
		python, err := here.Start(ctx, job.values)
		if err != nil {
			return cmdline.WithStatus(cmdline.Refused, err)
		}
		defer python.Close()
		job.work = python.Run
	}
	for shipping.Taken(job.files, file.Name) {
		file.Name = "_" + file.Name
	}
	job.texts = append([]string{file.URL}, script.Args...)
	job.args = append([]string{scriptKind, file.Name}, script.Args...)
	job.driverFile = func(ctx context.Context, cluster *client.Client) (*pb.LocalResource, error) {
		shipped, err := shipping.Send(ctx, l.Console, cluster, file)
		if err != nil {
			return nil, err
		}
		return shipped[0], nil
	}
	l.Console.Notef("engine: %s", choice)
	return sparksubmit.WithModuleHint(script.Path, l.runNative(ctx, job, choice.String()))
}
