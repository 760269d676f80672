package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// offsetCommit serves OffsetCommit 0-10, and answers once the offsets are on disk. The next request may start meanwhile,
// so that asynchronous commits share a sync. The timestamp of version 1 is ignored.
func (b *Broker) offsetCommit(call *dispatch.Call, request *kmsg.OffsetCommitRequest) kmsg.Response {
	call.AllowNext()
	later := call.Later()
	b.offsets.Commit(request, func(response *kmsg.OffsetCommitResponse) { later.Reply(response) })
	return nil
}
