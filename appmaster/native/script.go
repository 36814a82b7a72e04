package native

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/connect"
	"github.com/bobbin/bobbin/appmaster/internal/engine/python"
	"github.com/bobbin/bobbin/appmaster/internal/process"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/storage"
	pb "github.com/bobbin/bobbin/proto"
)

//go:embed launcher.py contexts.py classic.py
var launcher embed.FS

// File is one of --files, --py-files and --archives.
type File struct {
	Location, Name string
	Kind           pb.LocalResource_Kind
}

// Script is a PySpark script, which runs as its driver's child.
type Script struct {
	Path string
	Args []string
	// Files are for a script that runs outside a container, which would have them in its folder.
	Files []File

	amongFiles bool // it starts in their folder
}

// launchConfig is what launcher.py finds in its environment.
type launchConfig struct {
	Socket      string            `json:"socket"`
	Files       string            `json:"files"`    // the folder of SparkFiles
	Archives    map[string]string `json:"archives"` // those that are yet to be unpacked there, by name
	MayHandOver bool              `json:"mayHandOver"`
}

// Python is a script's process. It imports PySpark, which takes most of a short job's time, and waits for Run.
type Python struct {
	folder   folder
	listener net.Listener
	gate     *os.File // a byte on it starts the script
	report   *os.File // what the launcher says of an exception
	process  *child.Process
}

// Start starts the script's Python. The caller must call Close.
func (s Script) Start(ctx context.Context, values settings.Values) (_ *Python, err error) {
	p := new(Python)
	if p.folder, err = newFolder(); err != nil {
		return nil, err
	}
	var cmd *exec.Cmd
	if p.listener, err = p.folder.listen(ctx, "connect"); err == nil {
		cmd, err = s.command(ctx, values, p)
	}
	if err == nil {
		err = p.start(cmd)
	}
	if err != nil {
		p.folder.remove()
		return nil, err
	}
	return p, nil
}

func (s Script) command(ctx context.Context, values settings.Values, p *Python) (*exec.Cmd, error) {
	scratch := os.Getenv("BOBBIN_SCRATCH")
	config := launchConfig{Socket: p.listener.Addr().String(), Files: scratch, Archives: map[string]string{}}
	config.MayHandOver = settings.Engine.Get(values) == settings.AutoEngine
	if len(s.Files) > 0 || scratch == "" {
		config.Files = p.folder.path("files")
	}
	errs := []error{os.MkdirAll(config.Files, 0o700), os.CopyFS(p.folder.path("launcher"), launcher),
		os.WriteFile(p.folder.path("launcher", "hashmap.py"), python.HashMapModule, 0o600)}
	for _, file := range s.Files {
		path := filepath.Join(config.Files, file.Name)
		if file.Kind == pb.LocalResource_KIND_ARCHIVE {
			path = p.folder.path("archives", file.Name, storage.Base(file.Location))
			config.Archives[file.Name] = path
		}
		errs = append(errs, fetch(ctx, values, file.Location, path))
	}
	if !storage.IsLocal(s.Path) {
		path := p.folder.path("script", storage.Base(s.Path))
		errs, s.Path = append(errs, fetch(ctx, values, s.Path, path)), path
	}
	encoded, err := json.Marshal(config)

	cmd := exec.Command(values.ScriptPython(scratch), append([]string{p.folder.path("launcher", "launcher.py"), s.Path}, s.Args...)...) //nolint:noctx // child.Start stops it.
	path := append(values.PythonPath(config.Files), filepath.SplitList(os.Getenv("PYTHONPATH"))...)
	cmd.Env = append(os.Environ(), "BOBBIN_LAUNCH="+string(encoded), "PYTHONPATH="+strings.Join(path, ":"),
		"PYTHONUNBUFFERED=YES", "PYTHONHASHSEED="+cmp.Or(os.Getenv("PYTHONHASHSEED"), "0")) // These two as Spark sets them.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if s.amongFiles {
		cmd.Dir = config.Files
	}
	return cmd, errors.Join(append(errs, err)...)
}

func (p *Python) start(cmd *exec.Cmd) error {
	gate, opener, err := os.Pipe()
	if err != nil {
		return err
	}
	defer gate.Close()
	p.gate = opener
	if p.report, err = os.Create(p.folder.path("report")); err != nil {
		return err
	}
	cmd.ExtraFiles = []*os.File{gate, p.report}
	if p.process, err = child.Start(cmd, os.Interrupt, process.StopGrace*3/4); err != nil {
		return fmt.Errorf("cannot start Python: %w; set PYSPARK_PYTHON to one that has PySpark's client", err)
	}
	return nil
}

// Close ends the process, if Run hasn't seen it end, and removes its files.
func (p *Python) Close() {
	p.process.Stop()
	_, _ = p.gate.Close(), p.listener.Close() // Either may be closed already.
	<-p.process.Exited
	_ = p.report.Close()
	p.folder.remove()
}

// Run is the work of serving the script until it exits.
func (p *Python) Run(ctx context.Context, a *Application) error {
	server, stop := a.newServer(connect.Config{BindNames: true})
	defer stop()
	// The server outlives the script, whose client would try for ten minutes to reach one that had gone.
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(p.listener) }()
	_, _ = io.WriteString(p.gate, "!") // It fails if Python has exited, which is reported below.
	_ = p.gate.Close()
	var cause error
	select {
	case <-p.process.Exited:
	case cause = <-failed:
	case <-ctx.Done():
		cause = context.Cause(ctx)
	}
	if cause != nil {
		p.process.Stop()
		a.failQueries(cause)
		<-p.process.Exited
		return cause
	} else if p.process.Err == nil {
		return nil
	}
	if said, _ := os.ReadFile(p.report.Name()); len(said) > 0 {
		return fmt.Errorf("the script %w: %s", p.process.Err, strings.TrimSpace(string(said)))
	}
	return fmt.Errorf("the script %w", p.process.Err)
}

// RunInContainer is the work of a cluster-mode driver, for a script that is named as in its container's folder.
func (s Script) RunInContainer(ctx context.Context, a *Application) error {
	if string(a.attempt.Master.Registered.Checkpoint) == handedOver {
		return errHandedOverBefore
	}
	s.Path = filepath.Join(os.Getenv("BOBBIN_SCRATCH"), s.Path)
	// On YARN a script opens its --files and --archives by their names alone.
	s.amongFiles = settings.Files.Get(a.attempt.Settings)+settings.Archives.Get(a.attempt.Settings) != ""
	python, err := s.Start(ctx, a.attempt.Settings)
	if err != nil {
		return err
	}
	defer python.Close()
	return python.Run(ctx, a)
}

// MissingClient returns the script's Python, and the packages that it lacks for the native engine, if any.
func MissingClient(ctx context.Context, values settings.Values) (python, packages string) {
	python = values.WithOwnPython().ScriptPython("")
	// One that is in an archive can't be asked yet.
	source, _ := launcher.ReadFile("launcher.py") // It is embedded.
	missing, err := exec.CommandContext(ctx, python, "-c", string(source)).Output()
	if err != nil {
		return python, ""
	}
	return python, string(missing)
}
