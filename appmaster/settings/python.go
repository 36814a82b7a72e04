package settings

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// The engines that can run a script.
const (
	SparkEngine  = "spark"
	NativeEngine = "native"
	AutoEngine   = "auto"
)

// PySpark's scripts.
var (
	Engine = declare("spark.bobbin.engine", SparkEngine, "the same as --engine", func(text string) (string, error) {
		if !slices.Contains([]string{SparkEngine, NativeEngine, AutoEngine}, text) {
			return "", fmt.Errorf("%q is not one of spark, native, auto", text)
		}
		return text, nil
	})
	PyFiles       = textKey("spark.submit.pyFiles", "", "the same as --py-files")
	PySparkPython = textKey("spark.pyspark.python", "", "the Python of a script and its functions; else $PYSPARK_PYTHON, else python3")
	DriverPython  = textKey("spark.pyspark.driver.python", "", "another Python for the script itself; else $PYSPARK_DRIVER_PYTHON")
)

const (
	pythonVariable = "PYSPARK_PYTHON"

	// More of bobbin's own notes.
	ownPythonKey  = "bobbin.python"
	pythonPathKey = "bobbin.pythonPath"
)

// WithOwnPython notes this process's choice of Python, since containers have another environment.
func (v Values) WithOwnPython() Values {
	if chosen := os.Getenv(pythonVariable); chosen != "" {
		for _, key := range []string{ExecutorEnvPrefix + pythonVariable, DriverEnvPrefix + pythonVariable} {
			v = v.With(key, cmp.Or(v[key], chosen))
		}
	}
	if path, err := exec.LookPath(v.pythonName()); err == nil && filepath.IsAbs(path) {
		v = v.With(ownPythonKey, path)
	}
	return v
}

func (v Values) pythonName() string {
	return cmp.Or(PySparkPython.Get(v), os.Getenv(pythonVariable), "python3")
}

// Python returns the interpreter for Python functions, in a container whose files are in scratch.
func (v Values) Python(scratch string) string { return v.findPython(v.pythonName(), scratch) }

// ScriptPython is Python for the script itself.
func (v Values) ScriptPython(scratch string) string {
	return v.findPython(cmp.Or(DriverPython.Get(v), PySparkPython.Get(v), os.Getenv("PYSPARK_DRIVER_PYTHON"), v.pythonName()), scratch)
}

// findPython looks for a relative path among the archives first. A bare name means what it meant to the submitter,
// who may be in a virtual environment, if this machine has that too.
func (v Values) findPython(name, scratch string) string {
	var places []string
	if own := v[ownPythonKey]; filepath.Base(own) == name {
		places = []string{own}
	} else if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		here, _ := os.Getwd() // Without one, the name stays relative.
		places = []string{filepath.Join(scratch, name), filepath.Join(here, name)}
	}
	for _, path := range places {
		if _, err := exec.LookPath(path); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return name
}

// WithPythonPath notes the names that --py-files have in containers.
func (v Values) WithPythonPath(names []string) Values {
	return v.With(pythonPathKey, strings.Join(names, ","))
}

// PythonPath returns what goes on Python's path for the --py-files in scratch: that folder, and then each archive.
func (v Values) PythonPath(scratch string) []string {
	paths := []string{scratch}
	for name := range strings.SplitSeq(v[pythonPathKey], ",") {
		if name != "" && !strings.HasSuffix(name, ".py") {
			paths = append(paths, filepath.Join(scratch, name))
		}
	}
	return paths
}

// IsPyFile reports whether a file in containers is one of --py-files.
func (v Values) IsPyFile(name string) bool {
	return slices.Contains(strings.Split(v[pythonPathKey], ","), name)
}
