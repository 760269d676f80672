package dispatch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/wire"
)

func (t *Table) answerAPIVersions(call *Call) {
	switch _, valid, err := gate.ReadSoftware(call.Header.Version, call.Body); {
	case err != nil:
		call.Malformed(fmt.Errorf("%v version %d: %w", call.Header.Key, call.Header.Version, err))
	case !valid:
		rejection := offer(call.Header.Version, nil)
		rejection.ErrorCode = int16(wire.InvalidRequest)
		call.Later().Reply(rejection)
	default:
		call.Reply(append(call.Begin(), t.offers()[call.Header.Version]...))
	}
}

// lists reports whether ApiVersions offers an API. The gate answers those of SASL.
func (t *Table) lists(key wire.APIKey) bool { return t.handlers[key] != nil || gate.IsSASL(key) }

// encodeOffers returns the body of a successful response, by version. Every new
// connection asks for one, so they are encoded once.
func (t *Table) encodeOffers() (bodies [][]byte) {
	var list []kmsg.ApiVersionsResponseApiKey
	for key := range wire.MaxAPIKey + 1 {
		if t.lists(key) {
			list = append(list, servedVersions(key))
		}
	}
	for version := range servedVersions(wire.APIVersions).MaxVersion + 1 {
		response := offer(version, list)
		addFeatures(response, t.Features)
		bodies = append(bodies, response.AppendTo(nil))
	}
	return bodies
}

func offer(version int16, list []kmsg.ApiVersionsResponseApiKey) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	response.Version, response.ApiKeys = version, list
	return response
}

func servedVersions(key wire.APIKey) kmsg.ApiVersionsResponseApiKey {
	versions, _ := Served(key)
	return kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MinVersion: versions.Min, MaxVersion: versions.Max}
}
