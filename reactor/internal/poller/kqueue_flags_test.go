package poller

import "testing"

func TestKqueueEventsTranslate(t *testing.T) {
	const user, clearFlag = -10, 0x20
	for _, test := range []struct {
		name   string
		filter int16
		flags  uint16
		want   Flags
	}{
		{"bytes", kqueueRead, clearFlag, Readable},
		{"FIN, maybe behind bytes", kqueueRead, clearFlag | kqueueEOF, Readable | HungUp},
		{"read error", kqueueRead, kqueueError, Readable | HungUp},
		{"room", kqueueWrite, clearFlag, Writable},
		{"reset or refused dial", kqueueWrite, kqueueEOF, Readable | Writable | HungUp},
		{"write error", kqueueWrite, kqueueError, Readable | Writable | HungUp},
		{"wake-up", user, clearFlag, 0},
	} {
		if got := kqueueFlags(test.filter, test.flags); got != test.want {
			t.Errorf("%s: got %03b, want %03b", test.name, got, test.want)
		}
	}
}
