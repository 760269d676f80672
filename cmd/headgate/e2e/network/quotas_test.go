package network

import (
	"errors"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const behindBalancer = "proxy.protocol.trusted.addresses=127.0.0.0/8\n"

// dialAndWait returns a connection whose ping is held back by a quota. No event
// says "not yet", so this listens briefly; a slow machine cannot make it fail.
func dialAndWait(t *testing.T, address string) *client {
	t.Helper()
	c := dial(t, address)
	harness.Must(t, c.send(pingRequest()))
	harness.Must(t, c.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
	if _, err := c.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want the connection to wait", err)
	}
	return c
}

func TestAtTheConnectionLimitClientsWaitForASlot(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"max.connections", "listener.name.plaintext.max.connections"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			onBothBackends(t, func(t *testing.T, b backend) {
				server := b.start(t, key+"=1")
				first := dial(t, server.Address())
				harness.Must(t, first.ping())

				second := dialAndWait(t, server.Address())
				harness.Must(t, first.Close())
				harness.Must(t, second.pong())

				third := dialAndWait(t, server.Address())
				harness.Must(t, server.Reload(key+"=2"))
				harness.Must(t, third.pong())
			})
		})
	}
}

func TestQuotasAndLogsSeeTheClientBehindABalancer(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		const overrides = behindBalancer + "max.connections.per.ip.overrides=127.0.0.3:2\n"
		server := b.start(t, overrides+"max.connections.per.ip=1")
		address := server.Address()
		first := dialAs(t, address, "127.0.0.2")
		harness.Must(t, first.ping())
		wantClosed(t, dialAs(t, address, "127.0.0.2").ping())
		server.WaitForLog("127.0.0.2:4321")

		harness.Must(t, dialAs(t, address, "127.0.0.3").ping())
		overridden := dialAs(t, address, "127.0.0.3")
		harness.Must(t, overridden.ping())
		wantClosed(t, dialAs(t, address, "127.0.0.3").ping())
		waitForMetric(t, server, 2, "headgate_connections_dropped_total", `listener="PLAINTEXT"`, `cause="address_limit"`)

		harness.Must(t, errors.Join(first.Close(), overridden.Close()))
		waitForMetric(t, server, 1, "headgate_connections")
		harness.Must(t, dialAs(t, address, "127.0.0.2").ping())

		harness.Must(t, server.Reload(overrides+"max.connections.per.ip=0"))
		wantClosed(t, dialAs(t, address, "127.0.0.4").ping())
		harness.Must(t, dialAs(t, address, "127.0.0.3").ping())
	})
}

func TestAPROXYHeaderIsDemandedAndOnlyFromTheTrusted(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Config: behindBalancer + `
listeners=PLAINTEXT://127.0.0.1:0,OTHERS://127.0.0.1:0
listener.security.protocol.map=OTHERS:PLAINTEXT
listener.name.others.proxy.protocol.trusted.addresses=127.0.0.9`})

	version2 := dial(t, server.Address())
	harness.Must(t, version2.write([]byte("\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c\x7f\x00\x00\x05\x7f\x00\x00\x01\x10\xe1\x23\x84")))
	harness.Must(t, version2.ping())
	harness.Must(t, version2.write([]byte{0xff, 0xff, 0xff, 0xff}))
	server.WaitForLog("127.0.0.5:4321")

	wantClosed(t, dial(t, server.Address()).ping())
	wantClosed(t, dialAs(t, server.Listeners["OTHERS"], "127.0.0.9").ping())
}

func TestOverTheCreationRateClientsAreSlowedNotRefused(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"max.connection.creation.rate", "listener.name.plaintext.max.connection.creation.rate"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			const rate, count = 20, 40
			server := harness.Start(t, harness.Options{Config: "log.level=info"})
			harness.Must(t, server.Reload(key+"=20"))
			began := time.Now()
			for range count {
				harness.Must(t, dial(t, server.Address()).ping())
			}
			// A second's worth is admitted at once. Only a lower bound is checked.
			if took, least := time.Since(began), (count-rate-1)*time.Second/rate; took < least {
				t.Errorf("%d connections took %v, want at least %v", count, took, least)
			}
		})
	}
}

