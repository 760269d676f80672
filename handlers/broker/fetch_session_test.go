package broker

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// consumer is the client's half of a fetch session on one topic.
type consumer struct {
	*connection
	first     *kmsg.FetchRequest
	id, epoch int32
}

// openSession also sends the first incremental fetch, which looks at every partition.
func (c *connection) openSession(first *kmsg.FetchRequest) *consumer {
	c.t.Helper()
	first.SessionEpoch = openingEpoch
	s := &consumer{connection: c, first: first, id: ask[*kmsg.FetchResponse](c, first).SessionID}
	expect(c.t, "a session is granted", s.id > 0, true)
	s.poll(s.next())
	return s
}

// next returns the next request, which moves partitions to offsets, given in pairs.
func (s *consumer) next(moves ...int64) *kmsg.FetchRequest {
	s.epoch++
	request := *s.first
	request.SessionID, request.SessionEpoch, request.Topics = s.id, s.epoch, nil
	for ; len(moves) > 0; moves = moves[2:] {
		topic := s.first.Topics[0]
		partition := topic.Partitions[0]
		partition.Partition, partition.FetchOffset = int32(moves[0]), moves[1]
		topic.Partitions = []kmsg.FetchRequestTopicPartition{partition}
		request.Topics = append(request.Topics, topic)
	}
	return &request
}

func (s *consumer) forgetting(partitions ...int32) *kmsg.FetchRequest {
	request, topic := s.next(), s.first.Topics[0]
	request.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: partitions}}
	return request
}

func patiently(request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.MaxWaitMillis = math.MaxInt32
	return request
}

func (s *consumer) poll(request *kmsg.FetchRequest) string {
	s.t.Helper()
	s.send(request)
	return s.await()
}

// await sums a response up as "partition[start,end)records" or "partition!code", in its order.
func (s *consumer) await() string {
	s.t.Helper()
	response := receive[*kmsg.FetchResponse](s.connection)
	if response.ErrorCode != 0 {
		return wire.ErrorCode(response.ErrorCode).Error()
	}
	var parts []string
	for _, topic := range response.Topics {
		expect(s.t, "the topic has partitions", len(topic.Partitions) > 0, true)
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				parts = append(parts, fmt.Sprintf("%d!%d", p.Partition, p.ErrorCode))
			} else {
				parts = append(parts, fmt.Sprintf("%d[%d,%d)%s", p.Partition, p.LogStartOffset, p.HighWatermark, valuesIn(s.t, p.RecordBatches)))
			}
		}
	}
	return strings.Join(parts, " ")
}

func (c *connection) produceTo(topic string, partition int32, value string) {
	c.t.Helper()
	request := produceRequest(topic, acksLeader, batchOf(c.t, value))
	request.Topics[0].Partitions[0].Partition = partition
	expectCode(c.t, "producing", ask[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0].ErrorCode, wire.None)
}

func TestASessionSendsOnlyWhatHasChanged(t *testing.T) {
	server := startServer(t)
	c := server.dial(t)
	for _, version := range servedVersions(wire.Fetch)[3:] {
		name := fmt.Sprint("t", version)
		first := fetchRequest(name, 0, 0, 0)
		first.Version, first.Topics[0].TopicID = version, c.createTopic(name, 4)
		s := c.openSession(first)
		expect(t, "nothing", s.poll(s.next()), "")
		c.produceTo(name, 1, "a")
		expect(t, "records", s.poll(s.next()), "1[0,1)a")
		expect(t, "again, if the offset stays", s.poll(s.next()), "1[0,1)a")
		expect(t, "caught up", s.poll(s.next(1, 1)), "")
		expect(t, "a seek", s.poll(s.next(1, 0)), "1[0,1)a")
		expect(t, "a new partition", s.poll(s.next(1, 1, 3, 0)), "3[0,0)")
		expect(t, "out of range", s.poll(s.next(2, 5)), "2!1")
		expect(t, "an error is repeated", s.poll(s.next()), "2!1")
		expect(t, "and so is its end", s.poll(s.next(2, 0)), "2[0,0)")
		c.produceTo(name, 0, "b")
		s.poll(s.next(0, 1))
		c.deleteRecords(name, 1)
		expect(t, "a new start", s.poll(s.next()), "0[1,1)")
		c.produceTo(name, 1, "c")
		expect(t, "forgotten", s.poll(s.forgetting(1, 9)), "")
		expect(t, "remembered", s.poll(s.next(1, 1)), "1[0,2)c")
		expect(t, "emptied", ask[*kmsg.FetchResponse](c, s.forgetting(0, 1, 2, 3)).SessionID, 0)
		expect(t, "left over", server.broker.Stats().FetchSessionPartitions, 0)
	}
}

