package reactor

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

type resumeFunc func()

func (f resumeFunc) Resume() { f() }

func TestYieldLetsWaitingRequestsGoFirst(t *testing.T) {
	steps, holding, release := make(chan string, 32), make(chan bool), make(chan struct{})
	s := serve(t, Config{Workers: 1}, handle(func(r *Request) {
		frame := string(r.Frame())
		if frame == "hold" {
			holding <- r.MayYield()
			<-release
			echo(r)
			return
		}
		steps <- frame
		if !r.MayYield() {
			echo(r)
			return
		}
		r.Yield(resumeFunc(func() {
			steps <- fmt.Sprint(string(r.Frame()), " again, may yield: ", r.MayYield())
			if frame == "boom" {
				panic(frame)
			}
			echo(r)
		}))
	}))
	holder, first, second := s.connect(), s.connect(), s.connect()
	holder.send("hold")
	if receive(t, holding) {
		t.Error("a request with no company may yield")
	}
	first.send("a", "b")
	eventually(t, "one run in the ring", func() bool { return s.Stats().QueuedRequests == 1 })
	second.send("boom")
	eventually(t, "two runs in the ring", func() bool { return s.Stats().QueuedRequests == 2 })
	close(release)
	first.expect("a", "b")
	second.expectEnd()
	var order []string
	for len(steps) > 0 {
		order = append(order, <-steps)
	}
	if got, want := strings.Join(order, "; "), "a; boom; a again, may yield: false; b; boom again, may yield: false; b again, may yield: false"; got != want {
		t.Errorf("the steps were %q, want %q", got, want)
	}
}

func TestARunYieldsOnlyAFewTimes(t *testing.T) {
	holding, release := make(chan struct{}), make(chan struct{})
	s := serve(t, Config{Workers: 1}, handle(func(r *Request) {
		switch {
		case string(r.Frame()) == "hold":
			close(holding)
			<-release
			echo(r)
		case r.MayYield():
			r.Yield(resumeFunc(func() { r.Reply([]byte("yielded")) }))
		default:
			echo(r)
		}
	}))
	s.connect().send("hold")
	receive(t, holding)
	first, second := s.connect(), s.connect()
	for i, c := range []*testClient{first, second} {
		c.send(slices.Repeat([]string{"at once"}, maxYields+2)...)
		eventually(t, "the run in the ring", func() bool { return s.Stats().QueuedRequests == i+1 })
	}
	close(release)
	first.expect(append(slices.Repeat([]string{"yielded"}, maxYields), "at once", "at once")...)
}

// A frame that was let go early would be poisoned.
func TestYieldingKeepsFramesAndOrder(t *testing.T) {
	for name, config := range map[string]Config{"defaults": {}, "a full ring": {QueuedRequests: 1}} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, config, handle(func(r *Request) {
				if !r.MayYield() {
					echo(r)
					return
				}
				r.Yield(resumeFunc(func() {
					reply := append(r.Buffer(), r.Frame()...)
					if len(reply)%2 == 0 {
						r.Reply(reply)
						return
					}
					r.AllowNext()
					go r.Reply(reply)
				}))
			}))
			var clients sync.WaitGroup
			for seed := range uint64(32) {
				c := s.connect()
				clients.Go(func() {
					for round := range uint64(40) {
						c.exchange(100*seed+round, 3, 2000)
					}
				})
			}
			clients.Wait()
		})
	}
}
