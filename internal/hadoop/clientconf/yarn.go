package clientconf

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/internal/child"
)

// yarnScriptEnd tells bobbin's `yarn` commands, of any profile and release, from others.
const yarnScriptEnd = " yarn -- \"$@\"\n"

func (t Target) yarnScript() []byte {
	script := "#!/bin/sh\n"
	if t.Profile != "" {
		script += "export BOBBIN_PROFILE=" + child.ShellWord(t.Profile) + "\n"
	}
	return []byte(script + "exec " + child.ShellWord(t.Bobbin) + yarnScriptEnd)
}

// ExecYarn replaces this process with Hadoop's own `yarn`. It returns only to say why it can't.
func ExecYarn(args []string) error {
	// With bobbin's off PATH, no wrapper of Hadoop's can lead back to it.
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return strings.HasSuffix(yarnIn(dir), yarnScriptEnd) })
	if err := os.Setenv("PATH", strings.Join(path, ":")); err != nil {
		return err
	}
	if os.Getenv("YARN_CONF_DIR") == os.Getenv("HADOOP_CONF_DIR") {
		_ = os.Unsetenv("YARN_CONF_DIR") // Hadoop 3 warns of it. It fails only for a bad name.
	}
	for _, home := range []string{os.Getenv("HADOOP_YARN_HOME"), os.Getenv("HADOOP_HOME")} {
		if home != "" {
			path = append(path, filepath.Join(home, "bin"))
		}
	}
	for _, dir := range path {
		// JavaScript's package manager has the same name.
		if text := yarnIn(dir); strings.Contains(strings.ToLower(text), "hadoop") && !strings.HasSuffix(text, yarnScriptEnd) {
			file := filepath.Join(dir, "yarn")
			return fmt.Errorf("%s can't be run: %w", file, syscall.Exec(file, append([]string{file}, args...), os.Environ()))
		}
	}
	return errors.New("there is none on PATH, or in $HADOOP_HOME/bin")
}

// yarnIn returns the text of the `yarn` command in a folder, or "". As for exec.LookPath, a relative folder has none.
func yarnIn(dir string) string {
	file, err := exec.LookPath(filepath.Join(dir, "yarn"))
	if err != nil || !filepath.IsAbs(dir) {
		return ""
	}
	text, _ := os.ReadFile(file) // A script that can't be read can't be run.
	return string(text)
}
