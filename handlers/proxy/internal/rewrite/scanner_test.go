package rewrite

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// stream relays a response that arrives in pieces of the given sizes.
func stream(key, version int16, input []byte, pieceSize func() int) ([]byte, error) {
	scanner := NewScanner(key, version, len(input))
	offset, arrived := 0, 0
	for !scanner.Done() {
		arrived = min(max(arrived, offset)+pieceSize(), len(input))
		size, err := scanner.Scan(input[offset:arrived])
		if err != nil {
			return nil, err
		}
		offset += size
	}
	tail, err := RemoveHints(key, input[offset:], front{})
	if tail == nil {
		return input, err
	}
	return append(input[:offset:offset], tail...), err
}

// checkHintsRemoved requires that got is the response less its hints, plus padding.
func checkHintsRemoved(t *testing.T, response kmsg.Response, got []byte) {
	t.Helper()
	if size := len(encode(response)); len(got) != size || bytes.Contains(got, []byte(secretHost)) {
		t.Fatalf("%d bytes became %d, or a host is left: %q", size, len(got), got)
	}
	decoded := decode(t, response.Key(), response.GetVersion(), got)
	tagsOf := func(r kmsg.Response) *kmsg.Tags {
		return reflect.ValueOf(r).Elem().FieldByName("UnknownTags").Addr().Interface().(*kmsg.Tags)
	}
	if brokersOf(response).Len() > 0 {
		var last uint32
		var padding []byte
		tagsOf(decoded).Each(func(tag uint32, value []byte) {
			if tag > last {
				last, padding = tag, value
			}
		})
		tagsOf(response).Set(last, make([]byte, len(padding)))
		brokersOf(response).SetZero()
	}
	if want := encode(response); !bytes.Equal(got, want) {
		t.Fatalf("\n got %x\nwant %x", got, want)
	}
}

func TestStreamingRemovesHintsHoweverTheBytesArrive(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	eachEditedVersion(func(key, version int16) {
		if !Streamable(key) {
			return
		}
		for round := range 200 {
			response := randomResponse(random, key, version)
			got, err := stream(key, version, encode(response), func() int { return 1 + random.IntN(1+round) })
			if err != nil {
				t.Fatal(err)
			}
			checkHintsRemoved(t, response, got)
		}
	})
}

func TestPaddingFitsHintsOfEveryLength(t *testing.T) {
	for _, around := range []int{0, 16300} {
		for length := around; length < around+200; length++ {
			host := strings.Repeat("h", length)
			for _, response := range []kmsg.Response{
				&kmsg.FetchResponse{Version: 17, Brokers: []kmsg.FetchResponseBroker{{NodeID: 1, Host: host}}},
				&kmsg.ShareFetchResponse{Version: 1, NodeEndpoints: []kmsg.ShareFetchResponseNodeEndpoint{{NodeID: 1, Host: host}}},
			} {
				got, err := stream(response.Key(), response.GetVersion(), encode(response), func() int { return 1000 })
				if err != nil {
					t.Fatalf("host of %d bytes: %v", length, err)
				}
				checkHintsRemoved(t, response, got)
			}
		}
	}
}

// However a response is cut, streaming gives the same bytes, as many as came in.
func FuzzScanner(f *testing.F) {
	random := rand.New(rand.NewPCG(11, 12))
	eachEditedVersion(func(key, version int16) {
		for piece := range uint8(4) {
			if Streamable(key) {
				f.Add(key, version, encode(randomResponse(random, key, version)), piece)
			}
		}
	})
	f.Fuzz(func(t *testing.T, key, version int16, input []byte, piece uint8) {
		if !Needed(key, version) || !Streamable(key) {
			return
		}
		want, wantErr := stream(key, version, input, func() int { return len(input) })
		got, err := stream(key, version, input, func() int { return 1 + int(piece) })
		if (err == nil) != (wantErr == nil) || err == nil && (!bytes.Equal(got, want) || len(got) != len(input)) {
			t.Fatalf("in pieces %x, error %v; whole %x, error %v", got, err, want, wantErr)
		}
		if err != nil {
			return
		}
		if _, _, err := Response(key, version, got, len(got), strict{t}); err != nil {
			t.Fatalf("the streamed %x does not parse: %v", got, err)
		}
	})
}

func TestAMalformedTailIsRefusedWhenStreamed(t *testing.T) {
	const hints = "\x02\x00\x00\x00\x01\x02h\x00\x00\x23\x84\x00\x00" // one broker, in 13 bytes
	if _, err := RemoveHints(int16(kmsg.Fetch), []byte("\x01\x00\x0d"+hints), front{}); err != nil {
		t.Fatal(err)
	}
	for name, tail := range map[string]string{
		"bytes after a null array":    "\x01\x00\x05\x00host",
		"bytes after an empty array":  "\x01\x00\x05\x01host",
		"bytes after the hints":       "\x01\x00\x0e" + hints + "x",
		"no tag left for the padding": "\x02\x00\x0d" + hints + "\xff\xff\xff\xff\x07\x00",
	} {
		if got, err := RemoveHints(int16(kmsg.Fetch), []byte(tail), front{}); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %x and error %v", name, got, err)
		}
	}
}
