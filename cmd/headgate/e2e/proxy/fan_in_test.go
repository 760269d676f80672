package proxy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func TestWaitingRequestsAreMergedAndFused(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	release := b.holdAll()
	first, second, third, idempotent := b.dial(), b.dial(), b.dial(), b.dial()
	own := withProducer(batchOf(t, "i"), 7, 0)
	b.queue(first, produceTo("t", 0, batchOf(t, "a", "b")), produceTo("t", 0, batchOf(t, "c")))
	b.queue(second, produceTo("u", 0, batchOf(t, "d")))
	b.queue(idempotent, produceTo("t", 1, own))
	b.queue(third, produceTo("t", 0, batchOf(t, "e")))
	release()

	merged := b.expect("t-0:a,b,c,e t-1:i u-0:d")
	equal(t, "the batch with a producer id is as it was", bytes.Equal(merged.request.Topics[0].Partitions[1].Records, own), true)
	response := merged.response(100, wire.None)
	response.ThrottleMillis, response.Topics[0].Partitions[0].LogAppendTime = 3, 42
	merged.answerWith(response)
	first.expectResult(100, wire.None)
	first.expectResult(102, wire.None)
	second.expectResult(100, wire.None)
	idempotent.expectResult(100, wire.None)
	last := receive[*kmsg.ProduceResponse](third)
	equal(t, "offset, time and throttle", fmt.Sprint(last.Topics[0].Partitions[0].BaseOffset, last.Topics[0].Partitions[0].LogAppendTime, last.ThrottleMillis), "103 42 3")
	equal(t, "requests, records and batches", fmt.Sprint(b.count("requests_total"), b.count("records_total"), b.count("batches_total")), "6 7 4")
}

func TestOnlyWhatAgreesIsMerged(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	release := b.holdAll()
	for value, change := range []func(*kmsg.ProduceRequest){
		func(*kmsg.ProduceRequest) {},
		func(r *kmsg.ProduceRequest) { r.Acks = 1 },
		func(r *kmsg.ProduceRequest) { r.Version = 7 },
		func(r *kmsg.ProduceRequest) { r.TimeoutMillis = 5000 },
		func(r *kmsg.ProduceRequest) { r.TimeoutMillis = 29_950 },
		func(r *kmsg.ProduceRequest) { r.Acks = 0 },
	} {
		request := produceTo("t", 0, batchOf(t, fmt.Sprint(value)))
		change(request)
		b.queue(b.dial(), request)
	}
	release()
	for _, want := range []string{"t-0:0,4 v12 -1 30000", "t-0:1,5 v12 1 30000", "t-0:2 v7 -1 30000", "t-0:3 v12 -1 5000"} {
		a := b.next()
		equal(t, "request", fmt.Sprint(a, " v", a.Version, " ", a.request.Acks, " ", a.request.TimeoutMillis), want)
		a.answer(0, wire.None)
	}
}

func TestARefusedFusedBatchIsSentSinglyAndInOrder(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	release := b.holdAll()
	innocent, guilty, bystander := b.dial(), b.dial(), b.dial()
	b.queue(innocent, produceTo("t", 0, batchOf(t, "a")))
	b.queue(guilty, produceTo("t", 0, batchOf(t, "bad")))
	b.queue(bystander, produceTo("t", 1, batchOf(t, "b")))
	release()
	fused := b.expect("t-0:a,bad t-1:b")
	b.queue(innocent, produceTo("t", 0, batchOf(t, "later")))
	response := fused.response(5, wire.None)
	response.Topics[0].Partitions[0].ErrorCode, response.Topics[0].Partitions[0].BaseOffset = int16(wire.InvalidRecord), -1
	fused.answerWith(response)
	bystander.expectResult(5, wire.None)

	b.expect("t-0:a").answer(10, wire.None)
	b.expect("t-0:later").answer(11, wire.None)
	single := b.expect("t-0:bad")
	response = single.response(-1, wire.InvalidRecord)
	response.Topics[0].Partitions[0].ErrorRecords = []kmsg.ProduceResponseTopicPartitionErrorRecord{{ErrorMessage: new("no key")}}
	single.answerWith(response)
	innocent.expectResult(10, wire.None)
	innocent.expectResult(11, wire.None)
	equal(t, "the record's own error", *guilty.result().ErrorRecords[0].ErrorMessage, "no key")

	release = b.holdAll()
	b.queue(guilty, produceTo("t", 0, batchOf(t, "again")))
	b.queue(innocent, produceTo("t", 0, batchOf(t, "c")))
	release()
	b.expect("t-0:again") // Its batches are no longer fused.
}

