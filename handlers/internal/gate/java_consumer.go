package gate

import (
	"strings"

	"github.com/headgate-kafka/headgate/wire"
)

// javaSoftware begins what Kafka's own clients say of themselves.
const javaSoftware = "apache-kafka-java "

// purpose is what a connection's requests have shown it to be for. It only moves down this list.
type purpose uint8

const (
	unknownPurpose purpose = iota // or a consumer's connection to its coordinator
	reading
	producing
)

func (c *Client) notePurpose(key wire.APIKey) {
	switch key {
	case wire.Produce, wire.InitProducerID:
		c.purpose = producing
	case wire.Metadata, wire.Fetch, wire.ListOffsets, wire.OffsetForLeaderEpoch, wire.FindCoordinator, wire.GetTelemetrySubscriptions:
		c.purpose = max(c.purpose, reading)
	default:
	}
}

// MayBeJavaConsumer reports whether a Java consumer may depend on this connection for its metadata.
//
// Such a consumer that loses its only broker has nobody to ask, so it forgets its metadata, and may then start a rebalance.
// It does not if a Metadata request fails with the connection, since it then waits until it may connect again. It sends one
// when its coordinator's connection ends. So that request, left unanswered, is the moment to end this connection.
func (c *Client) MayBeJavaConsumer() bool {
	return c.purpose == reading && strings.HasPrefix(c.Software(), javaSoftware)
}
