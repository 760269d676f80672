package client

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func TestDisconnectFailsWrittenAndUnsentRequestsOldestFirst(t *testing.T) {
	brokers, c := start(t, ConnConfig{MaxInFlight: 2})
	var order []int
	var last *Future
	for number := range 4 {
		last = c.Send(0, numbered(number))
		last.OnDone(func(_ kmsg.Response, err error) {
			expectError(t, err, ErrDisconnected, brokers.Address(0))
			order = append(order, number)
		})
	}
	brokers.Next()
	second := brokers.Next()
	onLoop(t, c, func() bool { return true })
	second.HangUp()
	expectFailure(t, last, ErrDisconnected, "hung up")
	if !slices.Equal(order, []int{0, 1, 2, 3}) {
		t.Errorf("they failed in the order %v", order)
	}
	again := c.Send(0, numbered(9))
	echo(expectNumber(t, brokers, 9))
	expectEcho(t, again, 9)
	if asked := brokers.Received(wire.APIVersions); asked < 2 {
		t.Error("the new connection did not negotiate versions")
	}
}

func TestBadResponseEndsTheConnection(t *testing.T) {
	for want, misbehave := range map[string]func(*mockbroker.Request){
		"correlation id": func(r *mockbroker.Request) { r.Header.CorrelationID++; echo(r) },
		"malformed":      func(r *mockbroker.Request) { r.Write([]byte{0, 0, 0, 2, 0, 0}) },
		"HTTP":           func(r *mockbroker.Request) { r.Write([]byte("HTTP/1.1 400 Bad Request\r\n\r\n")) },
		"4096":           func(r *mockbroker.Request) { r.Write([]byte{0, 0, 0x10, 1}) },
	} {
		t.Run(want, func(t *testing.T) {
			brokers, c := start(t, ConnConfig{MaxResponseBytes: 4096})
			f := c.Send(0, numbered(1))
			misbehave(brokers.Next())
			expectFailure(t, f, ErrDisconnected, want)
		})
	}
}

func TestUnsentTimeoutFailsOnlyThatRequest(t *testing.T) {
	brokers, c := start(t, ConnConfig{MaxInFlight: 1})
	first := c.Send(0, numbered(1))
	request := brokers.Next()
	onLoop(t, c, func() bool { c.cluster.nodes[0].config.UnsentTimeout = 20 * time.Millisecond; return true })
	late := c.Send(0, numbered(2))
	expectFailure(t, late, ErrTimeout, "Heartbeat was not sent")
	if _, err := late.Result(); errors.Is(err, ErrDisconnected) {
		t.Errorf("%v claims a lost connection", err)
	}
	echo(request)
	expectEcho(t, first, 1)
	brokers.ExpectNone()
}

// impatient connects, and then shortens the request timeout, which a slow machine could not meet while connecting.
func impatient(t *testing.T) (*mockbroker.Cluster, *Client) {
	brokers, c := start(t, ConnConfig{})
	f := c.Send(0, numbered(0))
	echo(brokers.Next())
	expectEcho(t, f, 0)
	onLoop(t, c, func() bool { c.cluster.nodes[0].config.RequestTimeout = 20 * time.Millisecond; return true })
	return brokers, c
}

func TestOverdueResponseEndsTheConnection(t *testing.T) {
	_, c := impatient(t)
	f := c.Send(0, numbered(1))
	expectFailure(t, f, ErrTimeout, "awaiting the response to Heartbeat")
	expectFailure(t, f, ErrDisconnected, "")
}

func TestLongPollExtendsItsOwnTimeoutAndThoseBehindIt(t *testing.T) {
	brokers, c := impatient(t)
	c.Send(0, &kmsg.FetchRequest{MaxWaitMillis: 3_600_000})
	behind := c.Send(0, numbered(1))
	fetch, heartbeat := brokers.Next(), brokers.Next()
	brokers.ExpectNone() // three times the request timeout
	fetch.Reply(kmsg.NewPtrFetchResponse())
	brokers.ExpectNone()
	echo(heartbeat)
	expectEcho(t, behind, 1)
}

