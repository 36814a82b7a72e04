package ast

import (
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
)

// Unsupported is the error of a query that Spark may well run, but this engine can't. It is always found before the
// query runs, so a caller can hand the query to Spark. Any other error of analysis is a mistake in the query.
type Unsupported = refusal.Error

// Unsupportedf says what is unsupported.
func Unsupportedf(format string, args ...any) *Unsupported {
	return &Unsupported{What: fmt.Sprintf(format, args...)}
}

// IsUnsupported reports whether err is, or wraps, an *Unsupported.
func IsUnsupported(err error) bool { return errors.As(err, new(*Unsupported)) }

type siteError struct {
	site Site
	err  error
}

func (e *siteError) Error() string { return string(e.site) + ": " + e.err.Error() }
func (e *siteError) Unwrap() error { return e.err }

// Blame gives err this site, unless it has one.
func (s Site) Blame(err error) error {
	if _, placed := errors.AsType[*siteError](err); placed || err == nil || s == "" {
		return err
	}
	return &siteError{s, err}
}
