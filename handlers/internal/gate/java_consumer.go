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
	asking                        // for what a producer needs too
	consuming
	producing
)

func (c *Client) notePurpose(key wire.APIKey) {
	switch key {
	case wire.Produce, wire.InitProducerID:
		c.purpose = producing
	case wire.Fetch, wire.ListOffsets, wire.OffsetForLeaderEpoch, wire.FindCoordinator:
		c.purpose = max(c.purpose, consuming)
	case wire.Metadata, wire.GetTelemetrySubscriptions:
		c.purpose = max(c.purpose, asking)
	default:
	}
}

// MayBeJavaConsumer reports whether a Java consumer may depend on this connection for its metadata.
//
// Such a consumer that loses its only broker has nobody to ask, so it forgets its metadata, and may then start a rebalance.
// It does not if a Metadata request fails with the connection, since it then waits until it may connect again. It sends one
// when its coordinator's connection ends. So that request, left unanswered, is the moment to end this connection.
func (c *Client) MayBeJavaConsumer() bool {
	return (c.purpose == asking || c.purpose == consuming) && strings.HasPrefix(c.Software(), javaSoftware)
}

// Consumes reports whether the connection has made a request that Java's producer never makes with acks=0.
func (c *Client) Consumes() bool { return c.purpose == consuming }
