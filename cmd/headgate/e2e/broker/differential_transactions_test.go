//go:build interop

package broker

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	ledgerTopic = "ledger" // has two partitions
	// The first versions with which a producer uses version 2 of transactions.
	bumpingEndTxn      = 5
	enlistingProduce   = 12
	enlistingTxnCommit = 5
)

// transactor is a transactional id, as Kafka last described it. Both servers count producer ids from 0.
type transactor struct {
	name      string
	modern    bool // it uses version 2
	id        int64
	epoch     int16
	sequences map[int32]int32
}

type transactionRun struct {
	*pair
	transactors []*transactor
	start       int64 // an hour ago, where record times begin
	ends        map[int32]int64
	member      kmsg.JoinGroupResponse // the one of the group "joined"
	outcomes    map[string]int         // Kafka's, by API and code
}

func (p *pair) compareTransactions() {
	r := &transactionRun{pair: p, start: time.Now().Add(-time.Hour).UnixMilli(), ends: map[int32]int64{}, outcomes: map[string]int{}}
	p.createTopic(ledgerTopic, 2)
	harness.Eventually(p.t, "Kafka's transaction coordinator is ready", func() bool {
		find := &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: "any"}
		describe := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"any"}}
		return ask[*kmsg.FindCoordinatorResponse](p.t, p.link.kafka, find).ErrorCode == 0 &&
			ask[*kmsg.DescribeTransactionsResponse](p.t, p.link.kafka, describe).TransactionStates[0].ErrorCode == int16(wire.TransactionalIDNotFound)
	})
	r.join()
	for _, name := range []string{"old-1", "old-2", "new-1", "new-2"} {
		r.transactors = append(r.transactors, r.begin(name, 600_000))
	}
	p.repeat(*steps, r.init, r.addPartitions, r.addPartitions, r.addOffsets, r.produce, r.produce, r.produce, r.produce, r.produce,
		r.stageOffsets, r.stageOffsets, r.end, r.end, r.end, r.fetch, r.fetch, r.listOffsets, r.fetchOffsets, r.changeOffsets, r.inspect, r.inspect)
	r.abortByHand()
	r.timeOut(r.begin("old-late", 1))
	r.timeOut(r.begin("new-late", 1))

	p.t.Logf("Kafka's answers: %v", r.outcomes)
	for _, wanted := range []string{
		"EndTxn NONE", "EndTxn PRODUCER_FENCED", "EndTxn INVALID_TXN_STATE", "InitProducerId CONCURRENT_TRANSACTIONS", "Produce NONE",
		"Produce INVALID_PRODUCER_EPOCH", "Produce INVALID_TXN_STATE", "TxnOffsetCommit NONE", "OffsetFetch UNSTABLE_OFFSET_COMMIT", "Fetch with aborts",
	} {
		if r.outcomes[wanted] == 0 {
			p.t.Errorf("the run never came to %s", wanted)
		}
	}
}

func (r *transactionRun) note(key wire.APIKey, code int16) bool {
	r.outcomes[key.String()+" "+wire.ErrorCode(code).String()]++
	return code == 0
}

func (r *transactionRun) join() {
	r.member = *compare[*kmsg.JoinGroupResponse](r.pair, &kmsg.JoinGroupRequest{
		Version: 3, Group: "joined", SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription("")}},
	})
	compare[kmsg.Response](r.pair, &kmsg.SyncGroupRequest{Version: 2, Group: "joined", MemberID: r.member.MemberID, Generation: r.member.Generation})
}

func (r *transactionRun) begin(name string, timeoutMillis int32) *transactor {
	t := &transactor{name: name, modern: strings.HasPrefix(name, "new")}
	compare[kmsg.Response](r.pair, &kmsg.InitProducerIDRequest{TransactionalID: &name, TransactionTimeoutMillis: timeoutMillis})
	r.catchUp(t)
	return t
}

func (r *transactionRun) stateOn(c connection, t *transactor) kmsg.DescribeTransactionsResponseTransactionState {
	return ask[*kmsg.DescribeTransactionsResponse](r.t, c, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{t.name}}).TransactionStates[0]
}

// catchUp waits for Kafka's markers, which it writes after it has answered, and compares what has become of the id.
func (r *transactionRun) catchUp(t *transactor) {
	for deadline := time.Now().Add(harness.Patience); strings.HasPrefix(r.stateOn(r.link.kafka, t).State, "Prepare"); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("Kafka does not finish the transaction of %s", t.name)
		}
	}
	state := compare[*kmsg.DescribeTransactionsResponse](r.pair, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{t.name}}).TransactionStates[0]
	if t.sequences == nil || state.ProducerID != t.id || state.ProducerEpoch != t.epoch {
		t.id, t.epoch, t.sequences = state.ProducerID, state.ProducerEpoch, map[int32]int32{}
	}
}

