package gate

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

// firstAutoCreateVersion of Metadata added, at the end of the body, the flag with which a
// client chooses whether its topics are created. Older versions always create them.
const firstAutoCreateVersion = 4

var (
	autoCreateFlag = schema.Requests(schema.AutoCreate)
	namedTopics    = schema.Requests(schema.Topic)
)

func (c *Client) mayNotCreate(key wire.APIKey) bool {
	return key == wire.Metadata && c.gate.Listener.Deny.Denies(wire.CreateTopics)
}

// forbidAutoCreation forwards a Metadata request as one that creates no topic. A missing
// topic is then unknown, as it is when the cluster has auto.create.topics.enable off.
func (c *Client) forbidAutoCreation(request Request) Verdict {
	if !request.Whole() {
		return c.rest(request)
	}
	header, body, verdict := request.Header, request.Body, Verdict{Action: Forward}
	if topic, err := findFirst(namedTopics, header, body); err == nil && topic.Kind == schema.End {
		return verdict
	}
	if asked := header.Version; asked < firstAutoCreateVersion {
		header.Version, body = firstAutoCreateVersion, append(slices.Clip(body), 1)
		verdict.Review = amend(&kmsg.MetadataResponse{Version: header.Version}, func(response *kmsg.MetadataResponse) { response.Version = asked })
	}
	flag, err := findFirst(autoCreateFlag, header, body)
	if err != nil {
		return c.Unreadable(&request, err)
	}
	if flag.Number != 0 || verdict.Review != nil {
		verdict.Frame = append(header.AppendTo(nil), body...)
		verdict.Frame[len(verdict.Frame)-len(body)+flag.Start] = 0
	}
	return verdict
}

func findFirst(query *schema.Query, header wire.RequestHeader, body []byte) (schema.Field, error) {
	walker := query.Walk(header.Key, header.Version, len(body))
	return walker.Next(body, 0)
}
