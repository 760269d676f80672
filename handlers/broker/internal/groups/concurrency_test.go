package groups

import (
	"strconv"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// Offsets and members have a lock each. Every call that takes both runs here beside the others, and no offset that was
// acknowledged may be lost to the deletion of a group that had a member.
func TestMembersCommitWhileTheirGroupIsBeingDeleted(t *testing.T) {
	f := newFixture(t, Config{})
	f.Close()
	f.Coordinator = New(f.store, f.journal, Config{}, zerolog.Nop()) // the test's clock is for one goroutine
	f.must(f.Start())
	done := make(chan struct{})
	var members, operator sync.WaitGroup
	for index := range int32(3) {
		members.Go(func() {
			r := f.reader(strconv.Itoa(int(index)))
			r.pattern = "ev.*"
			for offset := range int64(100) {
				r.note(<-r.send(r.request()))
				commit, committed := commitRequest(testTopic, offset), newAnswer[*kmsg.OffsetCommitResponse]()
				commit.Version, commit.MemberID, commit.Generation, commit.Topics[0].Partitions[0].Partition = 9, r.id, r.epoch, index
				f.offsets.Commit(commit, committed.set)
				code := wire.ErrorCode((<-committed).Topics[0].Partitions[0].ErrorCode)
				fetched := f.fetch(&kmsg.OffsetFetchRequest{Version: 9, Groups: []kmsg.OffsetFetchRequestGroup{{
					Group: testGroup, MemberID: &r.id, MemberEpoch: r.epoch,
					Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: testTopic, Partitions: []int32{index}}},
				}}}).Groups[0]
				if code != wire.None || len(fetched.Topics) != 1 || fetched.Topics[0].Partitions[0].Offset != offset {
					t.Errorf("committed %d: %v, and then fetched %+v", offset, code, fetched)
					return
				}
				r.leave(leaveEpoch)
			}
		})
	}
	operator.Go(func() {
		for {
			deleted := newAnswer[*kmsg.DeleteGroupsResponse]()
			f.DeleteGroups(&kmsg.DeleteGroupsRequest{Groups: []string{testGroup}}, deleted.set)
			<-deleted
			f.deleteOffsetsOf(testTopic)
			f.expireAll()
			f.TopicsChanged()
			f.describedConsumers()
			select {
			case <-done:
				return
			default:
			}
		}
	})
	members.Wait()
	close(done)
	operator.Wait()
}
