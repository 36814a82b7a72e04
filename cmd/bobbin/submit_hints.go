package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/internal/spark"
)

// What `submit` says about the mistakes that are common with it.

// withOtherCommand replaces the refusal of a program that was meant for another command, or for another place in this one.
func withOtherCommand(c *cli.Context, refusal error) error {
	program := c.Args().First()
	switch extension := strings.ToLower(filepath.Ext(program)); {
	case extension == ".sql":
		return fmt.Errorf("%s is SQL; run it with `bobbin sql -f`", program)
	case extension == ".ipynb":
		return fmt.Errorf("%s is a notebook; give it the URL that `bobbin session` prints, or export it as a .py", program)
	case strings.HasPrefix(filepath.Base(program), "python") && filepath.Ext(c.Args().Get(1)) == ".py":
		return fmt.Errorf("give %s without %s before it; PYSPARK_PYTHON chooses the Python", c.Args().Get(1), program)
	}
	return refusal
}

// submitsOwn are the flags that a script is unlikely to have too.
var submitsOwn = []string{
	"--engine", "--deploy-mode", "--detach", "--master", "--conf", "--properties-file", "--py-files", "--files", "--archives", "--jars",
	"--packages", "--num-executors", "--executor-cores", "--executor-memory", "--driver-cores", "--driver-memory",
}

// noteLateFlag speaks of a flag that follows a Python script which doesn't mention it, and so would have no effect.
func noteLateFlag(c *cli.Context) {
	script := c.Args().First()
	for _, arg := range c.Args().Tail() {
		flag, _, _ := strings.Cut(arg, "=")
		if !slices.Contains(submitsOwn, flag) || !spark.IsPython(script) {
			continue
		}
		if text, err := os.ReadFile(script); err == nil && !strings.Contains(string(text), flag) {
			console.Notef("warning: %s comes after %s, so it is the script's argument; bobbin's flags go before the script", flag, script)
			return
		}
	}
}

var missingModule = regexp.MustCompile(`ModuleNotFoundError: No module named '(\w+)'`)

// withModuleHint adds to the failure of a script whose own module is on this machine, but was not sent to the nodes.
func withModuleHint(script string, failure error) error {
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
