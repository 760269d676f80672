package metrics

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unique"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/activity"
	"github.com/headgate-kafka/headgate/wire"
)

type peer struct {
	address string
	kicked  bool
}

func (p *peer) Remote() netip.AddrPort { return netip.MustParseAddrPort(p.address) }
func (p *peer) Disconnect(error)       { p.kicked = true }

func named(id string) Names {
	return Names{unique.Make("User:a"), unique.Make(id), unique.Make("")}
}

// watchedSet has no timer: a test takes its samples itself.
func watchedSet() *Set {
	set := new(Set)
	set.watched.Store(true)
	return set
}

func connect(set *Set, id string) *Connection {
	c := new(Connection)
	set.Listener("A").Open(c, &peer{address: "10.0.0.1:1"}, 1, named(id))
	return c
}

func reportOf(set *Set, match string) activity.Report {
	sample, _ := set.sample(0, true)
	return sample.Report(match)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func batchOf(records, valueBytes int) []byte {
	var builder wire.BatchBuilder
	for range records {
		builder.Add(1, nil, make([]byte, valueBytes), wire.Headers{})
	}
	batch, _ := builder.Finish(wire.Uncompressed)
	return batch
}

func produceTo(topics ...string) *kmsg.ProduceRequest {
	request := &kmsg.ProduceRequest{Version: 9}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batchOf(1, 1)}}})
	}
	return request
}

func producedTo(topic string, code wire.ErrorCode) *kmsg.ProduceResponse {
	return &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Topic: topic, Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: int16(code)}}}}}
}

func headerOf(request kmsg.Request) wire.RequestHeader {
	return wire.RequestHeader{Key: wire.APIKey(request.Key()), Version: request.GetVersion()}
}

func exchange(c *Connection, request kmsg.Request, response kmsg.Response, phases Phases) {
	var r Request
	body := request.AppendTo(nil)
	r.Begin(c, 0, headerOf(request), len(body), body, 0)
	response.SetVersion(request.GetVersion())
	r.Answered(&phases)
	r.Respond(wire.AppendResponse(nil, 1, response))
	r.Relayed(&phases)
}

// trickle shows a message in random pieces, skips what it may, and returns how much it had to show.
func trickle(random *rand.Rand, r *Request, message []byte, see func([]byte)) (shown int) {
	for len(message) > 0 {
		message = message[r.Skip(len(message)):]
		piece := slices.Clone(message[:min(len(message), 1+random.IntN(40))])
		see(piece)
		clear(piece) // It was only borrowed.
		message, shown = message[len(piece):], shown+len(piece)
	}
	return shown
}

func TestCountsDoNotDependOnHowAMessageIsCut(t *testing.T) {
	for seed := range uint64(300) {
		random, set := rand.New(rand.NewPCG(seed, 0)), watchedSet()
		produce, fetched := &kmsg.ProduceRequest{Version: int16(3 + random.IntN(10))}, &kmsg.FetchResponse{Version: int16(4 + random.IntN(9))}
		want, partitions, failed := map[string]activity.Counts{}, 0, int64(0)
		for index := range 1 + random.IntN(3) {
			name, counts := strings.Repeat("t", 1+index*50), activity.Counts{Requests: 2, Produces: 1}
			in, out := kmsg.ProduceRequestTopic{Topic: name}, kmsg.FetchResponseTopic{Topic: name}
			for range 1 + random.IntN(3) {
				records := 1 + random.IntN(9)
				batch := batchOf(records, random.IntN(3000))
				in.Partitions = append(in.Partitions, kmsg.ProduceRequestTopicPartition{Records: batch})
				out.Partitions = append(out.Partitions, kmsg.FetchResponseTopicPartition{RecordBatches: batch})
				counts.Add(activity.Counts{BytesIn: int64(len(batch)), BytesOut: int64(len(batch)), Records: int64(records)})
				partitions++
			}
			if random.IntN(2) == 0 {
				out.Partitions, failed = append(out.Partitions, kmsg.FetchResponseTopicPartition{ErrorCode: int16(wire.OffsetOutOfRange)}), 1
				addError(&counts, wire.Fetch, wire.OffsetOutOfRange)
			}
			produce.Topics, fetched.Topics, want[name] = append(produce.Topics, in), append(fetched.Topics, out), counts
		}

		c, r := connect(set, "a"), new(Request)
		body := produce.AppendTo(nil)
		r.Begin(c, 0, headerOf(produce), len(body), body[:2], len(body)-2)
		shown := trickle(random, r, body[2:], r.SeeRequest)
		r.Unanswered(new(Phases))
		frame := wire.AppendResponse(nil, 1, fetched)
		r.Begin(c, 0, wire.RequestHeader{Key: wire.Fetch, Version: fetched.Version}, 0, nil, 0)
		r.BeginResponse(len(frame))
		r.AddResponseBytes(len(frame))
		shown += trickle(random, r, frame, r.SeeResponse)
		r.Relayed(new(Phases))

		report, got := reportOf(set, ""), map[string]activity.Counts{}
		for _, row := range report.Topics.Rows {
			got[row.Name] = row.Counts
		}
		if !reflect.DeepEqual(got, want) || errorsIn(&report.Total) != failed {
			t.Fatalf("seed %d: got %+v and %+v, want %+v", seed, got, report.Total, want)
		}
		if shown > 600+300*partitions {
			t.Fatalf("seed %d: %d bytes had to be seen for %d partitions", seed, shown, partitions)
		}
	}
}