func TestASessionLooksOnlyAtPartitionsWithTraffic(t *testing.T) {
	const partitions = 5000
	server := startServer(t)
	producer := server.dial(t)
	producer.createTopic("t", partitions)
	s := server.dial(t).openSession(fetchRequest("t", make([]int64, partitions)...))
	session := server.broker.fetchSessions.find(s.id, sessionOwner{"PLAINTEXT", "User:ANONYMOUS"})
	session.mu.Unlock()
	for offset := range int64(3) {
		s.send(patiently(s.next(77, offset)))
		server.awaitWaitingFetches(t, 1)
		session.mu.Lock()
		looked := len(session.serving.partitions)
		session.mu.Unlock()
		expect(t, "partitions of the parked fetch", looked, 1)
		producer.produceTo("t", 77, "a")
		expect(t, "response", s.await(), fmt.Sprintf("77[0,%d)a", offset+1))
		server.awaitWaitingFetches(t, 0)
	}
}

func TestASessionKeepsNoNameThatNoTopicCanHave(t *testing.T) {
	c, long := startServer(t).dial(t), strings.Repeat("x", 250)
	c.createTopic("t", 1)
	s := c.openSession(fetchRequest("t", 0))
	adding := s.next(0, 0)
	adding.Topics[0].Topic = long
	expect(t, "adding it", wire.ErrorCode(ask[*kmsg.FetchResponse](c, adding).ErrorCode), wire.FetchSessionIDNotFound)
	adding.SessionID, adding.SessionEpoch = 0, 0
	expect(t, "a session that opens with it", ask[*kmsg.FetchResponse](c, adding).SessionID, 0)
}

func TestOnlyRecordsCostAPartitionItsTurn(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 3)
	first := fetchRequest("t", 0, 0, 0)
	first.MaxBytes = 1
	s := c.openSession(first)
	c.produce("t", batchOf(t, "a"), batchOf(t, "b"), batchOf(t, "c"))
	expect(t, "first", s.poll(s.next()), "0[0,1)a 1[0,1) 2[0,1)")
	c.produceTo("t", 0, "d")
	expect(t, "second", s.poll(s.next(0, 1)), "1[0,1)b 0[0,2)")
	expect(t, "third", s.poll(s.next(1, 1)), "2[0,1)c")
	expect(t, "fourth", s.poll(s.next(2, 1)), "0[0,2)d")
}

func TestASessionMissesNoAppend(t *testing.T) {
	const partitions = 8
	server := startServer(t)
	producer := server.dial(t)
	producer.createTopic("t", partitions)
	s := server.dial(t).openSession(fetchRequest("t", make([]int64, partitions)...))
	random := rand.New(rand.NewPCG(1, 0))
	var ends [partitions]int64
	var moves []int64
	for range 1000 { // the two requests race
		partition := random.Int32N(partitions)
		s.send(patiently(s.next(moves...)))
		producer.produceTo("t", partition, "a")
		ends[partition]++
		expect(t, "response", s.await(), fmt.Sprintf("%d[0,%d)a", partition, ends[partition]))
		moves = []int64{int64(partition), ends[partition]}
	}
}

func TestASessionWaitsForMinBytesAcrossPartitions(t *testing.T) {
	server := startServer(t)
	producer := server.dial(t)
	producer.createTopic("t", 3)
	s := server.dial(t).openSession(fetchRequest("t", 0, 0, 0))
	eager := patiently(s.next())
	eager.MinBytes = 0
	expect(t, "no minimum", s.poll(eager), "")
	request := patiently(s.next())
	request.MinBytes = int32(2 * len(batchOf(t, "a")))
	s.send(request)
	server.awaitWaitingFetches(t, 1)
	producer.produceTo("t", 2, "a")
	producer.produceTo("t", 0, "b")
	expect(t, "response", s.await(), "0[0,1)b 2[0,1)a")
}

func TestASessionFollowsItsTopicByNameButNotByID(t *testing.T) {
	server := startServer(t)
	admin := server.dial(t)
	first := fetchRequest("t", 0)
	first.Version, first.Topics[0].TopicID = 13, admin.createTopic("t", 1)
	identified, named := server.dial(t).openSession(first), server.dial(t).openSession(fetchRequest("t", 0))
	identified.send(patiently(identified.next()))
	named.send(patiently(named.next()))
	server.awaitWaitingFetches(t, 2)
	admin.deleteTopic("t")
	expect(t, "deleted, by id", strings.Replace(identified.await(), "!100", "!3", 1), "0!3") // either, as it races with the deletion
	expect(t, "deleted, by name", named.await(), "0!3")

	admin.createTopic("t", 1)
	expect(t, "made again, by name", named.poll(named.next()), "0[0,0)")
	admin.produceTo("t", 0, "a")
	expect(t, "its records, by name", named.poll(named.next()), "0[0,1)a")
	expect(t, "made again, by id", identified.poll(identified.next()), "0!103")
}

