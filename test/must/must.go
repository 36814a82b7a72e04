// Package must ends a test on an error. Get and Do panic, which says enough in set-up, where an error is no finding.
package must

import "testing"

// Get returns value, unless there is an error.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Do panics with err, unless that is nil.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Succeed ends the test with err, unless that is nil. Unlike a panic, it lets the other tests run.
func Succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
