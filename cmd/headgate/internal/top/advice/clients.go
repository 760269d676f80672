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
	// Among at least minCrowd producers, a loud one has loudShare of the whole and loudFactor times the median.
	minCrowd, loudShare, loudFactor = 10, 0.25, 20
	// Below these rates nobody is loud, however quiet the rest.
	loudRequestRate, loudByteRate = 100, 1 << 20

	// A fleet has so many connections, and sends so many Produce requests a second of under smallRecords each.
	fleetConnections, fleetRate, smallRecords = 50, 200, 2

	throttledPart = 0.25 // seconds of waiting in each second
	reconnectRate = 20   // connections a second
)

// clientsWhere returns the clients that pass, the greatest by measure first.
func (e Evidence) clientsWhere(pass func(activity.Client) bool, measure func(activity.Client) float64) []activity.Client {
	clients := slices.DeleteFunc(slices.Clone(e.Clients.Rows), func(c activity.Client) bool { return !pass(c) })
	slices.SortStableFunc(clients, func(a, b activity.Client) int { return cmp.Compare(measure(b), measure(a)) })
	return clients
}

func produces(c activity.Client) float64 { return float64(c.Produces) }
func bytesIn(c activity.Client) float64  { return float64(c.BytesIn) }
func isProducer(c activity.Client) bool  { return c.Produces > 0 }
func isSmall(c activity.Counts) bool     { return c.Produces > 0 && c.Records < smallRecords*c.Produces }

// loudBy returns the producers that stand far above the crowd, and the crowd's median. Consumers are
// left out, since one that keeps up with many producers rightly makes as many requests as they all do.
func (e Evidence) loudBy(measure func(activity.Client) float64, leastRate float64) (loud []activity.Client, usual float64) {
	producers := e.clientsWhere(isProducer, measure)
	if len(producers) < minCrowd {
		return nil, 0
	}
	usual = measure(producers[len(producers)/2])
	least := max(leastRate*e.Seconds, loudFactor*usual, loudShare*measure(activity.Client{Counts: e.Total}))
	return slices.DeleteFunc(producers, func(c activity.Client) bool { return measure(c) < least }), usual
}

func loudProducers(e Evidence) (found []Advice) {
	byRequests, usualRequests := e.loudBy(produces, loudRequestRate)
	byBytes, usualBytes := e.loudBy(bytesIn, loudByteRate)
	add := func(client activity.Client, amounts string) {
		remedy := "Give it a quota in --policy-file."
		if isSmall(client.Counts) {
			remedy = "Raise its linger.ms, or give it a quota in --policy-file."
		}
		command := Kick(e.KickCommand, client.Identity)
		if command != "" {
			remedy += " To disconnect it:"
		}
		found = append(found, Advice{
			Kind: "loud_producer", Severity: Hint, Finding: describe(client.Identity) + " is loud: " + amounts, Remedy: remedy, Command: command,
		})
	}
	for _, client := range byRequests {
		add(client, fmt.Sprintf("%s of all Produce requests, %s a second where the median producer sends %s.",
			figure.Percent(figure.Ratio(client.Produces, e.Total.Produces)), figure.Count(produces(client)/e.Seconds), figure.Count(usualRequests/e.Seconds)))
	}
	for _, client := range byBytes {
		if !includes(byRequests, client) {
			add(client, fmt.Sprintf("%s of all bytes in, %s a second where the median producer sends %s.",
				figure.Percent(figure.Ratio(client.BytesIn, e.Total.BytesIn)), figure.Bytes(bytesIn(client)/e.Seconds), figure.Bytes(usualBytes/e.Seconds)))
		}
	}
	return found
}

func includes(clients []activity.Client, client activity.Client) bool {
	return slices.ContainsFunc(clients, func(other activity.Client) bool { return other.Identity == client.Identity })
}

// smallRequests leaves out a loud producer, which is no fleet.
func smallRequests(e Evidence) []Advice {
	if e.Server.Backend != "proxy" || e.Server.FanIn {
		return nil
	}
	loud, _ := e.loudBy(produces, loudRequestRate)
	var fleet activity.Counts
	var connections int
	for _, client := range e.Clients.Rows {
		if isSmall(client.Counts) && !includes(loud, client) {
			fleet.Add(client.Counts)
			connections += client.Connections + client.Closed
		}
	}
	if isSmall(e.Clients.Rest) {
		fleet.Add(e.Clients.Rest)
	}
	rate := figure.Ratio(fleet.Produces, e.Seconds)
	if connections < fleetConnections || rate < fleetRate {
		return nil
	}
	return []Advice{{
		Kind: "small_requests", Severity: Hint,
		Finding: fmt.Sprintf("A fleet sends %s Produce requests a second, of %s records each.",
			figure.Count(rate), figure.Count(figure.Ratio(fleet.Records, fleet.Produces))),
		Remedy: "Try serve --fan-in, which merges them on a few connections to the brokers.",
	}}
}

func throttledClients(e Evidence) []Advice {
	waited := func(c activity.Client) float64 { return c.ThrottleSeconds }
	clients := e.clientsWhere(func(c activity.Client) bool { return waited(c) >= throttledPart*e.Seconds }, waited)
	if len(clients) == 0 {
		return nil
	}
	return []Advice{{
		Kind: "throttled", Severity: Hint,
		Finding: fmt.Sprintf("%s is over a quota: it was told to wait %s in the last %s.%s",
			describe(clients[0].Identity), figure.Seconds(waited(clients[0])), figure.Seconds(e.Seconds), likewise(len(clients))),
		Remedy: "If that is not meant, raise its quota in --policy-file or in Kafka.",
	}}
}

func droppedVersions(e Evidence) []Advice {
	clients := e.clientsWhere(func(c activity.Client) bool { return c.DroppedVersion != "" }, bytesIn)
	if len(clients) == 0 {
		return nil
	}
	return []Advice{{
		Kind: "dropped_version", Severity: Hint,
		Finding: fmt.Sprintf("%s sends %s, which Kafka 4 has dropped.%s",
			describe(clients[0].Identity), printable.Name(clients[0].DroppedVersion, maxNameLength), likewise(len(clients))),
		Remedy: "Upgrade its library, or remove the setting that pins it to an old protocol.",
	}}
}

func reconnectingClients(e Evidence) []Advice {
	// Many connections that close together are a fleet that stops or a broker that went, so each second must show it.
	seconds := map[activity.Identity]int{}
	for _, part := range e.Parts {
		for _, client := range part.Clients.Rows {
			if float64(client.Closed) >= reconnectRate*part.Seconds {
				seconds[client.Identity]++
			}
		}
	}
	closed := func(c activity.Client) float64 { return float64(c.Closed) }
	clients := e.clientsWhere(func(c activity.Client) bool { return seconds[c.Identity] >= max(len(e.Parts), 2) }, closed)
	if len(clients) == 0 {
		return nil
	}
	return []Advice{{
		Kind: "reconnecting", Severity: Hint,
		Finding: fmt.Sprintf("%s goes through %s connections a second.%s",
			describe(clients[0].Identity), figure.Count(closed(clients[0])/e.Seconds), likewise(len(clients))),
		Remedy: "It should keep one client, not make one for each message. If it does, the server's log says why they close.",
	}}
}

// likewise counts the clients after the one that was named.
func likewise(clients int) string {
	if clients < 2 {
		return ""
	}
	return " The same goes for " + figure.Plural(clients-1, "other client") + "."
}
