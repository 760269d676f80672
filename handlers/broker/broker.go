// Package broker is the embedded back end: a one-node Kafka on a local log.
//
// Open a Broker, give its Sessions to the reactor's listeners, and Close it
// after the reactor has stopped. Each Kafka API has a file, whose handler runs
// on a reactor worker. Produce and Fetch read their requests in place and park
// rather than block; the others are decoded by kmsg.
//
// The one node leads every partition, so the high watermark is the end of the
// log. The leader epoch rises with each start, which is how a consumer learns
// that a power cut took records that it had read.
package broker

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/groups"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/offsets"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// Broker answers Kafka requests from a data directory. Its methods are safe for
// any goroutine.
type Broker struct {
	// Set by Open, then read-only.
	config     Config
	logger     zerolog.Logger
	peerLogger zerolog.Logger // sampled, for lines that a client can cause at will
	store      *storage.Store
	journal    *journal.Journal
	groups     *groups.Coordinator
	offsets    *offsets.Store
	table      *dispatch.Table
	replicas   []int32 // this node alone, shared by every Metadata response

	transactions  *transactions.Coordinator
	fetchSessions *fetchSessions

	// changes is held from the checks on a topic or its configs to the change
	// that they allow.
	changes    sync.Mutex
	partitions int // of the clients' topics; guarded by changes
	// largeBatches lets one request at a time decompress more than ordinaryBytes.
	largeBatches *dispatch.Semaphore

	producedBytes     atomic.Uint64
	fetchedBytes      atomic.Uint64
	waitingFetches    atomic.Int64
	watchedPartitions atomic.Int64 // by all waiting fetches
}

// Open locks the data directory and recovers its log.
func Open(config Config) (*Broker, error) {
	config, err := config.resolve()
	if err != nil {
		return nil, err
	}
	options, err := config.storageOptions()
	if err != nil {
		return nil, err
	}
	store, err := storage.Open(options)
	if err != nil {
		return nil, err
	}
	b := &Broker{config: config, logger: config.Logger, store: store, replicas: []int32{config.NodeID}}
	b.peerLogger = b.logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second})
	if err := b.adoptTopics(); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	b.largeBatches = dispatch.NewSemaphore(1)
	b.fetchSessions = newFetchSessions(config)
	if err := b.openCoordinators(); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	b.table = b.newTable()
	return b, nil
}

// newTable names every API that is served. ApiVersions lists exactly these.
func (b *Broker) newTable() *dispatch.Table {
	table := dispatch.NewTable()
	table.TopicName, table.Features = b.topicName, features
	table.Raw(wire.Produce, b.produce)
	table.Raw(wire.Fetch, b.fetch)
	dispatch.Handle(table, b.listOffsets)
	dispatch.Handle(table, b.metadata)
	dispatch.Handle(table, b.findCoordinator)
	dispatch.Handle(table, b.createTopics)
	dispatch.Handle(table, b.deleteTopics)
	dispatch.Handle(table, b.deleteRecords)
	dispatch.Handle(table, b.initProducerID)
	dispatch.Handle(table, b.offsetForLeaderEpoch)
	dispatch.Handle(table, b.describeConfigs)
	dispatch.Handle(table, b.alterConfigs)
	dispatch.Handle(table, b.createPartitions)
	dispatch.Handle(table, b.incrementalAlterConfigs)
	dispatch.Handle(table, b.describeCluster)
	dispatch.Handle(table, b.describeLogDirs)
	dispatch.Handle(table, b.describeTopicPartitions)
	dispatch.Handle(table, b.describeQuorum)
	dispatch.Handle(table, b.listPartitionReassignments)
	dispatch.Handle(table, b.electLeaders)
	dispatch.Handle(table, b.listConfigResources)
	dispatch.Handle(table, b.joinGroup)
	dispatch.Handle(table, b.syncGroup)
	dispatch.Handle(table, b.heartbeat)
	dispatch.Handle(table, b.leaveGroup)
	dispatch.Handle(table, b.offsetCommit)
	dispatch.Handle(table, b.offsetFetch)
	dispatch.Handle(table, b.describeGroups)
	dispatch.Handle(table, b.listGroups)
	dispatch.Handle(table, b.deleteGroups)
	dispatch.Handle(table, b.offsetDelete)
	dispatch.Handle(table, b.consumerGroupHeartbeat)
	dispatch.Handle(table, b.consumerGroupDescribe)
	dispatch.Handle(table, b.addPartitionsToTxn)
	dispatch.Handle(table, b.addOffsetsToTxn)
	dispatch.Handle(table, b.txnOffsetCommit)
	dispatch.Handle(table, b.endTxn)
	dispatch.Handle(table, b.writeTxnMarkers)
	dispatch.Handle(table, b.describeProducers)
	dispatch.Handle(table, b.describeTransactions)
	dispatch.Handle(table, b.listTransactions)
	if b.config.Policy != nil {
		dispatch.Handle(table, b.describeACLs)
		dispatch.Handle(table, b.describeClientQuotas)
		table.Raw(wire.CreateACLs, b.refusePolicyChange)
		table.Raw(wire.DeleteACLs, b.refusePolicyChange)
		table.Raw(wire.AlterClientQuotas, b.refusePolicyChange)
	}
	return table
}

