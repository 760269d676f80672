package relay

import (
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/wire"
)

// route is the way that an upstream has for a request.
type route uint8

const (
	later      route = iota // ask again once it accepts the API
	incomplete              // ask again once the frame is whole
	relayed                 // give its bytes to send, or the gate's to sendOwned
	pooled                  // it has the request, and submit must follow at once
)

// upstream gets a client's requests to a broker, and completes their exchanges. When
// anything has changed on its side, it calls the downstream's settle.
type upstream interface {
	// route is shown each request that the gate forwards, and the gate's replacement for it, if there is one.
	route(request gate.Request, replacement []byte) route
	// submit sends a pooled request, whose exchange is nil if it expects no response.
	submit(*exchange)
	// accepts reports whether a request of this API can be sent now.
	accepts(wire.APIKey) bool
	// prepare works toward accepting a request of this API. It may be called repeatedly.
	prepare(wire.APIKey)
	// send takes consecutive frames, borrowed from the client's input. The last lacks
	// missing bytes, which follow in later calls or straight from the client's connection.
	send(frames []byte, missing int)
	// sendOwned takes a whole frame that the gate has made.
	sendOwned(frame []byte)
	// endRequests says that the client has sent its last byte, perhaps within a frame.
	endRequests(midFrame bool)
	// makeWay says that the client's connection wants to move to another loop.
	makeWay()
	// close lets go of the broker, after what has been sent.
	close()
	// release does the same and leaves the client open. Nothing may be outstanding.
	release()
}
