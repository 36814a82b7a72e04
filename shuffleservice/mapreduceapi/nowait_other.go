//go:build !linux

package mapreduceapi

import "golang.org/x/sys/unix"

func readNow(socket uintptr, p []byte) (int, error) { return unix.Read(int(socket), p) }

func writeNow(socket uintptr, p []byte) (int, error) { return unix.Write(int(socket), p) }

func readCached(uintptr, []byte, int64) bool { return false }
