//go:build interop

package broker

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// sessionIDs pairs each of Kafka's fetch sessions with the one that Headgate opened for the same request.
type sessionIDs map[int32]int32

func (s sessionIDs) toHeadgate(request kmsg.Request) {
	if fetch, ok := request.(*kmsg.FetchRequest); ok && s[fetch.SessionID] != 0 {
		fetch.SessionID = s[fetch.SessionID]
	}
}

// toKafka gives Headgate's response Kafka's id, if the two are a pair.
func (s sessionIDs) toKafka(kafka, headgate kmsg.Response) {
	theirs, ok := kafka.(*kmsg.FetchResponse)
	if !ok || theirs.SessionID == 0 {
		return
	}
	ours := headgate.(*kmsg.FetchResponse)
	if s[theirs.SessionID] == 0 {
		s[theirs.SessionID] = ours.SessionID
	}
	if ours.SessionID != 0 && ours.SessionID == s[theirs.SessionID] {
		ours.SessionID = theirs.SessionID
	}
}

// sessionRun is a consumer that mostly keeps to the rules of its session, while records come and go.
type sessionRun struct {
	*pair
	ends               map[place]int64
	version            int16
	session, nextEpoch int32
}

func (p *pair) compareFetchSessions() {
	r := &sessionRun{pair: p, ends: make(map[place]int64)}
	for _, name := range []string{"left", "right"} {
		p.createTopic(name, 3)
	}
	for _, r.version = range p.versions[wire.Fetch] {
		if r.version < 7 {
			continue
		}
		r.open()
		p.repeat(*steps/12, r.produce, r.produce, r.fetch, r.fetch, r.fetch, r.fetch, r.fetch, r.disturb)
	}
	for _, r.version = range []int16{12, 17} {
		r.outliveTopic("brief-" + strconv.Itoa(int(r.version)))
	}
}

func (r *sessionRun) place() place {
	return place{pick(r.pair, "left", "right"), r.random.Int32N(3)}
}

func (r *sessionRun) produce() {
	at := r.place()
	request := produceRequest(at.topic, batchOf(r.t, []byte("value")))
	request.Topics[0].Partitions[0].Partition = at.partition
	compare[kmsg.Response](r.pair, request)
	r.ends[at]++
}

// request continues the session, and names these partitions, mostly at their ends.
func (r *sessionRun) request(places ...place) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.SessionID, request.SessionEpoch = r.version, r.session, r.nextEpoch
	request.MinBytes, request.MaxBytes = pick[int32](r.pair, 0, 1), pick[int32](r.pair, 1<<20, 1)
	for _, at := range places {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.PartitionMaxBytes = at.partition, pick[int32](r.pair, 1<<19, 1)
		partition.FetchOffset = r.ends[at] + mostly[int64](r.pair, 0, -1, -2, 1)
		partition.CurrentLeaderEpoch = mostly[int32](r.pair, 0, -1, -1, 1)
		request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: at.topic, TopicID: r.topicIDs[at.topic], Partitions: []kmsg.FetchRequestTopicPartition{partition}})
	}
	return request
}

func (r *sessionRun) exchange(request *kmsg.FetchRequest) {
	if response := compare[*kmsg.FetchResponse](r.pair, request); response.ErrorCode == 0 {
		r.session, r.nextEpoch = response.SessionID, request.SessionEpoch+1
	}
	if r.session == 0 {
		r.nextEpoch = 0
	}
}

func (r *sessionRun) places(most int) []place {
	all := []place{{"left", 0}, {"left", 1}, {"left", 2}, {"right", 0}, {"right", 1}, {"right", 2}}
	return append(some(r.pair, most, all...), mostly(r.pair, nil, []place{{"absent", 0}}, []place{{"left", 3}})...)
}

func (r *sessionRun) open() {
	r.nextEpoch = 0
	r.exchange(r.request(r.places(6)...))
}

// fetch never forgets a partition that it also names, as no client does.
func (r *sessionRun) fetch() {
	places := r.places(4)
	named := r.random.IntN(len(places) + 1)
	request := r.request(places[:named]...)
	for _, at := range pick(r.pair, nil, nil, places[named:]) {
		request.ForgottenTopics = append(request.ForgottenTopics, kmsg.FetchRequestForgottenTopic{Topic: at.topic, TopicID: r.topicIDs[at.topic], Partitions: []int32{at.partition}})
	}
	r.exchange(request)
}

func (r *sessionRun) disturb() {
	request := r.request()
	r.repeat(1,
		func() { request.SessionEpoch += pick[int32](r.pair, 1, 5, -100) },
		func() { request.SessionID, request.SessionEpoch = 7, 1 },
		func() { request.Version = pick[int16](r.pair, 12, 13) },
		func() { request.SessionEpoch = pick[int32](r.pair, 0, -1) },
		func() {
			at := r.place()
			compare[kmsg.Response](r.pair, &kmsg.DeleteRecordsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteRecordsRequestTopic{
				{Topic: at.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: at.partition, Offset: max(0, r.ends[at]-1)}}},
			}})
		},
	)
	closed := r.request()
	r.exchange(request)
	if r.session != closed.SessionID && closed.SessionID != 0 {
		compare[kmsg.Response](r.pair, closed)
	}
}

// outliveTopic keeps a session while its topic is deleted and made again.
func (r *sessionRun) outliveTopic(name string) {
	r.createTopic(name, 1)
	r.nextEpoch = 0
	opening := r.request(place{name, 0})
	opening.Topics[0].Partitions[0].FetchOffset, opening.Topics[0].Partitions[0].CurrentLeaderEpoch = 0, -1
	r.exchange(opening)
	r.exchange(r.request())
	compare[kmsg.Response](r.pair, &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 60_000, TopicNames: []string{name}})
	r.settle()
	r.exchange(r.request())
	r.createTopic(name, 1)
	compare[kmsg.Response](r.pair, produceRequest(name, batchOf(r.t, []byte("value"))))
	r.exchange(r.request())
}
