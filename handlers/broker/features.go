package broker

import "github.com/headgate-kafka/headgate/handlers/internal/dispatch"

// features are the levels that ApiVersions reports as finalized. Clients choose protocols by them.
var features = []dispatch.Feature{
	{Name: "group.version", Level: 1},     // KIP-848
	{Name: "metadata.version", Level: 27}, // 4.1-IV1, the release whose API versions are served
	{Name: "transaction.version", Level: 2},
}
