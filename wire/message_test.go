package wire_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func bytesAllocated(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// Decode relies on kmsg to check counts against the bytes that are left. Older
// releases looped over a tag count, four billion times for five bytes. With such
// a release, this test runs into the test timeout.
func TestHugeCountsInTinyBodiesNeitherSpinNorAllocate(t *testing.T) {
	hugeCounts := []string{"\x7f\xff\xff\xff", "\xff\xff\xff\xff\x07", "\xff\xff\xff\xff\x0f", "\x00\x10\x00\x00", "\x80\x80\x40"}
	for key, version := range everyVersion {
		for _, message := range []interface {
			wire.Message
			SetVersion(int16)
			AppendTo([]byte) []byte
		}{kmsg.RequestForKey(int16(key)), kmsg.ResponseForKey(int16(key))} {
			message.SetVersion(version)
			valid := message.AppendTo(nil)
			allocated := bytesAllocated(func() {
				for at := range valid {
					for _, count := range hugeCounts {
						_ = wire.Decode(message, slices.Concat(valid[:at], []byte(count))) // some of these are valid
					}
				}
			})
			if allocated > 1<<20 {
				t.Errorf("%T v%d: bodies under %d bytes allocated %d", message, version, len(valid)+5, allocated)
			}
		}
	}
}

func TestDecodeRefusesWhatItCannotRead(t *testing.T) {
	if err := wire.Decode(&kmsg.MetadataRequest{Version: 99}, make([]byte, 64)); !errors.Is(err, wire.UnsupportedVersion) {
		t.Errorf("a future version: %v", err)
	}
	if err := wire.Decode(&kmsg.MetadataRequest{Version: 1}, []byte{0, 0, 0, 1}); !errors.Is(err, wire.ErrTruncated) {
		t.Errorf("a missing topic: %v", err)
	}
}
