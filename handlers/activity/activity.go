// Package activity describes who is doing what on a server. Its types are the JSON of the routes
// /activity and /kick, on which headgate top and headgate kick are built.
//
// Principals, client ids, software names and topics are text from clients, and may hold anything.
package activity

import "time"

// Report is what happened in one interval. Consecutive reports leave no gap, so their [Counts] add up.
type Report struct {
	Time    time.Time `json:"time"`    // when the interval ended
	Seconds float64   `json:"seconds"` // its length
	Server  Server    `json:"server"`
	Total   Counts    `json:"total"`

	// Each table has its busiest rows first, and is cut to a limit. Rest has what is in no row.
	Clients     Table[Client]     `json:"clients"`
	Topics      Table[Topic]      `json:"topics"`
	Brokers     Table[Broker]     `json:"brokers"` // empty on the embedded log
	Connections Table[Connection] `json:"connections"`
}

// Table is one view of an interval.
type Table[Row Client | Topic | Broker | Connection] struct {
	Rows []Row `json:"rows"`
	// Omitted is the number of rows that the limit or a filter has left out. Rest has their counts, and
	// those of names beyond what the server keeps apart, and of connections that have closed.
	Omitted int    `json:"omitted"`
	Rest    Counts `json:"rest"`
}

// Counts are sums over an interval. A request counts when it arrives, and its response when that has been sent.
type Counts struct {
	Requests int64 `json:"requests"`
	// BytesIn and BytesOut are whole frames with their lengths, without TLS. For a topic they are its record batches.
	BytesIn  int64 `json:"bytes_in"`
	BytesOut int64 `json:"bytes_out"`

	Produces int64 `json:"produces"` // the Produce requests among Requests
	Records  int64 `json:"records"`  // in those

	// Timed responses took LatencySeconds in all, from the request's first byte to the response's last; for a
	// broker, only its own part. Requests that wait on purpose, such as Fetch and JoinGroup, are not timed.
	Timed             int64   `json:"timed"`
	LatencySeconds    float64 `json:"latency_seconds"`
	MaxLatencySeconds float64 `json:"max_latency_seconds"`

	// Throttled responses told their client to wait, for ThrottleSeconds in all, by Headgate's quotas or by Kafka's.
	Throttled       int64   `json:"throttled"`
	ThrottleSeconds float64 `json:"throttle_seconds"`

	Errors []ErrorCount `json:"errors,omitempty"`
}

// ErrorCount is the number of responses of an API that held an error code, once or more.
type ErrorCount struct {
	API   string `json:"api"`
	Error string `json:"error"` // Kafka's name, such as NOT_LEADER_OR_FOLLOWER
	Count int64  `json:"count"`
}

// Add takes in the counts of another row or interval.
func (c *Counts) Add(other Counts) {
	c.Requests += other.Requests
	c.BytesIn += other.BytesIn
	c.BytesOut += other.BytesOut
	c.Produces += other.Produces
	c.Records += other.Records
	c.Timed += other.Timed
	c.LatencySeconds += other.LatencySeconds
	c.MaxLatencySeconds = max(c.MaxLatencySeconds, other.MaxLatencySeconds)
	c.Throttled += other.Throttled
	c.ThrottleSeconds += other.ThrottleSeconds
	for _, added := range other.Errors {
		c.addError(added)
	}
}

func (c *Counts) addError(added ErrorCount) {
	for i, known := range c.Errors {
		if known.API == added.API && known.Error == added.Error {
			c.Errors[i].Count += added.Count
			return
		}
	}
	c.Errors = append(c.Errors, added)
}

// Identity is what tells one client from another.
type Identity struct {
	Principal string `json:"principal"`
	ClientID  string `json:"client_id"`
	Software  string `json:"software"` // name and version, if the client gave them
	Address   string `json:"address"`  // without a port
}

// Trouble is remembered for as long as a connection lasts, also from before anybody watched.
type Trouble struct {
	LastError *LastError `json:"last_error,omitempty"`
	// DroppedVersion is a request that Kafka 4 no longer serves, such as "Produce v2".
	DroppedVersion string `json:"dropped_version,omitempty"`
}

// LastError is the latest error code in a response.
type LastError struct {
	API        string  `json:"api"`
	Error      string  `json:"error"`
	AgeSeconds float64 `json:"age_seconds"`
}

// Client is all connections of one identity, those that closed in the interval included.
type Client struct {
	Identity
	Connections int `json:"connections"` // open at the end
	Closed      int `json:"closed"`      // in the interval
	Counts
	Trouble
}

// Topic counts the Produce requests that name a topic, and the Fetch responses that bring its records.
// Its errors are those of Produce, Fetch and Metadata.
type Topic struct {
	Name string `json:"name"` // the topic's id, as Kafka prints it, until a Metadata response has named that
	Counts
}

// BootstrapNode is the node of connections to a bootstrap port, which any broker may serve, and of those to the embedded log.
const BootstrapNode = -1

// Broker is the traffic of the clients that dialled one broker.
type Broker struct {
	Node    int32  `json:"node"`
	Address string `json:"address"`
	// Failure is why Headgate cannot reach it. It is empty unless the latest attempt failed.
	Failure     string `json:"failure,omitempty"`
	Connections int    `json:"connections"` // of clients
	InFlight
	Counts
}

// InFlight is the requests that have no response at the end of the interval.
type InFlight struct {
	Pending int `json:"in_flight"`
	// OldestSeconds is the age of the oldest, leaving out those that wait on purpose or for their own client.
	OldestSeconds float64 `json:"oldest_seconds"`
}

// Connection is one open connection of a client.
type Connection struct {
	ID uint64 `json:"id"` // never used twice by one process
	Identity
	Port       uint16  `json:"port"`
	Listener   string  `json:"listener"`
	Node       int32   `json:"node"`
	AgeSeconds float64 `json:"age_seconds"`
	InFlight           // zero on the embedded log
	Counts
	Trouble
}

// Server is the state of the process.
type Server struct {
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	Backend string    `json:"backend"` // as in the metric headgate_build_info
	FanIn   bool      `json:"fan_in"`
	// NotReady is why /readyz fails, if it does.
	NotReady string `json:"not_ready,omitempty"`
	CPUs     int    `json:"cpus"`

	// LoopsBusy is, for each loop, the part of the interval in which it did not wait for events, from 0 to 1.
	// WorkersBusy is the same for the Workers together.
	LoopsBusy   []float64 `json:"loops_busy"`
	Workers     int       `json:"workers"`
	WorkersBusy float64   `json:"workers_busy"`
	// QueuedRequests of QueueCapacity entries are in the ring.
	QueuedRequests int    `json:"queued_requests"`
	QueueCapacity  int    `json:"queue_capacity"`
	Pools          []Pool `json:"pools"`
}

// Pool is the memory for "requests" or "responses".
type Pool struct {
	Name       string `json:"name"`
	UsedBytes  int64  `json:"used_bytes"`
	LimitBytes int64  `json:"limit_bytes"`
	// Depleted is the part of the interval in which some connection was not read for lack of it.
	Depleted float64 `json:"depleted"`
}

// Kick chooses connections to close: those that match every field that is set. At least one must be.
type Kick struct {
	Principal *string `json:"principal,omitempty"`
	ClientID  *string `json:"client_id,omitempty"`
	// Address is an IP address, a network such as 10.0.0.0/8, or an address and a port.
	Address *string `json:"address,omitempty"`
	// DryRun only counts them.
	DryRun bool `json:"dry_run,omitempty"`
}

// Kicked is the answer to a [Kick].
type Kicked struct {
	Connections int `json:"connections"`
}
