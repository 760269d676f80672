package relay

import "github.com/headgate-kafka/headgate/wire"

// upstream gets a client's requests to a broker, and completes their exchanges. When
// anything has changed on its side, it calls the downstream's settle.
type upstream interface {
	// accepts reports whether a request of this API can be sent now.
	accepts(wire.APIKey) bool
	// prepare works toward accepting a request of this API. It may be called repeatedly.
	prepare(wire.APIKey)
	// send takes consecutive frames, borrowed from the client's input. The last lacks
	// missing bytes, which follow as they arrive.
	send(frames []byte, missing int)
	// sendOwned takes a whole frame that the gate has made.
	sendOwned(frame []byte)
	// endRequests says that the client has sent its last byte, perhaps within a frame.
	endRequests(midFrame bool)
	// close lets go of the broker, after what has been sent.
	close()
}
