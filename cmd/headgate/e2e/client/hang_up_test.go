package client

import (
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// A fickleListener ends its next connections in place of one of their writes.
type fickleListener struct {
	net.Listener
	victims atomic.Int32
	writes  int // that succeed first; -1 ends it before anything is read
	reset   bool
}

type fickleConn struct {
	*net.TCPConn
	writes int
}

func (l *fickleListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil || l.victims.Load() == 0 {
		return conn, err
	}
	l.victims.Add(-1)
	victim := &fickleConn{conn.(*net.TCPConn), l.writes}
	if l.reset {
		_ = victim.SetLinger(0)
	}
	if l.writes < 0 {
		_ = victim.Close()
	}
	return victim, nil
}

func (c *fickleConn) Write(data []byte) (int, error) {
	c.writes--
	if c.writes < 0 {
		_ = c.Close()
	}
	return c.TCPConn.Write(data)
}

// The steps are the TLS handshake, the versions, the three of a SCRAM login, the metadata and the first use.
func TestCommandsRideOutAHangUpAtEachStepOfConnecting(t *testing.T) {
	authority := harness.NewAuthority(t)
	secure := authority.ClientConfig(authority.Issue("broker"))
	login := harness.WriteFile(t, "login", "mechanism=SCRAM-SHA-256\nusername=alice\npassword=secret\n")
	for secured, steps := range map[bool]int{false: 3, true: 8} {
		for step := range 2 * (steps + 1) {
			listener := &fickleListener{writes: step/2 - 1, reset: step%2 == 1}
			t.Run(fmt.Sprintf("secured %v, after %d writes, reset %v", secured, listener.writes, listener.reset), func(t *testing.T) {
				t.Parallel()
				options := []kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.ListenFn(func(network, address string) (_ net.Listener, err error) {
					listener.Listener, err = net.Listen(network, address)
					if secured {
						return tls.NewListener(listener, secure), err
					}
					return listener, err
				})}
				flags := []string{"--connect-timeout", "1m"}
				if secured {
					options = append(options, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "alice", "secret"))
					flags = append(flags, "--ssl-ca-file", authority.File, "--credentials-file", login)
				}
				cluster := kfake.MustCluster(options...)
				t.Cleanup(cluster.Close)
				topic := at(t, cluster.ListenAddrs()[0], "t", flags...)
				listener.victims.Store(2)
				topic.produce("once")
				listener.victims.Store(2)
				topic.expect("once\n")
			})
		}
	}
}
