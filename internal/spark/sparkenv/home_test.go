package sparkenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

func TestSparkIsFoundBesideTheChosenPython(t *testing.T) {
	environment := must.Get(filepath.EvalSymlinks(t.TempDir()))
	must.Do(os.Mkdir(environment+"/bin", 0o700))
	must.Do(os.WriteFile(environment+"/bin/spark-submit", nil, 0o700))
	t.Setenv("SPARK_HOME", "")
	t.Setenv("PATH", "/nowhere")
	for python, want := range map[string]string{environment + "/bin/python": environment, "/nowhere/python": "", "python3": ""} {
		t.Setenv("PYSPARK_PYTHON", python)
		if got := must.Get(installedDir()); got != want {
			t.Errorf("with %s: got %q, want %q", python, got, want)
		}
	}
}
