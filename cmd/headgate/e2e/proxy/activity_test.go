package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/handlers/activity"
	"github.com/headgate-kafka/headgate/wire"
)

// meteredConn counts what a client sends and receives, above any TLS.
type meteredConn struct {
	net.Conn
	counts *activity.Counts
}

func (m meteredConn) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	m.counts.BytesOut += int64(n)
	return n, err
}

func (m meteredConn) Write(p []byte) (int, error) {
	m.counts.BytesIn += int64(len(p))
	return m.Conn.Write(p)
}

func traffic(c activity.Counts) string {
	slices.SortFunc(c.Errors, func(a, b activity.ErrorCount) int { return strings.Compare(a.API, b.API) })
	return fmt.Sprintf("%d requests, %d in, %d out, %d produces, %d records, %v", c.Requests, c.BytesIn, c.BytesOut, c.Produces, c.Records, c.Errors)
}

// sendMixedTraffic returns what it sent, in all and by topic. Its large frames have several topics, and errors after their records.
func sendMixedTraffic(t *testing.T, c *connection) (total activity.Counts, topics map[string]*activity.Counts) {
	c.Conn, topics = meteredConn{c.Conn, &total}, map[string]*activity.Counts{"a": {}, "b": {}, "missing": {}}
	fail := func(topic, api, code string) {
		failure := activity.Counts{Errors: []activity.ErrorCount{{API: api, Error: code, Count: 1}}}
		total.Add(failure)
		topics[topic].Add(failure)
	}
	ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "soft", ClientSoftwareVersion: "1"})
	described := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("a")}, {Topic: new("b")}}})
	ids := map[string][16]byte{}
	for _, topic := range described.Topics {
		ids[*topic.Topic] = topic.TopicID
	}
	produce := func(version, acks int16, valueBytes int, names ...string) {
		request := &kmsg.ProduceRequest{Version: version, Acks: acks, TimeoutMillis: 30_000}
		for i, name := range names {
			batch := batchOf(t, slices.Repeat([]string{string(noise(valueBytes))}, i+2)...)
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: name, TopicID: ids[name], Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}})
			topics[name].Add(activity.Counts{Requests: 1, Produces: 1, BytesIn: int64(len(batch)), Records: int64(i + 2)})
			total.Records += int64(i + 2)
		}
		total.Produces++
		c.send(request)
	}
	for _, valueBytes := range []int{10, 5000, 200_000, 10} {
		produce(7, 1, valueBytes, "a", "b")
		produce(12, 0, valueBytes, "b", "a")
		produce(13, -1, valueBytes, "a")
		produce(12, 1, valueBytes, "b", "missing")
		fail("missing", "Produce", "UNKNOWN_TOPIC_OR_PARTITION")
		for range 3 {
			receive[*kmsg.ProduceResponse](c)
		}
	}
	for _, version := range []int16{11, 12, 17} {
		request := fetchRequest()
		request.Version, request.MaxBytes = version, 10<<20
		for _, name := range []string{"a", "b"} {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: name, TopicID: ids[name], Partitions: []kmsg.FetchRequestTopicPartition{
				{CurrentLeaderEpoch: -1, LastFetchedEpoch: -1, PartitionMaxBytes: 5 << 20},
			}})
		}
		request.Topics[1].Partitions = append(request.Topics[1].Partitions, kmsg.FetchRequestTopicPartition{Partition: 9, CurrentLeaderEpoch: -1, LastFetchedEpoch: -1})
		fail("b", "Fetch", "UNKNOWN_TOPIC_OR_PARTITION")
		for i, topic := range ask[*kmsg.FetchResponse](c, request).Topics {
			if size := len(topic.Partitions[0].RecordBatches); size > 1<<20 {
				topics[request.Topics[i].Topic].Add(activity.Counts{Requests: 1, BytesOut: int64(size)})
			} else {
				t.Fatalf("fetched only %d bytes", size)
			}
		}
	}
	total.Requests = int64(c.lastSent)
	return total, topics
}

