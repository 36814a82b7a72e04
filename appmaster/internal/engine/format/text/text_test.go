package text_test

import (
	"slices"
	"testing"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/text"
)

func TestEachLineIsReadOnceWhereverTheFileIsCut(t *testing.T) {
	const content = "one\r\ntwo\rthree\n\nlast"
	src := format.Source{Path: formattest.Files(t, "a.txt", content), Format: text.Format{}}
	for size := 1; size <= len(content); size++ {
		_, lines, err := formattest.Splitting(size).Read(t.Context(), src)
		if want := []string{"one", "two", "three", "", "last"}; err != nil || !slices.Equal(lines, want) {
			t.Errorf("in pieces of %d bytes: %q, %v", size, lines, err)
		}
	}
}
