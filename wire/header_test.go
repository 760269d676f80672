package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func everyVersion(yield func(wire.APIKey, int16) bool) {
	for key := range wire.MaxAPIKey + 1 {
		for version := range key.MaxVersion() + 1 {
			if !yield(key, version) {
				return
			}
		}
	}
}

func TestRequestHeadersAgreeWithKmsgInEveryVersion(t *testing.T) {
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID("tester"))
	for key, version := range everyVersion {
		if key == wire.ControlledShutdown && version == 0 {
			continue // it has a test of its own
		}
		request := kmsg.RequestForKey(int16(key))
		request.SetVersion(version)
		want := formatter.AppendRequest(nil, request, 77)

		got, at := wire.BeginFrame(nil)
		got = wire.AppendRequest(got, 77, "tester", request)
		if wire.EndFrame(got, at); !bytes.Equal(got, want) {
			t.Fatalf("%v v%d: wrote %x, want %x", key, version, got, want)
		}
		header, body, err := wire.ReadRequestHeader(want[4:])
		if err != nil || header.Key != key || header.Version != version || header.CorrelationID != 77 ||
			string(header.ClientID) != "tester" || !bytes.Equal(body, request.AppendTo(nil)) {
			t.Fatalf("%v v%d: read %+v, body %x, error %v", key, version, header, body, err)
		}
		for size := range len(want[4:]) - len(body) {
			if _, _, err := wire.ReadRequestHeader(want[4 : 4+size]); !errors.Is(err, wire.ErrTruncated) {
				t.Fatalf("%v v%d cut to %d bytes: %v", key, version, size, err)
			}
		}
	}
}

func TestOddRequestHeaders(t *testing.T) {
	for name, test := range map[string]struct {
		frame, body string
		clientID    []byte
		err         error
	}{
		"ControlledShutdown 0 has no client id": {frame: "\x00\x07\x00\x00\x00\x00\x00\x01body", body: "body"},
		"null client id":                        {frame: "\x00\x03\x00\x00\x00\x00\x00\x01\xff\xffbody", body: "body"},
		"tags are skipped":                      {frame: "\x00\x03\x00\x09\x00\x00\x00\x01\x00\x01c\x02\x00\x01x\x05\x00body", body: "body", clientID: []byte("c")},
		"a future ApiVersions is flexible":      {frame: "\x00\x12\x00\x63\x00\x00\x00\x01\xff\xff\x00body", body: "body"},
		"four billion tags":                     {frame: "\x00\x03\x00\x09\x00\x00\x00\x01\xff\xff\xff\xff\xff\xff\x0f", err: wire.ErrTruncated},
		"a varint over 32 bits":                 {frame: "\x00\x03\x00\x09\x00\x00\x00\x01\xff\xff\xff\xff\xff\xff\x7f", err: wire.ErrMalformed},
		"unknown key":                           {frame: "\x03\xe7\x00\x00\x00\x00\x00\x01\xff\xff", err: wire.ErrUnknownAPI},
		"negative key":                          {frame: "\xff\xff\x00\x00\x00\x00\x00\x01\xff\xff", err: wire.ErrUnknownAPI},
	} {
		header, body, err := wire.ReadRequestHeader([]byte(test.frame))
		if !errors.Is(err, test.err) || string(body) != test.body || !bytes.Equal(header.ClientID, test.clientID) || header.CorrelationID != 1 {
			t.Errorf("%s: got %+v, body %q, error %v", name, header, body, err)
		}
	}
}

func TestResponseHeadersHaveTagsWhenFlexibleExceptApiVersions(t *testing.T) {
	for key, version := range everyVersion {
		response := kmsg.ResponseForKey(int16(key))
		response.SetVersion(version)
		want := binary.BigEndian.AppendUint32(nil, 9)
		if response.IsFlexible() && key != wire.APIVersions {
			want = append(want, 0)
		}
		want = response.AppendTo(want)
		if got := wire.AppendResponse(nil, 9, response); !bytes.Equal(got, want) {
			t.Fatalf("%v v%d: wrote %x, want %x", key, version, got, want)
		}
		correlationID, body, err := wire.ReadResponseHeader(want, key, version)
		if err != nil || correlationID != 9 || !bytes.Equal(body, response.AppendTo(nil)) {
			t.Fatalf("%v v%d: read id %d, body %x, error %v", key, version, correlationID, body, err)
		}
	}
}

func TestAPITableAgreesWithKmsg(t *testing.T) {
	if wire.MaxAPIKey != kmsg.MaxKey {
		t.Fatalf("the table ends at %d, and kmsg's at %d", wire.MaxAPIKey, kmsg.MaxKey)
	}
	for key := range wire.MaxAPIKey + 1 {
		if parsed, ok := wire.ParseAPIKey(key.String()); !ok || parsed != key || key.String() == "" {
			t.Errorf("key %d is named %q, which parses to %d", key, key, parsed)
		}
	}
}

func TestCodeOfFindsTheCode(t *testing.T) {
	for err, want := range map[error]wire.ErrorCode{
		wire.None.Err():     wire.None,
		wire.InvalidRecord:  wire.InvalidRecord,
		errors.New("other"): wire.UnknownServerError,
		errors.Join(errors.New("other"), wire.Errorf(wire.CorruptMessage, "why")): wire.CorruptMessage,
	} {
		if got := wire.CodeOf(err); got != want {
			t.Errorf("CodeOf(%v) = %v, want %v", err, got, want)
		}
	}
}

func FuzzReadRequestHeader(f *testing.F) {
	f.Add([]byte("\x00\x03\x00\x09\x00\x00\x00\x01\x00\x01c\x02\x00\x01x\x05\x00body"))
	f.Add([]byte("\x00\x07\x00\x00\x00\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, frame []byte) {
		header, body, err := wire.ReadRequestHeader(frame)
		if err != nil {
			return
		}
		again, sameBody, err := wire.ReadRequestHeader(append(header.AppendTo(nil), body...))
		if err != nil || !bytes.Equal(sameBody, body) || !bytes.Equal(again.AppendTo(nil), header.AppendTo(nil)) {
			t.Fatalf("%+v came back as %+v, error %v", header, again, err)
		}
	})
}

func FuzzReadResponseHeader(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01\x02\x00\x01x\x05\x00body"), int16(wire.Metadata), int16(9))
	f.Add([]byte("\x00\x00\x00\x01body"), int16(wire.APIVersions), int16(3))
	f.Fuzz(func(t *testing.T, frame []byte, number, version int16) {
		key := wire.APIKey(number)
		id, body, err := wire.ReadResponseHeader(frame, key, version)
		if err != nil {
			return
		}
		written := wire.AppendResponseHeader(nil, key, version, id)
		header := frame[:len(frame)-len(body)]
		if !bytes.HasSuffix(frame, body) || len(header) < len(written) || !bytes.HasPrefix(header, written[:4]) {
			t.Fatalf("got id %d and body %x", id, body)
		}
		if _, rest, err := wire.ReadResponseHeader(header, key, version); err != nil || len(rest) > 0 {
			t.Fatalf("the header alone leaves %x, error %v", rest, err)
		}
		if _, _, err := wire.ReadResponseHeader(header[:len(header)-1], key, version); err == nil {
			t.Fatal("the header is accepted without its last byte")
		}
	})
}
