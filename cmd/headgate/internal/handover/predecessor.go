package handover

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	// exitPatience is how long a predecessor that has hung up may take to be gone, and its locks with it.
	exitPatience     = 10 * time.Second
	exitPollInterval = time.Millisecond
)

// Predecessor is the old process, as the new one sees it.
type Predecessor struct {
	Binary string // the path that it started; known after Greet

	pid     int
	channel *channel
}

// FindPredecessor returns nil unless this process was started by [Start].
var FindPredecessor = sync.OnceValues(func() (*Predecessor, error) {
	if os.Getenv(channelVariable) == "" {
		return nil, nil
	}
	if err := os.Unsetenv(channelVariable); err != nil {
		return nil, err
	}
	channel, err := newChannel(os.NewFile(channelFD, "predecessor"))
	if err != nil {
		return nil, fmt.Errorf("%s is set, but descriptor %d leads to no server: %w", channelVariable, channelFD, err)
	}
	return &Predecessor{pid: os.Getppid(), channel: channel}, nil
})

// ReportFailure tells the predecessor, if there is one, why this process cannot take over. It may be killed for it at once.
func ReportFailure(cause error) {
	if p, _ := FindPredecessor(); p != nil {
		p.send(message{Step: stepFailed, Error: cause.Error()})
	}
}

// send leaves it to the next receive to find that the predecessor has gone.
func (p *Predecessor) send(m message) { _ = p.channel.send(m) }

// PID is the old process's id.
func (p *Predecessor) PID() int { return p.pid }

// Greet adds the predecessor's sockets to the stock, and returns its state.
func (p *Predecessor) Greet(version string, stock *Stock) (state json.RawMessage, err error) {
	p.send(message{Step: stepHello, Protocol: protocol, PID: os.Getpid(), Version: version})
	for {
		switch m, err := p.channel.receive(); {
		case hungUp(err):
			return nil, errors.New("the old process ended before it had handed over its ports")
		case err != nil:
			return nil, fmt.Errorf("talking to the old process: %w", err)
		case m.Socket != nil:
			if err := stock.add(*m.Socket); err != nil {
				return nil, err
			}
		case m.Step == stepState:
			p.Binary = m.Binary
			return m.Content, nil
		}
	}
}

// AwaitTurn returns once the predecessor has let go of its data directory, if only by dying.
func (p *Predecessor) AwaitTurn() error {
	p.send(message{Step: stepPrepared})
	m, err := p.channel.receive()
	if err == nil && m.Step == stepProceed {
		return nil
	}
	for began := time.Now(); hungUp(err) && time.Since(began) < exitPatience; time.Sleep(exitPollInterval) {
		if os.Getppid() != p.pid {
			return nil
		}
	}
	return errors.Join(errors.New("the old process did not hand over"), err)
}

// Follow says that this process accepts clients, and passes on the predecessor's reports until that has ended.
func (p *Predecessor) Follow(report func(json.RawMessage)) {
	p.send(message{Step: stepServing})
	for {
		m, err := p.channel.receive()
		if err != nil {
			_ = p.channel.conn.Close()
			return
		}
		if m.Step == stepReport {
			report(m.Content)
		}
	}
}

// Superseded tells a predecessor that still drains that this process's end will not be the service's.
func (p *Predecessor) Superseded() { p.send(message{Step: stepSuperseded}) }
