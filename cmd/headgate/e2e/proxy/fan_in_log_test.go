package proxy

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// sentRecord is a record as its producer made it, and where it was told that it is.
type sentRecord struct {
	partition  int32
	offset     int64
	timestamp  int64
	key, value []byte
}

// The broker is the embedded log, with TLS and a login. The topic refuses records without a key and large batches.
func TestRandomProducersFindTheirRecordsWhereTheyWereTold(t *testing.T) {
	t.Parallel()
	const producers, rounds, partitions = 40, 25, 3
	authority := harness.NewAuthority(t)
	certificate := authority.Issue("server")
	secured := []string{"--ssl-cert-file", certificate.CertFile, "--ssl-key-file", certificate.KeyFile, "--sasl-users-file", usersFile(t, user, password)}
	broker := harness.Serve(t, append(secured, listenOn(t, "SASL_SSL"), "--fsync=never")...)
	server := harness.Start(t, harness.Options{Config: "num.network.threads=3", Arguments: append(secured, listenOn(t, "SASL_SSL"),
		"--upstream", broker.Address(), "--upstream-ssl-ca-file", authority.File, "--upstream-auth=own", credentialsFlag(t, password),
		"--fan-in", "--fan-in-linger=2ms", "--memory-limit=128MiB")})
	server.WaitUntilReady()
	reader, err := kgo.NewClient(kgo.SeedBrokers(broker.Address()), kgo.DialTLSConfig(authority.ClientConfig()),
		kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()))
	harness.Must(t, err)
	defer reader.Close()
	_, err = kadm.NewClient(reader).CreateTopic(t.Context(), partitions, 1, map[string]*string{"cleanup.policy": new("compact"), "max.message.bytes": new("3000")}, "t")
	harness.Must(t, err)

	sent := make([][]sentRecord, producers)
	var running sync.WaitGroup
	for id := range producers {
		running.Go(func() {
			t.Run(fmt.Sprint("producer ", id), func(t *testing.T) {
				sent[id] = produceAtRandom(logInWithTLS(t, server, authority.ClientConfig()), id, rounds, partitions)
			})
		})
	}
	for _, loops := range []int{1, 4, 2} {
		goal := server.Metric("headgate_fan_in_requests_total") + producers
		harness.Eventually(t, "traffic", func() bool {
			return server.Metric("headgate_fan_in_requests_total") >= min(goal, producers*rounds) || t.Failed()
		})
		harness.Must(t, server.Reload(fmt.Sprint("num.network.threads=", loops)))
	}
	running.Wait()

	want := map[[2]int64]sentRecord{}
	for _, records := range sent {
		for _, r := range records {
			want[[2]int64{int64(r.partition), r.offset}] = r
		}
	}
	reader.AddConsumeTopics("t")
	for len(want) > 0 && !t.Failed() {
		fetches := reader.PollFetches(t.Context())
		harness.Must(t, fetches.Err())
		for got := range fetches.RecordsAll() {
			at := [2]int64{int64(got.Partition), got.Offset}
			r := want[at]
			equal(t, "record", fmt.Sprintf("%q %q %t %d %s", got.Key, got.Value, got.Value == nil, got.Timestamp.UnixMilli(), got.Headers),
				fmt.Sprintf("%q %q %t %d [{h %s}]", r.key, r.value, r.value == nil, r.timestamp, r.key))
			delete(want, at)
		}
	}
	if server.Metric("headgate_fan_in_refused_batches_total") == 0 || server.Metric("headgate_fan_in_batches_total") == 0 {
		t.Error("no fused batch was refused")
	}
	harness.Eventually(t, "all to be given back", func() bool {
		return server.Metric("headgate_fan_in_clients") == 0 && server.Metric("headgate_memory_pool_used_bytes") == 0
	})
	server.Stop()
}

func logInWithTLS(t *testing.T, server *harness.Server, config *tls.Config) *connection {
	c := dialTLS(t, nodeAddress(server, 1), config, "localhost")
	ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{})
	equal(t, "accepted", c.logIn(1, "PLAIN", user, password), true)
	return c
}

// produceAtRandom pipelines requests for one or more partitions. Every fourth producer is idempotent, and a few others send bad records.
func produceAtRandom(c *connection, id, rounds, partitions int) (stored []sentRecord) {
	random := rand.New(rand.NewPCG(1, uint64(id)))
	codec, version, idempotent := wire.Codec(max(0, id%8-3)), []int16{8, 12}[id/8%2], id%4 == 0
	next, sequences := make([]int64, partitions), make([]int32, partitions)
	for round := range rounds {
		var batches [][]sentRecord
		var requests []kmsg.Request
		for range 1 + random.IntN(4) {
			request := &kmsg.ProduceRequest{Version: version, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{Topic: "t"}}}
			for _, partition := range random.Perm(partitions)[:1+random.IntN(partitions)] {
				var builder wire.BatchBuilder
				var records []sentRecord
				for i := range 1 + random.IntN(3) {
					r := sentRecord{partition: int32(partition), timestamp: time.Now().UnixMilli() - random.Int64N(1e7), key: fmt.Appendf(nil, "%d %d %d %d", id, round, len(batches), i)}
					if size := random.IntN(40); size > 0 {
						r.value = []byte(strings.Repeat("value", size-1))
					}
					if id%10 == 3 && random.IntN(20) == 0 {
						r.key = nil
					}
					var headers wire.Headers
					headers.Add("h", r.key)
					builder.Add(r.timestamp, r.key, r.value, headers)
					records = append(records, r)
				}
				batch, err := builder.Finish(codec)
				harness.Must(c.t, err)
				if idempotent {
					batch.SetProducer(int64(id), 0, sequences[partition])
					sequences[partition] += batch.Count()
				}
				batches = append(batches, records)
				request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(partition), Records: batch})
			}
			requests = append(requests, request)
		}
		c.send(requests...)
		for range requests {
			for _, result := range receive[*kmsg.ProduceResponse](c).Topics[0].Partitions {
				records, code := batches[0], wire.None
				batches = batches[1:]
				for _, r := range records {
					if r.key == nil {
						code = wire.InvalidRecord
					}
				}
				equal(c.t, "partition and error", fmt.Sprint(result.Partition, wire.ErrorCode(result.ErrorCode)), fmt.Sprint(records[0].partition, code))
				if code != wire.None {
					continue
				}
				equal(c.t, "it follows the producer's earlier records", result.BaseOffset >= next[result.Partition], true)
				for i, r := range records {
					r.offset = result.BaseOffset + int64(i)
					stored, next[r.partition] = append(stored, r), r.offset+1
				}
			}
		}
	}
	return stored
}
