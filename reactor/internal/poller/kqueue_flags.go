package poller

// Values of <sys/event.h>. They stand outside the macOS file so that the
// translation is tested on every platform; that file checks them as it compiles.
const (
	kqueueRead  = -1
	kqueueWrite = -2
	kqueueError = 0x4000
	kqueueEOF   = 0x8000
)

// kqueueFlags translates one kevent. Unlike epoll, kqueue reports each
// direction by itself, and its end-of-file flag on the write filter means that
// the connection is gone. The wake-up filter translates to nothing.
func kqueueFlags(filter int16, flags uint16) Flags {
	ended := flags&(kqueueEOF|kqueueError) != 0
	switch {
	case filter == kqueueRead && ended:
		return Readable | HungUp
	case filter == kqueueRead:
		return Readable
	case filter == kqueueWrite && ended:
		return Readable | Writable | HungUp
	case filter == kqueueWrite:
		return Writable
	}
	return 0
}
