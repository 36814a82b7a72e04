//go:build !linux

package child

import "syscall"

// DiesWithParent works only on Linux. Elsewhere a child whose parent is killed runs to its end.
func DiesWithParent() *syscall.SysProcAttr { return nil }
