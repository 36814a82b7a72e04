package python

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// evaluator is a plain function that evaluates its argument as Python, and the settings to run it with.
type evaluator struct {
	function ast.PythonFunction
	values   settings.Values
}

// UseInTest returns a Python that has PySpark, and ends its workers after the test.
func UseInTest(t *testing.T) string {
	python := os.Getenv("BOBBIN_TEST_PYTHON")
	if python == "" {
		t.Skip("BOBBIN_TEST_PYTHON names no Python with PySpark")
	}
	t.Setenv("BOBBIN_SCRATCH", t.TempDir())
	t.Cleanup(func() {
		for _, s := range servers.byKey {
			s.closeIfIdle()
		}
	})
	return python
}

func newEvaluator(t *testing.T) evaluator {
	python := UseInTest(t)
	version, err := exec.CommandContext(t.Context(), python, "-Sc", "import sys; print(*sys.version_info[:2], sep='.', end='')").Output()
	if err != nil {
		t.Fatal(err)
	}
	// In pickle's first protocol: eval(source), and StringType(), as a tuple.
	const source = "lambda code: eval(code, {name: __import__(name) for name in ('os', 'sys', 'time', 'ctypes')})"
	pickle := "(cbuiltins\neval\n(V" + source + "\ntRcpyspark.sql.types\nStringType\n(tRt."
	return evaluator{
		ast.PythonFunction{Name: "evaluate", Kind: ast.PlainUDF, Pickle: []byte(pickle), Version: string(version), Result: vector.String},
		settings.Values{settings.PySparkPython.Name: python},
	}
}

// run calls sent, unless it is nil, once the worker has the code.
func (e evaluator) run(ctx context.Context, code string, sent func()) (result string, err error) {
	job := &operator.PythonJob{Inputs: vector.Schema{{Type: vector.String}}, Results: []vector.Type{vector.String}}
	job.Add(operator.PythonCall{Function: e.function, Args: []int{0}, Wanted: true})
	w, err := newWorker(ctx, &task.Env{Settings: e.values}, job, func(b *vector.Batch) error {
		result = string(b.Columns[0].AppendText(nil, 0))
		return nil
	})
	if err != nil {
		return "", err
	}
	defer w.Close()
	inputs := vector.NewBatch(job.Results)
	inputs.Columns[0].AppendString(code)
	inputs.Len = 1
	if err = errors.Join(w.Send(inputs), w.(*worker).sendInputs()); err != nil {
		return "", err
	} else if sent != nil {
		sent()
	}
	err = w.Finish()
	return result, err
}

func (e evaluator) must(t *testing.T, code string) string {
	t.Helper()
	result, err := e.run(t.Context(), code, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (e evaluator) mustFail(t *testing.T, code string, fatal bool, parts ...string) {
	t.Helper()
	_, err := e.run(t.Context(), code, nil)
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(err), part) || task.IsFatal(err) != fatal {
			t.Errorf("%s: the error should have %q, and is %v (fatal: %v)", code, part, err, task.IsFatal(err))
		}
	}
}

func TestAWorkersLife(t *testing.T) {
	e := newEvaluator(t)
	pid := e.must(t, "print('only for the log') or os.write(1, b'B\\n') and os.getpid()")
	if again := e.must(t, "os.getpid()"); again != pid {
		t.Errorf("the second job ran in process %s, and the first in %s", again, pid)
	}

	ctx, cancel := context.WithCancel(t.Context())
	if _, err := e.run(ctx, "time.sleep(3600)", cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled job ended with %v", err)
	}
	if number, _ := strconv.Atoi(pid); syscall.Kill(number, 0) == nil {
		t.Error("the worker outlived its cancelled job")
	}

	e.mustFail(t, "1 / 0", false, "Traceback", "ZeroDivisionError: division by zero\n(PYTHON_EXCEPTION)")
	e.mustFail(t, "sys.exit(3)", false, "SystemExit: 3")
	e.mustFail(t, "{}['k' * 50000 + 'end']", false, "KeyError", "...", "end'")
	e.mustFail(t, "os._exit(3)", false, "exited with status 3 while it ran evaluate")
	e.mustFail(t, "os.kill(os.getpid(), 9)", false, "want of memory", settings.PySparkMemory.Name)
	e.mustFail(t, "ctypes.string_at(0)", false, "crashed (segmentation fault")
	e.mustFail(t, "os.kill(os.getppid(), 9) or os._exit(1)", false, "was lost")
	e.must(t, "'a new server'")

	e.function.Version = "2.7"
	e.mustFail(t, "1", true, "the script runs on Python 2.7", "PYTHON_VERSION_MISMATCH")
}

func TestWorkersDieWithTheirExecutor(t *testing.T) {
	e := newEvaluator(t)
	_, err := e.run(t.Context(), "time.sleep(3600)", func() {
		for _, s := range servers.byKey {
			s.conn.Close() // as the kernel would
		}
	})
	if !strings.Contains(fmt.Sprint(err), "was lost") {
		t.Errorf("the job ended with %v", err)
	}
}

func TestAnUnfitPythonIsNamed(t *testing.T) {
	e := newEvaluator(t)
	lacking := t.TempDir()
	if err := os.WriteFile(lacking+"/pyarrow.py", []byte("raise ModuleNotFoundError('no pyarrow')"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PYTHONPATH", lacking)
	e.mustFail(t, "1", true, "can't run Python functions: ModuleNotFoundError: no pyarrow", "--archives")
	e.values = settings.Values{settings.PySparkPython.Name: lacking + "/python"}
	e.mustFail(t, "1", true, "can't start Python", settings.PySparkPython.Name)
}

func TestFunctionsFindTheirFiles(t *testing.T) {
	e := newEvaluator(t)
	zipped := func(name string) []byte {
		var buffer bytes.Buffer
		archive := zip.NewWriter(&buffer)
		file, _ := archive.Create(name)
		if _, err := file.Write([]byte("x = 'z'")); errors.Join(err, archive.Close()) != nil {
			t.Fatal("the archive can't be written")
		}
		return buffer.Bytes()
	}
	if err := errors.Join(os.WriteFile(scratch()+"/a.zip", zipped("a.py"), 0o600), os.WriteFile(scratch()+"/f", []byte("f"), 0o600)); err != nil {
		t.Fatal(err)
	}
	e.values = e.values.WithPythonPath([]string{"a.zip"})
	e.function.Artifacts = []ast.Artifact{
		{Name: "pyfiles/b.py", Content: []byte("x = 'b'")}, {Name: "pyfiles/c.egg", Content: zipped("c.py")},
		{Name: "files/g", Content: []byte("g")}, {Name: "archives/d.zip#model", Content: zipped("inner")},
	}
	got := e.must(t, "[__import__(m).x for m in 'abc'] + [open(f).read() for f in ('f', 'g', 'model/inner')]")
	if want := "[z, b, z, f, g, x = 'z']"; got != want {
		t.Errorf("the function found %s, and should find %s", got, want)
	}
}
