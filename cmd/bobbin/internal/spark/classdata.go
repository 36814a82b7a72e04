package spark

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

//go:embed training.py
var trainingJob []byte

// ClassData is a JVM's archive of Spark's classes, parsed and verified, which takes seconds off each JVM's start.
// It fits one Java and one set of jars, so its name changes with either.
type ClassData struct {
	Path string
	home *Home
	java string
}

// ClassData names the archive for the Java that Spark would use. It fails if there can be none.
func (h *Home) ClassData() (*ClassData, error) {
	java, err := exec.LookPath("java")
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java, err = filepath.Join(home, "bin", "java"), nil
	}
	if err == nil {
		java, err = filepath.EvalSymlinks(java)
	}
	if err != nil {
		return nil, err
	}
	// Java 8, which has no such file, can't archive an application's classes.
	path, err := h.cached("spark-classes", filepath.Join(filepath.Dir(java), "..", "lib", "modules"))
	return &ClassData{path, h, java}, err
}

// Wanted reports whether the archive is missing, and no build of it has failed.
func (c *ClassData) Wanted() bool {
	_, missing := os.Stat(c.Path)
	_, noFailure := os.Stat(c.Path + ".failed")
	return missing != nil && noFailure != nil
}

// Build runs a small job with submit, which takes `bobbin submit`'s arguments, and archives the classes that it loaded.
// If another process is building the archive, it waits for that one, or with wait unset leaves it to it.
func (c *ClassData) Build(ctx context.Context, wait bool, submit func(args ...string) *exec.Cmd) error {
	lock, err := os.Open(filepath.Dir(c.Path))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	how := unix.LOCK_EX
	if !wait {
		how |= unix.LOCK_NB
	}
	if unix.Flock(int(lock.Fd()), how) != nil || !c.Wanted() {
		return nil //nolint:nilerr // Another process has it in hand.
	}
	removeOlder(c.Path)
	if err = c.build(ctx, submit); err != nil && ctx.Err() == nil {
		err = fmt.Errorf("Spark's class-data archive could not be built; remove %s.failed to try again: %w", c.Path, err)
		return errors.Join(err, os.WriteFile(c.Path+".failed", []byte(err.Error()), 0o600))
	}
	return err
}

// Each JVM numbers its classes in its own way, and lists those of other class loaders with a source.
var (
	classNumber  = regexp.MustCompile(` id: \d+$`)
	foreignClass = regexp.MustCompile(` source: |^@cp `)
)

func (c *ClassData) build(ctx context.Context, submit func(args ...string) *exec.Cmd) error {
	dir, err := os.MkdirTemp(filepath.Dir(c.Path), "building")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	in := func(name string) string { return filepath.Join(dir, name) }
	if err := os.WriteFile(in("training.py"), trainingJob, 0o600); err != nil {
		return err
	}
	args, roles := []string{"--conf=spark.dynamicAllocation.maxExecutors=1"}, []string{"driver", "executor"}
	for _, role := range roles {
		args = append(args, fmt.Sprintf(`--conf=spark.%s.extraJavaOptions=-XX:TieredStopAtLevel=1 "-XX:DumpLoadedClassList=%s"`, role, in(role)))
	}
	training := submit(append(args, in("training.py"), dir)...)
	// None of the user's settings: they could send the job's logs or tables to real places.
	training.Dir, training.Env = dir, append(training.Environ(), "SPARK_HOME="+c.home.Dir, "SPARK_CONF_DIR="+in("none"), "HADOOP_CONF_DIR=", "YARN_CONF_DIR=")
	if err := run(training); err != nil {
		return err
	}
	var list strings.Builder
	seen := map[string]bool{}
	for _, role := range roles {
		text, err := os.ReadFile(in(role))
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(text)) {
			line, whole := strings.CutSuffix(line, "\n")
			if line = classNumber.ReplaceAllString(line, ""); whole && !seen[line] && !foreignClass.MatchString(line) {
				seen[line] = true
				list.WriteString(line + "\n")
			}
		}
	}
	if err := os.WriteFile(in("classes"), []byte(list.String()), 0o600); err != nil {
		return err
	}
	if err := run(exec.CommandContext(ctx, c.java, "-Xshare:dump", "-Xmx1g", "-XX:SharedClassListFile="+in("classes"),
		"-XX:SharedArchiveFile="+in("archive"), "-cp", filepath.Join(c.home.Dir, "jars", "*"))); err != nil {
		return err
	}
	return os.Rename(in("archive"), c.Path)
}

func run(cmd *exec.Cmd) error {
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, output[max(0, len(output)-4<<10):])
	}
	return nil
}
