package keeper

import (
	"bytes"
	"fmt"
	"io"
)

// notText is the offset of a file that isn't passed on, such as a heap dump.
const notText = -1

// logFile is a file in a container's log folder, whose text is passed on to one of its streams.
type logFile struct {
	*io.SectionReader
	name string
	// bare says that the file is the container's standard output, which gets no lines of ours while all of it is kept.
	bare bool
	// limit bounds one copy, which keeps the newest bytes.
	limit int64
}

// copy writes what follows from, between two lines that name the file, and returns how far it got. The second tells the file's
// text from the container's own, and names it to a reader who sees only the stream's end.
// Unless this is the last time, it leaves an unfinished line for the next.
func (f logFile) copy(to io.Writer, from int64, last bool) int64 {
	end := f.Size()
	if from > end {
		from = 0 // It was truncated.
	}
	var buffer [4096]byte
	n, _ := f.ReadAt(buffer[:], 0)
	if bytes.IndexByte(buffer[:n], 0) >= 0 {
		_, _ = fmt.Fprintf(to, "==> %s is not text, and is not kept <==\n", f.name)
		return notText
	}
	tail := max(from, end-int64(len(buffer)))
	n, _ = f.ReadAt(buffer[:], tail)
	unfinished := int64(n - 1 - bytes.LastIndexByte(buffer[:n], '\n'))
	if !last && unfinished < int64(len(buffer)) {
		end, unfinished = end-unfinished, 0
	}
	opening, closing := "==> "+f.name+" <==\n", "==> end of "+f.name+" <==\n"
	if end-from > f.limit {
		opening, from = fmt.Sprintf("==> %s, with %d bytes left out <==\n", f.name, end-from-f.limit), end-f.limit
	} else if f.bare {
		opening, closing, unfinished = "", "", 0
	}
	if from == end {
		return from
	}
	if _, err := io.WriteString(to, opening); err != nil {
		return from
	}
	copied, _ := io.Copy(to, io.NewSectionReader(f, from, end-from)) // The rest is tried again.
	if unfinished > 0 {
		closing = "\n" + closing
	}
	_, _ = io.WriteString(to, closing)
	return from + copied
}
