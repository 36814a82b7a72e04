// Package invalid makes the answer to a malformed request.
package invalid

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Err gives err the code INVALID_ARGUMENT. It returns nil for nil.
func Err(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.InvalidArgument, err.Error())
}

// Errorf is Err for a new error.
func Errorf(format string, args ...any) error { return Err(fmt.Errorf(format, args...)) }
