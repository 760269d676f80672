package relay

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/proxy/internal/rewrite"
	"github.com/headgate-kafka/headgate/wire"
)

// answer is a reply that Headgate makes itself. It is always a refusal or part
// of a login, never an acknowledgement.
type answer struct {
	reply    []byte        // without the prefix; nil for none
	err      error         // ends the connection after the reply
	delay    time.Duration // before either
	loggedIn bool
}

// answer takes a whole frame once the relay is quiet, and has a worker make the
// reply: decoding and password hashing are too slow for a loop.
func (r *relay) answer(next frame, head request, makeAnswer func(frame []byte) answer) verdict {
	switch {
	case r.finishing:
		return r.refuse(nil)
	case !r.quiet():
		r.waiting = forQuiet
		return leave
	case len(next.arrived) < next.size:
		return r.gather(next, head.key)
	}
	r.waiting = forAnswer
	whole := slices.Clone(next.arrived)
	r.count(head)
	var made answer
	r.client.Offload(func() { made = makeAnswer(whole) }, func() {
		switch {
		case r.closed:
		case made.delay > 0:
			r.heldAnswer = &made
			r.client.SetTimer(made.delay)
		default:
			r.deliver(made)
			r.settle()
		}
	})
	return absorb
}

func (r *relay) deliver(made answer) {
	r.heldAnswer = nil
	if made.reply != nil {
		r.client.WriteOwned(withPrefix(len(made.reply), made.reply))
	}
	if made.loggedIn {
		r.client.Peer().MarkLoggedIn()
	}
	if made.err != nil {
		r.refuse(made.err)
	}
	r.resume()
}

// withPrefix returns the start of a frame of the given size.
func withPrefix(size int, start []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, prefixBytes+len(start)), uint32(size)), start...)
}

// The functions below run on a worker, while the client's input is stopped.

func (r *relay) deny(frame []byte) answer {
	header, body, err := wire.ReadRequestHeader(frame)
	if err != nil {
		return answer{err: fmt.Errorf("malformed %v request: %w", header.Key, err)}
	}
	r.config.Counters.Denied.Add(1)
	reply, err := dispatch.AppendDenial(nil, r.config.Front.Kafka, header, body)
	if err != nil {
		return answer{err: err}
	}
	return answer{reply: reply}
}

func (r *relay) stepLogin(frame []byte) answer {
	step := r.login.Step(frame)
	return answer{reply: step.Reply, err: step.Err, delay: step.Delay, loggedIn: step.LoggedIn}
}

// refuseVersion answers an ApiVersions request that is newer than we are, as
// Kafka does: in version 0, naming the versions to try instead.
func refuseVersion(head request) answer {
	newest, _ := rewrite.Relayable(int16(wire.APIVersions))
	return answer{reply: wire.AppendResponse(nil, head.correlationID, &kmsg.ApiVersionsResponse{
		ErrorCode: int16(wire.UnsupportedVersion),
		ApiKeys:   []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(wire.APIVersions), MaxVersion: newest}},
	})}
}
