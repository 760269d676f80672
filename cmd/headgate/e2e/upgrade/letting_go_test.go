package upgrade

import (
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func withAndWithoutFanIn(t *testing.T, test func(*testing.T, *site)) {
	t.Helper()
	for _, setting := range []string{"fan.in=false", "fan.in=true"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			test(t, newSite(t, true, harness.Options{Config: setting}))
		})
	}
}

func TestConnectionsGoOneByOne(t *testing.T) {
	t.Parallel()
	const connections, spread = 60, 3 * time.Second
	s := newSite(t, true, harness.Options{Config: "upgrade.spread=" + spread.String()})
	ends := make([]time.Time, connections)
	var reading sync.WaitGroup
	for i := range ends {
		c := dial(t, s.Address())
		c.greet(t)
		reading.Go(func() {
			_, _ = c.readFrame()
			ends[i] = time.Now()
		})
	}
	harness.Must(t, s.Upgrade())
	reading.Wait()
	if took := slices.MaxFunc(ends, time.Time.Compare).Sub(slices.MinFunc(ends, time.Time.Compare)); took < spread/3 || took > harness.Patience/2 {
		t.Errorf("the connections went within %v", took)
	}
	if dropped := s.Metric("headgate_connections_dropped_total"); dropped != 0 {
		t.Errorf("%v connections count as dropped by a limit", dropped)
	}
}

func TestALongPollAndAJoinAreAnsweredFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t, true, harness.Options{})
	poller, first, second := dial(t, s.Address()), dial(t, s.Address()), dial(t, s.Address())
	poller.greet(t)
	fetch := &kmsg.FetchRequest{Version: 4, ReplicaID: -1, MaxWaitMillis: 60_000, MinBytes: 1, MaxBytes: 1 << 20,
		Topics: []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 1 << 20}}}}}
	// The second member waits for the first, which never joins again, for longer than a stop would allow.
	join := &kmsg.JoinGroupRequest{Version: 2, Group: "group", SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 3000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}}}
	ask[*kmsg.JoinGroupResponse](t, first, join)
	harness.Must(t, poller.send(fetch))
	harness.Must(t, second.send(join))
	harness.Must(t, s.Upgrade())
	first.awaitFIN(t)

	harness.Must(t, wire.ErrorCode(receive[*kmsg.JoinGroupResponse](t, second, join).ErrorCode).Err())
	second.awaitFIN(t)
	ask[*kmsg.ProduceResponse](t, dial(t, s.Address()), produceRequest(t, 1, 0, 0))
	if len(receive[*kmsg.FetchResponse](t, poller, fetch).Topics[0].Partitions[0].RecordBatches) == 0 {
		t.Error("the long poll was cut short")
	}
	poller.awaitFIN(t)
	awaitOneProcess(t, s.Server)
}

// The client has never used acks=0 before, and its requests cross the FIN.
func TestAcks0BehindOtherRequestsIsRelayedAfterTheFIN(t *testing.T) {
	t.Parallel()
	withAndWithoutFanIn(t, func(t *testing.T, s *site) {
		c := dial(t, s.Address())
		c.greet(t)
		s.Signal(syscall.SIGUSR2)
		c.awaitFIN(t)
		for _, request := range []kmsg.Request{metadataRequest(), produceRequest(t, 0, 0, 0), produceRequest(t, 1, 99, 300<<10), produceRequest(t, 0, 1, 0)} {
			harness.Must(t, c.send(request))
		}
		harness.Must(t, c.Close())
		harness.Eventually(t, "the old process to exit", func() bool { return slices.Equal(s.Processes(), s.Successors()) })
		expectEachOnce(t, topic, 2, kgo.SeedBrokers(s.log.Address()))
	})
}

// produceBlindly never reads, like sarama and kafka-go with acks=0. It sends again what it could not write.
func produceBlindly(t *testing.T, address string, sent *atomic.Int64, pause *sync.Mutex) (stop func()) {
	var c *client
	return watch(t, 300*time.Millisecond, func() error {
		pause.Lock()
		defer pause.Unlock()
		for c == nil || c.send(produceRequest(t, 0, int(sent.Load()), 0)) != nil {
			c = dial(t, address)
		}
		sent.Add(1)
		return nil
	})
}

