package limits

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

var requestTrials = map[string]func(*trial){
	"Any request": func(x *trial) {
		x.serveTopic(1, "message.max.bytes=1GiB")
		x.bothSides(func(n int) error {
			const nominal = 2 << 20 // long enough for its lengths to have their final size
			overhead := len(frameOf(produceRequest(x.batchOfSize(nominal, wire.Uncompressed)))) - prefixBytes - nominal
			return x.dial().produce(x.batchOfSize(n-overhead, wire.Uncompressed))
		})
	},
	"Request other than Produce that Headgate answers": func(x *trial) {
		x.serve()
		x.bothSides(func(n int) error { return x.dial().answered(metadataOfSize(n)) })
	},
	"List elements in such a request, such as topics and partitions": func(x *trial) {
		x.serve()
		x.bothSides(func(n int) error {
			return x.dial().answered(&kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: make([]string, n)})
		})
	},
	"List elements in a denied request": func(x *trial) {
		x.serve("deny.apis=DeleteGroups")
		x.bothSides(func(n int) error {
			return x.dial().answered(&kmsg.DeleteGroupsRequest{Version: 2, Groups: make([]string, n)})
		})
	},
	"Request to the control plane": func(x *trial) {
		x.serve("control.plane.listener.name=TRIED")
		x.bothSides(func(n int) error { return x.dialTried().answered(metadataOfSize(n)) })
	},
	"Body of a denied request other than Produce": func(x *trial) {
		attempt := func(n int) error {
			request := &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{topic}}
			return x.dial().answered(withBodySize(n, request, &request.UnknownTags))
		}
		x.serve("deny.apis=DeleteTopics")
		x.bothSides(attempt)
		x.checkSurvival()
		x.serveProxy(nil, "deny.apis=DeleteTopics")
		x.bothSides(attempt)
	},
	"Topics and partitions in a Produce that Headgate answers": func(x *trial) {
		x.serveTopic(1)
		x.bothSides(func(n int) error { return x.dial().answered(produceRequest(make([][]byte, n-1)...)) })
	},
	"Topics and partitions in a Fetch, on the embedded log": func(x *trial) {
		x.serveTopic(1)
		x.bothSides(func(n int) error { return x.dial().answered(fetchRequest(0, firstPartitions(n-1)...)) })
	},
}

func metadataOfSize(size int) kmsg.Request {
	request := &kmsg.MetadataRequest{Version: 9}
	return withFrameSize(size, request, &request.UnknownTags)
}