func TestAnOutcomeInDoubtIsPassedOnAndNotRetried(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	first, second := b.dial(), b.dial()
	for _, code := range []wire.ErrorCode{wire.RequestTimedOut, wire.NotEnoughReplicasAfterAppend, wire.NotLeaderOrFollower} {
		release := b.holdAll()
		b.queue(first, produceTo("t", 0, batchOf(t, "a")))
		b.queue(second, produceTo("t", 0, batchOf(t, "b")))
		release()
		b.expect("t-0:a,b").answer(-1, code)
		first.expectResult(-1, code)
		second.expectResult(-1, code)
	}
	equal(t, "requests left", len(b.arrivals), 0)
}

func TestALostLinkClosesOnlyThoseInDoubt(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	inDoubt, other, idle := b.dial(), b.dial(), b.dial()
	idle.metadata()
	inDoubt.send(produceTo("t", 0, batchOf(t, "a")), produceTo("t", 0, batchOf(t, "b")))
	lost := b.expect("t-0:a,b")
	b.queue(inDoubt, produceTo("t", 0, batchOf(t, "overtaker")))
	other.send(produceTo("t", 0, batchOf(t, "c")))
	beside := b.expect("t-0:c")
	lost.hangUp()
	inDoubt.expectEnd()
	beside.answer(1, wire.None)
	other.expectResult(1, wire.None)

	idle.send(produceTo("t", 0, batchOf(t, "d")))
	b.expect("t-0:d").answer(2, wire.None)
	idle.expectResult(2, wire.None)
}

func TestIdleClientsLearnThatTheirBrokerIsGone(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	c := b.dial()
	c.metadata()
	b.stop(1)
	c.expectEnd()
}

func TestLeaderHintsReachEachClientRewritten(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	release := b.holdAll()
	moved, stayed := b.dial(), b.dial()
	b.queue(moved, produceTo("t", 0, batchOf(t, "a")))
	b.queue(stayed, produceTo("t", 1, batchOf(t, "b")))
	release()
	merged := b.next()
	response := merged.response(3, wire.None)
	result := &response.Topics[0].Partitions[0]
	result.ErrorCode, result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch = int16(wire.NotLeaderOrFollower), 2, 9
	response.Brokers = []kmsg.ProduceResponseBroker{{NodeID: 2, Host: "127.0.0.1", Port: int32(portOf(reservedAddress(t)))}}
	merged.answerWith(response)
	hinted := receive[*kmsg.ProduceResponse](moved)
	equal(t, "leader", hinted.Topics[0].Partitions[0].CurrentLeader.LeaderEpoch, 9)
	equal(t, "its address", join(hinted.Brokers[0].Host, hinted.Brokers[0].Port), nodeAddress(b.server, 2))
	equal(t, "hints for the other", len(receive[*kmsg.ProduceResponse](stayed).Brokers), 0)
}

func TestAcksZeroCountsAfterItsClientHasLeft(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	silent := func(partition int32, value string) *kmsg.ProduceRequest {
		request := produceTo("t", partition, batchOf(t, value))
		request.Acks = 0
		return request
	}
	release := b.holdAll()
	gone, refused, content := b.dial(), b.dial(), b.dial()
	b.queue(gone, silent(0, "a"))
	harness.Must(t, gone.Close())
	b.queue(refused, silent(1, "b"))
	b.queue(content, silent(0, "c"))
	release()
	merged := b.expect("t-0:a,c t-1:b")
	response := merged.response(0, wire.None)
	response.Topics[0].Partitions[1].ErrorCode = int16(wire.NotLeaderOrFollower)
	merged.answerWith(response)
	refused.expectEnd()
	content.metadata() // No response to its Produce comes first.

	release = b.holdAll()
	b.queue(content, silent(0, "last"))
	harness.Must(t, content.Close())
	b.server.Signal(syscall.SIGTERM)
	release()
	b.expect("t-0:last").answer(0, wire.None)
	equal(t, "exit code", b.server.Wait(), 0)
}

