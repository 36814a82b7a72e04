//go:build !linux

package spark

import (
	"os"
	"syscall"
)

func freeStart(*os.File, int64) {}

func diesWithParent() *syscall.SysProcAttr { return nil }
