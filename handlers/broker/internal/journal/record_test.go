package journal

import (
	"errors"
	"testing"
)

func TestAKeyReachesOnlyTheReaderOfItsKind(t *testing.T) {
	errOffset, errMarker := errors.New("read as an offset"), errors.New("read as a marker")
	readers := Readers{
		Offset: func(Record) error { return errOffset },
		Marker: func(Record) error { return errMarker },
	}
	for key, want := range map[string]error{
		"\x00\x01": errOffset,
		"\x00\x02": ErrUnknownRecord,
		"\xff\xff": ErrUnknownRecord,
		"\x00":     ErrUnknownRecord,
		"":         ErrUnknownRecord,
	} {
		if err := readers.Read(Record{Key: []byte(key)}); !errors.Is(err, want) {
			t.Errorf("key %q: %v, want %v", key, err, want)
		}
	}
}
