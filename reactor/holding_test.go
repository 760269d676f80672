package reactor

import (
	"slices"
	"testing"
)

func TestKeptFrameOutlivesItsHandlerAndStaysCharged(t *testing.T) {
	wakers := make(chan *Waker, 1)
	s := serve(t, Config{Loops: 1}, handle(func(r *Request) {
		frame := r.Frame()
		r.KeepFrame()
		wakers <- r.Wait(0, func(r *Request, _ WakeReason) { r.Reply(slices.Clone(frame)) })
	}))
	_, busy := s.listen(handle(echo))
	for _, body := range []string{"read into the shared buffer", noise(1, 1<<20)} {
		c := s.connect()
		c.send(body)
		waker := receive(t, wakers)
		connect(t, busy).exchange(1, 200, 64<<10)
		if used := s.Stats().RequestMemory.Used; used < int64(len(body)) {
			t.Errorf("%d bytes are charged for a frame of %d", used, len(body))
		}
		waker.Wake()
		c.expect(body)
	}
}
