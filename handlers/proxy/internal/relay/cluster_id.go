package relay

import (
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// An address can pass to a broker of another cluster at any moment, so each connection is
// asked for its cluster's id before it carries anything but greetings. That costs a new
// connection one round trip. It must follow the login, since Kafka answers nothing before.

const (
	// clusterIDVersion of Metadata is served by every Kafka since 0.11.
	clusterIDVersion       = 4
	clusterIDCorrelationID = math.MaxInt32 - 1
	// maxClusterIDResponseBytes holds the addresses of thousands of brokers.
	maxClusterIDResponseBytes = 1 << 20
)

var clusterIDRequest = framed(wire.AppendRequest(nil, clusterIDCorrelationID, cluster.ClientID,
	&kmsg.MetadataRequest{Version: clusterIDVersion, Topics: []kmsg.MetadataRequestTopic{}}))

func (u *dedicated) askClusterID() {
	u.state = checking
	u.conn.WriteOwned(clusterIDRequest)
	u.conn.SetTimer(0)
	u.awaitSignOfLife()
}

// receiveClusterID takes the broker's input, which begins with a whole length, while it is being checked.
func (u *dedicated) receiveClusterID(data []byte) (consumed int) {
	size, err := reactor.FrameSize(data, maxClusterIDResponseBytes)
	if err == nil && len(data) < prefixBytes+size {
		u.conn.Want(prefixBytes + size)
		return 0
	}
	var id string
	if err == nil {
		id, err = readClusterID(data[prefixBytes : prefixBytes+size])
	}
	if err != nil {
		u.failed(fmt.Errorf("its response to Metadata: %w", err))
		return len(data)
	}
	if u.downstream.config.Cluster.CheckID(u.search.target(), id) != nil {
		u.tryNext()
		return len(data)
	}
	u.state, u.search = checked, nil
	u.conn.SetTimer(0)
	return prefixBytes + size
}

func readClusterID(frame []byte) (string, error) {
	response := kmsg.MetadataResponse{Version: clusterIDVersion}
	correlationID, body, err := wire.ReadResponseHeader(frame, wire.Metadata, clusterIDVersion)
	switch err := errors.Join(err, wire.Decode(&response, body)); {
	case err != nil:
		return "", err
	case correlationID != clusterIDCorrelationID:
		return "", errors.New("it answered some other request")
	case response.ClusterID == nil:
		return "", nil
	}
	return *response.ClusterID, nil
}
