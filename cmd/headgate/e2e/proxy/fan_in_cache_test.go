package proxy

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// versionedTopic answers Metadata for one topic, and puts the version of its state in the controller's id.
type versionedTopic struct {
	*scriptedBroker
	version, asked, code atomic.Int32
	wait                 atomic.Pointer[func()]
}

func startVersionedTopic(t *testing.T) *versionedTopic {
	v := &versionedTopic{scriptedBroker: startFanIn(t)}
	v.handleAll(func(e *exchange) bool {
		request := kmsg.MetadataRequest{Version: e.Version}
		if e.Key != wire.Metadata || wire.Decode(&request, e.body) != nil || len(request.Topics) == 0 {
			return v.takeProduce(e)
		}
		response := v.metadata(v.version.Load())
		response.Topics = []kmsg.MetadataResponseTopic{{Topic: request.Topics[0].Topic, ErrorCode: int16(v.code.Load())}}
		v.asked.Add(1)
		if wait := v.wait.Load(); wait != nil {
			(*wait)()
		}
		e.reply(response)
		return true
	})
	return v
}

func topicRequest() *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}
}

func (c *connection) topicVersion() int32 {
	return ask[*kmsg.MetadataResponse](c, topicRequest()).ControllerID
}

func (v *versionedTopic) awaitCached(c *connection) {
	harness.Eventually(v.t, "an answer from the cache", func() bool {
		before := v.asked.Load()
		c.topicVersion()
		return v.asked.Load() == before
	})
}

func TestIdenticalRequestsInFlightCollapse(t *testing.T) {
	t.Parallel()
	v := startVersionedTopic(t)
	wait, open := newGate(t)
	v.wait.Store(&wait)
	var clients []*connection
	for i := range 20 {
		clients = append(clients, v.dial())
		clients[i].lastSent = int32(100 * i)
		v.queue(clients[i], topicRequest())
	}
	open()
	for _, c := range clients {
		broker := receive[*kmsg.MetadataResponse](c).Brokers[0]
		equal(t, "address", join(broker.Host, broker.Port), nodeAddress(v.server, 1))
	}
	equal(t, "requests at the broker", v.asked.Load(), 1)
	equal(t, "requests spared", v.count("cached_answers_total"), 19)
}

func TestTheCacheIsInvalidated(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*versionedTopic){
		"a new leader": func(v *versionedTopic) {
			c := v.dial()
			c.send(produceTo("t", 0, batchOf(v.t, "v")))
			v.next().answer(-1, wire.NotLeaderOrFollower)
			c.result()
		},
		"a new leader, on a dedicated connection": func(v *versionedTopic) {
			c := v.dial()
			ask[*kmsg.HeartbeatResponse](c, &kmsg.HeartbeatRequest{})
			c.send(produceTo("t", 0, batchOf(v.t, "v")))
			v.next().answer(-1, wire.NotLeaderOrFollower)
			c.result()
		},
		"a creation": func(v *versionedTopic) { ask[*kmsg.CreateTopicsResponse](v.dial(), &kmsg.CreateTopicsRequest{}) },
		"a deletion": func(v *versionedTopic) { ask[*kmsg.DeleteTopicsResponse](v.dial(), &kmsg.DeleteTopicsRequest{}) },
		"a lost connection": func(v *versionedTopic) {
			c := v.dial()
			c.send(produceTo("t", 0, batchOf(v.t, "v")))
			v.next().hangUp()
			c.expectEnd()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := startVersionedTopic(t)
			c := v.dial()
			v.awaitCached(c)
			v.version.Add(1)
			change(v)
			equal(t, "the state that a client sees", c.topicVersion(), 1)
		})
	}
}

func TestTheCacheExpiresAndHoldsNoError(t *testing.T) {
	t.Parallel()
	v := startVersionedTopic(t)
	c := v.dial()
	v.awaitCached(c)
	v.code.Store(int32(wire.UnknownTopicOrPartition))
	v.version.Add(1)
	harness.Eventually(t, "the answer to expire", func() bool { return c.topicVersion() == 1 })
	v.code.Store(0)
	v.version.Add(1)
	equal(t, "the state after a creation elsewhere", c.topicVersion(), 2)
}

func TestAShortLivedProducerOpensNoBrokerConnection(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	visit := func(software string) {
		c := b.dial()
		versions := ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: software, ClientSoftwareVersion: "1"})
		offered := func(key wire.APIKey) bool {
			return slices.ContainsFunc(versions.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == int16(key) })
		}
		equal(t, "Produce is offered, and telemetry is not", offered(wire.Produce) && !offered(wire.GetTelemetrySubscriptions), true)
		c.metadata()
		ask[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{Version: 4})
		c.send(produceTo("t", 0, batchOf(t, "v")))
		b.next().answer(0, wire.None)
		c.expectResult(0, wire.None)
		harness.Must(t, c.Close())
	}
	visit("first")
	var opened atomic.Int32
	b.delayConnections(func() { opened.Add(1) })
	for _, software := range []string{"second", "third", "fourth"} {
		visit(software)
	}
	equal(t, "connections opened", opened.Load(), 0)
}

func TestAnOlderBrokerTellsItsVersionThroughThePool(t *testing.T) {
	t.Parallel()
	b := startFanIn(t)
	b.handleAll(func(e *exchange) bool {
		if e.Key != wire.APIVersions {
			return false
		}
		response := &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: 3, MaxVersion: 12}, {ApiKey: 18, MaxVersion: 2}}}
		if e.Version > 2 {
			response.ErrorCode, e.Version = int16(wire.UnsupportedVersion), 0
		}
		e.reply(response)
		return true
	})
	c := b.dial()
	request := &kmsg.ApiVersionsRequest{Version: 4, ClientSoftwareName: "new", ClientSoftwareVersion: "1"}
	c.send(request)
	request.Version = 0 // A refusal has the oldest layout.
	refusal := receive[*kmsg.ApiVersionsResponse](c)
	equal(t, "error", wire.ErrorCode(refusal.ErrorCode), wire.UnsupportedVersion)
	equal(t, "newest version", refusal.ApiKeys[0].MaxVersion, 2)
}
