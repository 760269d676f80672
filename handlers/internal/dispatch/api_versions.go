package dispatch

import (
	"regexp"
	"unique"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// maxSoftwareChars cuts what a connection remembers of its client's software.
const maxSoftwareChars = 64

var softwarePattern = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

func (t *Table) answerAPIVersions(call *Call) {
	defer t.releaseBody(t.admitBody(call.session.listener, call.Body))
	software, rejection, err := checkAPIVersions(call.Header.Version, call.Body)
	switch session := call.session; {
	case err != nil:
		call.Malformed(err)
	case rejection != nil:
		call.Reply(wire.AppendResponse(call.Buffer(), call.Header.CorrelationID, rejection))
	default:
		if software != "" {
			session.software = unique.Make(software[:min(len(software), maxSoftwareChars)])
		}
		if session.login != nil {
			session.login.VersionsAnswered()
		}
		call.Reply(append(call.Begin(), t.offers()[call.Header.Version]...))
	}
}

// encodeOffers returns the body of a successful response, by version. Every new
// connection asks for one, so they are encoded once.
func (t *Table) encodeOffers() (bodies [][]byte) {
	var list []kmsg.ApiVersionsResponseApiKey
	for key, handler := range t.handlers {
		if handler != nil {
			list = append(list, servedVersions(wire.APIKey(key)))
		}
	}
	for version := range servedVersions(wire.APIVersions).MaxVersion + 1 {
		bodies = append(bodies, offer(version, list).AppendTo(nil))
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

// checkAPIVersions returns the client's software, which versions before 3 do not
// name, or else the response that rejects the request.
func checkAPIVersions(version int16, body []byte) (software string, rejection *kmsg.ApiVersionsResponse, err error) {
	own := servedVersions(wire.APIVersions)
	if version < own.MinVersion || version > own.MaxVersion {
		// Version 0 is the one form that a client of any age can read.
		rejection = offer(0, []kmsg.ApiVersionsResponseApiKey{own})
		rejection.ErrorCode = int16(wire.UnsupportedVersion)
		return "", rejection, nil
	}
	if version < 3 {
		return "", nil, nil
	}
	request := kmsg.ApiVersionsRequest{Version: version}
	if err := wire.Decode(&request, body); err != nil {
		return "", nil, err
	}
	if !softwarePattern.MatchString(request.ClientSoftwareName) || !softwarePattern.MatchString(request.ClientSoftwareVersion) {
		rejection = offer(version, nil)
		rejection.ErrorCode = int16(wire.InvalidRequest)
		return "", rejection, nil
	}
	return request.ClientSoftwareName + " " + request.ClientSoftwareVersion, nil, nil
}