func TestASessionHearsOfRetention(t *testing.T) {
	c := startServer(t, func(config *Config) { config.RetentionCheckInterval = time.Millisecond }).dial(t)
	c.createTopic("t", 1)
	c.produceTo("t", 0, "a")
	s := c.openSession(fetchRequest("t", 1))
	ask[kmsg.Response](c, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t",
		Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("0")}},
	}}})
	eventually(t, "the new start is sent", func() bool { return s.poll(s.next()) == "0[1,1)" })
}

func TestErrorsOfASession(t *testing.T) {
	server := startServer(t)
	c := server.dial(t)
	c.createTopic("t", 1)
	s := c.openSession(fetchRequest("t", 0))
	for want, change := range map[wire.ErrorCode]func(*kmsg.FetchRequest){
		wire.FetchSessionIDNotFound:   func(r *kmsg.FetchRequest) { r.SessionID++ },
		wire.InvalidFetchSessionEpoch: func(r *kmsg.FetchRequest) { r.SessionEpoch-- },
		wire.FetchSessionTopicIDError: func(r *kmsg.FetchRequest) { r.Version = 13 },
	} {
		request := s.next()
		change(request)
		expect(t, "error", s.poll(request), want.Error())
		s.epoch--
	}
	expect(t, "the session goes on", s.poll(s.next()), "")
	expect(t, "after the last epoch", nextEpoch(math.MaxInt32), 1)

	other := &consumer{connection: server.dial(t)}
	s.send(patiently(s.next()))
	server.awaitWaitingFetches(t, 1)
	expect(t, "over another connection", other.poll(s.next()), "")
	expect(t, "the fetch that it overtook", s.await(), wire.InvalidFetchSessionEpoch.Error())

	s.send(patiently(s.next()))
	closing := fetchRequest("t", 0)
	closing.SessionID = s.id
	expect(t, "closing", other.poll(closing), "0[0,0)")
	expect(t, "the fetch that was parked", s.await(), wire.FetchSessionIDNotFound.Error())
	expect(t, "sessions", server.broker.Stats().FetchSessions, 0)
}

func TestASessionThatOutgrowsTheLimitIsClosed(t *testing.T) {
	server := startServer(t, func(config *Config) { config.MaxFetchSessionPartitions = 4 })
	c := server.dial(t)
	c.createTopic("t", 4)
	s := c.openSession(fetchRequest("t", 0, 0))
	expect(t, "at the limit", s.poll(s.next(2, 0)), "2[0,0)")
	expect(t, "beyond it", s.poll(s.next(3, 0)), wire.FetchSessionIDNotFound.Error())
	expect(t, "left over", server.broker.Stats().FetchSessionPartitions, 0)
}

func TestOnlyALargerSessionEvictsAndOnlyAnOldOne(t *testing.T) {
	cache := newFetchSessions(Config{FetchSessionSlots: 2, MaxFetchSessionPartitions: 100})
	defer cache.closeAll()
	open := func(entries int) *fetchSession {
		s := cache.open(sessionOwner{}, false, entries)
		if s != nil {
			s.mu.Unlock()
		}
		return s
	}
	small, large := open(10), open(50)
	expect(t, "while both are new", open(20), nil)
	small.opened, large.opened = time.Time{}, time.Time{}
	expect(t, "no larger", open(10), nil)
	expect(t, "too large for either's place", open(91), nil)
	expect(t, "larger", open(50) != nil, true)
	expect(t, "evicted", [...]bool{small.closed, large.closed}, [...]bool{true, false})
}

func TestAnIdleSessionEndsButNotAParkedOne(t *testing.T) {
	server := startServer(t)
	c, cache := server.dial(t), server.broker.fetchSessions
	c.createTopic("t", 1)
	idle, parked := c.openSession(fetchRequest("t", 0)), server.dial(t).openSession(fetchRequest("t", 0))
	parked.send(patiently(parked.next()))
	server.awaitWaitingFetches(t, 1)
	age := func(id int32, idleFor time.Duration) {
		s := cache.find(id, sessionOwner{"PLAINTEXT", "User:ANONYMOUS"})
		s.lastUsed = time.Now().Add(-idleFor)
		s.mu.Unlock()
		cache.expire(s)
	}
	age(idle.id, fetchSessionPatience/2)
	expect(t, "not for long", idle.poll(idle.next()), "")
	age(idle.id, fetchSessionPatience)
	age(parked.id, fetchSessionPatience)
	expect(t, "idle", idle.poll(idle.next()), wire.FetchSessionIDNotFound.Error())
	c.produceTo("t", 0, "a")
	expect(t, "parked", parked.await(), "0[0,1)a")
}
