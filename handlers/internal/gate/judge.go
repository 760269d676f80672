package gate

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/decoding"
	"github.com/headgate-kafka/headgate/wire"
)

// headBytes covers a request's key, version and correlation id.
const headBytes = 8

// Admit refuses a frame by its size and its first eight bytes, or all if it has fewer.
// [Client.Judge] does the same, so this is for a back end that buffers a frame before
// it asks for a verdict. An error closes the connection.
func (c *Client) Admit(size int, head []byte) error {
	if err := c.login.admit(size); err != nil || c.login.expectsBareToken() {
		return err
	}
	header, _, _ := wire.ReadRequestHeader(head) // The three numbers are set, whatever the error.
	return c.serves(header, size)
}

func (c *Client) serves(header wire.RequestHeader, size int) error {
	switch {
	case size < headBytes:
		return fmt.Errorf("malformed request: %d bytes are too few for a header", size)
	case !header.Key.Known():
		return fmt.Errorf("%w %d", wire.ErrUnknownAPI, int16(header.Key))
	}
	c.Listed().NoteVersion(header.Key, header.Version)
	return c.gate.Backend.Serves(header.Key, header.Version, size)
}

// Judge decides on a request by as much of it as has arrived, and sets its Header and
// Body. A back end that cannot act on the verdict yet may ask again later.
func (c *Client) Judge(request *Request) Verdict {
	if err := c.login.admit(request.Size); err != nil {
		return closeFor(err)
	}
	if c.login.expectsBareToken() {
		request.Header, request.Body = wire.RequestHeader{Key: BareToken}, request.Frame
		return c.login.judge(*request)
	}
	if head := min(request.Size, headBytes); len(request.Frame) < head {
		return needMore(head)
	}
	var malformed error
	request.Header, request.Body, malformed = wire.ReadRequestHeader(request.Frame)
	if err := c.serves(request.Header, request.Size); err != nil {
		return closeFor(err)
	}
	if malformed != nil {
		return c.Unreadable(request, fmt.Errorf("header of %v version %d: %w", request.Header.Key, request.Header.Version, malformed))
	}
	c.noteID(request.Header.ClientID)

	key := request.Header.Key
	c.notePurpose(key)
	if (key == wire.APIVersions || IsSASL(key)) && c.gate.policy != nil && c.hasGreeted() {
		verdict, decided := c.followQuotas(key)
		if decided {
			return verdict
		}
	}
	switch {
	case c.login.claims(key):
		return c.login.judge(*request)
	case key == wire.APIVersions:
		return c.judgeAPIVersions(*request)
	case c.gate.policy != nil:
		verdict, decided := c.judgeByPolicy(request)
		if decided {
			return verdict
		}
	}
	switch {
	case c.mayNotCreate(key):
		return c.forbidAutoCreation(*request)
	case c.restricts(key):
		return c.whole(*request, Verdict{Action: Examine})
	}
	return Verdict{Action: Forward}
}

// Examine decides on a whole frame for which [Client.Judge] has asked for that. It may
// hash a password for milliseconds, so keep it off event loops. It does not keep the frame.
func (c *Client) Examine(frame []byte) Verdict {
	request := Request{Size: len(frame), Frame: frame, Header: wire.RequestHeader{Key: BareToken}, Body: frame}
	if !c.login.expectsBareToken() {
		request.Header, request.Body, _ = wire.ReadRequestHeader(frame) // Judge has read it.
	}
	if checked, ok := c.login.(*checkedLogin); ok && checked.claims(request.Header.Key) {
		return checked.step(request)
	}
	// Whatever the deny list stops is stopped whole, so that comes first. The policy keeps to it for Metadata.
	key := request.Header.Key
	if c.gate.Listener.Deny.Denies(key) {
		return c.restrict(request)
	}
	verdict, decided := c.examineByPolicy(request)
	switch {
	case decided:
		return verdict
	case c.mayNotCreate(key):
		return c.forbidAutoCreation(request)
	case c.restricts(key):
		return c.restrict(request)
	}
	return Verdict{Action: Forward}
}

// Unreadable returns the verdict on a request whose first fields could not be read: more
// bytes if they can help, and otherwise a close.
func (c *Client) Unreadable(request *Request, cause error) Verdict {
	if request.Whole() || !errors.Is(cause, wire.ErrTruncated) {
		return closeFor(fmt.Errorf("malformed request: %w", cause))
	}
	if err := decoding.CheckRefusedSize(c.gate.Listener, request.Header.Key, len(request.Frame)); err != nil {
		return closeFor(fmt.Errorf("malformed request: its first fields do not end: %w", err))
	}
	// Doubling keeps a header that trickles in from being parsed again and again.
	return needMore(min(request.Size, 2*len(request.Frame)))
}

// whole returns a verdict once all of a request has arrived. It refuses to buffer more
// than the memory budget allows, since the proxy otherwise never holds a large frame.
func (c *Client) whole(request Request, verdict Verdict) Verdict {
	if request.Whole() {
		return verdict
	}
	return c.rest(request)
}

func (c *Client) rest(request Request) Verdict {
	if err := decoding.CheckSize(c.gate.Listener, request.Header.Key, request.Size); err != nil {
		return closeFor(err)
	}
	return needMore(request.Size)
}

// decode reads a whole request with kmsg, unless that would take too much memory.
func (c *Client) decode(request Request) (kmsg.Request, error) {
	if err := decoding.CheckExamined(c.gate.Listener, request.Header, request.Body); err != nil {
		return nil, err
	}
	message := kmsg.RequestForKey(int16(request.Header.Key))
	message.SetVersion(request.Header.Version)
	return message, wire.Decode(message, request.Body)
}
