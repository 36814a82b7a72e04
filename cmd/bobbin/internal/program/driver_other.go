//go:build !linux

package program

import "syscall"

// Only Linux can end a process with its parent. Elsewhere a driver whose submitter is killed runs to its end.
func endWithParent() *syscall.SysProcAttr { return nil }
