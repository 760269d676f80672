//go:build !race

package reactor

import (
	"io"
	"testing"
)

func TestSteadyStateAllocatesNothing(t *testing.T) {
	config := handle(echo)
	config.Observe = func(Timing) {}
	s := serve(t, Config{}, config)
	_, relayed := s.listen(relayTo(DialConfig{Address: s.address}))
	for name, address := range map[string]string{"ring": s.address, "relay": relayed} {
		c := connect(t, address)
		request := frames(noise(1, 165), noise(2, 165), noise(3, 165))
		reply := make([]byte, len(request))
		c.roundTrip("connected")
		// AllocsPerRun counts the whole process and rounds down, which hides what happens once.
		if allocations := testing.AllocsPerRun(2000, func() {
			c.write(request)
			_, err := io.ReadFull(c.Conn, reply)
			must(t, err)
		}); allocations != 0 {
			t.Errorf("%s: %v allocations for three frames", name, allocations)
		}
	}
}
