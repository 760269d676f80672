package client

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// NoLeader stands in [Topic.Leaders] for a partition that has none.
const NoLeader int32 = -1

const maxTopicNameBytes = 249

// A Topic is what the cluster last said of one.
type Topic struct {
	Name string
	// ID is zero if the broker is older than topic ids.
	ID [16]byte
	// Leaders holds each partition's leader, by partition number. It is shared, and must not be changed.
	Leaders []int32
	// Err wraps the [wire.ErrorCode] that the broker gave in place of partitions, if it gave one.
	Err error

	epochs  []int32 // of the leaders
	fetched time.Time
}

// Cached returns a topic's metadata, unless there is none, it is too old, or a broker's connection has failed since.
func (c *Cluster) Cached(name string) (Topic, bool) {
	topic, found := c.topics[name]
	if !found || topic.fetched.Before(c.distrusted) || time.Since(topic.fetched) > c.config.MetadataMaxAge {
		return Topic{}, false
	}
	return topic, true
}

// Refresh fetches the brokers' addresses and the named topics, which done receives in the same order. With create,
// the broker is asked to create the topics that it lacks, which it does only if it is set up to. If it
// answers REBOOTSTRAP_REQUIRED, every connection is dropped and the seeds are asked.
func (c *Cluster) Refresh(names []string, create bool, done func([]Topic, error)) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = create
	request.Topics = make([]kmsg.MetadataRequestTopic, len(names)) // never nil, which would mean all of them
	for i, name := range names {
		if name == "" || len(name) > maxTopicNameBytes {
			done(nil, fmt.Errorf("a topic's name has 1 to %d bytes, not %d: %w", maxTopicNameBytes, len(name), wire.InvalidTopicException))
			return
		}
		request.Topics[i].Topic = &name
	}
	learn := func(metadata *kmsg.MetadataResponse, err error) {
		if err != nil {
			done(nil, err)
			return
		}
		c.learnBrokers(metadata.Brokers)
		done(c.learnTopics(names, metadata.Topics), nil)
	}
	c.askMetadata(request, func(metadata *kmsg.MetadataResponse, err error) {
		if errors.Is(err, wire.RebootstrapRequired) {
			c.askMetadata(request, learn) // only once: if the seeds say the same, the caller backs off
			return
		}
		learn(metadata, err)
	})
}

func (c *Cluster) askMetadata(request *kmsg.MetadataRequest, done func(*kmsg.MetadataResponse, error)) {
	c.Request(AnyNode, request, func(response kmsg.Response, err error) {
		if err != nil {
			done(nil, err)
			return
		}
		metadata := response.(*kmsg.MetadataResponse)
		code := wire.ErrorCode(metadata.ErrorCode)
		if code == wire.RebootstrapRequired {
			c.rebootstrap()
		}
		done(metadata, code.Err())
	})
}

func (c *Cluster) learnTopics(names []string, answers []kmsg.MetadataResponseTopic) []Topic {
	byName := make(map[string]kmsg.MetadataResponseTopic, len(answers))
	for _, answer := range answers {
		if answer.Topic != nil {
			byName[*answer.Topic] = answer
		}
	}
	topics := make([]Topic, len(names))
	for i, name := range names {
		answer := byName[name]
		code := wire.ErrorCode(answer.ErrorCode)
		if code == wire.None && len(answer.Partitions) == 0 {
			code = wire.UnknownTopicOrPartition
		}
		if code != wire.None {
			delete(c.topics, name)
			topics[i] = Topic{Name: name, Err: fmt.Errorf("topic %q: %w", name, code)}
			continue
		}
		topics[i] = mergeTopic(c.topics[name], answer)
		c.topics[name] = topics[i]
	}
	return topics
}

// mergeTopic reads a broker's answer. Brokers hear of an election at different times, so a leader from an older
// epoch than the one we know is passed over.
func mergeTopic(old Topic, answer kmsg.MetadataResponseTopic) Topic {
	count := len(answer.Partitions)
	topic := Topic{
		Name: *answer.Topic, ID: answer.TopicID, fetched: time.Now(),
		Leaders: slices.Repeat([]int32{NoLeader}, count), epochs: slices.Repeat([]int32{-1}, count),
	}
	for _, partition := range answer.Partitions {
		if i := int(partition.Partition); i >= 0 && i < count {
			topic.Leaders[i], topic.epochs[i] = max(partition.Leader, NoLeader), partition.LeaderEpoch
		}
	}
	if topic.ID != old.ID || topic.ID == [16]byte{} {
		return topic // perhaps a new topic of the same name, whose epochs start again
	}
	for i := range min(count, len(old.epochs)) {
		if topic.epochs[i] >= 0 && topic.epochs[i] < old.epochs[i] {
			topic.Leaders[i], topic.epochs[i] = old.Leaders[i], old.epochs[i]
		}
	}
	return topic
}

func (c *Cluster) learnBrokers(brokers []kmsg.MetadataResponseBroker) {
	if len(brokers) == 0 {
		return // a broker that has only just started knows of none
	}
	named := make(map[int32]*Conn, len(brokers))
	for _, broker := range brokers {
		conn := c.Conn(broker.NodeID)
		named[broker.NodeID] = conn
		if address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))); address != conn.address {
			conn.address, conn.dialAfter, conn.failures = address, time.Time{}, 0
			if conn.socket != nil && (conn.idle() || conn.socket.stage == dialling) {
				conn.hangUp()
			}
		}
	}
	for _, seed := range c.seeds {
		if seed.socket != nil && seed.idle() {
			retireSeed(seed, named)
		}
	}
	for node, conn := range c.nodes {
		if named[node] == nil && conn.idle() {
			delete(c.nodes, node)
			conn.Close()
		}
	}
	for _, conn := range named { // last, because it may run callbacks
		conn.advance()
	}
}

// retireSeed gives a seed's socket to the node at the same address, which saves a handshake and a login, or else
// closes it.
func retireSeed(seed *Conn, nodes map[int32]*Conn) {
	for _, conn := range nodes {
		if conn.address == seed.address && conn.socket == nil {
			conn.socket, seed.socket = seed.socket, nil
			conn.socket.owner, conn.failures = conn, 0
			return
		}
	}
	seed.hangUp()
}

// refreshBrokers looks for the brokers' addresses, unless that is under way, and reports whether it began to.
// Requests for a node that is then still without an address fail.
func (c *Cluster) refreshBrokers() bool {
	if c.refreshingBrokers || c.closed {
		return false
	}
	c.refreshingBrokers = true
	c.Refresh(nil, false, func(_ []Topic, err error) {
		c.refreshingBrokers = false
		lost := maps.Clone(c.nodes)
		maps.DeleteFunc(lost, func(_ int32, conn *Conn) bool { return conn.address != "" })
		for node := range lost {
			delete(c.nodes, node)
		}
		for node, conn := range lost {
			conn.shut(fmt.Errorf("looking for node %d: %w", node, cmp.Or(err, ErrUnknownNode)))
		}
	})
	return true
}
