package frames

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
)

// FuzzCutter cuts the first input into frames at its zero bytes, and feeds them in pieces of the second's sizes.
func FuzzCutter(f *testing.F) {
	for size := range 20 {
		f.Add([]byte("\x00a\x00exactly8\x00a frame that is longer than its head\x00\x00end"), []byte{byte(size), 0, byte(3 * size)})
	}
	f.Add(bytes.Repeat([]byte("x"), 70000), []byte{0, 255})
	f.Fuzz(func(t *testing.T, content, pieces []byte) {
		want := bytes.Split(content, []byte{0})
		var stream []byte
		for _, frame := range want {
			stream = append(binary.BigEndian.AppendUint32(stream, uint32(len(frame))), frame...)
		}
		pieces = append(slices.Clone(pieces), 4)
		var cutter Cutter
		for turn := 0; len(stream) > 0; turn++ {
			size := min(1+int(pieces[turn%len(pieces)]), len(stream))
			data, whole := stream[:size], false
			for stream = stream[size:]; len(data) > 0; {
				if data, whole = cutter.Next(data); !whole {
					continue
				}
				head := min(len(want[0]), HeadBytes)
				if cutter.Size() != len(want[0]) || !bytes.Equal(cutter.Head()[:head], want[0][:head]) {
					t.Fatalf("got %d bytes starting %q, want %q", cutter.Size(), cutter.Head(), want[0])
				}
				want = want[1:]
			}
		}
		if len(want) > 0 {
			t.Fatalf("%d frames were not found", len(want))
		}
	})
}
