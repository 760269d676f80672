package proxy

import (
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// hold keeps every client's request but Metadata unanswered until open is called, and counts them.
func hold(t *testing.T, mock *mockCluster) (held *atomic.Int64, open func()) {
	wait, open := newGate(t)
	held = new(atomic.Int64)
	mock.handle(func(e *exchange) bool {
		if e.Key != wire.Metadata {
			held.Add(1)
			wait()
		}
		return false
	})
	return held, open
}

func TestStopCutsLongPollsAndAnswersAProduce(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	held, open := hold(t, mock)
	server := startProxy(t, mock.address(1), "--shutdown-timeout=10m")
	send := func(requests ...kmsg.Request) *connection {
		c := dial(t, nodeAddress(server, 1))
		c.metadata()
		c.send(requests...)
		return c
	}
	producer, behindFetch := send(produceRequest(9, -1, nil)), send(fetchRequest(), produceRequest(9, -1, nil))
	committer := send(&kmsg.OffsetCommitRequest{Version: 8})
	polls := []*connection{
		send(&kmsg.JoinGroupRequest{Version: 9}), send(&kmsg.SyncGroupRequest{Version: 5}),
		send(fetchRequest()), send(&kmsg.ShareFetchRequest{Version: 1}),
	}
	harness.Eventually(t, "every request is at the broker", func() bool { return held.Load() == 7 })

	server.Signal(syscall.SIGTERM)
	for _, c := range polls {
		c.expectEnd()
		harness.Must(t, c.Close())
	}
	open()
	receive[*kmsg.FetchResponse](behindFetch)
	for _, c := range []*connection{producer, behindFetch, committer} {
		receive[kmsg.Response](c)
		c.expectEnd()
		harness.Must(t, c.Close())
	}
	equal(t, "exit code", server.Wait(), 0)
}

func TestClientThatLeavesAHungBrokerIsNoticedBehindItsRequests(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*connection){
		"FIN":   func(c *connection) { harness.Must(c.t, c.Close()) },
		"reset": (*connection).reset,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mock := newMockCluster(t, 1)
			held, _ := hold(t, mock)
			server := startProxy(t, mock.address(1), "--connections-max-idle-ms=2s")
			descriptors := func() float64 { return server.Metric("headgate_process_open_fds") }
			before := descriptors()

			const clients = 8 // more than the descriptors that a probe or a scrape holds for a moment
			var leaving []*connection
			for range clients {
				c := dial(t, server.Address())
				c.send(slices.Repeat([]kmsg.Request{produceRequest(9, 1, nil)}, 300)...)
				leaving = append(leaving, c)
			}
			harness.Eventually(t, "the broker has hung", func() bool { return held.Load() == clients })
			equal(t, "both sides are open", descriptors() > before+clients, true)
			for _, c := range leaving {
				leave(c)
			}
			harness.Eventually(t, "both sides are closed", func() bool {
				return server.Metric("headgate_connections") == 0 && descriptors() <= before
			})
		})
	}
}

func TestUpstreamTimeLeavesOutASlowUpload(t *testing.T) {
	t.Parallel()
	const pause = 400 * time.Millisecond
	for _, size := range []int{200, 2 << 20} { // one is read whole, and one is streamed
		server := startProxy(t, newMockCluster(t, 1).address(1))
		c := dial(t, server.Address())
		c.metadata()
		request := c.encode(produceRequest(9, 1, noise(size)))
		c.write(request[:len(request)/2])
		time.Sleep(pause) // the slowness under test
		resumed := time.Now()
		c.write(request[len(request)/2:])
		receive[*kmsg.ProduceResponse](c)
		most := time.Since(resumed) + pause/4 // a loop reads the clock once a turn

		labels := []string{`api="Produce"`, `phase="upstream"`}
		harness.Eventually(t, "the request is timed", func() bool { return server.Metric("headgate_request_duration_seconds_count", labels...) == 1 })
		if got := server.Metric("headgate_request_duration_seconds_sum", labels...); got > most.Seconds() {
			t.Errorf("%d bytes: the broker's time reads %.3f s, where it cannot have been over %v", size, got, most)
		}
	}
}
