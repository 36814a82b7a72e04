package rpc

import (
	"errors"
	"io"
)

// Each hands every message of a stream to handle, and returns nil at the stream's clean end.
func Each[T any](receive func() (T, error), handle func(T) error) error {
	for {
		message, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = handle(message)
		}
		if err != nil {
			return err
		}
	}
}
