package socket

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Batch is Linux's alone. There is never one here.
type Batch struct{}

func NewBatch() (*Batch, error) { return nil, errors.ErrUnsupported }

func (*Batch) Send(int, []byte)             {}
func (*Batch) Receive(int, []byte)          {}
func (*Batch) Submit()                      {}
func (*Batch) Result(int) (int, unix.Errno) { return 0, unix.ENOSYS }
func (*Batch) Close()                       {}