func TestAProducerThatNeverReadsLosesNothing(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, s *site) {
		dial(t, s.Address()).greet(t)
		var sent atomic.Int64
		var pause sync.Mutex
		stop := produceBlindly(t, s.Address(), &sent, &pause)
		harness.Eventually(t, "a record to be counted", func() bool { return s.Metric("headgate_requests_total", `api="Produce"`) > 0 })
		func() {
			if s.log == nil { // A write that crosses the reset is lost, and only a proxy aims its reset at a pause.
				pause.Lock()
				defer pause.Unlock()
			}
			harness.Must(t, s.Upgrade())
			awaitOneProcess(t, s.Server)
		}()
		goal := sent.Load() + 3
		harness.Eventually(t, "records through the successor", func() bool { return sent.Load() >= goal })
		stop()
		expectEachOnce(t, topic, int(sent.Load()), kgo.SeedBrokers(s.Address()))
	}
	withAndWithoutFanIn(t, test)
	t.Run("embedded while it pauses", func(t *testing.T) { test(t, newSite(t, false, harness.Options{})) })
}

func TestAcks0BehindABlockedBrokerOutlastsTheLastCall(t *testing.T) {
	t.Parallel()
	withAndWithoutFanIn(t, func(t *testing.T, s *site) {
		c := dial(t, s.Address())
		c.greet(t)
		harness.Must(t, c.send(produceRequest(t, 0, 0, 0)))
		s.Signal(syscall.SIGUSR2)
		c.awaitFIN(t)
		s.freezeLog()
		const records = 1000 // more than the buffers on the way hold
		for number := 1; number < records; number++ {
			harness.Must(t, c.send(produceRequest(t, 0, number, 32<<10)))
		}
		harness.Must(t, c.Close())
		expectEachOnce(t, topic, records, kgo.SeedBrokers(s.log.Address()))
	})
}

func TestTheOldProcessOutlivesItsClientsUntilTheBrokerHasTheirRecords(t *testing.T) {
	t.Parallel()
	s := newSite(t, true, harness.Options{Config: "fan.in=true\nupstream.connect.timeout.ms=1s"})
	c := dial(t, s.Address())
	c.greet(t)
	ask[*kmsg.ProduceResponse](t, c, produceRequest(t, 1, 0, 0))
	s.Signal(syscall.SIGUSR2)
	c.awaitFIN(t)
	s.freezeLog()
	const records = 20
	for number := 1; number < records; number++ {
		harness.Must(t, c.send(produceRequest(t, 0, number, 0)))
	}
	harness.Must(t, c.Close())
	expectEachOnce(t, topic, records, kgo.SeedBrokers(s.log.Address()))
}

// freezeLog stops the broker for longer than the steps of a last call take.
func (s *site) freezeLog() {
	s.log.Signal(syscall.SIGSTOP)
	thaw := time.AfterFunc(3500*time.Millisecond, func() { _ = syscall.Kill(s.log.PID(), syscall.SIGCONT) })
	s.t.Cleanup(func() { thaw.Stop() })
}

func TestARemovedUserLosesItsConnectionToTheOldProcess(t *testing.T) {
	t.Parallel()
	users := filepath.Join(t.TempDir(), "users.json")
	change := func(command, name string) {
		if done := (harness.Command{Arguments: []string{"config", command, name, "--sasl-users-file", users}, Stdin: "secret\n"}).Run(t); done.ExitCode != 0 {
			t.Fatal(done.Stderr)
		}
	}
	change("add-user", "alice")
	change("add-user", "bob")
	s := newSite(t, true, harness.Options{Config: "upgrade.spread=2400h\nlisteners=SASL_PLAINTEXT://127.0.0.1:0\nupstream.auth=own\nsasl.users.file=" + users})
	c := dial(t, s.Address())
	ask[*kmsg.SASLHandshakeResponse](t, c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	ask[*kmsg.SASLAuthenticateResponse](t, c, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00alice\x00secret")})
	harness.Must(t, s.Upgrade())
	c.greet(t)
	change("remove-user", "alice")
	awaitOneProcess(t, s.Server) // It has no other connection.
}

func TestAStalledClientDoesNotHoldUpTheDirectory(t *testing.T) {
	t.Parallel()
	s := newSite(t, false, harness.Options{Config: "shutdown.timeout=1h\nsocket.request.stall.ms=1h"})
	c := dial(t, s.Address())
	c.greet(t)
	_, err := c.Write([]byte{0, 0, 1, 0, 0, 0}) // the start of a frame
	harness.Must(t, err)
	harness.Must(t, s.Upgrade())
	c.awaitFIN(t)
	awaitOneProcess(t, s.Server)
}
