package broker

import (
	"net/netip"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// franz-go could not connect to a server that hung up on a newer version.
func TestNewerAPIVersionsGetsAVersionZeroErrorOnAnOpenSocket(t *testing.T) {
	c := startServer(t).dial(t)
	c.send(&kmsg.ApiVersionsRequest{Version: 99, ClientSoftwareName: "test", ClientSoftwareVersion: "1"})
	c.owed[0].response.SetVersion(0)
	refusal := receive[*kmsg.ApiVersionsResponse](c)
	expectCode(t, "code", refusal.ErrorCode, wire.UnsupportedVersion)
	expect(t, "listed key", refusal.ApiKeys[0].ApiKey, int16(wire.APIVersions))

	retry := ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: refusal.ApiKeys[0].MaxVersion, ClientSoftwareName: "test", ClientSoftwareVersion: "1"})
	expectCode(t, "retry", retry.ErrorCode, wire.None)
	oldest := make(map[wire.APIKey]int16)
	for _, api := range retry.ApiKeys {
		oldest[wire.APIKey(api.ApiKey)] = api.MinVersion
	}
	for _, key := range []wire.APIKey{wire.Produce, wire.FindCoordinator, wire.InitProducerID} {
		version, listed := oldest[key]
		expect(t, "librdkafka finds version 0 of "+key.String(), listed && version == 0, true)
	}
	for _, key := range []wire.APIKey{wire.StreamsGroupHeartbeat, wire.ShareFetch} {
		_, listed := oldest[key]
		expect(t, key.String()+" is listed", listed, false)
	}
}

func TestEveryAnswerNamesTheSameNode(t *testing.T) {
	s := startServer(t, func(config *Config) { config.NodeID = 7 })
	c := s.dial(t)
	c.createTopic("t", 2)
	node := func(id int32, host string, port int32) string {
		return strconv.Itoa(int(id)) + "@" + netip.AddrPortFrom(netip.MustParseAddr(host), uint16(port)).String()
	}
	want := "7@" + s.address

	for _, version := range servedVersions(wire.Metadata) {
		response := ask[*kmsg.MetadataResponse](c, metadataRequest(version, false, "t"))
		expect(t, "Metadata", node(response.Brokers[0].NodeID, response.Brokers[0].Host, response.Brokers[0].Port), want)
		expect(t, "controller", response.ControllerID == 7, version >= 1)
		last := response.Topics[0].Partitions[1]
		expect(t, "partition", [4]int32{last.Partition, last.Leader, last.Replicas[0], last.ISR[0]}, [4]int32{1, 7, 7, 7})
	}
	for _, version := range servedVersions(wire.FindCoordinator) {
		response := ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: version, CoordinatorKey: "g", CoordinatorKeys: []string{"g", "h"}})
		found := kmsg.FindCoordinatorResponseCoordinator{Key: "h", NodeID: response.NodeID, Host: response.Host, Port: response.Port}
		if version >= 4 {
			found = response.Coordinators[1]
		}
		expect(t, "FindCoordinator", found.Key+node(found.NodeID, found.Host, found.Port), "h"+want)
	}
	for _, version := range servedVersions(wire.DescribeCluster) {
		response := ask[*kmsg.DescribeClusterResponse](c, &kmsg.DescribeClusterRequest{Version: version, EndpointType: brokerEndpoint})
		expect(t, "DescribeCluster", node(response.ControllerID, response.Brokers[0].Host, response.Brokers[0].Port), want)
		expect(t, "cluster id", response.ClusterID, s.broker.ClusterID())
	}
	controllers := ask[*kmsg.DescribeClusterResponse](c, &kmsg.DescribeClusterRequest{Version: 2, EndpointType: controllerEndpoint})
	expectCode(t, "controllers", controllers.ErrorCode, wire.MismatchedEndpointType)
}

func TestMetadataTopicLists(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("a", 1)
	id := c.createTopic("b", 1)
	none := metadataRequest(1, false)
	none.Topics = []kmsg.MetadataRequestTopic{}
	byID := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}
	for request, want := range map[*kmsg.MetadataRequest]string{
		metadataRequest(0, false):                "a b",
		metadataRequest(12, true):                "a b",
		metadataRequest(4, false, "b", "a", "b"): "b a",
		none:                                     "",
		byID:                                     "b",
	} {
		expect(t, "topics", ordinaryTopics(ask[*kmsg.MetadataResponse](c, request)), want)
	}

	expectCode(t, "unknown name", c.describeTopic("absent").ErrorCode, wire.UnknownTopicOrPartition)
	expectCode(t, "illegal name", c.describeTopic("a/b").ErrorCode, wire.InvalidTopicException)
	byID.Topics[0].TopicID[0]++
	strange := ask[*kmsg.MetadataResponse](c, byID).Topics[0]
	expectCode(t, "unknown id", strange.ErrorCode, wire.UnknownTopicID)
	expect(t, "echoed id", strange.TopicID, byID.Topics[0].TopicID)
}

func TestAutoCreationNeedsBothTheServerAndTheRequest(t *testing.T) {
	for _, allowed := range []bool{true, false} {
		c := startServer(t, func(config *Config) { config.AutoCreateTopics, config.DefaultPartitions = allowed, 3 }).dial(t)
		for request, asks := range map[*kmsg.MetadataRequest]bool{
			metadataRequest(3, false, "old"):                true,
			metadataRequest(4, true, "asked"):               true,
			metadataRequest(4, false, "unasked"):            false,
			metadataRequest(4, true, "__transaction_state"): false,
			metadataRequest(4, true, "._consumer_offsets"):  false,
		} {
			topic := ask[*kmsg.MetadataResponse](c, request).Topics[0]
			expect(t, *topic.Topic+" is created", topic.ErrorCode == 0 && len(topic.Partitions) == 3, allowed && asks)
		}
	}
}

func TestOneRequestCreatesOnlySoManyTopics(t *testing.T) {
	c := startServer(t).dial(t)
	var names []string
	for i := range maxAutoCreations + 1 {
		names = append(names, "t"+strconv.Itoa(i))
	}
	for _, want := range []wire.ErrorCode{wire.UnknownTopicOrPartition, wire.None} {
		expectCode(t, "the last topic", ask[*kmsg.MetadataResponse](c, metadataRequest(12, true, names...)).Topics[maxAutoCreations].ErrorCode, want)
	}
}

func TestIDsLastAndARecreatedTopicGetsANewOne(t *testing.T) {
	s := startServer(t)
	id, cluster := s.dial(t).createTopic("t", 1), s.broker.ClusterID()
	s.restartOn(t, s.disk.AfterPowerCut(1))
	c := s.dial(t)
	expect(t, "topic id", c.describeTopic("t").TopicID, id)
	expect(t, "cluster id", *ask[*kmsg.MetadataResponse](c, metadataRequest(12, false)).ClusterID, cluster)

	c.produce("t", batchOf(t, "a"))
	expectCode(t, "delete", c.deleteTopic("t"), wire.None)
	again := c.createTopic("t", 1)
	expect(t, "a new id", again != id && again != noTopicID, true)
	expect(t, "end", c.listOffset("t", latestOffset).Offset, 0)
}
