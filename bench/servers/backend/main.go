//go:build linux

// Command backend stands in for a one-node Kafka cluster behind the proxies. It stores nothing and answers from
// prepared bytes, so that the proxy is what gets measured.
package main

import (
	"encoding/binary"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/servers/internal/bareloop"
	"github.com/headgate-kafka/headgate/bench/servers/internal/trivial"
)

func main() { trivial.Main(serve) }

func serve(address string) error {
	self, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	fetchResponse := canned.FetchResponse()
	return bareloop.Serve(address, func(head []byte) []byte {
		version := int16(binary.BigEndian.Uint16(head[2:]))
		switch kmsg.Key(binary.BigEndian.Uint16(head)) {
		case kmsg.Produce:
			return trivial.Response
		case kmsg.Fetch:
			return fetchResponse
		case kmsg.Metadata:
			return metadata(version, self)
		case kmsg.ApiVersions:
			return apiVersions(version)
		default:
			return nil
		}
	})
}

func metadata(version int16, self netip.AddrPort) []byte {
	return canned.Body(&kmsg.MetadataResponse{
		Version: version, ClusterID: kmsg.StringPtr("bench"), ControllerID: canned.NodeID,
		Brokers: []kmsg.MetadataResponseBroker{{NodeID: canned.NodeID, Host: self.Addr().String(), Port: int32(self.Port())}},
	})
}

func apiVersions(version int16) []byte {
	response := &kmsg.ApiVersionsResponse{Version: version, FinalizedFeaturesEpoch: -1}
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.Metadata, kmsg.ApiVersions} {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MaxVersion: key.Request().MaxVersion()})
	}
	return canned.Body(response)
}
