package soak

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// maxResponseBytes is well above what any client here asks for.
const maxResponseBytes = 16 << 20

var errUnasked = errors.New("not the response that is due")

// A tap is a client's connection, above TLS. It demands that each response answers the
// oldest open request, decodes, has intact batches, and holds no other client's mark.
type tap struct {
	net.Conn
	owner   mark
	verdict *verdict

	mutex          sync.Mutex
	sent, received []byte // the unfinished frame in each direction
	asked          []wire.RequestHeader
}

func (t *tap) Write(p []byte) (int, error) {
	t.verdict.report(t.noteRequests(p))
	return t.Conn.Write(p)
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if violation := t.checkResponses(p[:n]); violation != nil {
		t.verdict.report(fmt.Errorf("%s received %w", t.owner, violation))
	}
	return n, err
}

func (t *tap) noteRequests(p []byte) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.sent = append(t.sent, p...)
	for frame := cutFrame(&t.sent); frame != nil; frame = cutFrame(&t.sent) {
		header, _, err := wire.ReadRequestHeader(frame)
		if err != nil {
			return err
		}
		t.asked = append(t.asked, header)
	}
	return nil
}

// checkResponses looks for marks as bytes arrive, because a fault may keep their frame from ending.
func (t *tap) checkResponses(p []byte) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	unsearched := max(0, len(t.received)-len(t.owner))
	t.received = append(t.received, p...)
	if err := t.checkMarks(t.received[unsearched:]); err != nil {
		return err
	}
	for len(t.received) >= 8 {
		size, id := binary.BigEndian.Uint32(t.received), int32(binary.BigEndian.Uint32(t.received[4:]))
		if size > maxResponseBytes || len(t.asked) == 0 || id != t.asked[0].CorrelationID {
			return fmt.Errorf("a frame of %d bytes with correlation id %d: %w", size, id, errUnasked)
		}
		frame := cutFrame(&t.received)
		if frame == nil {
			break
		}
		request := t.asked[0]
		t.asked = t.asked[1:]
		if err := checkResponse(request, frame); err != nil {
			return fmt.Errorf("a %w response to %v: %w", errCorrupt, request.Key, err)
		}
	}
	return nil
}

func (t *tap) checkMarks(data []byte) error {
	for {
		at := bytes.Index(data, []byte(markPrefix))
		if at < 0 || at+len(t.owner) > len(data) {
			return nil
		}
		found := data[at : at+len(t.owner)]
		// The proxy and Kafka may end a batch anywhere, even within a mark, so only digits make one.
		if string(found) != string(t.owner) && len(bytes.Trim(found[len(markPrefix):], "0123456789")) == 0 {
			return fmt.Errorf("%w: %s", errForeign, found)
		}
		data = data[at+len(markPrefix):]
	}
}

func checkResponse(request wire.RequestHeader, frame []byte) error {
	_, body, err := wire.ReadResponseHeader(frame, request.Key, request.Version)
	if err != nil {
		return err
	}
	response := kmsg.ResponseForKey(int16(request.Key))
	response.SetVersion(request.Version)
	if _, versions := response.(*kmsg.ApiVersionsResponse); versions && bytes.HasPrefix(body, []byte{0, 35}) {
		response.SetVersion(0) // as UNSUPPORTED_VERSION always is
	}
	if err := response.ReadFrom(body); err != nil {
		return err
	}
	if fetched, ok := response.(*kmsg.FetchResponse); ok {
		for _, topic := range fetched.Topics {
			for _, partition := range topic.Partitions {
				err = errors.Join(err, checkBatches(partition.RecordBatches))
			}
		}
	}
	return err
}

func checkBatches(data []byte) error {
	for len(data) > 0 {
		batch, rest, err := wire.NextBatch(data)
		if errors.Is(err, wire.ErrTruncated) {
			break // A fetch may end within a batch.
		}
		if err == nil {
			err = batch.Verify()
		}
		if err != nil {
			return err
		}
		data = rest
	}
	return nil
}

// cutFrame removes the first frame from data, or returns nil if it is not whole.
func cutFrame(data *[]byte) []byte {
	if len(*data) < 4 {
		return nil
	}
	end := 4 + int(binary.BigEndian.Uint32(*data))
	if len(*data) < end {
		return nil
	}
	frame := (*data)[4:end]
	*data = (*data)[end:]
	return frame
}
