package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// exchange swaps two paths in one step.
func exchange(a, b string) error { return unix.RenamexNp(a, b, unix.RENAME_SWAP) }

func startWriteback(*os.File) {}

// hasDefaultACL is false because inherited ACLs have no bearing on a mode here.
func hasDefaultACL(string) bool { return false }
