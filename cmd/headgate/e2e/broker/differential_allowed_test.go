//go:build interop

package broker

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// allowedDifferences is every way in which Headgate may answer otherwise than
// Kafka. An entry that a run does not need fails the test.
var allowedDifferences = []allowance{
	allow(`^(Metadata|DescribeCluster|FindCoordinator) (.*\.)?Port$`, bothPositive,
		"each server has its own port"),
	allow(`^(Metadata|DescribeCluster) ClusterID$`, bothSet,
		"each server has its own cluster id"),
	allow(`^(Produce|Fetch) .*LogAppendTime$`, bothPositive,
		"each server reads the clock at its own moment"),
	allow(`^\w+ (.*\.)?ErrorMessage$`, always,
		"error messages are Headgate's own; the codes must agree"),
	allow(`^ApiVersions (ApiKeys|SupportedFeatures|FinalizedFeatures\[metadata\.version\])`, always,
		"Headgate serves fewer APIs and some older versions, those of Kafka 4.1, and each feature at one level"),
	allow(`^ApiVersions FinalizedFeatures\[`, are("", absent),
		"a feature that Headgate lacks, such as share groups, is off"),
	allow(`^ApiVersions FinalizedFeaturesEpoch$`, bothPositive,
		"each server counts the changes to its features in its own way"),
	allow(`^DescribeLogDirs Dirs\[\]\.(Dir|UsableBytes|Topics\[__\w+\]\.Partitions\[0\]\.Size)$`, bothSet,
		"each server has its own directory, sees the disk at its own moment, and writes its own records to internal topics"),
	allow(`^DescribeQuorum .*(HighWatermark|LogEndOffset)$`, are("", "0"),
		"Headgate keeps its topics in files, so its metadata log is empty"),
	allow(`^DescribeQuorum .*Timestamp$`, bothPositive,
		"each server reads the clock at its own moment"),
	allow(`^DescribeQuorum Nodes\[1\]\.Listeners\[`, always,
		"Headgate has no listener for controllers, and names the one that was asked"),
	allow(`^CreateTopics .*TopicID$`, func(d difference) bool { return d.request.(*kmsg.CreateTopicsRequest).ValidateOnly },
		"Kafka makes up an id for a topic that it only validates"),
	allow(`^(CreateTopics|DescribeConfigs) .*Configs\[min\.insync\.replicas\]\.(Source$|ConfigSynonyms)`, inherited,
		"Kafka's controller writes the default of min.insync.replicas as a cluster-wide setting"),
	allow(`^DescribeConfigs .*Documentation$`, bothSet,
		"the documentation of configs is Headgate's own"),
	allow(`^DescribeConfigs .*ConfigSynonyms\[`, inherited,
		"the server settings behind a topic config differ: Headgate has one for each config with an effect, in milliseconds"),
	allow(`^Fetch .*RecordBatches\.Fragment$`, are("present", absent),
		"Kafka cuts the last batch at the byte limit, and clients drop the piece; Headgate sends whole batches"),
	allow(`^Produce .*LogAppendTime$`, func(d difference) bool { return d.headgate == "-1" && !strings.Contains(d.path, "[stamped]") },
		"for a duplicate, Kafka reports the batch's own time as an append time, even where the topic keeps producers' times"),
	allow(`^Produce .*LogStartOffset$`, func(d difference) bool { return d.kafkaFields.get(d.item()+".ErrorCode") == "87" },
		"beside INVALID_RECORD, Kafka gives the log's start or -1 depending on which of its layers refused; Headgate gives the start"),
	allow(`^ListOffsets .*\]'`, are(absent, ""),
		"a partition that is named twice is refused twice, where Kafka refuses it once"),
	allow(`^Metadata Topics\[automatic\]`, func(d difference) bool { return d.request.(*kmsg.MetadataRequest).AllowAutoTopicCreation },
		"Headgate describes a topic in the response that creates it; Kafka first says that it is unknown"),
	allow(`^Produce Topics\[beside-garbage\]`, func(d difference) bool { return d.kafkaFields.get(d.item()+".ErrorCode") == "2" },
		"bytes that are no batch fail their own partition; Kafka fails the whole request"),
	allow(`^ListOffsets Topics\[trimmed\].*(Offset|Timestamp)$`, func(d difference) bool { return d.headgateFields.get(d.item()+".Offset") == "1" },
		"asked for the greatest timestamp, Kafka names even a record that DeleteRecords has removed"),
	allow(`^\w+ .*\[__consumer_offsets\]\.ErrorCode$`, are("0", "17"),
		"clients may not change the coordinator's topic"),
	allow(`^DescribeConfigs Resources\[1\]\.Configs\[.*\]\.(ReadOnly|Source)$`, always,
		"the broker's configs are read-only here: they change by a reload or on the control listener"),
	allow(`^IncrementalAlterConfigs Resources\[1\]\.ErrorCode$`, are("0", "42"),
		"for that reason, altering them is refused"),
	allow(`^(DescribeTransactions .*Start|DescribeProducers .*Last|ListOffsets Topics\[ledger\].*)Timestamp$`, bothJustNow,
		"each server reads the clock at its own moment, when a transaction begins and for its markers"),
	allow(`^Fetch .*AbortedTransactions\[`, beginsAfterTheRecords,
		"Kafka also lists aborted transactions that begin after the batches that it sends, which clients have no use for"),
}

