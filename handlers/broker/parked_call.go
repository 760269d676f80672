package broker

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/reactor"
)

// A parkedCall waits for the other members of a group, which can take minutes. It holds no worker, and it ends early
// when the client hangs up or the server drains.
type parkedCall struct {
	mu       sync.Mutex // guards the two below, which arrive in either order
	response kmsg.Response
	waker    *reactor.Waker
}

// answer may be called from any goroutine, before or after park.
func (p *parkedCall) answer(response kmsg.Response) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.response = response
	if p.waker != nil {
		p.waker.Wake()
	}
}

// park returns the response if it has come. Otherwise it returns nil, and the call gets the response later, or
// interrupted if the wait is cut short.
func (p *parkedCall) park(call *dispatch.Call, interrupted kmsg.Response) kmsg.Response {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.response != nil {
		return p.response
	}
	p.response = interrupted
	later := call.Later()
	p.waker = call.Wait(0, func(*reactor.Request, reactor.WakeReason) {
		p.mu.Lock()
		response := p.response
		p.mu.Unlock()
		later.Reply(response)
	})
	return nil
}
