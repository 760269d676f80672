package handlers

import (
	"regexp"
	"unique"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// maxSoftwareChars cuts what a connection remembers of its client's software.
const maxSoftwareChars = 64

var softwarePattern = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

// AppendAPIVersions appends the response, header included, that offers a list
// of APIs to an ApiVersions request. Accepted is false if the response is an
// error, after which the connection stays open so that the client can try
// again. If err is not nil the request did not parse: close the connection.
func AppendAPIVersions(dst []byte, header wire.RequestHeader, body []byte, list []kmsg.ApiVersionsResponseApiKey) (reply []byte, accepted bool, err error) {
	own := servedVersions(wire.APIVersions)
	for _, entry := range list {
		if entry.ApiKey == own.ApiKey {
			own = entry
		}
	}
	_, response, err := checkAPIVersions(header.Version, body, own)
	if err != nil {
		return nil, false, err
	}
	if accepted = response == nil; accepted {
		response = offer(header.Version, list)
	}
	return wire.AppendResponse(dst, header.CorrelationID, response), accepted, nil
}

func (t *Table) answerAPIVersions(call *Call) {
	defer t.releaseBody(t.admitBody(call.Body))
	software, rejection, err := checkAPIVersions(call.Header.Version, call.Body, servedVersions(wire.APIVersions))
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
	versions, _ := key.Served()
	return kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MinVersion: versions.Min, MaxVersion: versions.Max}
}

// checkAPIVersions returns the client's software, which versions before 3 do not
// name, or else the response that rejects the request.
func checkAPIVersions(version int16, body []byte, own kmsg.ApiVersionsResponseApiKey) (software string, rejection *kmsg.ApiVersionsResponse, err error) {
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
