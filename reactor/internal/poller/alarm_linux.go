package poller

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// alarmToken stands for the alarm among the events.
const alarmToken = -2

// alarm ends naps. A timeout of epoll_wait would start and cancel a timer of the kernel's for each of them, which costs a
// lone request about 4% of its CPU. The alarm stays set from one nap to the next, and so may end a later one early.
type alarm struct {
	fd  int       // a timerfd
	due time.Time // zero once it has been heard
}

func (a *alarm) open(epoll int) (err error) {
	if a.fd, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC); err != nil {
		return os.NewSyscallError("timerfd_create", err)
	}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, a.fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: alarmToken}))
}

// ringWithin takes a delay above zero.
func (a *alarm) ringWithin(now time.Time, delay time.Duration) {
	if due := now.Add(delay); a.due.IsZero() || due.Before(a.due) {
		a.due = due
		setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(delay))}
		// It cannot fail.
		_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(a.fd), 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
	}
}
