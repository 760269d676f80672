//go:build interop

package proxy

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// Each name is that of a topic, a group and a transactional id.
var (
	sharedNames = []string{"a-1", "a-2", "b-1"}
	patterns    = []string{"*", "a*", "a-*", "b-*", "a-1", "a-2", "b-1"}
	operations  = map[string][]string{
		"topic":            strings.Fields("Read Write Create Delete Alter Describe DescribeConfigs AlterConfigs All"),
		"group":            strings.Fields("Read Delete Describe DescribeConfigs AlterConfigs All"),
		"transactional_id": strings.Fields("Write Describe All"),
		"cluster":          strings.Fields("Create Alter Describe DescribeConfigs AlterConfigs IdempotentWrite ClusterAction All"),
	}
)

// seededRules returns the same rules as a policy file and as Kafka's ACLs. The first user has only what everyone has.
func seededRules(t *testing.T, random *rand.Rand, users []string) (file string, acls []kmsg.CreateACLsRequestCreation) {
	file = "principals:\n"
	for index, name := range append([]string{"*"}, users...) {
		lists := map[kmsg.ACLPermissionType][]string{}
		for range []int{1, 0, 4, 8, 12, 16, 20, 24, 28}[index] {
			kind := []string{"topic", "topic", "topic", "group", "group", "transactional_id", "cluster"}[random.IntN(7)]
			pattern, operation := patterns[random.IntN(len(patterns))], operations[kind][random.IntN(len(operations[kind]))]
			acl := kmsg.CreateACLsRequestCreation{
				Principal: "User:" + name, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow,
				ResourceName: pattern, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			}
			if kind == "cluster" {
				pattern, acl.ResourceName = "*", "kafka-cluster"
			} else if prefix, found := strings.CutSuffix(pattern, "*"); found && prefix != "" {
				acl.ResourceName, acl.ResourcePatternType = prefix, kmsg.ACLResourcePatternTypePrefixed
			}
			if random.IntN(7) == 0 && name != "*" {
				acl.PermissionType = kmsg.ACLPermissionTypeDeny
			}
			harness.Must(t, acl.ResourceType.UnmarshalText([]byte(kind)))
			harness.Must(t, acl.Operation.UnmarshalText([]byte(operation)))
			acls = append(acls, acl)
			lists[acl.PermissionType] = append(lists[acl.PermissionType], fmt.Sprintf("{%s: %q, operations: [%s]}", kind, pattern, operation))
		}
		file += fmt.Sprintf("  \"User:%s\":\n    allow: [%s]\n    deny: [%s]\n", name,
			strings.Join(lists[kmsg.ACLPermissionTypeAllow], ", "), strings.Join(lists[kmsg.ACLPermissionTypeDeny], ", "))
	}
	return file, acls
}

// A stage is a cluster with the shared names in it, and a connection to it that may do everything.
type stage struct {
	admin *connection
	ids   map[string][16]byte
}

func newStage(admin *connection) *stage {
	s := &stage{admin: admin, ids: map[string][16]byte{}}
	s.create(sharedNames...)
	for _, name := range sharedNames {
		commit := &kmsg.OffsetCommitRequest{Version: 8, Group: name, Generation: -1}
		for _, topic := range sharedNames {
			commit.Topics = append(commit.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)})
		}
		harness.Eventually(admin.t, "the group and the transaction", func() bool {
			ask[kmsg.Response](admin, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: name})
			ask[kmsg.Response](admin, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: name, CoordinatorType: 1})
			begun := ask[*kmsg.InitProducerIDResponse](admin, &kmsg.InitProducerIDRequest{Version: 2, TransactionalID: &name, TransactionTimeoutMillis: 60_000})
			return ask[*kmsg.OffsetCommitResponse](admin, commit).Topics[0].Partitions[0].ErrorCode == 0 && begun.ErrorCode == 0
		})
	}
	return s
}

// create makes those topics that are missing.
func (s *stage) create(names ...string) {
	request := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 60_000}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1})
	}
	for _, created := range ask[*kmsg.CreateTopicsResponse](s.admin, request).Topics {
		if created.ErrorCode == 0 {
			s.ids[created.Topic] = created.TopicID
			harness.Eventually(s.admin.t, "the topic to be known", func() bool {
				byID := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: created.TopicID}}}
				return ask[*kmsg.MetadataResponse](s.admin, byID).Topics[0].ErrorCode == 0
			})
		}
	}
}

