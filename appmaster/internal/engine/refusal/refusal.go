// Package refusal has the error that package ast calls Unsupported, for the packages that ast itself imports.
package refusal

import "fmt"

// Error is the error of a query that Spark may well run, but this engine can't.
type Error struct {
	What   string // as in `the function "soundex"`
	Advice string // may be empty
}

// Errorf says what is unsupported.
func Errorf(format string, args ...any) *Error { return &Error{What: fmt.Sprintf(format, args...)} }

// Instead adds the way out.
func (u *Error) Instead(advice string) *Error { return &Error{u.What, advice} }

func (u *Error) Error() string {
	if u.Advice == "" {
		return u.What + " isn't supported"
	}
	return u.What + " isn't supported; " + u.Advice
}
