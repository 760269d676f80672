package settings

import (
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/reactor"
)

// Shares of memory.limit. The pools take half. The rest is for the one frame that
// may overdraw the request pool, TLS, connections and the collector's headroom.
const (
	poolDivisor  = 4
	frameDivisor = 8
	// TLS handshakes get a sixteenth, at an estimate of what one holds in its goroutine and buffers.
	handshakeDivisor = 16
	handshakeBytes   = 96 << 10
	// A few batches are decompressed at once, and each buffer is copied as it grows.
	batchDivisor = 16
	groupDivisor = 8
	// Two requests are decoded at once, and each can take hundreds of times its size.
	decodedDivisor = 1024
	// Beyond this a larger pool only holds more waiting work.
	largestDerivedPool = gibibyte
)

// GoMemoryLimit returns the soft limit for Go's collector, or 0 for none. The rest
// of the budget is for the program's code, and for what is allocated while the collector runs.
func (c *Config) GoMemoryLimit() int64 {
	const leastHeadroom = 32 * mebibyte
	return max(c.memoryLimit-max(c.memoryLimit/10, leastHeadroom), c.memoryLimit/2)
}

// MaxDecodedBytes returns the value for handlers.Listener's field of that name.
func (c *Config) MaxDecodedBytes() int { return int(c.memoryLimit / decodedDivisor) }

// budgetMemory derives from memory.limit whatever was not set itself.
func (c *Config) budgetMemory(root fs.FS) {
	if c.memoryLimit == 0 {
		c.memoryLimit = cgroupMemoryLimit(root)
	}
	standard := reactor.DefaultConfig()
	requests, responses := standard.RequestMemoryBytes, standard.ResponseMemoryBytes
	if c.memoryLimit > 0 {
		requests = min(c.memoryLimit/poolDivisor, largestDerivedPool)
		responses = requests
		c.Reactor.MaxHandshakes = int(min(max(c.memoryLimit/handshakeDivisor/handshakeBytes, 1), int64(standard.MaxHandshakes)))
		if !c.isGiven("socket.request.max.bytes") {
			c.Reactor.MaxFrameBytes = int(min(int64(c.Reactor.MaxFrameBytes), c.memoryLimit/frameDivisor))
		}
		c.Broker.MaxDecompressedBytes = int(min(int64(c.Broker.MaxDecompressedBytes), c.memoryLimit/batchDivisor))
		if groups := &c.Broker.Groups; !c.isGiven("group.max.state.bytes") {
			groups.MaxStateBytes = min(groups.MaxStateBytes, c.memoryLimit/groupDivisor)
		}
	}
	if c.Reactor.RequestMemoryBytes == 0 {
		c.Reactor.RequestMemoryBytes = requests
	}
	if c.Reactor.ResponseMemoryBytes == 0 {
		c.Reactor.ResponseMemoryBytes = responses
	}
}

// cgroupMemoryLimit returns the tightest limit on this process's cgroup and its
// ancestors, of version 1 or 2, or 0 if there is none.
func cgroupMemoryLimit(root fs.FS) int64 {
	const unlimited = 1 << 62 // Version 1 writes "no limit" as nearly the largest int64.
	memberships, err := fs.ReadFile(root, "proc/self/cgroup")
	if err != nil {
		return 0
	}
	tightest := int64(unlimited)
	for line := range strings.Lines(string(memberships)) {
		_, membership, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(membership, ":")
		name, limitsMemory := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		for group = path.Join("/", group); limitsMemory; group = path.Dir(group) {
			content, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", controller, group, name)) // A missing file is no limit.
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(content)), 10, 64); err == nil && limit > 0 {
				tightest = min(tightest, limit)
			}
			if group == "/" {
				break
			}
		}
	}
	return tightest % unlimited
}