// compareDepartures provokes the differences that would make the servers drift
// apart if the random sequences met them.
func (p *pair) compareDepartures() {
	p.createTopic("unwritten", 1)
	late := batchOf(p.t, []byte("value"))
	late.SetProducer(1, 0, 5)
	compare[kmsg.Response](p, produceRequest("unwritten", late))

	p.createTopic("trimmed", 1)
	now := time.Now().UnixMilli()
	var builder wire.BatchBuilder
	builder.Add(now, nil, []byte("deleted"), wire.Headers{})
	builder.Add(now-1, nil, []byte("kept"), wire.Headers{})
	descending, err := builder.Finish(wire.Uncompressed)
	harness.Must(p.t, err)
	compare[kmsg.Response](p, produceRequest("trimmed", descending))
	compare[kmsg.Response](p, &kmsg.DeleteRecordsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: "trimmed", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}},
	}})
	compare[kmsg.Response](p, &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: "trimmed", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -3}}},
	}})

	p.createTopic("beside-garbage", 1)
	mixed, garbage := produceRequest("beside-garbage", batchOf(p.t, []byte("value"))), batchOf(p.t, []byte("value"))
	garbage[magicAt] = 3
	mixed.Topics = append(mixed.Topics, produceRequest(barrierTopic, garbage).Topics...)
	compare[kmsg.Response](p, mixed)

	compare[kmsg.Response](p, &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1",
		ConfigNames: []string{"auto.create.topics.enable", "num.partitions", "message.max.bytes", "log.cleanup.policy", "node.id"},
	}}})
	compare[kmsg.Response](p, &kmsg.IncrementalAlterConfigsRequest{Version: 1, ValidateOnly: true, Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "log.retention.ms", Value: new("1")}}},
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "__consumer_offsets", Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("1")}}},
	}})
}

// difference is one field on which the servers disagree.
type difference struct {
	request                     kmsg.Request
	path                        string
	kafka, headgate             string
	kafkaFields, headgateFields fields
}

func (d difference) String() string {
	return fmt.Sprintf("  %s: Kafka %.200s, Headgate %.200s", d.path, d.kafka, d.headgate)
}

type allowance struct {
	pattern *regexp.Regexp // on the API's name, a space and the field's path
	applies func(difference) bool
	reason  string
}

func allow(pattern string, applies func(difference) bool, reason string) allowance {
	return allowance{regexp.MustCompile(pattern), applies, reason}
}

func (d difference) isAllowedBy(a allowance) bool {
	return a.pattern.MatchString(wire.APIKey(d.request.Key()).String()+" "+d.path) && a.applies(d)
}

// item returns the path of the innermost list item that the field belongs to.
func (d difference) item() string { return d.path[:strings.LastIndex(d.path, "]")+1] }

// are matches the two values. An empty one matches any.
func are(kafka, headgate string) func(difference) bool {
	return func(d difference) bool {
		return (kafka == "" || d.kafka == kafka) && (headgate == "" || d.headgate == headgate)
	}
}

// inherited matches a config or synonym that neither server says is the topic's own.
func inherited(d difference) bool {
	own, source := strconv.Itoa(int(kmsg.ConfigSourceDynamicTopicConfig)), d.item()+".Source"
	return d.kafkaFields.get(source) != own && d.headgateFields.get(source) != own
}

func always(difference) bool { return true }

func bothSet(d difference) bool {
	isSet := func(value string) bool { return value != absent && value != null && value != `""` }
	return isSet(d.kafka) && isSet(d.headgate)
}

func bothPositive(d difference) bool {
	isPositive := func(value string) bool {
		number, err := strconv.ParseInt(value, 10, 64)
		return err == nil && number > 0
	}
	return isPositive(d.kafka) && isPositive(d.headgate)
}
