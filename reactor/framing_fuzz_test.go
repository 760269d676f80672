package reactor

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/reactor/internal/input"
	"github.com/headgate-kafka/headgate/reactor/internal/memory"
)

const (
	fuzzedFrameBytes = 2 << 20 // above the pool, so that the largest frames need the exemption
	maxFuzzedCuts    = 64
)

// framedPrefix is the model: the whole frames that precede the first bad or unfinished one.
func framedPrefix(stream []byte) []byte {
	end := 0
	for len(stream)-end >= prefixBytes {
		size := int64(binary.BigEndian.Uint32(stream[end:]))
		if size < 1 || size > min(fuzzedFrameBytes, int64(len(stream)-end-prefixBytes)) {
			break
		}
		end += prefixBytes + int(size)
	}
	return stream[:end]
}

// FuzzFraming sends head, filler bytes and tail in pieces, each read before the
// next is sent, and wants the echo that the model gives. The filler lets a short input make a large frame.
// Coverage varies with scheduling, so fuzz it with -fuzzminimizetime 0.
func FuzzFraming(f *testing.F) {
	prefix := func(size uint32) []byte { return binary.BigEndian.AppendUint32(nil, size) }
	f.Add(frames("a", "longer than a head"), uint32(0), frames("last"), bytes.Repeat([]byte{0}, maxFuzzedCuts))
	f.Add(frames("owed"), uint32(0), []byte("\x00\x00\x00\x00never"), []byte{1, 1})
	f.Add(frames("owed"), uint32(9000), []byte("GET / HTTP/1.1"), []byte{})
	f.Add(prefix(fuzzedFrameBytes+1), uint32(20), []byte{}, []byte{1})
	f.Add(append(frames("owed"), prefix(50_000)...), uint32(49_999), []byte{}, []byte{3, 200})
	for _, size := range []uint32{memory.MinBufferBytes - prefixBytes, input.MaxCarryBytes - prefixBytes, input.MaxCarryBytes, 300_000, fuzzedFrameBytes} {
		f.Add(append(frames("before"), prefix(size)...), size, frames("after", strings.Repeat("x", 100)), []byte{3, 0, 64, 128, 255})
	}
	filler := []byte(noise(1, fuzzedFrameBytes))
	f.Fuzz(func(t *testing.T, head []byte, fillerBytes uint32, tail, cuts []byte) {
		stream := slices.Concat(head, filler[:fillerBytes%(fuzzedFrameBytes+1)], tail)
		s := serve(t, Config{Loops: 1, Workers: 1, MaxFrameBytes: fuzzedFrameBytes, RequestMemoryBytes: minMemoryBytes, MaxInFlight: 2}, handle(echo))
		c, echoed := s.connect(), make(chan []byte, 1)
		go func() {
			got, _ := io.ReadAll(c) // bytes that follow a bad frame may end it with a reset
			echoed <- got
		}()
		sent := 0
		for _, cut := range cuts[:min(len(cuts), maxFuzzedCuts)] {
			n, err := c.Write(stream[sent:min(sent+1+int(cut)*int(cut), len(stream))])
			if sent += n; err != nil {
				break
			}
			eventually(t, "the piece to be read", func() bool { return s.counts().BytesReceived == int64(sent) || len(echoed) > 0 })
		}
		_, _ = c.Write(stream[sent:]) // these fail only after a bad frame
		_ = c.tcp.CloseWrite()
		if got, want := receive(t, echoed), framedPrefix(stream); !bytes.Equal(got, want) {
			t.Fatalf("got %.20q (%d bytes), want %.20q (%d bytes)", got, len(got), want, len(want))
		}
	})
}
