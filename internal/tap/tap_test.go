package tap

import (
	"bytes"
	"io"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

func TestASlowReaderGetsAllOutput(t *testing.T) {
	reader, stalled := io.Pipe()
	input, finish, err := Open(stalled)
	must.Do(err)
	written := bytes.Repeat([]byte("line\n"), 12_000)
	must.Get(input.Write(written))
	go func() { stalled.CloseWithError(finish()) }()
	if got := must.Get(io.ReadAll(reader)); !bytes.Equal(got, written) {
		t.Errorf("%d bytes of %d came", len(got), len(written))
	}
}
