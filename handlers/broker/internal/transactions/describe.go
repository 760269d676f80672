package transactions

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/namepattern"
	"github.com/headgate-kafka/headgate/wire"
)

// maxPatternBytes bounds a pattern's text. Compiling it bounds its repeats.
const maxPatternBytes = 1024

// statusNames are Kafka's, by number.
var statusNames = []string{"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "Dead", "PrepareEpochFence"}

// Describe reports one transactional id.
func (c *Coordinator) Describe(name string) kmsg.DescribeTransactionsResponseTransactionState {
	described := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: name}
	if name == "" {
		described.ErrorCode = int16(wire.InvalidRequest)
		return described
	}
	p := c.find(name)
	if p == nil {
		described.ErrorCode = int16(wire.TransactionalIDNotFound)
		return described
	}
	defer p.mu.Unlock()
	described.State, described.TimeoutMillis, described.StartTimestamp = statusNames[p.reported()], p.timeoutMillis, p.startMillis
	described.ProducerID, described.ProducerEpoch = p.current.ProducerID, p.current.Epoch
	for _, topic := range p.topics() {
		described.Topics = append(described.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic(topic))
	}
	return described
}

// List reports the transactional ids that pass all of a request's filters.
func (c *Coordinator) List(request *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	response := new(kmsg.ListTransactionsResponse)
	matches, ok := matcher(request.TransactionalIDPattern)
	if !ok {
		response.ErrorCode = int16(wire.InvalidRegularExpression)
		return response
	}
	statuses, ids := make(map[string]bool), make(map[int64]bool)
	for _, name := range request.StateFilters {
		if !statuses[name] && !slices.Contains(statusNames, name) {
			response.UnknownStateFilters = append(response.UnknownStateFilters, name)
		}
		statuses[name] = true
	}
	for _, id := range request.ProducerIDFilters {
		ids[id] = true
	}
	now, byDuration := c.nowMillis(), request.Version >= 1 && request.DurationFilterMillis >= 0
	for _, p := range c.all() {
		if !matches(p.name) || !c.lock(p) {
			continue
		}
		status, id, age := statusNames[p.reported()], p.current.ProducerID, now-p.startMillis
		p.mu.Unlock()
		if (len(statuses) == 0 || statuses[status]) && (len(ids) == 0 || ids[id]) && (!byDuration || age > request.DurationFilterMillis) {
			response.TransactionStates = append(response.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
				TransactionalID: p.name, ProducerID: id, TransactionState: status,
			})
		}
	}
	return response
}

// matcher returns a test for whole names.
func matcher(pattern *string) (matches func(string) bool, ok bool) {
	if pattern == nil || *pattern == "" {
		return func(string) bool { return true }, true
	}
	if len(*pattern) > maxPatternBytes {
		return nil, false
	}
	matches, err := namepattern.Compile(*pattern)
	return matches, err == nil
}
