package tap

import (
	"cmp"
	"fmt"
	"os"

	"github.com/bobbin/bobbin/internal/console"
)

// Streams returns the standard output and error for a driver on this machine, and what to call once it has ended.
// That returns an error if not all that it printed was written.
//
// Output to a file passes through this process, since few programs check their writes. A terminal or a pipe is left to
// the driver, which must see it as it is, and learns if it breaks.
func Streams() (stdout, stderr *os.File, finish func() error) {
	info, err := os.Stdout.Stat()
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 || console.IsTerminal(os.Stdout) {
		return os.Stdout, os.Stderr, func() error { return nil }
	}
	out := new(firstFailure)
	stdout, drain, err := Open(out)
	if err != nil {
		return os.Stdout, os.Stderr, func() error { return err }
	}
	// One file gets one pipe, which keeps the order of the two.
	if other, err := os.Stderr.Stat(); err == nil && os.SameFile(info, other) {
		stderr = stdout
	}
	return stdout, cmp.Or(stderr, os.Stderr), func() error {
		err := drain()
		return cmp.Or(out.err, err)
	}
}

// firstFailure writes to standard output. It goes on taking output after a failure, so that the job can do its work.
type firstFailure struct{ err error }

func (f *firstFailure) Write(data []byte) (int, error) {
	if f.err == nil {
		_, f.err = os.Stdout.Write(data)
	}
	return len(data), nil
}

// Incomplete is the error of a command whose job's output did not all arrive.
func Incomplete(job string, why error) error {
	if why == nil {
		return nil
	}
	return fmt.Errorf("not all the output of %s came through: %w", job, why)
}
