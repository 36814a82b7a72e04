package native

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

const (
	shellKeys = "end each statement with a semicolon; Ctrl-C cancels one, and Ctrl-D leaves"
	shellHelp = shellKeys + "\nSHOW TABLES; lists the tables, and DESCRIBE NAME; has the columns of one\n"
)

// The words by which people leave other databases' shells, or ask them for help. None of them begins a statement.
var (
	leaving = []string{"exit", "quit", `\q`, ".exit", ".quit", ":q", "!quit"}
	asking  = []string{"help", "?", `\?`, `\h`, ".help", `\d`, `\dt`, ".tables"}
)

// Shell reads statements from the terminal until Ctrl-D. One that fails, or that Ctrl-C cancels, doesn't end it.
func (q SQL) Shell(ctx context.Context, a *Application) error {
	s, err := q.open(ctx, a)
	if err != nil {
		return inFlags(err)
	}
	a.user.Notef(shellKeys)
	editor := new(editor)
	editor.terminal = term.NewTerminal(editor, "")
	editor.terminal.AutoCompleteCallback = editor.key
	for {
		text, err := editor.statements(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		running, stop := signal.NotifyContext(ctx, os.Interrupt)
		if err = q.execute(running, s, text, a.user.Stdout); running.Err() != nil && err != nil {
			a.user.Notef("cancelled")
		} else if err != nil {
			a.user.Notef("%v", err)
		}
		stop()
	}
}

// editor is line editing on standard input and error, so that results can be sent elsewhere.
type editor struct {
	terminal  *term.Terminal
	cancelled bool // Ctrl-C has ended the line
	cut       bool // a line of the statement was too long
}

// maxLine is how many characters package term keeps of a line.
const maxLine = 4096

// key sees to what package term would drop unnoticed from a pasted statement: tabs, and the end of a long line.
func (e *editor) key(line string, at int, key rune) (_ string, _ int, replace bool) {
	if utf8.RuneCountInString(line) >= maxLine {
		e.cut = true
	} else if key == '\t' {
		return line[:at] + "\t" + line[at:], at + 1, true
	}
	return "", 0, false
}

// Read turns Ctrl-C, which package term takes for the end of input, into Enter.
func (e *editor) Read(keys []byte) (int, error) {
	const ctrlC = 3
	n, err := os.Stdin.Read(keys)
	if at := bytes.IndexByte(keys[:n], ctrlC); at >= 0 {
		keys[at], n, e.cancelled = '\r', at+1, true
	}
	return n, err
}

// Write shows a tab as one space, which is the width that package term counts on.
func (e *editor) Write(text []byte) (int, error) {
	return os.Stderr.Write(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")))
}

// statements reads lines up to one that ends a statement. It returns io.EOF when the user leaves.
func (e *editor) statements(ctx context.Context) (text string, _ error) {
	fd := int(os.Stdin.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, cooked) }() // It fails if the terminal has gone.
	for {
		if width, height, err := term.GetSize(fd); err == nil && width > 0 {
			_ = e.terminal.SetSize(width, height) // It fails only to redraw.
		}
		if e.terminal.SetPrompt("sql> "); text != "" {
			e.terminal.SetPrompt("  -> ")
		}
		line, err := e.line(ctx)
		if err != nil {
			_, _ = io.WriteString(e, "\r\n")
			return "", err
		}
		text += line + "\n"
		switch word := strings.ToLower(strings.Trim(text, "; \t\n")); {
		case e.cancelled || len(sql.Split(text)) == 0 && isComplete(text):
			text, e.cancelled, e.cut = "", false, false
		case e.cut:
			// Until Ctrl-C, the lines that follow may be the rest of that statement, and mustn't run as one of their own.
			_, _ = fmt.Fprintf(e.terminal, "a line may have %d characters; press Ctrl-C, and then break it up or use -f FILE\n", maxLine)
		case slices.Contains(leaving, word):
			return "", io.EOF
		case slices.Contains(asking, word):
			text = ""
			_, _ = io.WriteString(e.terminal, shellHelp) // The next read fails too.
		case isComplete(text):
			// The up arrow brings back all of a statement, unless a comment needs its line to end.
			if whole := strings.TrimSpace(text); strings.Contains(whole, "\n") && !strings.Contains(whole, "--") {
				e.terminal.History.Add(strings.ReplaceAll(whole, "\n", " "))
			}
			return text, nil
		}
	}
}

// isComplete reports whether more text would begin another statement, which it wouldn't inside a string or a comment.
func isComplete(text string) bool {
	statements := sql.Split(text + "more")
	return len(statements) > len(sql.Split(text))
}

func (e *editor) line(ctx context.Context) (string, error) {
	var (
		line string
		read = make(chan error, 1)
	)
	go func() {
		var err error
		line, err = e.terminal.ReadLine()
		read <- err
	}()
	select {
	case err := <-read:
		return line, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
