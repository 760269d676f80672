package workload

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	adminTimeout  = 30 * time.Second
	retryInterval = 50 * time.Millisecond
	latestOffset  = -1 // as a ListOffsets timestamp
	// lastNamedDeleteVersion is the last DeleteTopics that takes plain names.
	lastNamedDeleteVersion = 5
)

type topic struct {
	name              string
	created           bool
	controller        int32
	partitions        []*partition
	replicationFactor int
}

type partition struct {
	index   int32
	leader  int32
	address string // the leader's
	start   int64  // the first offset that this run wrote
}

func (r *Run) metadata(ctx context.Context, topics ...kmsg.MetadataRequestTopic) (*kmsg.MetadataResponse, error) {
	response, err := r.admin.Do(ctx, client.AnyNode, &kmsg.MetadataRequest{Topics: append([]kmsg.MetadataRequestTopic{}, topics...)})
	if err != nil {
		return nil, err
	}
	return response.(*kmsg.MetadataResponse), nil
}

func address(broker kmsg.MetadataResponseBroker) string {
	return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
}

func (r *Run) describeCluster(ctx context.Context) (brokers []string, controller int32, err error) {
	metadata, err := r.metadata(ctx)
	if err != nil {
		return nil, 0, err
	}
	controller = client.AnyNode
	for _, broker := range metadata.Brokers {
		brokers = append(brokers, address(broker))
		if broker.NodeID == metadata.ControllerID {
			controller = broker.NodeID
		}
	}
	if len(brokers) == 0 {
		return nil, 0, errors.New("the cluster lists no broker")
	}
	return brokers, controller, nil
}

// openTopic finds or creates the topic, and waits until each partition's leader serves it.
func (r *Run) openTopic(ctx context.Context, controller int32) error {
	r.topic = topic{name: cmp.Or(r.config.Topic, "headgate-bench-"+strings.ToLower(rand.Text()[:12])), controller: controller}
	err := r.locate(ctx)
	if errors.Is(err, wire.UnknownTopicOrPartition) {
		if err := r.createTopic(); err != nil {
			return fmt.Errorf("creating topic %s: %w", r.topic.name, err)
		}
	}
	for deadline := time.Now().Add(adminTimeout); client.Retriable(err) && time.Now().Before(deadline) && ctx.Err() == nil; {
		time.Sleep(retryInterval)
		err = r.locate(ctx)
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", r.topic.name, err)
	}
	return nil
}

// createTopic cannot be interrupted: only its answer says whether the topic is this run's to remove.
func (r *Run) createTopic() error {
	response, err := r.admin.Do(context.Background(), r.topic.controller, &kmsg.CreateTopicsRequest{
		TimeoutMillis: int32(adminTimeout.Milliseconds()),
		Topics: []kmsg.CreateTopicsRequestTopic{{
			Topic: r.topic.name, NumPartitions: int32(r.config.Partitions),
			ReplicationFactor: int16(cmp.Or(r.config.ReplicationFactor, -1)),
		}},
	})
	if err != nil {
		return err
	}
	for _, outcome := range response.(*kmsg.CreateTopicsResponse).Topics {
		if code := wire.ErrorCode(outcome.ErrorCode); code == wire.None {
			r.topic.created = true
		} else if code != wire.TopicAlreadyExists {
			return explain(outcome.ErrorCode, outcome.ErrorMessage)
		}
	}
	return nil
}

func (r *Run) removeTopic() error {
	if !r.topic.created {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	response, err := r.admin.Do(ctx, r.topic.controller, &kmsg.DeleteTopicsRequest{
		Version: lastNamedDeleteVersion, TopicNames: []string{r.topic.name}, TimeoutMillis: int32(adminTimeout.Milliseconds()),
	})
	if err == nil {
		for _, outcome := range response.(*kmsg.DeleteTopicsResponse).Topics {
			err = explain(outcome.ErrorCode, outcome.ErrorMessage)
		}
	}
	if err != nil {
		return fmt.Errorf("topic %s is left behind: %w", r.topic.name, err)
	}
	return nil
}

func explain(code int16, message *string) error {
	if err := wire.ErrorCode(code).Err(); err == nil || message == nil {
		return err
	}
	return fmt.Errorf("%w: %s", wire.ErrorCode(code), *message)
}

// locate finds each partition's leader, and asks it where the log ends.
func (r *Run) locate(ctx context.Context) error {
	metadata, err := r.metadata(ctx, kmsg.MetadataRequestTopic{Topic: &r.topic.name})
	if err != nil {
		return err
	}
	if len(metadata.Topics) != 1 {
		return fmt.Errorf("the cluster described %d topics in place of it", len(metadata.Topics))
	}
	described := metadata.Topics[0]
	if described.ErrorCode != 0 || len(described.Partitions) == 0 {
		return cmp.Or(wire.ErrorCode(described.ErrorCode), wire.LeaderNotAvailable)
	}
	r.topic.partitions = nil
	for _, state := range described.Partitions {
		leader := slices.IndexFunc(metadata.Brokers, func(broker kmsg.MetadataResponseBroker) bool { return broker.NodeID == state.Leader })
		if leader < 0 {
			return fmt.Errorf("partition %d: %w", state.Partition, wire.LeaderNotAvailable)
		}
		p := &partition{index: state.Partition, leader: state.Leader, address: address(metadata.Brokers[leader])}
		p.start, err = r.endOffset(ctx, p)
		if err != nil {
			return fmt.Errorf("partition %d: %w", p.index, err)
		}
		r.topic.partitions, r.topic.replicationFactor = append(r.topic.partitions, p), len(state.Replicas)
	}
	return nil
}

func (r *Run) endOffset(ctx context.Context, p *partition) (int64, error) {
	request, wanted := kmsg.NewPtrListOffsetsRequest(), kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = p.index, latestOffset
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: r.topic.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	response, err := r.admin.Do(ctx, p.leader, request)
	if err != nil {
		return 0, err
	}
	topics := response.(*kmsg.ListOffsetsResponse).Topics
	if len(topics) != 1 || len(topics[0].Partitions) != 1 {
		return 0, errors.New("a ListOffsets response does not match its request")
	}
	return topics[0].Partitions[0].Offset, wire.ErrorCode(topics[0].Partitions[0].ErrorCode).Err()
}

// deal gives each connection one or more partitions with the same leader. Partitions are shared if there are
// fewer of them than connections. If there are fewer connections than leaders, some partitions go unused.
func deal(partitions []*partition, connections int) [][]*partition {
	// Taking the leaders in turn gives each a connection as early as can be.
	seen, turn := make(map[int32]int), make(map[*partition]int)
	for _, p := range partitions {
		turn[p] = seen[p.leader]
		seen[p.leader]++
	}
	partitions = slices.SortedStableFunc(slices.Values(partitions), func(a, b *partition) int { return turn[a] - turn[b] })

	hands, byLeader := make([][]*partition, connections), make(map[int32][]int)
	for connection := range hands {
		p := partitions[connection%len(partitions)]
		hands[connection], byLeader[p.leader] = []*partition{p}, append(byLeader[p.leader], connection)
	}
	for _, p := range partitions[min(connections, len(partitions)):] {
		if candidates := byLeader[p.leader]; len(candidates) > 0 {
			connection := candidates[turn[p]%len(candidates)]
			hands[connection] = append(hands[connection], p)
		}
	}
	return hands
}
