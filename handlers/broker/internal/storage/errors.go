package storage

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"
)

// Errors that the caller is to blame for. Compare with errors.Is.
var (
	ErrUnknownTopic       = errors.New("unknown topic")
	ErrTopicExists        = errors.New("topic already exists")
	ErrInvalidTopic       = errors.New("invalid topic name")
	ErrInvalidPartitions  = errors.New("invalid number of partitions")
	ErrInvalidConfig      = errors.New("invalid topic config")
	ErrOffsetOutOfRange   = errors.New("offset out of range")
	ErrInvalidBatch       = errors.New("not exactly one record batch")
	ErrBatchTooLarge      = errors.New("record batch is larger than segment.bytes")
	ErrOutOfOrderSequence = errors.New("out of order sequence number")
	ErrOpenTransaction    = errors.New("a transaction is open")
	ErrStaleProducerEpoch = errors.New("producer epoch is older than the current one")
)

// Errors that the disk is to blame for. All match ErrStorage.
var (
	ErrStorage = errors.New("storage error")
	ErrClosed  = fmt.Errorf("%w: the store is closed", ErrStorage)
	ErrDamaged = fmt.Errorf("%w: damaged data", ErrStorage)
)

// shortages end without anybody repairing the disk.
var shortages = []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EAGAIN, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}

// isPassing reports whether trying again later is both safe and worthwhile.
func isPassing(err error) bool {
	return slices.ContainsFunc(shortages, func(shortage error) bool { return errors.Is(err, shortage) })
}

// A failing disk fails every request, so only this many faults are logged per period.
const (
	faultLogBurst  = 10
	faultLogPeriod = 10 * time.Second
)

func sampleFaults(logger zerolog.Logger) zerolog.Logger {
	return logger.Sample(&zerolog.BurstSampler{Burst: faultLogBurst, Period: faultLogPeriod})
}

// fault counts and logs an error of the disk, and makes it match ErrStorage.
// Being deleted or closed is no fault, and passes through.
func (s *Store) fault(action, subject string, err error) error {
	if err == nil || errors.Is(err, ErrUnknownTopic) || errors.Is(err, ErrClosed) {
		return err
	}
	s.failures.Add(1)
	s.faultLogger.Error().Str("name", subject).Err(err).Msg("cannot " + action)
	if errors.Is(err, ErrStorage) {
		return err
	}
	return fmt.Errorf("%w: cannot %s %s: %w", ErrStorage, action, subject, err)
}