// sender picks a transactor, and returns it with how it presents itself, which now and then is wrong.
func (r *transactionRun) sender() (t *transactor, as transactor) {
	t = pick(r.pair, r.transactors...)
	as = *t
	switch r.random.IntN(24) {
	case 0, 1:
		as.epoch = max(as.epoch-1, 0)
	case 2:
		as.epoch++
	case 3:
		as.id += 1000
	case 4:
		as.name, as.id = pick(r.pair, "absent", ""), as.id+1000
	}
	return t, as
}

// versionFor returns the API's next version that goes with a transactor's protocol.
func (r *transactionRun) versionFor(t *transactor, key wire.APIKey, firstModern int16) int16 {
	versions := slices.DeleteFunc(slices.Clone(r.versions[key]), func(version int16) bool { return version >= firstModern != t.modern })
	return pick(r.pair, versions...)
}

func (r *transactionRun) init() {
	t, as := r.sender()
	if r.random.IntN(2) == 0 || as.name == "absent" {
		as.name, as.id, as.epoch = t.name, -1, -1
	}
	response := compare[*kmsg.InitProducerIDResponse](r.pair, &kmsg.InitProducerIDRequest{
		Version: r.version(wire.InitProducerID), TransactionalID: &as.name, ProducerID: as.id, ProducerEpoch: as.epoch,
		TransactionTimeoutMillis: mostly[int32](r.pair, 600_000, 900_000, 900_001, 0, -1),
	})
	r.note(wire.InitProducerID, response.ErrorCode)
	r.catchUp(t)
}

func (r *transactionRun) partitions() []int32 {
	return mostly(r.pair, some[int32](r.pair, 2, 0, 1), []int32{0, 2})
}

func (r *transactionRun) addPartitions() {
	t, as := r.sender()
	request := &kmsg.AddPartitionsToTxnRequest{Version: r.version(wire.AddPartitionsToTxn), TransactionalID: as.name, ProducerID: as.id, ProducerEpoch: as.epoch}
	request.Topics = []kmsg.AddPartitionsToTxnRequestTopic{{Topic: mostly(r.pair, ledgerTopic, ledgerTopic, "absent"), Partitions: r.partitions()}}
	request.Transactions = []kmsg.AddPartitionsToTxnRequestTransaction{{
		TransactionalID: as.name, ProducerID: as.id, ProducerEpoch: as.epoch, VerifyOnly: pick(r.pair, true, false),
		Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{kmsg.AddPartitionsToTxnRequestTransactionTopic(request.Topics[0])},
	}}
	compare[kmsg.Response](r.pair, request)
	r.catchUp(t)
}

func (r *transactionRun) addOffsets() {
	t, as := r.sender()
	compare[kmsg.Response](r.pair, &kmsg.AddOffsetsToTxnRequest{
		Version: r.version(wire.AddOffsetsToTxn), TransactionalID: as.name, ProducerID: as.id, ProducerEpoch: as.epoch, Group: "joined",
	})
	r.catchUp(t)
}

func (r *transactionRun) produce() {
	t, as := r.sender()
	r.produceAs(t, as, pick[int32](r.pair, 0, 1))
	r.catchUp(t)
}

func (r *transactionRun) produceAs(t *transactor, as transactor, partition int32) {
	var builder wire.BatchBuilder
	for range 1 + r.random.IntN(3) {
		builder.Add(r.start+r.random.Int64N(1000), nil, strconv.AppendInt(nil, r.random.Int64(), 10), wire.Headers{})
	}
	batch, err := builder.Finish(wire.Uncompressed)
	harness.Must(r.t, err)
	sequence := t.sequences[partition]
	if sequence > 0 {
		sequence += mostly[int32](r.pair, 0, 1)
	}
	batch.SetProducer(as.id, as.epoch, sequence)
	batch.SetTransactional()
	request := &kmsg.ProduceRequest{
		Version: r.versionFor(t, wire.Produce, enlistingProduce), TransactionID: &as.name, Acks: -1, TimeoutMillis: 60_000,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: ledgerTopic, TopicID: r.topicIDs[ledgerTopic], Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
		}},
	}
	if r.random.IntN(40) == 0 {
		request.TransactionID = nil
	}
	for range mostly(r.pair, 1, 2) { // a retry
		result := compare[*kmsg.ProduceResponse](r.pair, request).Topics[0].Partitions[0]
		if r.note(wire.Produce, result.ErrorCode) {
			t.sequences[partition], r.ends[partition] = sequence+batch.Count(), result.BaseOffset+int64(batch.Count())
		}
	}
}

func (r *transactionRun) group() string { return pick(r.pair, "joined", "simple") }

