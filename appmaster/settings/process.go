package settings

import (
	"fmt"
	"io/fs"
	"strconv"
	"syscall"
)

// These keys are bobbin's own notes to a job, and no user's settings.
const (
	attemptKey = "bobbin.attempt"
	umaskKey   = "bobbin.umask"
)

// WithAttempt notes that the driver may run again, and which run this is. No other application may ever have the name.
func (v Values) WithAttempt(application string, number int) Values {
	return v.With(attemptKey, fmt.Sprint(application, " ", number))
}

// Attempt returns what WithAttempt noted. Without that the number is 0.
func (v Values) Attempt() (application string, number int) {
	_, _ = fmt.Sscan(v[attemptKey], &application, &number)
	return application, number
}

// WithOwnUmask notes this process's umask, since containers have another.
func (v Values) WithOwnUmask() Values {
	umask := syscall.Umask(0o077) // It can be read only by setting it.
	syscall.Umask(umask)
	return v.With(umaskKey, fmt.Sprintf("%03o", umask))
}

// Permissions returns those that the noted umask allows, or 0 if there is none.
func (v Values) Permissions() fs.FileMode {
	umask, err := strconv.ParseUint(v[umaskKey], 8, 9)
	if err != nil {
		return 0
	}
	return fs.ModePerm &^ fs.FileMode(umask)
}
