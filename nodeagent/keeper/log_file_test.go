package keeper

import (
	"io"
	"strings"
	"testing"
)

func TestCopyingALogFile(t *testing.T) {
	for _, test := range []struct {
		name, text string
		from       int64
		bare, last bool
		want       string
		to         int64
	}{
		{name: "an unfinished line waits", text: "a\nb", want: "==> f <==\na\n==> end of f <==\n", to: 2},
		{name: "but not at the end", text: "a\nb", from: 2, last: true, want: "==> f <==\nb\n==> end of f <==\n", to: 3},
		{name: "nothing is new", text: "a\nb", from: 2, to: 2},
		{name: "truncated", text: "c\n", from: 3, bare: true, want: "c\n", to: 2},
		{name: "standard output is as it was written", text: "a\nb", bare: true, last: true, want: "a\nb", to: 3},
		{name: "a gap is told", text: "a\nb\nc\n", bare: true, want: "==> f, with 2 bytes left out <==\nb\nc\n==> end of f <==\n", to: 6},
		{name: "binary", text: "\x00", want: "==> f is not text, and is not kept <==\n", to: notText},
	} {
		var got strings.Builder
		file := logFile{io.NewSectionReader(strings.NewReader(test.text), 0, int64(len(test.text))), "f", test.bare, 4}
		if to := file.copy(&got, test.from, test.last); got.String() != test.want || to != test.to {
			t.Errorf("%s: wrote %q, up to %d", test.name, got.String(), to)
		}
	}
}
