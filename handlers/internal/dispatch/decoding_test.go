package dispatch_test

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
)

func TestLargeRequestsTakeTurns(t *testing.T) {
	const moreThanTheWorkers = 20
	listener := &handlers.Listener{MaxDecodedBytes: 100_000, MaxDecodedElements: 1000}
	for name, twoFifths := range map[string][]kmsg.SyncGroupRequestGroupAssignment{
		"by bytes":    {{MemberAssignment: make([]byte, 40_000)}},
		"by elements": make([]kmsg.SyncGroupRequestGroupAssignment, 400),
	} {
		t.Run(name, func(t *testing.T) {
			var inside atomic.Int32
			table, release := newTable(), make(chan struct{})
			dispatch.Handle(table, func(*dispatch.Call, *kmsg.SyncGroupRequest) kmsg.Response {
				if inside.Add(1) > 2 {
					t.Error("a third is handled at once")
				}
				<-release
				inside.Add(-1)
				return &kmsg.SyncGroupResponse{}
			})
			server := serve(t, table, listener)
			var clients []*testserver.Client
			for range moreThanTheWorkers {
				client := server.Dial(t)
				client.Send(&kmsg.SyncGroupRequest{GroupAssignment: twoFifths})
				clients = append(clients, client)
			}
			testserver.Eventually(t, "two to be handled", func() bool { return inside.Load() >= 2 })
			askPrincipal(server.Dial(t)) // A small request waits neither for them nor for a worker.
			close(release)
			for _, client := range clients {
				testserver.Receive(client, &kmsg.SyncGroupResponse{})
			}
		})
	}
}
