package gate

import (
	"regexp"
	"unique"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// firstSoftwareVersion is the first version of ApiVersions that names the client's software.
const firstSoftwareVersion = 3

var softwarePattern = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

func (c *Client) judgeAPIVersions(request Request) Verdict {
	header := request.Header
	if !request.Whole() {
		return c.rest(request)
	}
	if newest := c.gate.Backend.NewestAPIVersions(); header.Version < 0 || header.Version > newest {
		// Version 0 is the one form that a client of any age can read.
		return answer(wire.AppendResponse(nil, header.CorrelationID, &kmsg.ApiVersionsResponse{
			ErrorCode: int16(wire.UnsupportedVersion),
			ApiKeys:   []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(wire.APIVersions), MaxVersion: newest}},
		}))
	}
	if software, valid, _ := ReadSoftware(header.Version, request.Body); valid && software != "" {
		c.software = unique.Make(software[:min(len(software), maxSoftwareBytes)])
		c.rename()
	}
	if checked, ok := c.login.(*checkedLogin); ok && checked.state == awaitingVersions {
		return Verdict{Action: Forward, Review: checked.reviewVersions}
	}
	return Verdict{Action: Forward}
}

// ReadSoftware returns the name and version of the software in an ApiVersions request,
// and whether Kafka would accept them. It is empty in the versions that have none.
func ReadSoftware(version int16, body []byte) (software string, valid bool, err error) {
	if version < firstSoftwareVersion {
		return "", true, nil
	}
	reader := kbin.Reader{Src: body}
	name, release := reader.UnsafeCompactString(), reader.UnsafeCompactString()
	if !reader.Ok() {
		return "", false, wire.ErrTruncated
	}
	return name + " " + release, softwarePattern.MatchString(name) && softwarePattern.MatchString(release), nil
}
