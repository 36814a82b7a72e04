package native

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/magiconair/properties"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
)

// Notes from the submitter to a driver that may hand over.
const (
	sparkPathKey  = "bobbin.spark.path"
	sparkFlagsKey = "bobbin.spark.flags"
)

// WithOwnSpark notes where this machine has Spark, for a node that has it in the same place, and the flags of
// `bobbin submit` that set it up.
func WithOwnSpark(values settings.Values, flags []string) settings.Values {
	submit, err := exec.LookPath(filepath.Join(os.Getenv("SPARK_HOME"), "bin", "spark-submit"))
	if err != nil {
		submit, err = exec.LookPath("spark-submit")
	}
	if err == nil {
		values = values.With(sparkPathKey, filepath.Dir(submit))
	}
	return values.With(sparkFlagsKey, strings.Join(flags, " "))
}

// sparkCommand returns the `bobbin submit` that runs connect_server.py. It acts for the user with this attempt's token,
// which makes its application a child of this one.
func (a *Application) sparkCommand(f folder, own settings.Values, link string) (*exec.Cmd, error) {
	bobbin, err := os.Executable()
	if err != nil {
		return nil, err
	}
	app, credentials := a.attempt.Master.Registered.Application, a.attempt.Credentials
	values := a.sparkSettings(own)
	// The settings may have secrets, and anyone can read a command's arguments.
	file := properties.NewProperties()
	file.DisableExpansion = true
	for key, value := range values {
		file.MustSet(key, value)
	}
	var text bytes.Buffer
	_, err = file.Write(&text, properties.UTF8)
	if err := errors.Join(err, os.WriteFile(f.path("settings"), text.Bytes(), 0o600), os.WriteFile(f.path("connect_server.py"), connectServer, 0o600),
		client.NewProfile(credentials.Cluster, app.User, credentials.Token).Save(f.path("profile"))); err != nil {
		return nil, err
	}

	args := append([]string{
		"submit", "--engine=spark", "--deploy-mode=client", "--profile=" + f.path("profile"), "--properties-file=" + f.path("settings"),
		fmt.Sprint("--priority=", app.Priority),
	}, strings.Fields(a.attempt.Settings[sparkFlagsKey])...)
	scratch := os.Getenv("BOBBIN_SCRATCH")
	python := a.attempt.Settings.ScriptPython(scratch)
	path := []string{os.Getenv("PATH"), a.attempt.Settings[sparkPathKey]}
	if filepath.IsAbs(python) {
		path = append(path, filepath.Dir(python)) // where pip puts spark-submit
	}
	env := []string{
		"PATH=" + strings.Join(slices.DeleteFunc(path, func(dir string) bool { return dir == "" }), ":"), "TMPDIR=" + f.Name(),
		"PYSPARK_DRIVER_PYTHON=" + python,
	}
	if !app.ClientMode {
		// What is built in a container would go with it.
		args, env = append(args, "--class-data=off"), append(env, "XDG_CACHE_HOME="+f.path("cache"))
	}
	if chosen := settings.PySparkPython.Get(values); chosen != "" {
		env = append(env, "PYSPARK_PYTHON="+chosen) // Spark's server reads only this.
	}
	cmd := exec.Command(bobbin, slices.Concat(args, a.fileFlags(), []string{f.path("connect_server.py"), link})...) //nolint:noctx // child.Start stops it.
	cmd.Env = slices.DeleteFunc(append(os.Environ(), env...), func(entry string) bool { return strings.HasPrefix(entry, "SPARK_REMOTE=") })
	return cmd, nil
}

// staticSQL matches the settings under spark.sql. that Spark reads only as it starts. It gets the rest for each session.
var staticSQL = regexp.MustCompile(`^spark\.sql\.(warehouse\.dir|catalogImplementation|extensions|globalTempDatabase|queryExecutionListeners|hive\..*)$`)

var notForSpark = []string{appIDKey, settings.Master.Name, settings.Files.Name, settings.Archives.Name, settings.PyFiles.Name}

func (a *Application) sparkSettings(own settings.Values) settings.Values {
	app, values := a.attempt.Master.Registered.Application, a.settingsWith(own, "spark.sql.")
	for key, value := range own {
		if staticSQL.MatchString(key) {
			values[key] = value
		}
	}
	allocation := values.Allocation()
	all := settings.Values{
		settings.DynamicAllocation.Name: strconv.FormatBool(allocation.Dynamic), settings.InitialExecutors.Name: strconv.Itoa(allocation.Initial),
		"spark.scheduler.minRegisteredResourcesRatio": "0", "spark.connect.session.manager.defaultSessionTimeout": "-1",
	}
	maps.Copy(all, values)
	maps.DeleteFunc(all, func(key, _ string) bool {
		return !strings.HasPrefix(key, "spark.") || slices.Contains(notForSpark, key)
	})
	if settings.BacklogTimeout.Get(all) < time.Second {
		delete(all, settings.BacklogTimeout.Name) // Spark counts it in seconds, and refuses 0.
	}
	maps.Copy(all, settings.Values{
		settings.AppName.Name: cmp.Or(settings.AppName.Get(values), app.Name), settings.Queue.Name: app.Queue,
		settings.DriverEnvPrefix + yarnwire.EngineVariable: "spark, for the rest of " + app.Id,
		"spark.connect.grpc.binding.address":               "127.0.0.1", "spark.connect.grpc.binding.port": "0",
	})
	return all
}

// fileFlags give Spark the application's files from where the cluster has them, since a node has its archives only unpacked.
func (a *Application) fileFlags() (flags []string) {
	for _, file := range a.attempt.Master.Registered.Files {
		location := cmp.Or(file.Url, yarnwire.StagingURL+yarnwire.BlobFolder+file.Blob+"/"+url.PathEscape(file.SourceName))
		flag := "--files="
		if file.Kind == pb.LocalResource_KIND_ARCHIVE {
			flag = "--archives="
		} else if a.attempt.Settings.IsPyFile(file.Name) {
			flag = "--py-files="
		}
		if file.Name != file.SourceName {
			location += "#" + file.Name
		}
		flags = append(flags, flag+location)
	}
	return flags
}
