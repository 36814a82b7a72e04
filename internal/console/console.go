// Package console writes messages and a line of progress to the user's terminal. Names and diagnostics are other
// people's text, so what passes through here can't move the cursor or reorder a line.
package console

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// Console is the process's standard output and error, with a line of progress kept beneath all else that is
// written. There is no such line unless standard error is a terminal. It is safe for concurrent use.
type Console struct {
	// Stdout and Stderr pass bytes through unchanged.
	Stdout, Stderr io.Writer
	// Reword, if it is set before the first use, changes each message.
	Reword func(string) string

	terminal *os.File // nil if standard error isn't one
	mu       sync.Mutex
	progress string
	drawn    bool
	midLine  bool // the cursor is after a job's unfinished line, which progress would overwrite
}

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// New returns the Console over two files.
func New(stdout, stderr *os.File) *Console {
	c := &Console{}
	c.Stdout, c.Stderr = stream{c, stdout}, stream{c, stderr}
	if IsTerminal(stderr) && os.Getenv("TERM") != "dumb" {
		c.terminal = stderr
	}
	return c
}

// Notef writes a message from bobbin itself to standard error.
func (c *Console) Notef(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if c.Reword != nil {
		message = c.Reword(message)
	}
	_, _ = fmt.Fprintln(c.Stderr, "bobbin:", Lines(message)) // There is nowhere to report a failure.
}

// Progress replaces the line of progress. An empty text removes it.
func (c *Console) Progress(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress = text
	c.erase()
	c.draw()
}

func (c *Console) erase() {
	if c.drawn {
		_, _ = c.terminal.WriteString("\r\x1b[K")
		c.drawn = false
	}
}

func (c *Console) draw() {
	if c.terminal == nil || c.progress == "" || c.midLine {
		return
	}
	text := Line(c.progress)
	// A line that wraps can't be erased.
	if width, _, err := term.GetSize(int(c.terminal.Fd())); err == nil && width > 1 {
		text = runewidth.Truncate(text, width-1, "…")
	}
	_, _ = c.terminal.WriteString(text)
	c.drawn = true
}

type stream struct {
	console *Console
	file    *os.File
}

func (s stream) Write(p []byte) (int, error) {
	c := s.console
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	n, err := s.file.Write(p)
	if n > 0 {
		c.midLine = p[n-1] != '\n'
	}
	c.draw()
	return n, err
}
