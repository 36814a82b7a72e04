package sparksubmit

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/spark"
)

// These name the mistakes that are common with a PySpark script, on either engine.

// submitsOwn are the flags that a script is unlikely to have too.
var submitsOwn = []string{
	"--engine", "--deploy-mode", "--detach", "--master", "--conf", "--properties-file", "--py-files", "--files", "--archives", "--jars",
	"--packages", "--num-executors", "--executor-cores", "--executor-memory", "--driver-cores", "--driver-memory",
}

// LateFlag returns a flag that follows a Python script which doesn't mention it, and so would have no effect.
func LateFlag(script string, args []string) string {
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		if !slices.Contains(submitsOwn, flag) || !spark.IsPython(script) {
			continue
		}
		if text, err := os.ReadFile(script); err == nil && !strings.Contains(string(text), flag) {
			return flag
		}
	}
	return ""
}

var missingModule = regexp.MustCompile(`ModuleNotFoundError: No module named '(\w+)'`)

// WithModuleHint adds to the failure of a script whose own module is on this machine, but was not sent to the nodes.
func WithModuleHint(script string, failure error) error {
	match := missingModule.FindStringSubmatch(fmt.Sprint(failure))
	if match == nil {
		return failure
	}
	module := filepath.Join(filepath.Dir(script), match[1])
	if _, err := os.Stat(module + ".py"); err == nil {
		return fmt.Errorf("%w; send it to the nodes with --py-files %s.py", failure, module)
	} else if info, err := os.Stat(module); err == nil && info.IsDir() {
		return fmt.Errorf("%w; zip the folder %s, and send that to the nodes with --py-files", failure, module)
	}
	return failure
}