// fill names resources in every place of a request that takes one. Its other fields keep it from doing harm.
func (s *stage) fill(message reflect.Value, random *rand.Rand, names []string, name string) {
	if initial := message.Addr().MethodByName("Default"); initial.IsValid() {
		initial.Call(nil)
	}
	for i := range message.NumField() {
		field, fieldName := message.Field(i), message.Type().Field(i).Name
		switch value := field.Addr().Interface().(type) {
		case *string:
			if slices.Contains([]string{"Topic", "ResourceName", "CoordinatorKey"}, fieldName) {
				*value = name
			} else if slices.Contains([]string{"Group", "TransactionalID"}, fieldName) {
				*value = names[random.IntN(len(names))]
			} else {
				*value = "other"
			}
		case **string:
			if fieldName == "Topic" || strings.HasPrefix(fieldName, "Transaction") && strings.HasSuffix(fieldName, "ID") && random.IntN(2) == 0 {
				*value = &name
			}
		case *[16]byte:
			if fieldName == "TopicID" {
				*value = s.ids[name]
			}
		case *[]string:
			if slices.Contains([]string{"Groups", "TopicNames", "CoordinatorKeys", "TransactionalIDs"}, fieldName) {
				*value = slices.Clone(names)
			}
		case *[]int32:
			*value = []int32{0}
		case *bool:
			*value = fieldName == "ValidateOnly" || strings.HasSuffix(fieldName, "AuthorizedOperations")
		case *kmsg.ConfigResourceType:
			*value = []kmsg.ConfigResourceType{kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeGroupConfig}[random.IntN(3)]
		default:
			if field.Kind() != reflect.Slice || field.Type().Elem().Kind() != reflect.Struct || fieldName == "ForgottenTopics" || fieldName == "Configs" {
				continue
			}
			elements := []string{name}
			if fieldName == "Topics" || fieldName == "Resources" {
				elements = names
			}
			field.Set(reflect.MakeSlice(field.Type(), len(elements), len(elements)))
			for j, element := range elements {
				s.fill(field.Index(j), random, names, element)
			}
		}
	}
}

var missingTopics int

// request is the same for a seed on every stage, apart from the topics' ids and the names of missing topics.
func (s *stage) request(key wire.APIKey, version int16, seed uint64) kmsg.Request {
	random, request, names := rand.New(rand.NewPCG(seed, 0)), kmsg.RequestForKey(int16(key)), sharedNames
	if key == wire.DeleteTopics || key == wire.DeleteGroups || key == wire.CreateTopics {
		names = []string{"a-" + key.String(), "b-" + key.String()}
	}
	if key == wire.DeleteTopics {
		s.create(names...)
	}
	s.fill(reflect.ValueOf(request).Elem(), random, names, names[random.IntN(len(names))])
	request.SetVersion(version)
	variant := random.IntN(3)
	switch r := request.(type) {
	case *kmsg.ProduceRequest:
		r.Acks = 1
		for _, topic := range r.Topics {
			topic.Partitions[0].Records = batchOf(s.admin.t, "value")
		}
		if r.TransactionID != nil {
			r.Acks = -1
			for _, topic := range r.Topics {
				topic.Partitions[0].Records = transactional(topic.Partitions[0].Records)
			}
		}
	case *kmsg.MetadataRequest:
		byID := variant == 0 && version >= 12
		for i := range r.Topics {
			r.Topics[i].TopicID = [16]byte{}
			if byID {
				r.Topics[i] = kmsg.MetadataRequestTopic{TopicID: s.ids[names[i]]}
			}
		}
		if variant == 1 {
			r.Topics = nil
		} else if !byID {
			missingTopics++
			r.AllowAutoTopicCreation = true
			r.Topics = append(r.Topics, kmsg.MetadataRequestTopic{Topic: new(fmt.Sprint("a-missing.", missingTopics))})
		}
	case *kmsg.DeleteTopicsRequest:
		for i := range r.Topics {
			if variant == 0 {
				r.Topics[i].Topic = nil
			} else {
				r.Topics[i].TopicID = [16]byte{}
			}
		}
	case *kmsg.OffsetFetchRequest:
		if variant == 0 && version >= 2 {
			r.Topics, r.Groups[0].Topics = nil, nil
		}
	case *kmsg.DescribeTopicPartitionsRequest:
		if variant == 0 {
			r.Topics = nil
		}
	case *kmsg.SyncGroupRequest:
		r.ProtocolType, r.Protocol = new("consumer"), new("range")
	case *kmsg.FindCoordinatorRequest:
		r.CoordinatorType = int8(variant % 2 * min(int(version), 1))
	case *kmsg.ConsumerGroupHeartbeatRequest:
		r.MemberEpoch, r.SubscribedTopicNames = 5, names[:variant]
	case *kmsg.CreateTopicsRequest:
		for i := range r.Topics {
			r.Topics[i].NumPartitions, r.Topics[i].ReplicationFactor, r.Topics[i].ReplicaAssignment = 1, 1, nil
		}
	case *kmsg.OffsetDeleteRequest:
		for _, topic := range r.Topics {
			topic.Partitions[0].Partition = 77
		}
	case *kmsg.WriteTxnMarkersRequest:
		for _, topic := range r.Markers[0].Topics {
			topic.Partitions[0] = 77
		}
	case *kmsg.AddPartitionsToTxnRequest:
		r.ProducerID, r.Transactions[0].ProducerID = 1<<40, 1<<40
	case *kmsg.CreateACLsRequest:
		r.Creations[0] = kmsg.CreateACLsRequestCreation{ResourceType: 2, ResourceName: "x", ResourcePatternType: 3, Principal: "User:x", Host: "*", Operation: 3, PermissionType: 3}
	case *kmsg.DeleteACLsRequest:
		r.Filters[0] = kmsg.DeleteACLsRequestFilter{ResourceType: 1, ResourcePatternType: 1, Principal: new("User:x"), Operation: 1, PermissionType: 1}
	case *kmsg.DescribeACLsRequest:
		r.ResourceType, r.ResourcePatternType, r.Operation, r.PermissionType = 1, 1, 1, 1
	case *kmsg.UnregisterBrokerRequest:
		r.BrokerID = 77
	case *kmsg.UnregisterControllerRequest:
		r.ControllerID = 77
	}
	return request
}