func TestActivityEqualsWhatTheClientSent(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"embedded": nil, "spliced": {}, "fan-in": {"--fan-in"}, "TLS": {listenOn(t, "SSL")}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			authority, series := harness.NewAuthority(t), []string{"--metrics-max-topics=3", "--metrics-max-principals=1"}
			server := harness.Serve(t, append(series, "--fsync=never")...)
			address := server.Address()
			if certificate := authority.Issue("server"); flags != nil {
				server = startProxy(t, address, slices.Concat(flags, series, []string{"--ssl-cert-file", certificate.CertFile, "--ssl-key-file", certificate.KeyFile})...)
				address = nodeAddress(server, 1)
			}
			watcher, c := server.Watch(), dial(t, address)
			if name == "TLS" {
				c = dialTLS(t, address, authority.ClientConfig(), "localhost")
			}
			sent, topics := sendMixedTraffic(t, c)
			harness.Must(t, c.Close())

			var client, broker activity.Counts
			got := map[string]*activity.Counts{"a": {}, "b": {}, "missing": {}}
			for left := false; !left; {
				report := watcher.Next()
				for _, row := range report.Clients.Rows {
					if row.ClientID == clientID {
						client.Add(row.Counts)
						left = row.Closed == 1
						equal(t, "principal", row.Principal+" "+row.Address, "User:ANONYMOUS 127.0.0.1")
					}
				}
				for _, row := range report.Topics.Rows {
					got[row.Name].Add(row.Counts)
				}
				for _, row := range report.Brokers.Rows {
					broker.Add(row.Counts)
				}
			}
			equal(t, "client", traffic(client), traffic(sent))
			if flags != nil {
				equal(t, "brokers", traffic(broker), traffic(sent))
			}
			for topic, want := range topics {
				equal(t, "topic "+topic, traffic(*got[topic]), traffic(*want))
			}
			equal(t, "errors", server.Metric("headgate_response_errors_total", `error="UNKNOWN_TOPIC_OR_PARTITION"`), 7)
			equal(t, "the principal's bytes", server.Metric("headgate_principal_received_bytes_total", `principal="User:ANONYMOUS"`), float64(sent.BytesIn))
			equal(t, "a topic's records", server.Metric("headgate_topic_records_total", `topic="a"`), float64(topics["a"].Records))
			equal(t, "records of a made-up topic", server.Metric("headgate_topic_records_total", `topic="other"`), float64(topics["missing"].Records))
			equal(t, "fan-in was used", server.Metric("headgate_fan_in_requests_total") > 0, name == "fan-in")
		})
	}
}

type loggedRequest struct {
	Upload   float64 `json:"upload_ms"`
	Headgate float64 `json:"headgate_ms"`
	Upstream float64 `json:"upstream_ms"`
	Download float64 `json:"download_ms"`
	Total    float64 `json:"total_ms"`
}

// Each case is held up at one place for a time. A noisy machine can only add to that.
func TestTheSlowLogBlamesWhoeverHeldTheRequestUp(t *testing.T) {
	t.Parallel()
	const held = 600 * time.Millisecond
	upload := func(size int) func(*harness.Server, *mockCluster, *connection) {
		return func(server *harness.Server, _ *mockCluster, c *connection) {
			frame := c.encode(produceTo("t", 0, batchOf(c.t, strings.Repeat("secret", size))))
			c.deliver(server, frame[:len(frame)-5])
			time.Sleep(held)
			c.write(frame[len(frame)-5:])
			c.frame()
		}
	}
	slowBroker := func(_ *harness.Server, cluster *mockCluster, c *connection) {
		acknowledgeAll(cluster, held)
		ask[*kmsg.ProduceResponse](c, produceTo("t", 0, batchOf(c.t, "secret")))
	}
	for name, test := range map[string]struct {
		flag   string
		hold   func(*harness.Server, *mockCluster, *connection)
		blamed func(loggedRequest) float64
	}{
		"a slow upload": {"--fan-in=false", upload(50_000), func(r loggedRequest) float64 { return r.Upload }},
		"a slow upload, gathered": {"--fan-in", func(server *harness.Server, cluster *mockCluster, c *connection) {
			acknowledgeAll(cluster, 0)
			upload(1)(server, cluster, c)
		}, func(r loggedRequest) float64 { return r.Upload }},
		"a slow broker":            {"--fan-in=false", slowBroker, func(r loggedRequest) float64 { return r.Upstream }},
		"a slow broker, by fan-in": {"--fan-in", slowBroker, func(r loggedRequest) float64 { return r.Upstream }},
		"a slow download": {"--fan-in=false", func(_ *harness.Server, cluster *mockCluster, c *connection) {
			cluster.handle(func(e *exchange) bool { e.reply(fetchResponse(make([]byte, 32<<20))); return true })
			c.send(fetchRequest())
			_, err := c.Read(make([]byte, 1))
			harness.Must(c.t, err)
			time.Sleep(held)
			go func() { _, _ = io.Copy(io.Discard, c) }()
		}, func(r loggedRequest) float64 { return r.Download }},
		"a quota": {"--policy-file=" + harness.WriteFile(t, "policy.yaml", "principals:\n  \"User:ANONYMOUS\":\n    quotas: {request_rate: 1}\n"), func(_ *harness.Server, _ *mockCluster, c *connection) {
			for range 4 {
				c.metadata()
			}
		}, func(r loggedRequest) float64 { return r.Headgate }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := newMockCluster(t, 1)
			server := startProxy(t, cluster.address(1), test.flag, "--slow-request-threshold", (held / 2).String())
			c := dial(t, nodeAddress(server, 1))
			c.metadata()
			test.hold(server, cluster, c)
			harness.Eventually(t, "a line that blames it", func() bool {
				return slices.ContainsFunc(server.LogLines(`"message":"slow request"`, `"client_id":"`+clientID, `"broker":1`), func(line string) bool {
					var logged loggedRequest
					harness.Must(t, json.Unmarshal([]byte(line), &logged))
					if sum := logged.Upload + logged.Headgate + logged.Upstream + logged.Download; sum < logged.Total-0.01 || sum > logged.Total+0.01 {
						t.Errorf("the phases do not add up: %s", line)
					}
					return test.blamed(logged) >= float64(held.Milliseconds())/2
				})
			})
			equal(t, "a record in the log", strings.Contains(server.Log(), "secret"), false)
		})
	}
}

