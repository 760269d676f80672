package soak

import (
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func TestTheLedgerCatchesEachViolation(t *testing.T) {
	ours := stream{seed: 1, owner: newMark(1)}
	a, b, c := ours.record(0), ours.record(1), ours.record(2)
	flipped := slices.Clone(b)
	flipped[len(flipped)/2] ^= 1
	for name, test := range map[string]struct {
		log  [][]byte
		want error
	}{
		"intact":              {[][]byte{a, b, c}, nil},
		"lost at the end":     {[][]byte{a, b}, errLost},
		"lost in the middle":  {[][]byte{a, c}, errSkipped},
		"reordered":           {[][]byte{a, c, b}, errSkipped},
		"doubled":             {[][]byte{a, b, b, c}, errDoubled},
		"never sent":          {[][]byte{a, b, c, ours.record(3)}, errDoubled},
		"one bit flipped":     {[][]byte{a, flipped, c}, errCorrupt},
		"empty":               {[][]byte{a, nil, c}, errCorrupt},
		"another client's":    {[][]byte{a, stream{seed: 1, owner: newMark(2)}.record(1), c}, errForeign},
		"another partition's": {[][]byte{a, stream{seed: 1, owner: ours.owner, partition: 1}.record(1), c}, errForeign},
	} {
		l, v := ledger{stream: ours, placement: &placement{}}, verdict{}
		for number := range int64(3) {
			v.report(l.acknowledge(number, number))
		}
		for offset, value := range test.log {
			v.report(l.receive(int64(offset), value))
		}
		if v.report(l.balance()); !errors.Is(v.err(), test.want) {
			t.Errorf("%s: got %v, want %v", name, v.err(), test.want)
		}
	}
}

func TestTheLedgerCatchesWrongOffsets(t *testing.T) {
	ours := stream{seed: 1, owner: newMark(1)}
	for name, test := range map[string]struct {
		gapsAllowed            int
		acknowledged, received []int64
		want                   error
	}{
		"a gap after a crash":       {1, []int64{0, 100, 101}, []int64{0, 100, 101}, nil},
		"acknowledged beyond a gap": {0, []int64{1}, nil, errMisplaced},
		"received beyond a gap":     {0, nil, []int64{0, 100}, errMisplaced},
		"two gaps after one crash":  {1, []int64{0, 100, 200}, nil, errMisplaced},
		"an offset used twice":      {1, []int64{0, 1, 1}, nil, errMisplaced},
		"moved once acknowledged":   {1, []int64{0, 1}, []int64{0, 100}, errMisplaced},
	} {
		l, v := ledger{stream: ours, placement: &placement{}}, verdict{}
		for range test.gapsAllowed {
			l.allowGap()
		}
		for number, offset := range test.acknowledged {
			v.report(l.acknowledge(int64(number), offset))
		}
		for number, offset := range test.received {
			v.report(l.receive(offset, ours.record(int64(number))))
			if end := l.end(int64(number) + 1); test.want == nil && end != offset+1 {
				t.Errorf("%s: record %d ends at %d", name, number, end)
			}
		}
		if !errors.Is(v.err(), test.want) {
			t.Errorf("%s: got %v, want %v", name, v.err(), test.want)
		}
	}
}

// scripted is a server that has already said all that it will.
type scripted struct {
	net.Conn
	said []byte
}

func (s *scripted) Write(p []byte) (int, error) { return len(p), nil }

func (s *scripted) Read(p []byte) (int, error) {
	if len(s.said) == 0 {
		return 0, io.EOF
	}
	n := copy(p, s.said)
	s.said = s.said[n:]
	return n, nil
}

func TestTheTapCatchesEachViolation(t *testing.T) {
	const version = 11
	owner := newMark(1)
	answer := func(id int32, from mark) []byte {
		var builder wire.BatchBuilder
		builder.Add(1, nil, stream{owner: from}.record(1), wire.Headers{})
		batch, err := builder.Finish(wire.Uncompressed)
		if err != nil {
			t.Fatal(err)
		}
		frame, at := wire.BeginFrame(nil)
		frame = wire.AppendResponse(frame, id, &kmsg.FetchResponse{Version: version, Topics: []kmsg.FetchResponseTopic{
			{Topic: string(owner), Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: batch}}},
		}})
		wire.EndFrame(frame, at)
		return frame
	}
	first, second, foreign := answer(1, owner), answer(2, owner), answer(1, newMark(2))
	flipped := slices.Clone(first)
	flipped[len(flipped)-2] ^= 1
	for name, test := range map[string]struct {
		said []byte
		want error
	}{
		"intact":                       {slices.Concat(first, second), nil},
		"cut short":                    {first[:len(first)-1], nil},
		"swapped":                      {slices.Concat(second, first), errUnasked},
		"one too many":                 {slices.Concat(first, second, second), errUnasked},
		"stray bytes":                  {slices.Concat(first, []byte{0xdb}, second), errUnasked},
		"another's records":            {foreign, errForeign},
		"another's records, cut short": {foreign[:len(foreign)-1], errForeign},
		"one bit flipped":              {flipped, errCorrupt},
		"no body":                      {[]byte{0, 0, 0, 4, 0, 0, 0, 1}, errCorrupt},
	} {
		for _, pace := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			conn := &tap{Conn: &scripted{said: test.said}, owner: owner, verdict: &verdict{}}
			request := &kmsg.FetchRequest{Version: version}
			_, writeErr := conn.Write(slices.Concat(requestFrame(1, request), requestFrame(2, request)))
			_, readErr := io.ReadAll(pace(conn))
			if err := errors.Join(writeErr, readErr, conn.verdict.err()); !errors.Is(err, test.want) {
				t.Errorf("%s: got %v, want %v", name, err, test.want)
			}
		}
	}
}

func requestFrame(id int32, request kmsg.Request) []byte {
	return new(kmsg.RequestFormatter).AppendRequest(nil, request, id)
}

func TestGrowthIsToldFromWarmUpAndSpikes(t *testing.T) {
	if err := checkFlat("heap", []int64{1, 2, 5, 9, 9, 9, 9, 30, 9, 9, 30, 10}, 1); err != nil {
		t.Error(err)
	}
	if err := checkFlat("heap", []int64{9, 9, 9, 10, 10, 10, 11, 11, 11, 12, 12, 12}, 1); !errors.Is(err, errGrowth) {
		t.Errorf("a steady climb: got %v", err)
	}
}
