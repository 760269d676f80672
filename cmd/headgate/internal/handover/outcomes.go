package handover

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// Only SIGUSR2 starts an upgrade, so the kernel decides who may. The socket here is never read: it tells those who
// wait how the upgrade went. Its name has the process id, so that no process ever removes another's.

const (
	// maxWaiters may wait for one outcome. A further one takes the place of the oldest.
	maxWaiters = 8
	// tellTimeout is generous: an outcome fits the socket's buffer.
	tellTimeout = time.Second
	acceptPause = 100 * time.Millisecond
)

// ErrUnderWay refuses a second upgrade beside the first.
var ErrUnderWay = errors.New("another upgrade is under way")

// Outcome is how an upgrade went. An empty one greets a waiter, who may then send the signal.
type Outcome struct {
	PID     int    `json:"pid,omitempty"` // of the new process
	Version string `json:"version,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Outcomes tells "headgate upgrade" what came of its signal. Its zero value tells nobody, and it is safe for concurrent use.
type Outcomes struct {
	mu       sync.Mutex
	listener *net.UnixListener
	waiters  []*net.UnixConn
	busy     bool
}

// Listen opens this process's socket.
func (o *Outcomes) Listen() error {
	name := socketName(os.Getpid())
	removeStale(name)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name, Net: "unix"})
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.listener = listener
	go func() {
		for {
			switch conn, err := listener.AcceptUnix(); {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // Descriptors have run out.
				time.Sleep(acceptPause)
			default:
				o.admit(conn)
			}
		}
	}()
	return nil
}

func (o *Outcomes) admit(conn *net.UnixConn) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch _, user, err := peerOf(conn); {
	case err != nil || user != 0 && user != os.Geteuid(): // A failure's reason may quote the settings.
		tell(conn, Outcome{Error: "only root and the server's own user may upgrade it"})
	case o.busy || o.listener == nil:
		tell(conn, Outcome{Error: ErrUnderWay.Error()})
	default:
		if len(o.waiters) == maxWaiters {
			_ = o.waiters[0].Close()
			o.waiters = o.waiters[1:]
		}
		tell(conn, Outcome{})
		o.waiters = append(o.waiters, conn)
		return
	}
	_ = conn.Close()
}

// tell ignores a waiter who has left.
func tell(conn *net.UnixConn, outcome Outcome) {
	_ = conn.SetWriteDeadline(time.Now().Add(tellTimeout))
	_ = json.NewEncoder(conn).Encode(outcome)
}

// Begin turns new waiters away until Announce.
func (o *Outcomes) Begin() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.busy = true
}

// Announce tells those who wait.
func (o *Outcomes) Announce(outcome Outcome) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, conn := range o.waiters {
		tell(conn, outcome)
		_ = conn.Close()
	}
	o.waiters, o.busy = nil, false
}

// Close takes the process off the list of those that can be upgraded. Announce still reaches those who wait.
func (o *Outcomes) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.listener != nil {
		_ = o.listener.Close()
		o.listener = nil
	}
}
