//go:build soak

package soak

import (
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	deafClients  = 4
	deafFetches  = 24 // of firstRecordBytes each: several times what the socket buffers and max.unsent.bytes hold
	stormSilent  = 400
	stormDialers = 16
	stormVisits  = 6 // by each dialer

	// Above the five seconds that franz-go leaves between requests for metadata. It fails records only if one of those fails.
	outageDuration = 6 * time.Second
)

// resets lose requests and, worse, answers: a producer must then send again what was already stored.
func (r *run) resets(s *side) {
	defer r.expectRise("headgate_connections_accepted_total", 1)()
	writes, reads := s.cutWrites.Load(), s.droppedReads.Load()
	s.set(resetting)
	r.await("resets in both directions", func() bool { return s.cutWrites.Load() >= writes+4 && s.droppedReads.Load() >= reads+4 })
	s.set(healthy)
}

// stalls begin with the writes, since links that read nothing would have nothing to write.
func (r *run) stalls(s *side) {
	before := s.stalledWrites.Load()
	s.set(stallingWrites)
	r.await("a write to stall", func() bool { return s.stalledWrites.Load() > before })
	s.set(stalling)
	r.linger()
	s.set(healthy)
}

// brokerOutage takes the broker from this run alone, since the other proxy shares it.
func (r *run) brokerOutage() {
	r.awaitRecordsInFlight()
	r.relay.close()
	r.await("/readyz to fail", func() bool {
		status, _ := r.server.Get("/readyz")
		return status != http.StatusOK
	})
	time.Sleep(outageDuration)
	r.relay.open()
}

// abandonedRequest stalls for good, so the server must hang up.
func (r *run) abandonedRequest() {
	defer r.expectRise("headgate_connections_dropped_total", 1, `cause="stalled"`)()
	conn, frame := r.speak(r.dial(), r.anyOwner), metadataFrame(r.anyOwner)
	defer func() { _ = conn.Close() }()
	_, err := conn.Write(frame[:1+r.random.IntN(len(frame)-1)])
	harness.Must(r.t, err)
	if _, err := skipResponse(conn); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		r.t.Fatalf("half a request did not close its connection: %v", err)
	}
}

// dribble lasts until a new connection has had a whole exchange, handshakes included, a byte at a time.
func (r *run) dribble(s *side) {
	before := s.dribbledBytes.Load()
	s.set(dribbling)
	conn := r.dial()
	defer func() { _ = conn.Close() }()
	harness.Must(r.t, askForMetadata(r.speak(link{conn, &r.clientSide}, r.anyOwner), r.anyOwner))
	r.await("single bytes", func() bool { return s.dribbledBytes.Load() > before+1000 })
	s.set(healthy)
}

// neverRead has clients ask for megabytes and read nothing, while the streams must go on.
func (r *run) neverRead() {
	var sockets [deafClients]*net.TCPConn
	var last net.Conn
	for i := range sockets {
		owner := r.clients[i%2].owner // whose records are not compressed
		sockets[i] = r.dial()
		defer func() { _ = reset(sockets[i]) }()
		harness.Must(r.t, sockets[i].SetReadBuffer(128<<10))
		var frames []byte
		for id := range int32(deafFetches) {
			frames = append(frames, fetchFrame(id, owner)...)
		}
		last = r.speak(sockets[i], owner)
		_, err := last.Write(frames)
		harness.Must(r.t, err)
	}
	for _, socket := range sockets {
		r.await("responses to pile up", func() bool { return r.unreadBytes(socket) > 16<<10 })
	}
	r.resize() // Connections that are owed replies are the hardest to move.
	r.awaitStreams()
	// One relents, to show that all this was indeed held back, and is intact.
	for range deafFetches {
		harness.Must(r.t, last.SetDeadline(time.Now().Add(harness.Patience))) // for each: on a busy machine Kafka is slow under TLS
		if size, err := skipResponse(last); err != nil || size < firstRecordBytes {
			r.t.Fatalf("a response that was held back has %d bytes: %v", size, err)
		}
	}
}

func (r *run) unreadBytes(conn *net.TCPConn) (count int) {
	raw, err := conn.SyscallConn()
	harness.Must(r.t, err)
	harness.Must(r.t, raw.Control(func(fd uintptr) { count, err = unix.IoctlGetInt(int(fd), unix.SIOCINQ) }))
	harness.Must(r.t, err)
	return count
}

// storm opens connections as fast as it can. Most say nothing, some vanish within their first request, and the rest must be served.
func (r *run) storm() {
	accepted := r.expectRise("headgate_connections_accepted_total", stormSilent+stormDialers*stormVisits)
	for range stormSilent {
		conn := r.dial()
		defer func() { _ = reset(conn) }()
	}
	var dialers sync.WaitGroup
	var failures [stormDialers]error
	for dialer := range stormDialers {
		dialers.Go(func() {
			for turn := 0; turn < stormVisits && failures[dialer] == nil; turn++ {
				failures[dialer] = r.visit(dialer+turn, r.clients[dialer%len(r.clients)].owner)
			}
		})
	}
	dialers.Wait()
	harness.Must(r.t, errors.Join(failures[:]...))
	accepted()
}

func (r *run) visit(manner int, owner mark) error {
	socket, err := net.DialTimeout("tcp", r.address, harness.Patience)
	if err != nil {
		return err
	}
	defer func() { _ = reset(socket) }()
	if err := socket.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	conn, frame := r.speak(socket, owner), metadataFrame(owner)
	switch manner % stormVisits {
	case 0:
		return askForMetadata(conn, owner)
	case 1:
		_, err = conn.Write(frame)
	default:
		_, err = conn.Write(frame[:manner%len(frame)])
	}
	return err
}

// linger lets a fault that is known to have struck do its harm for a while.
func (r *run) linger() { time.Sleep(time.Duration(100+r.random.IntN(700)) * time.Millisecond) }