func transactional(batch wire.Batch) wire.Batch {
	const attributesEnd = 22
	batch[attributesEnd] |= 0x10
	return withProducer(batch, 1<<40, 0)
}

// verdicts lists what a response says of rights: its denials, the operations that it grants, and the shared names that it lists.
func (s *stage) verdicts(message reflect.Value, path string, listing bool, found map[string]bool) {
	label := ""
	for _, fieldName := range []string{"Topic", "Group", "Key", "ResourceName", "TransactionalID"} {
		if field := reflect.Indirect(message.FieldByName(fieldName)); field.Kind() == reflect.String {
			label, _, _ = strings.Cut(field.String(), ".")
		}
	}
	for name, id := range s.ids {
		if field := message.FieldByName("TopicID"); field.IsValid() && field.Interface() == id {
			label = name
		}
	}
	code := message.FieldByName("ErrorCode")
	fine := !code.IsValid() || code.Int() == 0
	if label != "" {
		path += "/" + label
		if listing && fine && !slices.Contains(sharedNames, label) {
			return
		}
		found[path] = found[path] || listing && fine
	}
	for i := range message.NumField() {
		switch field, fieldName := message.Field(i), message.Type().Field(i).Name; {
		case strings.HasSuffix(fieldName, "ErrorCode"):
			code := wire.ErrorCode(field.Int())
			found[path+" "+code.String()] = strings.HasSuffix(code.String(), "AUTHORIZATION_FAILED") || code == wire.OperationNotAttempted
		case strings.HasSuffix(fieldName, "AuthorizedOperations"):
			found[fmt.Sprintf("%s may %b", path, field.Int())] = fine && field.Int() != math.MinInt32
		case field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Struct:
			for j := range field.Len() {
				s.verdicts(field.Index(j), path, listing, found)
			}
		}
	}
}

func (s *stage) answer(c *connection, key wire.APIKey, version int16, seed uint64) []string {
	listing := slices.Contains([]wire.APIKey{wire.Metadata, wire.DescribeTopicPartitions, wire.ListGroups, wire.ListTransactions, wire.OffsetFetch}, key)
	request, found := s.request(key, version, seed), map[string]bool{}
	c.send(request)
	frame, err := readFrame(c)
	if err != nil {
		c.t.Fatalf("%v has no answer to %v %+v: %v", c.RemoteAddr(), key, request, err)
	}
	s.verdicts(reflect.ValueOf(c.decode(frame)).Elem(), "", listing, found)
	maps.DeleteFunc(found, func(_ string, counts bool) bool { return !counts })
	return slices.Sorted(maps.Keys(found))
}

