package workload

import (
	"os"
	"time"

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
	go func() {
		for expirations := make([]byte, 8); ; ring() {
			if _, err := a.file.Read(expirations); err != nil {
				return
			}
		}
	}()
	return a, nil
}

func (a *alarm) set(wait time.Duration) {
	// It fails only for a bad descriptor or time. Zero would disarm it.
	_ = unix.TimerfdSettime(a.descriptor, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(wait, 1)))}, nil)
}

func (a *alarm) close() { _ = a.file.Close() }