func TestOverItsRateAnAddressIsRefusedAlone(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Config: behindBalancer + "max.connection.creation.rate.per.ip=1"})
	harness.Eventually(t, "a refusal", func() bool { return dialAs(t, server.Address(), "127.0.0.2").ping() != nil })
	waitForMetric(t, server, 1, "headgate_connections_dropped_total", `cause="address_rate"`)
	harness.Must(t, dialAs(t, server.Address(), "127.0.0.3").ping())

	harness.Must(t, server.Reload(behindBalancer))
	for range 10 {
		harness.Must(t, dialAs(t, server.Address(), "127.0.0.2").ping())
	}
}

func TestIdleConnectionsExpireUnlessOwedAReply(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		server := b.start(t, "connections.max.idle.ms=-1")
		waiting, idle := dial(t, server.Address()), dial(t, server.Address())
		metadata(t, waiting, "topic")
		harness.Must(t, waiting.send(fetchRequest("topic", time.Hour)))
		waitForMetric(t, b.log(server), 1, "headgate_waiting_fetches")
		harness.Must(t, idle.ping())

		harness.Must(t, server.Reload("connections.max.idle.ms=100"))
		wantClosed(t, idle.pong())
		wantClosed(t, dial(t, server.Address()).pong()) // By now the Fetch is well past the limit too.

		harness.Must(t, server.Reload("connections.max.idle.ms=-1"))
		harness.Must(t, dial(t, server.Address()).send(produceRequest(t, "topic", 1, []byte("wake"))))
		_, err := waiting.fetched()
		harness.Must(t, err)
	})
}

func TestAnOversizeRequestClosesItsConnection(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		probe := new(client)
		request := produceRequest(t, "topic", 1, make([]byte, 4096))
		limit := len(probe.frame(request)) - 4
		server := b.start(t, "socket.request.max.bytes="+strconv.Itoa(limit))
		c := dial(t, server.Address())
		metadata(t, c, "topic")
		harness.Must(t, c.send(request))
		_, err := c.acknowledged()
		harness.Must(t, err)

		harness.Must(t, c.send(produceRequest(t, "topic", 1, make([]byte, 4097))))
		_, err = c.acknowledged()
		wantClosed(t, err)
		server.WaitForLog(c.LocalAddr().String(), strconv.Itoa(limit))
	})
}

func TestLoweringTheLimitEvictsTheQuietest(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		server := b.start(t, "max.connections=2")
		active, quiet := dial(t, server.Address()), dial(t, server.Address())
		harness.Must(t, quiet.ping())
		for range 3 {
			harness.Must(t, active.ping())
		}
		harness.Must(t, server.Reload("max.connections=1"))
		wantClosed(t, quiet.pong())
		harness.Must(t, active.ping())
		waitForMetric(t, server, 1, "headgate_connections_dropped_total", `cause="evicted"`)
	})
}

func TestTimersCloseWithTheirOwnCause(t *testing.T) {
	t.Parallel()
	for cause, setting := range map[string]string{"age": "connections.max.age.ms=50", "stalled": "socket.request.stall.ms=50"} {
		// No timer starts before the PROXY header, so the reset cannot fail the dial.
		server := harness.Start(t, harness.Options{Config: behindBalancer + setting})
		c := dialAs(t, server.Address(), "127.0.0.2")
		if cause == "stalled" {
			harness.Must(t, c.write(c.frame(pingRequest())[:6]))
		}
		wantClosed(t, c.pong())
		waitForMetric(t, server, 1, "headgate_connections_dropped_total", `cause="`+cause+`"`)
	}
}
