package producer

import "errors"

// The ways in which a record fails on this side. One that a broker refuses fails with that broker's
// [wire.ErrorCode], and one that no broker could be asked about with an error of package client.
// [errors.Is] tells them all apart.
var (
	// ErrSerialization wraps a serializer's error.
	ErrSerialization = errors.New("cannot serialize")
	// ErrRecordTooLarge means that a record is over Config.MaxRecordBytes.
	ErrRecordTooLarge = errors.New("record too large")
	// ErrNoSuchPartition means that a record or the partitioner named a partition that the topic lacks.
	ErrNoSuchPartition = errors.New("no such partition")
	// ErrQueueFull means that the queue had no room within Config.QueueTimeout.
	ErrQueueFull = errors.New("the producer's queue is full")
	// ErrDeliveryTimeout means that Config.DeliveryTimeout passed with no acknowledgement. It also wraps the last
	// failure, if there was one. The record may have been written all the same.
	ErrDeliveryTimeout = errors.New("not acknowledged in time")
	// ErrClosed means that the record came after Close, or that Close gave up on it. In the second case it may have
	// been written all the same.
	ErrClosed = errors.New("producer closed")
)
