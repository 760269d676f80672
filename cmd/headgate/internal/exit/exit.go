// Package exit maps a command's error to the process's exit code: 0 for success,
// 1 for a failure and 2 for a mistake in how the command was called.
package exit

import (
	"errors"
	"fmt"
)

// The exit codes of every command.
const (
	Success = 0
	Failure = 1
	Misuse  = 2
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error that ends the process with Misuse.
func Usagef(format string, arguments ...any) error {
	return usageError{fmt.Errorf(format, arguments...)}
}

// Code returns the exit code for err.
func Code(err error) int {
	switch {
	case err == nil:
		return Success
	case errors.As(err, new(usageError)):
		return Misuse
	default:
		return Failure
	}
}
