package workload

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// A link is one connection, and the thread that it lives on.
type link struct {
	*thread
	conn *client.Conn
}

func (r *Run) addLink(index int, address string) *link {
	thread := r.threads[index%len(r.threads)]
	l := &link{thread, client.NewConn(thread.reactor.Loop(), address, r.config.Client.ConnConfig)}
	r.links = append(r.links, l)
	return l
}

func (l *link) connect(done func(error)) { l.conn.Send(ping(done)) }

// ping is an ApiVersions request, the one that every server answers and that touches no state.
func ping(done func(error)) client.Call {
	request := kmsg.ApiVersionsRequest{ClientSoftwareName: "headgate-bench", ClientSoftwareVersion: "1"}
	return client.Call{
		Key: wire.APIVersions, Versions: wire.VersionRange{Max: 3},
		Encode: func(body []byte, version int16) []byte {
			request.Version = version
			return request.AppendTo(body)
		},
		Done: func(_ int16, body []byte, err error) {
			if err == nil && len(body) < 2 {
				err = errors.New("an ApiVersions response is empty")
			} else if err == nil {
				err = wire.ErrorCode(binary.BigEndian.Uint16(body)).Err()
			}
			done(err)
		},
	}
}

// addPings sets up the workloads that need no topic, spread over the brokers.
func (r *Run) addPings(brokers []string) {
	address := func(index int) string { return brokers[index%len(brokers)] }
	switch r.config.Kind {
	case Churn:
		for index := range r.config.Connections {
			r.threads[index%len(r.threads)].addChurnSlot(address(index), r.config.Client.ConnConfig)
		}
	case Idle:
		for index := range r.config.Connections {
			r.addLink(index, address(index))
		}
		r.addLink(0, address(0)).addPingSlot()
	default:
		for index := range r.config.Connections {
			r.addLink(index, address(index))
		}
		for range r.config.Pipelining {
			for _, link := range r.links {
				link.addPingSlot()
			}
		}
	}
}

func (l *link) addPingSlot() {
	s := l.addSlot()
	call := ping(func(err error) { s.complete(0, 0, err) })
	s.send = func() { l.conn.Send(call) }
}

func (t *thread) addChurnSlot(address string, config client.ConnConfig) {
	s := t.addSlot()
	s.send = func() {
		conn := client.NewConn(t.reactor.Loop(), address, config)
		conn.Send(ping(func(err error) {
			conn.Close()
			s.complete(0, 0, err)
		}))
	}
}