func TestSilentBrokerMeetsTheConnectTimeout(t *testing.T) {
	brokers := mockbroker.Start(t, 1, wire.APIVersions)
	c := connect(t, Config{ConnConfig: ConnConfig{ConnectTimeout: 50 * time.Millisecond}}, brokers.Address(0))
	expectFailure(t, c.Send(AnyNode, numbered(1)), ErrDisconnected, brokers.Address(0))
}

func TestReconnectsBackOff(t *testing.T) {
	address := mockbroker.DeadAddress(t)
	c := connect(t, Config{ConnConfig: ConnConfig{Backoff: Backoff{Initial: 20 * time.Millisecond}}}, address)
	began := time.Now()
	for range 4 {
		_, err := c.Do(patient(t), AnyNode, numbered(1))
		expectError(t, err, ErrDisconnected, "refused")
		if !Retriable(err) || !strings.Contains(err.Error(), address) {
			t.Fatalf("%v is not retriable, or does not name the broker", err)
		}
	}
	if least := (20 + 40 + 80) * time.Millisecond * 4 / 5; time.Since(began) < least {
		t.Errorf("four attempts took %v, want at least %v", time.Since(began), least)
	}
}

func TestBackoffDoublesWithJitterUpToItsLimit(t *testing.T) {
	for failures, millis := range map[int]int{1: 50, 2: 100, 5: 800, 6: 1000, 1 << 30: 1000} {
		middle := time.Duration(millis) * time.Millisecond
		seen := map[time.Duration]bool{}
		for range 100 {
			delay := Backoff{}.Delay(failures)
			if seen[delay] = true; delay < middle*4/5 || delay > min(middle*6/5, time.Second) {
				t.Fatalf("after %d failures the delay is %v", failures, delay)
			}
		}
		if len(seen) < 90 {
			t.Errorf("after %d failures, 100 delays had %d values", failures, len(seen))
		}
	}
}

func TestBadConfigIsRefused(t *testing.T) {
	for want, config := range map[string]Config{
		"no broker":      {},
		`"kafka" is not`: {Seeds: []string{"kafka"}},
		`:70000" is not`: {Seeds: []string{"kafka:70000"}},
		"negative":       {Seeds: []string{"kafka:9092"}, ConnConfig: ConnConfig{MaxInFlight: -1}},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// A panic once left the connection marked as busy, so that it never sent or failed anything again.
func TestAPanickingCallbackCostsOnlyItsSocket(t *testing.T) {
	brokers, c := start(t, ConnConfig{MaxInFlight: 1})
	first := c.Send(0, numbered(1))
	request := brokers.Next()
	unserved := Call{Key: wire.MaxAPIKey + 1, Done: func(int16, []byte, error) { panic("on purpose") }}
	onLoop(t, c, func() bool { c.cluster.Conn(0).Send(unserved); return true })
	behind := c.Send(0, numbered(2))
	onLoop(t, c, func() bool { return true })
	echo(request) // makes room for the call that panics
	expectEcho(t, first, 1)
	expectFailure(t, behind, ErrDisconnected, "on purpose")
	again := c.Send(0, numbered(3))
	echo(expectNumber(t, brokers, 3))
	expectEcho(t, again, 3)
}

func TestAConnWithBadArgumentsFailsItsRequests(t *testing.T) {
	for want, conn := range map[string]*Conn{
		`"" is not HOST:PORT`: NewConn(nil, "", ConnConfig{}),
		"negative":            NewConn(nil, "127.0.0.1:1", ConnConfig{MaxInFlight: -1}),
	} {
		var got error
		conn.Request(numbered(1), func(_ kmsg.Response, err error) { got = err })
		if got == nil || !strings.Contains(got.Error(), want) {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