func FuzzFollowing(f *testing.F) {
	f.Add(int16(wire.Produce), int16(9), produceTo("a", "b").AppendTo(nil))
	f.Add(int16(wire.Metadata), int16(12), wire.AppendResponse(nil, 1, &kmsg.MetadataResponse{Version: 12, Topics: make([]kmsg.MetadataResponseTopic, 2)}))
	f.Add(int16(wire.Fetch), int16(13), wire.AppendResponse(nil, 1, &kmsg.FetchResponse{Version: 13, Topics: make([]kmsg.FetchResponseTopic, 2)}))
	f.Fuzz(func(t *testing.T, key, version int16, message []byte) {
		random, set, r := rand.New(rand.NewPCG(1, 1)), watchedSet(), new(Request)
		r.Begin(connect(set, "a"), 0, wire.RequestHeader{Key: wire.APIKey(key), Version: version}, len(message), nil, len(message))
		trickle(random, r, message, r.SeeRequest)
		r.BeginResponse(len(message))
		r.AddResponseBytes(len(message))
		trickle(random, r, message, r.SeeResponse)
		r.Relayed(new(Phases))
		equal(t, "requests", reportOf(set, "").Total.Requests, 1)
	})
}

func TestATopicIDIsNamedOnlyByMetadataThatSucceeded(t *testing.T) {
	set := watchedSet()
	c := connect(set, "a")
	exchange(c, &kmsg.MetadataRequest{Version: 12}, &kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{
		{Topic: new("orders"), TopicID: [16]byte{1}, Partitions: []kmsg.MetadataResponseTopicPartition{{ErrorCode: int16(wire.LeaderNotAvailable)}}},
		{Topic: new("payments"), TopicID: [16]byte{2}},
		{Topic: new("forged"), TopicID: [16]byte{3}, ErrorCode: int16(wire.UnknownTopicOrPartition)},
	}}, Phases{})
	request := produceTo("", "", "")
	request.Version = 13
	for i := range request.Topics {
		request.Topics[i].TopicID[0] = byte(i + 1)
	}
	exchange(c, request, &kmsg.ProduceResponse{}, Phases{})
	var got []string
	for _, row := range reportOf(set, "").Topics.Rows {
		got = append(got, fmt.Sprint(row.Name, " ", row.Records, row.Errors))
	}
	slices.Sort(got)
	equal(t, "topics", strings.Join(got, "; "), "AwAAAAAAAAAAAAAAAAAAAA 1 []; forged 0 [{Metadata UNKNOWN_TOPIC_OR_PARTITION 1}]; orders 1 []; payments 1 []")
}