func TestThePoolGrowsForBatchesThatCannotBeFused(t *testing.T) {
	t.Parallel()
	const producers = 40
	b := startFanIn(t)
	var clients []*connection
	for id := range int64(producers) {
		clients = append(clients, b.dial())
		clients[id].send(produceTo("t", 0, withProducer(batchOf(t, "v"), id, 0)))
	}
	var all []*arrival
	for range producers { // None is answered until all have arrived.
		all = append(all, b.expect("t-0:v"))
	}
	equal(t, "connections", b.count("connections"), producers)
	for _, a := range all {
		a.answer(wire.Batch(a.request.Topics[0].Partitions[0].Records).ProducerID(), wire.None)
	}
	for id, c := range clients {
		c.expectResult(int64(id), wire.None)
	}
	harness.Eventually(t, "the pool to shrink", func() bool { return b.count("connections") == 1 })
	clients[0].metadata()
}

func TestALoneProducerPipelines(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	b.handleAll(func(e *exchange) bool { // This broker reads ahead, to show what has been sent.
		a := &arrival{exchange: e, request: kmsg.ProduceRequest{Version: e.Version}, answered: make(chan struct{})}
		if e.Key == wire.Produce && wire.Decode(&a.request, e.body) == nil {
			b.arrivals <- a
		}
		return e.Key == wire.Produce
	})
	c := b.dial()
	var sent []*arrival
	for sequence := range int32(5) {
		c.send(produceTo("t", 0, withProducer(batchOf(t, fmt.Sprint(sequence)), 7, sequence)))
		sent = append(sent, b.expect(fmt.Sprint("t-0:", sequence)))
		equal(t, "it is on the first one's connection", sent[sequence].conn == sent[0].conn, true)
	}
	for offset, a := range sent {
		a.answer(int64(offset), wire.None)
		c.expectResult(int64(offset), wire.None)
	}
}

func TestASlowPartitionIsKeptApart(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	b.dial().send(produceTo("t", 0, batchOf(t, "stuck")))
	b.expect("t-0:stuck")
	harness.Eventually(t, "others to go without the slow partition", func() bool {
		slow, fast := b.dial(), b.dial()
		slow.send(produceTo("t", 0, batchOf(t, "slow")))
		fast.send(produceTo("t", 1, batchOf(t, "fast")))
		for {
			switch a := b.next(); a.String() {
			case "t-1:fast":
				a.answer(0, wire.None)
				fast.expectResult(0, wire.None)
				return true
			case "t-0:slow t-1:fast":
				return false
			}
		}
	})
}

func TestOtherRequestsGetAConnectionOfTheirOwnInOrder(t *testing.T) {
	t.Parallel()
	damaged, transactional := batchOf(t, "v"), produceTo("t", 0, batchOf(t, "v"))
	damaged[len(damaged)-2]++
	transactional.TransactionID = new("x")
	twice := produceTo("t", 0, batchOf(t, "v"))
	twice.Topics = append(twice.Topics, twice.Topics[0])
	for name, request := range map[string]kmsg.Request{
		"Fetch": fetchRequest(), "JoinGroup": &kmsg.JoinGroupRequest{}, "a login": &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"},
		"a transaction's start": &kmsg.InitProducerIDRequest{TransactionalID: new("x")}, "a transaction's records": transactional,
		"a wrong checksum": produceTo("t", 0, damaged), "a partition twice": twice,
		"a large request": produceTo("t", 0, batchOf(t, strings.Repeat("v", 100<<10))),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := startFanIn(t)
			own := make(chan wire.APIKey, 1)
			b.handleAll(func(e *exchange) bool {
				if string(e.ClientID) == clientID {
					own <- e.Key
					return false
				}
				return b.takeProduce(e)
			})
			c := b.dial()
			b.queue(c, produceTo("t", 0, batchOf(t, "first")))
			first := b.expect("t-0:first")
			go func(data []byte) { _, _ = c.Write(data) }(c.encode(request)) // It is not read yet.
			b.dial().metadata()
			equal(t, "requests that overtook", len(own), 0)
			first.answer(0, wire.None)
			c.expectResult(0, wire.None)
			c.decode(c.frame())
			equal(t, "API", <-own, wire.APIKey(request.Key()))
		})
	}
}

