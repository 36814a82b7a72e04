package must

import (
	"os"
	"path/filepath"
)

// Module returns the folder of the module in which the tests run. It doesn't ask Go, which their machine may lack.
func Module() string {
	for dir := Get(os.Getwd()); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("the tests must run inside the module")
}