func (r *transactionRun) stageOffsets() {
	t, as := r.sender()
	request := &kmsg.TxnOffsetCommitRequest{
		Version: r.versionFor(t, wire.TxnOffsetCommit, enlistingTxnCommit), TransactionalID: as.name, ProducerID: as.id, ProducerEpoch: as.epoch,
		Group: r.group(), Generation: -1,
	}
	if r.random.IntN(2) == 0 {
		request.Group = mostly(r.pair, "joined", "simple", "absent")
		request.MemberID, request.Generation = mostly(r.pair, r.member.MemberID, "stranger"), mostly(r.pair, r.member.Generation, 7)
	}
	name := mostly(r.pair, ledgerTopic, "absent")
	request.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: name, TopicID: r.topicIDs[name]}}
	for _, partition := range r.partitions() {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
			Partition: partition, Offset: r.random.Int64N(1000), LeaderEpoch: pick[int32](r.pair, -1, 0),
			Metadata: mostly(r.pair, new("note"), nil, new(strings.Repeat("m", 5000))),
		})
	}
	r.note(wire.TxnOffsetCommit, compare[*kmsg.TxnOffsetCommitResponse](r.pair, request).Topics[0].Partitions[0].ErrorCode)
	r.catchUp(t)
}

func (r *transactionRun) end() {
	t, as := r.sender()
	r.endAs(t, as, r.random.IntN(3) > 0)
	if r.random.IntN(3) == 0 { // a retry, or a change of mind
		r.endAs(t, as, pick(r.pair, true, false))
	}
}

func (r *transactionRun) endAs(t *transactor, as transactor, commit bool) {
	response := compare[*kmsg.EndTxnResponse](r.pair, &kmsg.EndTxnRequest{
		Version: r.versionFor(t, wire.EndTxn, bumpingEndTxn), TransactionalID: as.name, ProducerID: as.id, ProducerEpoch: as.epoch, Commit: commit,
	})
	r.note(wire.EndTxn, response.ErrorCode)
	r.catchUp(t)
}

func (r *transactionRun) fetch() {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MaxBytes, request.IsolationLevel = r.version(wire.Fetch), 1<<20, mostly[int8](r.pair, 1, 0)
	request.Topics = []kmsg.FetchRequestTopic{{Topic: ledgerTopic, TopicID: r.topicIDs[ledgerTopic]}}
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.PartitionMaxBytes = pick[int32](r.pair, 0, 1), pick[int32](r.pair, 1, 300, 1<<20)
	partition.FetchOffset = max(0, r.ends[partition.Partition]-r.random.Int64N(30))
	request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
	if len(compare[*kmsg.FetchResponse](r.pair, request).Topics[0].Partitions[0].AbortedTransactions) > 0 {
		r.outcomes["Fetch with aborts"]++
	}
}

func (r *transactionRun) listOffsets() {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition, partition.Timestamp = pick[int32](r.pair, 0, 1), pick(r.pair, -1, -1, -2, r.start+r.random.Int64N(1100))
	compare[kmsg.Response](r.pair, &kmsg.ListOffsetsRequest{
		Version: r.version(wire.ListOffsets), ReplicaID: -1, IsolationLevel: mostly[int8](r.pair, 1, 0), TimeoutMillis: 60_000,
		Topics: []kmsg.ListOffsetsRequestTopic{{Topic: ledgerTopic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}},
	})
}

func (r *transactionRun) fetchOffsets() {
	request := &kmsg.OffsetFetchRequest{Version: max(r.version(wire.OffsetFetch), pick[int16](r.pair, 2, 7)), Group: r.group(), RequireStable: mostly(r.pair, true, false)}
	request.Groups = []kmsg.OffsetFetchRequestGroup{{Group: request.Group, MemberEpoch: -1}}
	if r.random.IntN(3) > 0 {
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: ledgerTopic, Partitions: []int32{0, 1}}}
		request.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: ledgerTopic, TopicID: r.topicIDs[ledgerTopic], Partitions: []int32{0, 1}}}
	}
	for _, topic := range compare[*kmsg.OffsetFetchResponse](r.pair, request).Topics {
		r.note(wire.OffsetFetch, topic.Partitions[0].ErrorCode)
	}
}

// changeOffsets comes between a transaction's offsets and its end.
func (r *transactionRun) changeOffsets() {
	partition := pick[int32](r.pair, 0, 1)
	compare[kmsg.Response](r.pair, pick[kmsg.Request](r.pair,
		&kmsg.OffsetCommitRequest{Version: 8, Group: "simple", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: ledgerTopic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: r.random.Int64N(1000)}}},
		}},
		&kmsg.OffsetDeleteRequest{Group: "simple", Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: ledgerTopic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}}},
		}},
	))
}

