//go:build !linux

package sparkdriver

import "os"

func freeStart(*os.File, int64) {}
