package limits

import (
	"crypto/tls"
	"encoding/binary"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const behindBalancer = "listener.name.tried.proxy.protocol.trusted.addresses=127.0.0.1"

var connectionTrials = map[string]func(*trial){
	"Connections": func(x *trial) {
		x.serve(x.lower(3))
		admitted := x.admit(x.limit, x.dial)
		waiting := x.dial()
		waiting.send(&kmsg.ApiVersionsRequest{})
		x.expectSilence(waiting)
		admitted[0].close()
		x.must(waiting.awaitAnswer())
		waiting.close()
	},
	"Connections from one address": func(x *trial) {
		x.serve(x.lower(3), behindBalancer)
		port := 0
		dial := func() *client { port++; return x.dialAs("127.0.0.2", port) }
		x.admit(x.limit, dial)
		x.refused(dial().ping())
	},
	"New connections a second": func(x *trial) {
		x.serve(x.lower(10))
		began := time.Now()
		x.withinRate(len(x.admit(x.limit+5, x.dial))-1, began) // The acceptor may have had its next turn in hand.
	},
	"New connections a second from one address": func(x *trial) {
		x.serve(x.lower(2), behindBalancer)
		began, port := time.Now(), 0
		dial := func() *client { port++; return x.dialAs("127.0.0.2", port) }
		served := len(x.admit(x.limit, dial))
		var refusal error
		harness.Eventually(x, "a refusal", func() bool {
			for _, c := range []*client{dial(), dial(), dial(), dial(), dial(), dial()} {
				if err := c.ping(); err != nil {
					refusal = err
				} else {
					served++
				}
			}
			return refusal != nil
		})
		x.withinRate(served, began)
		x.refused(refusal)
	},
	"Refused connections that are kept until their TLS hello": func(x *trial) { // From outside, only a race with a timer shows it.
		x.definedIn("reactor/refusal.go", "maxAwaitedHellos")
		x.triedIn("reactor/refusal_test.go", "TestSilentRefusedClientsAreKeptWithinBounds")
	},
	"TLS handshakes at once": func(x *trial) {
		authority := harness.NewAuthority(x)
		certificate := authority.Issue("server")
		x.serve("listener.security.protocol.map=TRIED:SSL", "ssl.cert.file="+certificate.CertFile, "ssl.key.file="+certificate.KeyFile)
		hello := x.clientHello(authority.ClientConfig())
		var stalled *client
		for range x.limit {
			stalled = x.dialTried()
			stalled.write(hello)
			x.accepted(stalled.read(make([]byte, 1), harness.Patience))
		}
		waiting := x.dialTried()
		waiting.write(hello)
		x.expectSilence(waiting)
		stalled.close()
		x.must(waiting.read(make([]byte, 1), harness.Patience))
	},
	"PROXY header, version 1": func(x *trial) {
		x.tryProxyHeader(func(n int) []byte {
			const start, end = "PROXY UNKNOWN ", "\r\n"
			return []byte(start + strings.Repeat("x", n-len(start+end)) + end)
		})
	},
	"PROXY header, version 2": func(x *trial) {
		x.tryProxyHeader(func(n int) []byte {
			const start = "\r\n\r\n\x00\r\nQUIT\n\x20\x00"
			rest := n - len(start) - 2
			return append(binary.BigEndian.AppendUint16([]byte(start), uint16(rest)), make([]byte, rest)...)
		})
	},
}

// admit returns count connections that have each been served.
func (x *trial) admit(count int, dial func() *client) []*client {
	clients := make([]*client, count)
	for i := range clients {
		clients[i] = dial()
		x.accepted(clients[i].ping())
	}
	return clients
}

// dialAs poses as another client. The address is only ever text in a PROXY header.
func (x *trial) dialAs(host string, port int) *client {
	c := x.dialTried()
	c.peer = net.JoinHostPort(host, strconv.Itoa(port))
	c.write([]byte("PROXY TCP4 " + host + " 127.0.0.1 " + strconv.Itoa(port) + " 9092\r\n"))
	return c
}

func (x *trial) tryProxyHeader(header func(size int) []byte) {
	x.serve(behindBalancer)
	x.bothSides(func(n int) error {
		c := x.dialTried()
		c.write(header(n))
		return c.ping()
	})
}

// clientHello returns the first record of a handshake.
func (x *trial) clientHello(config *tls.Config) []byte {
	near, far := net.Pipe()
	defer func() { _ = far.Close() }()
	config.ServerName = "localhost"
	go func() { _ = tls.Client(near, config).HandshakeContext(x.Context()) }()
	hello := make([]byte, 16<<10)
	size, err := far.Read(hello)
	x.must(err)
	return hello[:size]
}
