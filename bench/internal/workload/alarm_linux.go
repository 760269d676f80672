package workload

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An alarm rings to the microsecond. Go's timers and the reactor's are good to a millisecond on Linux, and a
// request sent that late would show it as latency.
type alarm struct {
	descriptor int
	file       *os.File
}

func newAlarm(ring func()) (*alarm, error) {
	descriptor, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, err
	}
	a := &alarm{descriptor, os.NewFile(uintptr(descriptor), "timerfd")}
	raw, err := a.file.SyscallConn()
	if err != nil {
		a.close()
		return nil, err
	}
	go func() {
		// Go's poller reports each expiry, and setting the timer clears it, so it is never read. This ends on close.
		_ = raw.Read(func(uintptr) bool {
			ring()
			return false
		})
	}()
	return a, nil
}

func (a *alarm) set(wait time.Duration) {
	when := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(wait, 1)))} // zero would disarm it
	// Raw, or it would wake the runtime's monitor thread. It fails only for a bad descriptor or time.
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(a.descriptor), 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0)
}

func (a *alarm) close() { _ = a.file.Close() }