func TestOnlyATopicThatExistsTakesASeries(t *testing.T) {
	set, kept := watchedSet(), &series{topics: newCappedSums(2)}
	c := connect(set, "a")
	exchange(c, produceTo("empty"), &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Topic: "empty"}}}, Phases{})
	exchange(c, produceTo("missing"), producedTo("missing", wire.UnknownTopicOrPartition), Phases{})
	for _, topic := range []string{"a", "b", "c"} {
		exchange(c, produceTo(topic), producedTo(topic, wire.None), Phases{})
		sample, _ := set.sample(0, false)
		kept.add(sample, &set.topicNames)
	}
	equal(t, "series", fmt.Sprint(slices.Sorted(maps.Keys(kept.topics.byName))), "[a b other]")
	equal(t, "the others' records", kept.topics.byName[otherLabel].Records, 3)
}

func TestInventedNamesAreSummedAndNothingIsLost(t *testing.T) {
	const names = 5000
	set := watchedSet()
	c := connect(set, "first")
	var topics []string
	for n := range names {
		topics = append(topics, fmt.Sprint("t", n))
		c.Rename(named(fmt.Sprint("client", n)))
		exchange(c, produceTo(topics[n]), &kmsg.ProduceResponse{}, Phases{})
	}
	sample, _ := set.sample(0, true)
	equal(t, "clients kept", len(sample.report.Clients.Rows), maxDeparted+1)
	equal(t, "topics kept", len(sample.report.Topics.Rows), maxTopicsPerShard)
	report := sample.Report("")
	clients, records := report.Clients.Rest.Requests, report.Topics.Rest.Records
	for i := range maxRows {
		clients, records = clients+report.Clients.Rows[i].Requests, records+report.Topics.Rows[i].Records
	}
	equal(t, "requests", [3]int64{clients, records, report.Total.Requests}, [3]int64{names, names, names})

	exchange(c, produceTo(topics...), &kmsg.ProduceResponse{}, Phases{})
	sample, _ = set.sample(0, true)
	equal(t, "topics of one request", len(sample.report.Topics.Rows), maxTopicsPerMessage)
	equal(t, "the rest's records", sample.report.Topics.Rest.Records, names-maxTopicsPerMessage)
}

func TestAReportKeepsTheBusiestAndTheTroubled(t *testing.T) {
	set := watchedSet()
	for n := range maxRows + 100 {
		c := connect(set, fmt.Sprint("busy", n))
		exchange(c, produceTo("t", "t"), &kmsg.ProduceResponse{}, Phases{})
		exchange(c, produceTo("t"), &kmsg.ProduceResponse{}, Phases{})
	}
	for range 3 {
		exchange(connect(set, "loud"), produceTo("t", "t"), &kmsg.ProduceResponse{}, Phases{})
	}
	exchange(connect(set, "failing"), produceTo("t"), producedTo("t", wire.MessageTooLarge), Phases{})
	connect(set, "old").NoteVersion(wire.Produce, 2)
	connect(set, "Idle").NoteVersion(wire.Produce, 3)
	sample, _ := set.sample(0, true)
	table := sample.Report("").Clients
	equal(t, "rows", [2]int{len(table.Rows), table.Omitted}, [2]int{maxRows, 104})
	equal(t, "first", fmt.Sprint(table.Rows[0].ClientID, table.Rows[0].Connections), "loud3")
	equal(t, "troubled", table.Rows[maxRows-2].LastError.Error+", "+table.Rows[maxRows-1].DroppedVersion, "MESSAGE_TOO_LARGE, Produce v2")
	equal(t, "found by a filter", sample.Report("iDLE").Clients.Rows[0].ClientID, "Idle")
}

func TestAClientThatLeavesStillCountsUnderTheNameThatItsGreetingsLedTo(t *testing.T) {
	set := watchedSet()
	c := connect(set, "")
	exchange(c, &kmsg.ApiVersionsRequest{}, &kmsg.ApiVersionsResponse{}, Phases{})
	c.Rename(named("bad\xff"))
	exchange(c, produceTo("t"), producedTo("t", wire.None), Phases{})
	c.Close()
	c.Close()
	rows := reportOf(set, "").Clients.Rows
	if len(rows) != 1 || rows[0].ClientID != "bad\uFFFD" || rows[0].Requests != 2 || rows[0].Closed != 1 || rows[0].Connections != 0 {
		t.Errorf("%+v", rows)
	}
	equal(t, "rows a second later", len(reportOf(set, "").Clients.Rows), 0)
}

