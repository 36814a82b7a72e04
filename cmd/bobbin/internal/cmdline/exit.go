// Package cmdline runs a tree of commands the way every bobbin command behaves: flags may come before or after
// arguments, a mistake gets one short message, and each kind of failure has its own exit status. It also derives
// shell completion and the reference page from that tree.
package cmdline

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The exit statuses.
const (
	Success     = 0
	Failed      = 1 // the application failed or was killed, or something broke
	Refused     = 2 // wrong usage, or the cluster said no
	Unreachable = 3
)

type exitError struct {
	error
	status int
}

func (e exitError) Unwrap() error { return e.error }

// WithStatus makes err end the program with the given exit status. A nil err stays nil.
func WithStatus(exitStatus int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, exitStatus}
}

// Usagef reports a mistake in what the user typed or supplied.
func Usagef(format string, args ...any) error {
	return WithStatus(Refused, fmt.Errorf(format, args...))
}

// ExitStatus returns the status that err ends the program with. Errors from the cluster need no WithStatus.
func ExitStatus(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	switch status.Code(err) {
	case codes.OK:
		return Success
	case codes.Unavailable, codes.DeadlineExceeded:
		return Unreachable
	case codes.Unknown, codes.Internal, codes.DataLoss, codes.Canceled:
		return Failed
	default:
		return Refused
	}
}
