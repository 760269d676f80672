package settings

import (
	"cmp"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/headgate-kafka/headgate/handlers/proxy"
)

// The shares of memory.limit, as divisors. docs/limits.md lists them, and its tests
// show that each kind of load stays within the limit at its share.
const (
	poolDivisor = 4
	// One request at a time may be held outside the request pool. The proxy streams requests, unless a policy must see all their topics first.
	frameDivisor = 2
	// A decoded request is copied several times on the way to its response.
	decodedBytesDivisor = 32
	// Decoding and answering a list element takes about a quarter of this many bytes.
	decodedElementDivisor = 2 * kibibyte
	// A batch's buffer is copied as it grows, and again if its topic has another codec.
	batchDivisor       = 8
	groupDivisor       = 8
	producerDivisor    = 8
	compactionDivisor  = 16
	transactionDivisor = 16
	tlsDivisor         = 4
	// Fetch sessions get an eighth, at about 256 bytes for each partition.
	fetchSessionDivisor = 2 * kibibyte
	// Each loop may hold this much for each broker. The request pool is charged too, and bounds them all.
	fanInDivisor = 64
	// TLS handshakes get a sixteenth, at an estimate of what one holds in its goroutine and buffers.
	handshakeDivisor = 16 * 96 * kibibyte

	// Beyond this a larger pool only holds more waiting work.
	largestDerivedPool = gibibyte
)

// GoMemoryLimit returns the soft limit for Go's collector, or 0 for none. The rest
// of the budget is for the program's code, and for what is allocated while the collector runs.
func (c *Config) GoMemoryLimit() int64 {
	const leastHeadroom = 32 * mebibyte
	return max(c.memoryLimit-max(c.memoryLimit/10, leastHeadroom), c.memoryLimit/2)
}

// DecodingLimits returns a listener's MaxDecodedBytes and MaxDecodedElements.
func (c *Config) DecodingLimits() (bytes, elements int) {
	return int(c.memoryLimit / decodedBytesDivisor), int(c.memoryLimit / decodedElementDivisor)
}

// budgetMemory derives from memory.limit whatever was not set itself.
func (c *Config) budgetMemory() {
	if c.memoryLimit == 0 {
		limit, _ := memlimit.FromCgroup() // It fails, with 0, where there is no cgroup or no limit.
		c.memoryLimit = int64(limit)
	}
	requests, responses := standardReactor.RequestMemoryBytes, standardReactor.ResponseMemoryBytes
	c.Reactor.MaxFrameBytesName = "socket.request.max.bytes"
	if c.memoryLimit > 0 {
		requests = min(c.memoryLimit/poolDivisor, largestDerivedPool)
		responses = requests
		c.Reactor.MaxHandshakes = int(min(c.memoryLimit/handshakeDivisor, int64(standardReactor.MaxHandshakes)))
		c.Reactor.TLSMemoryBytes = c.memoryLimit / tlsDivisor
		c.Proxy.FanInHeldBytes = int(min(c.memoryLimit/fanInDivisor, int64(proxy.DefaultConfig().FanInHeldBytes)))
		if !c.Proxying() || c.PolicyFile != "" {
			c.budgetFrames()
		}
		if !c.Proxying() {
			c.budgetEmbeddedLog()
		}
	}
	c.Reactor.RequestMemoryBytes = cmp.Or(c.Reactor.RequestMemoryBytes, requests)
	c.Reactor.ResponseMemoryBytes = cmp.Or(c.Reactor.ResponseMemoryBytes, responses)
	c.Proxy.MaxRequestBytes = c.Reactor.MaxFrameBytes
}

func (c *Config) budgetFrames() {
	if share := c.memoryLimit / frameDivisor; share < int64(c.Reactor.MaxFrameBytes) && !c.isGiven("socket.request.max.bytes") {
		c.Reactor.MaxFrameBytes = int(share)
		c.Reactor.MaxFrameBytesName = "memory.limit, half of which is the default of socket.request.max.bytes"
	}
}

func (c *Config) budgetEmbeddedLog() {
	b := &c.Broker
	lower(&b.MaxDecompressedBytes, c.memoryLimit/batchDivisor)
	lower(&b.MaxProducerStateBytes, c.memoryLimit/producerDivisor)
	lower(&b.MaxFetchSessionPartitions, c.memoryLimit/fetchSessionDivisor)
	lower(&b.CompactionBytes, c.memoryLimit/compactionDivisor)
	if !c.isGiven("transaction.max.state.bytes") {
		lower(&b.Transactions.MaxStateBytes, c.memoryLimit/transactionDivisor)
	}
	if !c.isGiven("group.max.state.bytes") {
		lower(&b.Groups.MaxStateBytes, c.memoryLimit/groupDivisor)
	}
}

func lower[Number int | int64](limit *Number, share int64) {
	*limit = Number(min(int64(*limit), share))
}