func (b *Broker) topicName(id [16]byte) (name string, known bool) {
	if topic := b.store.TopicByID(id); topic != nil {
		return topic.Name, true
	}
	return "", false
}

// Sessions returns the reactor.ListenerConfig.NewSession of one listener.
func (b *Broker) Sessions(listener *handlers.Listener) func(*reactor.Peer) reactor.Session {
	return b.table.Sessions(listener)
}

// ClusterID returns the id that the data directory was given when it was made.
func (b *Broker) ClusterID() string { return b.store.ClusterID() }

// Ready says why no write can succeed, as on a full or failed disk, or returns
// nil. It does no I/O: a check in the background renews the answer each second.
func (b *Broker) Ready() error { return b.store.Ready() }

// Close syncs the log and unlocks the directory. Stop the reactor first.
func (b *Broker) Close() error {
	b.fetchSessions.closeAll()
	b.closeCoordinators()
	return b.store.Close()
}

// Checkpoint syncs the log while it serves, so that an Open which follows soon has little to read.
func (b *Broker) Checkpoint() error { return b.store.Checkpoint() }

// AnnounceRelease keeps Java's consumers from rebalancing when their connections end. Call it just before reactor.Listener.Quiesce.
func (b *Broker) AnnounceRelease() { b.table.SpareMembers(b.groups.Members) }

// Release is a quick Close, for a directory that is opened again at once on this machine. Records
// that no client was promised to be on disk stay in the page cache, and the next Open finds them there.
func (b *Broker) Release() error {
	b.store.SkipLastCheckpoint()
	return b.Close()
}

// Stats is a snapshot of a Broker.
type Stats struct {
	Topics, Partitions, Segments, OpenFiles int
	LogBytes                                int64
	FailedPartitions                        int // read-only after a fault of the disk
	WaitingFetches                          int
	FetchSessions                           int
	FetchSessionPartitions                  int // as Config.MaxFetchSessionPartitions counts them
	Groups, GroupMembers                    int
	GroupStateBytes                         int64
	TransactionalIDs, OpenTransactions      int
	TransactionStateBytes                   int64

	// Totals since Open.
	Rebalances                  uint64
	ProducedBytes, FetchedBytes uint64
	Syncs, StorageFailures      uint64

	CommittedTransactions, AbortedTransactions uint64
}

// Stats returns the current figures.
func (b *Broker) Stats() Stats {
	log, coordinator := b.store.Stats(), b.groups.Stats()
	sessions, sessionEntries := b.fetchSessions.size()
	transactional := b.transactions.Stats()
	return Stats{
		TransactionalIDs: transactional.IDs, OpenTransactions: transactional.Open, TransactionStateBytes: transactional.StateBytes,
		CommittedTransactions: transactional.Committed, AbortedTransactions: transactional.Aborted,

		FetchSessions: sessions, FetchSessionPartitions: sessionEntries,

		Topics:           log.Topics,
		Partitions:       log.Partitions,
		Segments:         log.Segments,
		OpenFiles:        log.OpenFiles,
		FailedPartitions: log.FailedPartitions,
		LogBytes:         log.Bytes,
		WaitingFetches:   int(b.waitingFetches.Load()),
		Groups:           coordinator.Groups,
		GroupMembers:     coordinator.Members,
		GroupStateBytes:  coordinator.StateBytes,
		Rebalances:       coordinator.Rebalances,
		ProducedBytes:    b.producedBytes.Load(),
		FetchedBytes:     b.fetchedBytes.Load(),
		Syncs:            log.Syncs,
		StorageFailures:  log.Failures,
	}
}

// LendFiles lets the log keep this many files open beyond [Config.MaxOpenFiles], until the next call. It is
// for descriptors that connections do not need at the moment.
func (b *Broker) LendFiles(count int) { b.store.LendFiles(max(count, 0)) }
