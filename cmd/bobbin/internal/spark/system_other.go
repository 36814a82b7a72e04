//go:build !linux

package spark

import (
	"os"
)

func freeStart(*os.File, int64) {}