func (r *transactionRun) inspect() {
	t := pick(r.pair, r.transactors...)
	compare[kmsg.Response](r.pair, pick[kmsg.Request](r.pair,
		&kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{
			{Topic: mostly(r.pair, ledgerTopic, "absent", "not valid"), Partitions: r.partitions()},
		}},
		&kmsg.DescribeTransactionsRequest{TransactionalIDs: some(r.pair, 3, t.name, "absent", "")},
		&kmsg.FindCoordinatorRequest{Version: max(r.version(wire.FindCoordinator), 1), CoordinatorType: 1, CoordinatorKey: t.name, CoordinatorKeys: []string{t.name, ""}},
		&kmsg.ListTransactionsRequest{
			Version:                r.version(wire.ListTransactions),
			StateFilters:           pick(r.pair, nil, some(r.pair, 3, "Ongoing", "Empty", "CompleteCommit", "CompleteAbort", "Dead", "ongoing")),
			ProducerIDFilters:      mostly(r.pair, nil, []int64{t.id, 5000}),
			DurationFilterMillis:   mostly[int64](r.pair, -1, time.Hour.Milliseconds()),
			TransactionalIDPattern: pick(r.pair, nil, new(""), new("old-.*"), new("new"), new("old|old-1"), new("(")),
		},
	))
}

// abortByHand does what kafka-transactions abort does, rightly and wrongly, at each version.
func (r *transactionRun) abortByHand() {
	for _, version := range r.versions[wire.WriteTxnMarkers] {
		t := r.begin("new-hanging-"+strconv.Itoa(int(version)), 600_000)
		for t.epoch == 0 || len(t.sequences) == 0 {
			r.endAs(t, *t, false)
			r.produceAs(t, *t, 0)
		}
		describe := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: ledgerTopic, Partitions: []int32{0}}}}
		for _, marker := range []kmsg.WriteTxnMarkersRequestMarker{
			{ProducerEpoch: t.epoch - 1},
			{ProducerEpoch: t.epoch, TransactionVersion: 2},
			{ProducerEpoch: t.epoch},
			{ProducerEpoch: t.epoch, CoordinatorEpoch: -1},
		} {
			marker.ProducerID = t.id
			marker.Topics = []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: ledgerTopic, Partitions: []int32{0, 2}}, {Topic: "absent", Partitions: []int32{0}}}
			compare[kmsg.Response](r.pair, &kmsg.WriteTxnMarkersRequest{Version: version, Markers: []kmsg.WriteTxnMarkersRequestMarker{marker}})
			compare[kmsg.Response](r.pair, describe)
		}
		r.endAs(t, *t, true)
		r.repeat(20, r.fetch, r.listOffsets)
	}
}

// timeOut has a producer come back after its transaction has timed out.
func (r *transactionRun) timeOut(t *transactor) {
	late := *t
	late.sequences = maps.Clone(t.sequences)
	compare[kmsg.Response](r.pair, &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: t.name, ProducerID: t.id, ProducerEpoch: t.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: ledgerTopic, Partitions: []int32{1}}},
	})
	harness.Eventually(r.t, "the transaction times out", func() bool {
		return r.stateOn(r.link.kafka, t).State == "CompleteAbort" && r.stateOn(r.link.headgate, t).State == "CompleteAbort"
	})
	r.catchUp(t)
	r.produceAs(&late, late, 1)
	r.endAs(t, late, true)
	r.endAs(t, late, false)
	compare[kmsg.Response](r.pair, &kmsg.InitProducerIDRequest{
		Version: 5, TransactionalID: &t.name, TransactionTimeoutMillis: 600_000, ProducerID: late.id, ProducerEpoch: late.epoch,
	})
	r.catchUp(t)
}

// beginsAfterTheRecords matches an aborted transaction that only Kafka lists, and that none of the fetched batches can be part of.
func beginsAfterTheRecords(d difference) bool {
	first, _ := strconv.ParseInt(d.kafkaFields.get(d.item()+".FirstOffset"), 10, 64)
	batches := d.path[:strings.Index(d.path, "AbortedTransactions")] + "RecordBatches["
	for path := range d.kafkaFields {
		if base, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(path, batches), "]"), 10, 64); err == nil && base >= first {
			return false
		}
	}
	return d.headgate == absent
}

// bothJustNow matches two readings of the clock. The records of these tests are older.
func bothJustNow(d difference) bool {
	isRecent := func(value string) bool {
		millis, err := strconv.ParseInt(value, 10, 64)
		return err == nil && time.Since(time.UnixMilli(millis)).Abs() < 30*time.Minute
	}
	return isRecent(d.kafka) && isRecent(d.headgate)
}
