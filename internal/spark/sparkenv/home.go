package sparkenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/clientconf"
)

// ErrNoSpark means that this machine has no Spark to be found.
var ErrNoSpark = errors.New("this machine has no Spark: put spark-submit on PATH, as `pip install pyspark` does, or set SPARK_HOME")

// Home is an installed Spark.
type Home struct {
	Dir  string
	jars []string
}

// installedDir is $SPARK_HOME, or else the folder above that of spark-submit, if there is one.
func installedDir() (string, error) {
	submit, err := exec.LookPath("spark-submit")
	// pip puts it beside its Python, whose environment needn't be active.
	if python := os.Getenv("PYSPARK_PYTHON"); err != nil && filepath.IsAbs(python) {
		submit, err = exec.LookPath(filepath.Join(filepath.Dir(python), "spark-submit"))
	}
	if dir := os.Getenv("SPARK_HOME"); dir != "" || err != nil {
		return dir, nil
	}
	submit, err = filepath.EvalSymlinks(submit)
	return filepath.Dir(filepath.Dir(submit)), err
}

// FindHome finds the Spark that spark-submit would use.
func FindHome(ctx context.Context) (*Home, error) {
	dir, err := installedDir()
	if err != nil {
		return nil, err
	} else if dir == "" {
		return nil, ErrNoSpark
	}
	if os.Getenv("SPARK_HOME") == "" {
		// pip puts the commands apart from the rest, with this to find it.
		if found, err := exec.CommandContext(ctx, filepath.Join(dir, "bin", "find_spark_home.py")).Output(); err == nil {
			dir = strings.TrimSpace(string(found))
		}
	}
	dir, err = filepath.Abs(dir)
	entries, _ := os.ReadDir(filepath.Join(dir, "jars"))
	home := &Home{Dir: dir}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".jar") {
			home.jars = append(home.jars, filepath.Join(dir, "jars", entry.Name()))
		}
	}
	if err != nil || len(home.jars) == 0 {
		return nil, fmt.Errorf("%s is not a Spark, which has a folder of jars; set SPARK_HOME", dir)
	}
	return home, nil
}

// Submit is the path of spark-submit.
func (h *Home) Submit() string { return filepath.Join(h.Dir, "bin", "spark-submit") }

// pythonArchives returns the paths of PySpark's own code, which Spark would upload for each job.
func (h *Home) pythonArchives() []string {
	dir := filepath.Join(h.Dir, "python", "lib")
	paths, _ := fs.Glob(os.DirFS(dir), "*.zip") // It fails only on a bad pattern.
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

func (h *Home) classPath() string { return filepath.Join(h.Dir, "jars", "*") }

func (h *Home) userConf() (clientconf.Folder, error) {
	if h == nil {
		return clientconf.ReadFolders(os.Getenv("SPARK_CONF_DIR"))
	}
	return clientconf.ReadFolders(cmp.Or(os.Getenv("SPARK_CONF_DIR"), filepath.Join(h.Dir, "conf")))
}

// origins names the user's own configuration and Spark, so that each mix of them can have its own Environment.
func (h *Home) origins() []string {
	hadoop, _ := clientconf.UserFolder() // Write reports what is wrong.
	spark, _ := h.userConf()
	return []string{cmp.Or(h, &Home{}).Dir, hadoop.Origins(), spark.Origins()}
}
