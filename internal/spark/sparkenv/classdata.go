package sparkenv

import (
	"cmp"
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

	"github.com/bobbin/bobbin/internal/child"
)

//go:embed training.py
var trainingJob []byte

// A JVM uses an archive only if its class path starts with the very files that the archive was made from, in their order.
// For nodes that have no Spark, those are named from the container's folder, and by one jar that fixes the order.
const (
	nodeFolder    = "__spark_libs__" // Spark has spark.yarn.archive unpacked here.
	nodeClassPath = nodeFolder + "/bobbin-class-path.jar"
	nodeClassData = nodeFolder + "/bobbin-classes.jsa"
)

// ClassData is a JVM's archive of Spark's classes, parsed and verified, which takes seconds off each JVM's start.
// It fits one Java and one set of jars, so its name changes with either.
type ClassData struct {
	// Path is the archive for the jars where this machine has them.
	Path string
	// ForNodes is a zip file of the jars with an archive of their own, or "" if nodes need none.
	ForNodes string
	home     *Home
	java     string
}

// ClassData names the archive for the Java that Spark would use. It fails if there can be none.
func (h *Home) ClassData(forNodes bool) (*ClassData, error) {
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
	c := &ClassData{Path: path, home: h, java: java}
	if forNodes {
		c.ForNodes = path + ".zip"
	}
	return c, err
}

// wanted reports whether an archive is missing, and no build has failed.
func (c *ClassData) wanted() bool {
	return (!exists(c.Path) || c.ForNodes != "" && !c.readyForNodes()) && !exists(c.Path+".failed")
}

// readyForNodes reports whether ForNodes has been built.
func (c *ClassData) readyForNodes() bool { return c != nil && exists(c.ForNodes) }

// Build runs a small job on a throwaway cluster, and archives the classes that it loaded.
// If another process is building the archive, it waits for that one, or with wait unset leaves it to it.
func (c *ClassData) Build(ctx context.Context, wait bool) error {
	lock, err := os.Open(filepath.Dir(c.Path))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	how := unix.LOCK_EX
	if !wait {
		how |= unix.LOCK_NB
	}
	if unix.Flock(int(lock.Fd()), how) != nil || !c.wanted() {
		return nil //nolint:nilerr // Another process has it in hand.
	}
	removeOlder(c.Path)
	if err = c.build(ctx); err != nil && ctx.Err() == nil {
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

const classList = "classes"

func (c *ClassData) build(ctx context.Context) error {
	dir, err := os.MkdirTemp(filepath.Dir(c.Path), "building")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := c.train(ctx, dir); err != nil {
		return err
	}
	if !exists(c.Path) {
		if err := c.dump(ctx, dir, c.home.classPath(), "archive"); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(dir, "archive"), c.Path); err != nil {
			return err
		}
	}
	if c.ForNodes == "" {
		return nil
	}
	return c.packForNodes(ctx, dir)
}

// train leaves in dir the list of the classes that a small job loads.
func (c *ClassData) train(ctx context.Context, dir string) error {
	bobbin, err := os.Executable()
	if err != nil {
		return err
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	if err := os.WriteFile(in("training.py"), trainingJob, 0o600); err != nil {
		return err
	}
	args := []string{"submit", "--master=local", "--class-data=" + ClassDataOff, "--conf=spark.dynamicAllocation.maxExecutors=1"}
	roles := []string{"driver", "executor"}
	for _, role := range roles {
		args = append(args, fmt.Sprintf(`--conf=spark.%s.extraJavaOptions=-XX:TieredStopAtLevel=1 "-XX:DumpLoadedClassList=%s"`, role, in(role)))
	}
	training := child.Stoppable(ctx, bobbin, append(args, in("training.py"), dir)...)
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
	return os.WriteFile(in(classList), []byte(list.String()), 0o600)
}

func (c *ClassData) dump(ctx context.Context, dir, classPath, archive string) error {
	cmd := exec.CommandContext(ctx, c.java, "-Xshare:dump", "-Xmx1g", "-XX:SharedClassListFile="+classList, "-XX:SharedArchiveFile="+archive, "-cp", classPath)
	cmd.Dir = dir
	return run(cmd)
}

// packForNodes lays out dir as a container's folder will be, and makes the archive there.
func (c *ClassData) packForNodes(ctx context.Context, dir string) error {
	errs := []error{os.Mkdir(filepath.Join(dir, nodeFolder), 0o700), writeClassPathJar(filepath.Join(dir, nodeClassPath), c.home.jars)}
	for _, jar := range c.home.jars {
		errs = append(errs, os.Symlink(jar, filepath.Join(dir, nodeFolder, filepath.Base(jar))))
	}
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	if err := c.dump(ctx, dir, nodeClassPath, nodeClassData); err != nil {
		return err
	}
	return writeZip(c.ForNodes, append([]string{filepath.Join(dir, nodeClassPath), filepath.Join(dir, nodeClassData)}, c.home.jars...))
}

func run(cmd *exec.Cmd) error {
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, output[max(0, len(output)-4<<10):])
	}
	return nil
}