// acknowledgeAll answers each Produce after a time, whoever sends it.
func acknowledgeAll(cluster *mockCluster, after time.Duration) {
	cluster.handleAll(func(e *exchange) bool {
		if e.Key == wire.Produce {
			time.Sleep(after)
			e.reply(&kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Topic: "t", Partitions: make([]kmsg.ProduceResponseTopicPartition, 1)}}})
		}
		return e.Key == wire.Produce
	})
}

func TestASilentBrokerShowsInItsOwnFiguresAndALongPollDoesNot(t *testing.T) {
	t.Parallel()
	cluster := newMockCluster(t, 1, 2)
	server := startProxy(t, cluster.address(1), "--slow-request-threshold=200ms")
	wait, _ := newGate(t)
	polling, stuck := dial(t, nodeAddress(server, 1)), dial(t, nodeAddress(server, 2))
	cluster.handle(func(*exchange) bool { wait(); return false })
	poll := fetchRequest()
	poll.MaxWaitMillis = 600_000
	polling.send(poll)
	stuck.send(produceRequest(12, 1, nil), produceRequest(12, 1, nil))
	harness.Eventually(t, "the age to grow", func() bool {
		return server.Metric("headgate_broker_oldest_request_seconds", `broker="2"`) > 0.5 && cluster.open.Load() == 2
	})
	equal(t, "in flight", [2]float64{
		server.Metric("headgate_broker_requests_in_flight", `broker="1"`), server.Metric("headgate_broker_requests_in_flight", `broker="2"`),
	}, [2]float64{1, 2})
	equal(t, "the poll's age", server.Metric("headgate_broker_oldest_request_seconds", `broker="1"`), 0)

	cluster.stop(2)
	harness.ExpectText(t, server.WaitForLog(`"message":"slow request"`, `"outcome":"closed"`), `"api":"Produce"`, `"broker":2`, `"topic":"t"`)
	harness.Eventually(t, "it to be down", func() bool {
		return server.Metric("headgate_broker_up") == 1 && server.Metric("headgate_broker_requests_in_flight") == 1
	})
}

func TestABrokerThatStallsWithinAFollowedResponseIsGivenUp(t *testing.T) {
	t.Parallel()
	cluster := newMockCluster(t, 1)
	server := startProxy(t, cluster.address(1), "--socket-request-stall-ms=300")
	cluster.handle(func(e *exchange) bool {
		frame := e.encode(&kmsg.OffsetCommitResponse{Topics: []kmsg.OffsetCommitResponseTopic{{Partitions: make([]kmsg.OffsetCommitResponseTopicPartition, 100)}}})
		e.write(frame[:len(frame)-60]) // It ends with a whole partition.
		return true
	})
	c := dial(t, nodeAddress(server, 1))
	c.send(&kmsg.OffsetCommitRequest{Version: 2})
	if _, err := readFrame(c); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the response ended with %v", err)
	}
}

func TestAResponseThatNeverLeftIsLoggedAsClosed(t *testing.T) {
	t.Parallel()
	cluster := newMockCluster(t, 1)
	server := startProxy(t, cluster.address(1), "--access-log-sample=1", "--upstream-rewrite-max-bytes=64MiB")
	cluster.handle(func(e *exchange) bool { e.reply(fetchResponse(make([]byte, 16<<20))); return true })
	c := dial(t, nodeAddress(server, 1))
	c.send(fetchRequest())
	_, err := c.Read(make([]byte, 1))
	harness.Must(t, errors.Join(err, c.Close()))
	harness.ExpectText(t, server.WaitForLog(`"message":"request"`, `"api":"Fetch"`), `"outcome":"closed"`, `"response_bytes":0`)
}
