package task

import (
	"path"
	"runtime"
	"strings"
	"testing"
)

func TestAPanicsStackEndsAtTheJobsCode(t *testing.T) {
	var err error
	func() {
		defer func() { err = Panicked(recover()) }()
		_ = strings.Repeat("x", len(t.Name())-1000)
	}()
	lines := strings.Split(err.Error(), "\n")
	if len(lines) < 3 || !strings.Contains(lines[1], "strings.Repeat") || !strings.Contains(lines[len(lines)-1], "panic_test.go") {
		t.Error(err)
	}
}

func TestWhichFramesAreTheJobs(t *testing.T) {
	_, here, _, _ := runtime.Caller(0)
	clone := path.Join(here, "../../..")
	isJobs := jobFrames()
	for _, c := range []struct {
		function, file string
		want           bool
	}{
		{"main.init.func2", "example.com/myjob/main.go", true},
		{"main.run", clone + "/examples/revenue/main.go", true},
		{"main.main.Main.func2", clone + "/appmaster/main.go", false},
		{"github.com/bobbin/bobbin/internal/rpc.Each", clone + "/internal/rpc/each.go", false},
		{"example.com/parser.Parse", "example.com/parser@v1.0.0/parse.go", false},
		{"sync.(*WaitGroup).Go.func1", "sync/waitgroup.go", false},
	} {
		if got := isJobs(runtime.Frame{Function: c.function, File: c.file}); got != c.want {
			t.Errorf("%s in %s: got %v", c.function, c.file, got)
		}
	}
}
