package handlers

import (
	"fmt"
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
	_, response, err := negotiate(header, body, list)
	if err != nil {
		return nil, false, err
	}
	return wire.AppendResponse(dst, header.CorrelationID, response), response.ErrorCode == 0, nil
}

func (t *Table) answerAPIVersions(call *Call) {
	defer t.releaseBody(t.admitBody(call.Body))
	request, response, err := negotiate(call.Header, call.Body, t.list())
	if err != nil {
		call.Malformed(err)
		return
	}
	if session := call.session; response.ErrorCode == 0 {
		if request.ClientSoftwareName != "" {
			software := request.ClientSoftwareName + " " + request.ClientSoftwareVersion
			session.software = unique.Make(fmt.Sprintf("%.*s", maxSoftwareChars, software))
		}
		if session.login != nil {
			session.login.VersionsAnswered()
		}
	}
	call.Reply(wire.AppendResponse(call.Buffer(), call.Header.CorrelationID, response))
}

func (t *Table) list() (list []kmsg.ApiVersionsResponseApiKey) {
	for key, handler := range t.handlers {
		if handler != nil {
			list = append(list, servedVersions(wire.APIKey(key)))
		}
	}
	return list
}

func servedVersions(key wire.APIKey) kmsg.ApiVersionsResponseApiKey {
	versions, _ := key.Served()
	return kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MinVersion: versions.Min, MaxVersion: versions.Max}
}

func negotiate(header wire.RequestHeader, body []byte, list []kmsg.ApiVersionsResponseApiKey) (*kmsg.ApiVersionsRequest, *kmsg.ApiVersionsResponse, error) {
	own := servedVersions(wire.APIVersions)
	for _, entry := range list {
		if entry.ApiKey == own.ApiKey {
			own = entry
		}
	}
	request, response := &kmsg.ApiVersionsRequest{Version: header.Version}, kmsg.NewPtrApiVersionsResponse()
	if header.Version < own.MinVersion || header.Version > own.MaxVersion {
		// Version 0 is the one form that a client of any age can read.
		response.ErrorCode = int16(wire.UnsupportedVersion)
		response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{own}
		return request, response, nil
	}
	if err := wire.Decode(request, body); err != nil {
		return nil, nil, err
	}
	response.Version = header.Version
	if header.Version >= 3 && (!softwarePattern.MatchString(request.ClientSoftwareName) || !softwarePattern.MatchString(request.ClientSoftwareVersion)) {
		response.ErrorCode = int16(wire.InvalidRequest)
		return request, response, nil
	}
	response.ApiKeys = list
	return request, response, nil
}