func TestAKickTakesThoseThatMatchEveryField(t *testing.T) {
	long := strings.Repeat("x", 300)
	for _, test := range []struct {
		kick activity.Kick
		want string
	}{
		{activity.Kick{Principal: new("User:a")}, "0123"},
		{activity.Kick{Principal: new("User:a"), DryRun: true}, "counted 4"},
		{activity.Kick{Principal: new("User:A")}, ""},
		{activity.Kick{ClientID: new("")}, "1"},
		{activity.Kick{ClientID: &long}, "3"},
		{activity.Kick{ClientID: new("a"), Address: new("10.0.0.1")}, "0"},
		{activity.Kick{Address: new("10.0.0.0/8")}, "012"},
		{activity.Kick{Address: new("::ffff:10.0.0.0/104")}, "012"},
		{activity.Kick{Address: new("10.0.0.1:2")}, "1"},
		{activity.Kick{Address: new("::1")}, "3"},
		{activity.Kick{Address: new("example.com")}, "refused"},
		{activity.Kick{}, "refused"},
	} {
		set, got := new(Set), ""
		peers := []*peer{{address: "10.0.0.1:1"}, {address: "[::ffff:10.0.0.1]:2"}, {address: "10.0.0.2:1"}, {address: "[::1]:1"}}
		for i, id := range []string{"a", "", "a", long[:MaxClientIDBytes]} {
			set.Listener("A").Open(new(Connection), peers[i], 1, named(id))
		}
		count, err := set.Kick(test.kick)
		for i, p := range peers {
			if p.kicked {
				got += fmt.Sprint(i)
			}
		}
		if count != len(got) {
			got += fmt.Sprint("counted ", count)
		}
		if err != nil {
			got += "refused"
		}
		equal(t, "kicked", got, test.want)
	}
}

func TestWatchersAreLimited(t *testing.T) {
	set := new(Set)
	var stops []func()
	for range maxWatchers {
		_, stop, err := set.Watch()
		equal(t, "error", err, nil)
		stops = append(stops, stop)
	}
	if _, _, err := set.Watch(); err == nil {
		t.Error("one more was taken")
	}
	c := connect(set, "a")
	exchange(c, produceTo("t"), &kmsg.ProduceResponse{}, Phases{})
	for _, stop := range stops {
		stop()
	}
	exchange(c, produceTo("t"), &kmsg.ProduceResponse{}, Phases{})
	equal(t, "tally with nobody watching", c.tally, nil)
}

func TestTheLogsAreLimited(t *testing.T) {
	var log bytes.Buffer
	set, began := new(Set), time.Now()
	set.LogRequests(zerolog.New(&log), time.Second, 1)
	c := connect(set, "a")
	for range 3 * maxAccessLinesPerSecond {
		exchange(c, &kmsg.HeartbeatRequest{}, &kmsg.HeartbeatResponse{}, Phases{Upstream: time.Second})
	}
	periods := int(time.Since(began)/time.Second) + 1
	for message, limit := range map[string]int{"slow request": maxSlowLinesPerSecond, "request": maxAccessLinesPerSecond} {
		if lines := strings.Count(log.String(), `"message":"`+message+`"`); lines < limit || lines > periods*limit {
			t.Errorf("%d lines of %q in %d periods", lines, message, periods)
		}
	}
}

func TestFollowingAllocatesNothing(t *testing.T) {
	request, response := produceTo("t"), producedTo("t", wire.None)
	response.Version = request.Version
	body, frame := request.AppendTo(nil), wire.AppendResponse(nil, 1, response)
	for _, set := range []*Set{new(Set), watchedSet()} {
		c, r := connect(set, "a"), new(Request)
		equal(t, "allocations", testing.AllocsPerRun(100, func() {
			phases := Phases{Upstream: time.Millisecond}
			r.Begin(c, 0, headerOf(request), len(body), body, 0)
			r.Answered(&phases)
			r.Respond(frame)
			r.Relayed(&phases)
		}), 0)
	}
}
