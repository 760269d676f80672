package offsets

import (
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
)

// repeatAllowanceBytes is how far a response may outgrow the whole state. Only a request that names the same thing
// over and over gets there, and the rest of it is refused with INVALID_REQUEST.
const repeatAllowanceBytes = 4 << 20

// Budget is group.max.state.bytes, which offsets share with the groups and their members. The two sides check and
// charge under their own locks, so together they can pass the limit by one request.
type Budget struct {
	Limit    int64
	Warnings zerolog.Logger // sampled, because clients can cause them

	used atomic.Int64
}

// Used returns the bytes that are charged.
func (b *Budget) Used() int64 { return b.used.Load() }

// Charge takes bytes, or returns them if they are negative.
func (b *Budget) Charge(bytes int64) { b.used.Add(bytes) }

// HasRoom reports whether the state may grow by so many bytes. What does not grow always has room, so the groups that
// exist go on working when the limit is reached.
func (b *Budget) HasRoom(group string, growth int64) bool {
	if growth <= 0 || b.Used()+growth <= b.Limit {
		return true
	}
	b.Warnings.Warn().Str("group", group).Int64("limit", b.Limit).
		Msg("refused a group request: group.max.state.bytes is used up; delete unused groups or raise it")
	return false
}

// ResponseBytes is how much state one response may report.
func (b *Budget) ResponseBytes() int64 { return b.Used() + repeatAllowanceBytes }

// maxCommitBytes follows the limit on the state, and so the memory budget: a commit is copied several times on its way
// to the journal.
func (b *Budget) maxCommitBytes() int64 {
	const divisor, least = 4, 512 << 10
	return min(max(b.Limit/divisor, least), journal.MaxBatchBytes)
}