// notCompared are the APIs that need no right, and those that only super users may use through Headgate.
func notCompared(key wire.APIKey) bool {
	name := key.String()
	return strings.Contains(name, "Share") || strings.Contains(name, "Streams") || strings.Contains(name, "DelegationToken") ||
		strings.Contains(name, "Telemetry") || strings.HasPrefix(name, "Sasl") || key == wire.APIVersions
}

func TestThePolicyAgreesWithKafkasAuthorizer(t *testing.T) {
	names, passwords := strings.Fields("u0 u1 u2 u3 u4 u5 u6 u7"), map[string]string{}
	for _, name := range names {
		passwords[name] = password
	}
	cluster, err := kafka.Start(within(t), kafka.Config{
		Users: passwords, Listeners: []kafka.Listener{{Name: "GUARDED", Protocol: "SASL_PLAINTEXT"}},
		Properties: map[string]string{"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS"},
	})
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	rules, acls := seededRules(t, rand.New(rand.NewPCG(1, 0)), names)
	admin := dial(t, cluster.Bootstrap())
	for _, result := range ask[*kmsg.CreateACLsResponse](admin, &kmsg.CreateACLsRequest{Version: 3, Creations: acls}).Results {
		equal(t, "creating an ACL", result.ErrorCode, 0)
	}
	onKafka := newStage(admin) // By its end the broker has the ACLs, which came first in the same log.

	flags := []string{"--policy-file", harness.WriteFile(t, "policy.yaml", rules), "--sasl-users-file", usersFileOf(t, append(names, "root")...), "--super-users=User:root"}
	logIn := func(address, name string) *connection {
		c := dial(t, address)
		equal(t, "accepted", c.logIn(1, "PLAIN", name, password), true)
		return c
	}
	embedded := harness.Serve(t, append(flags, listenOn(t, "SASL_PLAINTEXT"), "--fsync=never")...).Address()
	sides := []struct {
		name, address string
		*stage
	}{
		{"the proxy", startProxy(t, cluster.Bootstrap(), append(flags, listenOn(t, "SASL_PLAINTEXT"), "--upstream-auth=own")...).Address(), onKafka},
		{"fan-in", startProxy(t, cluster.Bootstrap(), append(flags, listenOn(t, "SASL_PLAINTEXT"), "--upstream-auth=own", "--fan-in")...).Address(), onKafka},
		{"the embedded log", embedded, newStage(logIn(embedded, "root"))},
	}
	offered := func(c *connection) map[wire.APIKey]wire.VersionRange {
		ranges := map[wire.APIKey]wire.VersionRange{}
		for _, api := range ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{}).ApiKeys {
			ranges[wire.APIKey(api.ApiKey)] = wire.VersionRange{Min: api.MinVersion, Max: api.MaxVersion}
		}
		return ranges
	}
	kafkaOffers, compared, denied := offered(admin), 0, 0
	kafkaOffers[wire.Produce] = wire.VersionRange{Min: 3, Max: kafkaOffers[wire.Produce].Max}
	for index, name := range names {
		direct := logIn(cluster.Addresses("GUARDED")[0], name)
		for _, key := range slices.DeleteFunc(slices.Sorted(maps.Keys(kafkaOffers)), notCompared) {
			for _, side := range sides {
				for _, lasting := range []*connection{side.admin, direct} {
					harness.Must(t, lasting.SetDeadline(time.Now().Add(harness.Patience)))
				}
				c := logIn(side.address, name) // a new one, which fan-in shares
				ours, served := offered(c)[key]
				for version := max(kafkaOffers[key].Min, ours.Min); served && version <= min(kafkaOffers[key].Max, ours.Max); version++ {
					seed := uint64(index)<<32 | uint64(key)<<16 | uint64(version)
					want, got := onKafka.answer(direct, key, version, seed), side.answer(c, key, version, seed)
					if !slices.Equal(got, want) {
						t.Errorf("%s, %v v%d:\n Kafka: %q\n %s: %q", name, key, version, want, side.name, got)
					}
					compared++
					denied += min(strings.Count(strings.Join(want, ""), "FAILED"), 1)
				}
				harness.Must(t, c.Close())
			}
		}
	}
	if t.Logf("%d requests were compared, of which Kafka denied %d wholly or in part", compared, denied); denied < compared/4 || denied > compared*9/10 {
		t.Errorf("the rules do not exercise both outcomes:\n%s", rules)
	}
}
