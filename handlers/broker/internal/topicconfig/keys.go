// Package topicconfig is the table of topic configs: Kafka's names, types,
// defaults and limits, and what each one does here.
//
// A topic's value for a key is its own override, else the server's default,
// else the key's default. Overrides and server defaults are plain maps that
// hold only values which Key.Normalize returned, so reading them cannot fail.
package topicconfig

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Key is one topic config.
type Key struct {
	Name    string
	Server  string // the server setting that gives its default, if there is one
	Type    kmsg.ConfigType
	Default string
	Help    string
	// Inert keys steer parts of Kafka that have no counterpart here. They are
	// checked, kept and described, so that tools which set them go on working.
	Inert bool

	check func(value string) error // nil admits every value of the type
}

const (
	boolean = kmsg.ConfigTypeBoolean
	text    = kmsg.ConfigTypeString
	integer = kmsg.ConfigTypeInt
	long    = kmsg.ConfigTypeLong
	double  = kmsg.ConfigTypeDouble
	list    = kmsg.ConfigTypeList

	// maxJavaArray is the largest array of a JVM, which Kafka uses for "no limit".
	maxJavaArray = math.MaxInt32 - 8
)

var never = strconv.FormatInt(math.MaxInt64, 10)

// Keys lists every topic config of Kafka 4.4, sorted by name. Read-only.
var Keys = sortByName([]Key{
	active("cleanup.policy", "log.cleanup.policy", list, "delete", eachOneOf("compact", "delete"),
		"delete drops old segments; compact keeps the newest record of each key."),
	active("compression.type", "compression.type", text, "producer", oneOf("uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"),
		"The codec that batches are stored in; producer keeps what was sent."),
	active("delete.retention.ms", "log.cleaner.delete.retention.ms", long, "86400000", atLeast(0),
		"How long compaction keeps a tombstone."),
	active("flush.messages", "log.flush.interval.messages", long, never, atLeast(1),
		"Sync a partition once in this many records, whatever the acks."),
	active("flush.ms", "log.flush.interval.ms", long, never, atLeast(0),
		"Sync a partition this long after a write, whatever the acks."),
	active("index.interval.bytes", "log.index.interval.bytes", integer, "4096", atLeast(0),
		"Bytes of log between two index entries."),
	active("max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms", long, never, atLeast(1),
		"The longest that a record waits to become eligible for compaction."),
	active("max.decompressed.message.bytes", "max.decompressed.message.bytes", integer, strconv.Itoa(maxJavaArray), between(1, maxJavaArray),
		"The largest record that a compressed batch may hold."),
	active("max.message.bytes", "message.max.bytes", integer, "1048588", atLeast(0),
		"The largest batch that is accepted."),
	active("message.timestamp.after.max.ms", "log.message.timestamp.after.max.ms", long, "3600000", atLeast(0),
		"How far a record's time may lie in the future."),
	active("message.timestamp.before.max.ms", "log.message.timestamp.before.max.ms", long, never, atLeast(0),
		"How far a record's time may lie in the past."),
	active("message.timestamp.type", "log.message.timestamp.type", text, "CreateTime", oneOf("CreateTime", "LogAppendTime"),
		"CreateTime keeps the producer's time; LogAppendTime stamps the server's."),
	active("min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio", double, "0.5", ratio,
		"The share of a log that must be new before it is compacted."),
	active("min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms", long, "0", atLeast(0),
		"How long a record is safe from compaction."),
	active("retention.bytes", "log.retention.bytes", long, "-1", nil,
		"The size of a partition above which old segments go; -1 for no limit."),
	active("retention.ms", "log.retention.ms", long, "604800000", atLeast(-1),
		"The age at which a segment goes; -1 for never."),
	active("segment.bytes", "log.segment.bytes", integer, "1073741824", atLeast(1<<20),
		"The size at which a new segment starts."),
	active("segment.ms", "log.roll.ms", long, "604800000", atLeast(1),
		"The age at which a new segment starts."),

	inert("compression.gzip.level", integer, "-1", gzipLevel, oneLevel),
	inert("compression.lz4.level", integer, "9", between(1, 17), oneLevel),
	inert("compression.zstd.level", integer, "3", between(-131072, 22), oneLevel),
	inert("errors.deadletterqueue.group.enable", boolean, "false", nil, "There are no share groups."),
	inert("file.delete.delay.ms", long, "60000", atLeast(0), "A deleted segment stays readable until its last fetch ends."),
	inert("follower.replication.throttled.replicas", list, "", throttledReplicas, noReplicas),
	inert("leader.replication.throttled.replicas", list, "", throttledReplicas, noReplicas),
	inert("local.retention.bytes", long, "-2", atLeast(-2), noTiers),
	inert("local.retention.ms", long, "-2", atLeast(-2), noTiers),
	inert("min.insync.replicas", integer, "1", atLeast(1), noReplicas),
	inert("preallocate", boolean, "false", nil, growingFiles),
	inert("remote.copy.lag.bytes", long, "-1", atLeast(-1), noTiers),
	inert("remote.copy.lag.ms", long, "0", atLeast(-1), noTiers),
	inert("remote.log.copy.disable", boolean, "false", nil, noTiers),
	inert("remote.log.delete.on.disable", boolean, "false", nil, noTiers),
	inert("remote.storage.enable", boolean, "false", oneOf("false"), noTiers),
	inert("segment.index.bytes", integer, "10485760", atLeast(4), growingFiles),
	inert("segment.jitter.ms", long, "0", atLeast(0), "Segments roll at segment.ms exactly."),
	inert("unclean.leader.election.enable", boolean, "false", nil, noReplicas),
})

// Why a key is inert.
const (
	noReplicas   = "There is one replica."
	noTiers      = "There is no tiered storage."
	oneLevel     = "Each codec runs at its default level."
	growingFiles = "Segments and indexes grow as they are written."
)

func active(name, server string, kind kmsg.ConfigType, value string, check func(string) error, help string) Key {
	return Key{Name: name, Server: server, Type: kind, Default: value, Help: help, check: check}
}

func inert(name string, kind kmsg.ConfigType, value string, check func(string) error, reason string) Key {
	return Key{Name: name, Type: kind, Default: value, Help: "No effect. " + reason, Inert: true, check: check}
}

func sortByName(keys []Key) []Key {
	slices.SortFunc(keys, func(a, b Key) int { return strings.Compare(a.Name, b.Name) })
	return keys
}

// Find returns the key with this name, or nil.
func Find(name string) *Key {
	index, found := slices.BinarySearchFunc(Keys, name, func(key Key, name string) int { return strings.Compare(key.Name, name) })
	if !found {
		return nil
	}
	return &Keys[index]
}
