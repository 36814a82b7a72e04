package version

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"runtime/debug"
	"sync"
)

// Build tells this bobbin from every other that may have different code. Those built from one commit are the same on
// any kind of machine; with no commit on record, only copies of one binary are.
var Build = sync.OnceValue(func() string {
	recorded := map[string]string{}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			recorded[setting.Key] = setting.Value
		}
	}
	if recorded["vcs.modified"] == "false" {
		return fmt.Sprintf("%s (commit %.12s)", Version, recorded["vcs.revision"])
	}
	binary, err := elf.Open("/proc/self/exe")
	if err != nil {
		return Version
	}
	defer binary.Close()
	var id []byte
	if note := binary.Section(".note.go.buildid"); note != nil {
		id, _ = note.Data() // The kernel has read it.
	}
	return fmt.Sprintf("%s (build %.6x)", Version, sha256.Sum256(id))
})
