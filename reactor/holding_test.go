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

func TestResumeThatDoesNotKeepTheFrameGivesItUp(t *testing.T) {
	wakers, body := make(chan *Waker, 1), noise(1, 1<<20)
	var step func(*Request, WakeReason)
	steps := 0
	step = func(r *Request, _ WakeReason) {
		steps++
		switch {
		case steps == 4:
			r.Reply([]byte("done"))
			return
		case string(r.Frame()) != body:
			t.Errorf("step %d has lost the frame", steps)
		case steps < 3:
			r.KeepFrame()
		}
		wakers <- r.Wait(0, step)
	}
	s := serve(t, Config{}, handle(func(r *Request) { step(r, Woken) }))
	c := s.connect()
	c.send(body)
	receive(t, wakers).Wake()
	receive(t, wakers).Wake()
	last := receive(t, wakers)
	eventually(t, "the frame's memory", func() bool { return s.Stats().RequestMemory.Used == 0 })
	last.Wake()
	c.expect("done")
}

func TestFrameBeyondThePoolIsHeldOnceAndOneBeyondTheLimitNamesIt(t *testing.T) {
	const size = 20 << 20
	s := serve(t, Config{RequestMemoryBytes: 1 << 20, MaxFrameBytes: size, MaxFrameBytesName: "the.setting"}, handle(func(r *Request) { r.Reply([]byte("ok")) }))
	c, frame := s.connect(), frames(noise(1, size))
	c.write(frame[:1<<20])
	eventually(t, "one buffer for the whole frame", func() bool { return s.Stats().RequestMemory.Used == prefixBytes+size })
	c.write(frame[1<<20:])
	c.expect("ok")
	c.write([]byte{2, 0, 0, 0})
	s.awaitLog("above the limit of 20971520 bytes: raise the.setting")
}