func TestAProducerComesBackAfterALargeRequest(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	c := b.dial()
	c.send(produceTo("t", 0, batchOf(t, strings.Repeat("v", 100<<10))))
	for offset := int64(0); ; offset++ {
		a := b.next()
		a.answer(offset, wire.None)
		c.expectResult(offset, wire.None)
		if string(a.ClientID) != clientID {
			equal(t, "requests on its own connection", offset, 65)
			break
		}
		c.send(produceTo("t", 0, batchOf(t, "v")))
	}
	harness.Eventually(t, "its own connection to close", func() bool { return b.open.Load() == 0 })
}

func TestFanInSaysWhereItHasNoEffect(t *testing.T) {
	t.Parallel()
	const warning = "fan.in has no effect, because each client logs in to Kafka itself"
	flags := []string{"--upstream", reservedAddress(t), "--fan-in", listenOn(t, "SASL_PLAINTEXT")}
	harness.ExpectText(t, harness.Run(t, append([]string{"config", "check"}, flags...)...).Stderr, warning)
	harness.Serve(t, flags...).WaitForLog(warning)
	own := append(flags, "--upstream-auth=own", credentialsFlag(t, password), "--sasl-users-file", usersFile(t, user, password))
	equal(t, "with its own login", harness.Run(t, append([]string{"config", "check"}, own...)...).Stderr, "")
}

func TestFanInKeepsToItsLimits(t *testing.T) {
	t.Parallel()
	records := func(a *arrival) int { return int(wire.Batch(a.request.Topics[0].Partitions[0].Records).Count()) }
	ofSize := func(size int) wire.Batch {
		return batchOf(t, strings.Repeat("v", size-(len(batchOf(t, strings.Repeat("v", size-100)))-(size-100))))
	}
	t.Run("partitions in a request", func(t *testing.T) {
		b := startFanIn(t)
		for partitions, sender := range map[int32]string{256: "headgate", 257: clientID} {
			request := produceTo("t", 0, batchOf(t, "a"))
			for index := int32(1); index < partitions; index++ {
				request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: index, Records: batchOf(t, "a")})
			}
			b.dial().send(request)
			a := b.next()
			equal(t, "client id", string(a.ClientID), sender)
			a.answer(0, wire.None)
		}
	})
	t.Run("requests of a client, and in a merged request", func(t *testing.T) {
		b := startFanIn(t, "--max-in-flight-requests=1000")
		for clients, first := range map[int]int{1: 256, 5: 1024} {
			release := b.holdAll()
			for range clients {
				b.queue(b.dial(), slices.Repeat([]kmsg.Request{produceTo("t", 0, batchOf(t, "a"))}, 257)...)
			}
			release()
			for left := 257 * clients; left > 0; {
				a := b.next()
				if left == 257*clients {
					equal(t, "records in the first request", records(a), first)
				}
				left -= records(a)
				a.answer(0, wire.None)
			}
		}
	})
	t.Run("bytes of a part, and of a fused batch", func(t *testing.T) {
		b := startFanIn(t)
		for size, first := range map[int]int{16 << 10: 16, 16<<10 + 1: 1} {
			release := b.holdAll()
			for range 17 {
				b.queue(b.dial(), produceTo("t", 0, ofSize(size)))
			}
			release()
			for left := 17; left > 0; {
				a := b.next()
				if left == 17 {
					equal(t, "records in the first batch", records(a), first)
				}
				left -= records(a)
				a.answer(0, wire.None)
			}
		}
	})
}
