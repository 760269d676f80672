package client

import (
	"errors"

	"github.com/headgate-kafka/headgate/wire"
)

// The ways in which a request ends without a response. Errors from this package wrap one of them, and add the
// broker's address and the cause.
var (
	// ErrDisconnected means that the broker could not be reached, or that the connection was lost. A request that
	// had been written may have taken effect.
	ErrDisconnected = errors.New("no connection")
	// ErrNegotiation comes with ErrDisconnected when the connection was made, but the broker hung up or sent something
	// else in place of its versions. Most often the two sides disagree about TLS or a client certificate.
	ErrNegotiation = errors.New("cannot negotiate versions")
	// ErrHungUp comes with ErrDisconnected when the broker accepted the connection, and then closed or reset it. So the
	// address is right, and a broker that is restarting, or a proxy whose broker is away, may answer soon.
	ErrHungUp = errors.New("it hung up")
	// ErrTimeout means that a request waited too long to be sent, or for its response.
	ErrTimeout = errors.New("timed out")
	// ErrLogin means that the broker refused the credentials or the mechanism. Trying again will not help.
	ErrLogin = errors.New("login failed")
	// ErrUnsupportedVersion means that the broker and the request have no version in common.
	ErrUnsupportedVersion = errors.New("unsupported version")
	// ErrQueueFull means that the broker's queue of unsent requests is at its limit.
	ErrQueueFull = errors.New("too many unsent requests")
	// ErrUnknownNode means that the cluster's metadata names no broker with that id.
	ErrUnknownNode = errors.New("unknown node")
	// ErrClosed means that Close was called.
	ErrClosed = errors.New("client closed")
)

// ErrWakeup is returned by the [Client.Poll] that [Client.Wakeup] interrupted.
var ErrWakeup = errors.New("woken up")

// Retriable reports whether a failure may pass by itself: a lost connection, a timeout, a full queue, a broker that
// is away, a cluster that sends its clients back to the seeds, or a [wire.ErrorCode] that Kafka marks as retriable. It
// does not say whether a request is safe to repeat.
func Retriable(err error) bool {
	return errors.Is(err, ErrDisconnected) || errors.Is(err, ErrTimeout) || errors.Is(err, ErrQueueFull) ||
		errors.Is(err, ErrUnknownNode) || errors.Is(err, wire.RebootstrapRequired) || wire.CodeOf(err).Retriable()
}
