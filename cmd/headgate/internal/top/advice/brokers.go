package advice

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

const (
	// StalledSeconds is the age of an unanswered request from which its broker counts as stalled.
	StalledSeconds = 3

	// A slow broker takes at least slowSeconds, and slowFactor times what the others do, over at least minTimed requests.
	slowSeconds, slowFactor, minTimed = 0.05, 5, 10
)

// nodesOf leaves out the bootstrap port, which is no one broker.
func nodesOf(report *activity.Report) []activity.Broker {
	return slices.DeleteFunc(slices.Clone(report.Brokers.Rows), func(b activity.Broker) bool { return b.Node == activity.BootstrapNode })
}

func describeBroker(b activity.Broker) string {
	return fmt.Sprintf("Broker %d at %s", b.Node, printable.Name(b.Address, maxNameLength))
}

func isDown(b activity.Broker) bool { return b.Failure != "" }

func stalledOf(report *activity.Report) []activity.Broker {
	return slices.DeleteFunc(nodesOf(report), func(b activity.Broker) bool { return isDown(b) || b.OldestSeconds < StalledSeconds })
}

func brokersDown(e Evidence) (found []Advice) {
	for _, broker := range nodesOf(e.Report) {
		if isDown(broker) {
			found = append(found, Advice{
				Kind: "broker_down", Severity: Fault,
				Finding: describeBroker(broker) + " is down: " + printable.Name(broker.Failure, maxReasonLength) + ".",
				Remedy:  "Start it, or find the failing step: give this server's flags to 'headgate config check --probe'.",
			})
		}
	}
	if stalled := len(stalledOf(e.Report)); stalled > 0 && len(found) > 0 {
		found[0].Finding += " Requests stall at " + figure.Plural(stalled, "other broker") + " too, as acks=all would while it waits for this one."
	}
	return found
}

// brokersStalled blames those that say least. With acks=all the others stall too,
// while they wait for its replicas, but they still answer what else they can.
func brokersStalled(e Evidence) []Advice {
	if slices.ContainsFunc(nodesOf(e.Report), isDown) {
		return nil // brokersDown tells of them
	}
	stalled, remedy := stalledOf(e.Report), "It answers other requests, so check its disk, and the replicas that acks=all waits for."
	if silent := slices.DeleteFunc(slices.Clone(stalled), func(b activity.Broker) bool { return e.answeredLately(b.Node) }); len(silent) > 0 {
		stalled, remedy = silent, "It answers nothing, so check its disk and its network, and the replicas that acks=all waits for."
	}
	slices.SortStableFunc(stalled, func(a, b activity.Broker) int { return cmp.Compare(b.OldestSeconds, a.OldestSeconds) })
	var found []Advice
	for _, broker := range stalled {
		found = append(found, Advice{
			Kind: "broker_stalled", Severity: Fault, Remedy: remedy,
			Finding: fmt.Sprintf("%s is stalled: %s in flight, the oldest for %s.",
				describeBroker(broker), figure.Plural(broker.Pending, "request"), figure.Seconds(broker.OldestSeconds)),
		})
	}
	return found
}

// answeredLately looks only at seconds that lie wholly within a stall.
func (e Evidence) answeredLately(node int32) bool {
	return slices.ContainsFunc(e.Parts[max(0, len(e.Parts)-StalledSeconds+1):], func(part *activity.Report) bool {
		return slices.ContainsFunc(part.Brokers.Rows, func(b activity.Broker) bool { return b.Node == node && b.BytesOut > 0 })
	})
}

// slowBrokers asks that most seconds show it: one pause, as at a change of leader, lifts the mean of a whole window.
func slowBrokers(e Evidence) (found []Advice) {
	seconds := map[int32]int{}
	for _, part := range e.Parts {
		slow, _ := slowAmong(nodesOf(part), 1)
		for _, broker := range slow {
			seconds[broker.Node]++
		}
	}
	slow, usual := slowAmong(nodesOf(e.Report), minTimed)
	for _, broker := range slow {
		if 2*seconds[broker.Node] > len(e.Parts) {
			found = append(found, Advice{
				Kind: "broker_slow", Severity: Hint,
				Finding: fmt.Sprintf("%s is slow: it answers in %s, and the others in about %s.",
					describeBroker(broker), figure.Seconds(latency(broker)), figure.Seconds(usual)),
				Remedy: "The time is the broker's or its network's. Check its disk, its garbage collection and how many partitions it leads.",
			})
		}
	}
	return found
}

func latency(b activity.Broker) float64 { return figure.Ratio(b.LatencySeconds, b.Timed) }

// slowAmong compares with the lower median, so that one of two can be slow. It reuses the slice.
func slowAmong(brokers []activity.Broker, leastTimed int64) (slow []activity.Broker, usual float64) {
	brokers = slices.DeleteFunc(brokers, func(b activity.Broker) bool { return b.Timed < leastTimed || isDown(b) })
	if len(brokers) < 2 {
		return nil, 0
	}
	slices.SortStableFunc(brokers, func(a, b activity.Broker) int { return cmp.Compare(latency(b), latency(a)) })
	usual = latency(brokers[len(brokers)/2])
	return slices.DeleteFunc(brokers, func(b activity.Broker) bool { return latency(b) < max(slowSeconds, slowFactor*usual) }), usual
}
