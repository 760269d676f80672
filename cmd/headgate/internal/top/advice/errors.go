package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

// An error lasts if one client gets it in so many different seconds. Those that
// a change of leader or a new topic brings about get longer to pass.
const lastingSeconds, passingSeconds = 2, 3

// Routine reports whether an error is a step of the protocol, which healthy clients get.
func Routine(api, name string) bool {
	switch name {
	case "MEMBER_ID_REQUIRED", "CONCURRENT_TRANSACTIONS", "FETCH_SESSION_ID_NOT_FOUND", "TOPIC_ALREADY_EXISTS":
		return true
	}
	return api == "ApiVersions" && name == "UNSUPPORTED_VERSION"
}

// Passes reports whether an error may end by itself, as those around a change of leader do.
func Passes(name string) bool { return lookUp(name).passes }

type knownError struct {
	remedy string
	passes bool // by itself, in a healthy cluster
}

func lookUp(name string) knownError {
	switch name {
	case "UNKNOWN_TOPIC_OR_PARTITION", "UNKNOWN_TOPIC_ID":
		return knownError{"Create the topic, or correct its name in the client.", true}
	case "NOT_LEADER_OR_FOLLOWER", "LEADER_NOT_AVAILABLE", "FENCED_LEADER_EPOCH", "UNKNOWN_LEADER_EPOCH":
		return knownError{"A partition has no steady leader. Check that its brokers run.", true}
	case "COORDINATOR_NOT_AVAILABLE", "NOT_COORDINATOR", "COORDINATOR_LOAD_IN_PROGRESS":
		return knownError{"Its coordinator is away or still loading. Check the brokers and their internal topics.", true}
	case "REBALANCE_IN_PROGRESS", "UNKNOWN_MEMBER_ID", "ILLEGAL_GENERATION":
		return knownError{"Its group keeps rebalancing. Look for a member that restarts or exceeds max.poll.interval.ms.", true}
	case "NOT_ENOUGH_REPLICAS", "NOT_ENOUGH_REPLICAS_AFTER_APPEND":
		return knownError{remedy: "Fewer replicas are in sync than min.insync.replicas. Bring the missing brokers back."}
	case "MESSAGE_TOO_LARGE", "RECORD_LIST_TOO_LARGE":
		return knownError{remedy: "Send smaller batches, or raise the topic's max.message.bytes."}
	case "SASL_AUTHENTICATION_FAILED", "UNSUPPORTED_SASL_MECHANISM":
		return knownError{remedy: "Correct its user, password or sasl.mechanism."}
	case "OFFSET_OUT_OF_RANGE":
		return knownError{"Retention has passed its position. Reset its offsets, or keep records longer.", true}
	case "KAFKA_STORAGE_ERROR":
		return knownError{remedy: "A disk is full or has failed."}
	case "PRODUCER_FENCED", "INVALID_PRODUCER_EPOCH":
		return knownError{remedy: "Two producers share a transactional.id, or its transactions time out."}
	}
	if strings.HasSuffix(name, "_AUTHORIZATION_FAILED") {
		return knownError{remedy: "Grant the right in --policy-file or in Kafka's ACLs, or stop the client."}
	}
	return knownError{"The client's own log has the details.", true}
}

// A sufferer is one client with one error, from whichever APIs.
type sufferer struct {
	client activity.Identity
	error  string
}

func lastingErrors(e Evidence) (found []Advice) {
	seconds := map[sufferer]int{}
	for _, part := range e.Parts {
		for _, client := range part.Clients.Rows {
			for name := range countByName(client.Errors) {
				seconds[sufferer{client.Identity, name}]++
			}
		}
	}
	type outbreak struct {
		name        string
		worst       activity.Client
		most, total int64
		clients     int
	}
	var outbreaks []outbreak
	for _, client := range e.Clients.Rows {
		for name, count := range countByName(client.Errors) {
			needed := lastingSeconds
			if Passes(name) {
				needed = passingSeconds
			}
			if seconds[sufferer{client.Identity, name}] < needed {
				continue
			}
			i := slices.IndexFunc(outbreaks, func(o outbreak) bool { return o.name == name })
			if i < 0 {
				i, outbreaks = len(outbreaks), append(outbreaks, outbreak{name: name})
			}
			o := &outbreaks[i]
			o.total, o.clients = o.total+count, o.clients+1
			if count > o.most {
				o.worst, o.most = client, count
			}
		}
	}
	slices.SortFunc(outbreaks, func(a, b outbreak) int { return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.name, b.name)) })
	for _, o := range outbreaks {
		api := commonestAPI(o.worst.Errors, o.name)
		found = append(found, Advice{
			Kind: "lasting_error", Severity: Fault, Remedy: lookUp(o.name).remedy,
			Finding: fmt.Sprintf("%s keeps getting %s from %s%s, %s a second.%s", describe(o.worst.Identity),
				printable.Name(o.name, maxNameLength), printable.Name(api, maxNameLength), e.onTopic(api, o.name),
				figure.Count(figure.Ratio(o.most, e.Seconds)), likewise(o.clients)),
		})
	}
	return found
}

func countByName(errors []activity.ErrorCount) map[string]int64 {
	counts := map[string]int64{}
	for _, counted := range errors {
		if !Routine(counted.API, counted.Error) {
			counts[counted.Error] += counted.Count
		}
	}
	return counts
}

func commonestAPI(errors []activity.ErrorCount, name string) string {
	var most activity.ErrorCount
	for _, counted := range errors {
		if counted.Error == name && counted.Count > most.Count {
			most = counted
		}
	}
	return most.API
}

// onTopic names the topic only if no other has that error: a report does not say which client used which topic.
func (e Evidence) onTopic(api, name string) string {
	has := func(counts activity.Counts) bool {
		return slices.ContainsFunc(counts.Errors, func(c activity.ErrorCount) bool { return c.API == api && c.Error == name })
	}
	topics := slices.DeleteFunc(slices.Clone(e.Topics.Rows), func(t activity.Topic) bool { return !has(t.Counts) })
	if len(topics) != 1 || has(e.Topics.Rest) {
		return ""
	}
	return " on topic " + quoted(topics[0].Name)
}
