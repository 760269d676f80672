package rewrite

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Every Produce and Fetch response of a current client takes this path.
func BenchmarkResponseWithoutHints(b *testing.B) {
	for _, partitions := range []int{1, 100} {
		produced := kmsg.NewProduceResponseTopicPartition()
		fetched := kmsg.NewFetchResponseTopicPartition()
		fetched.RecordBatches = make([]byte, 1000)
		for _, response := range []kmsg.Response{
			&kmsg.ProduceResponse{Version: 13, Topics: []kmsg.ProduceResponseTopic{
				{Partitions: slices.Repeat([]kmsg.ProduceResponseTopicPartition{produced}, partitions)},
			}},
			&kmsg.FetchResponse{Version: 18, Topics: []kmsg.FetchResponseTopic{
				{Partitions: slices.Repeat([]kmsg.FetchResponseTopicPartition{fetched}, partitions)},
			}},
		} {
			key, version := response.Key(), response.GetVersion()
			input := response.AppendTo([]byte{0, 0, 0, 9, 0})
			b.Run(fmt.Sprintf("%s/%d", kmsg.NameForKey(key), partitions), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if _, replaced, err := Response(key, version, input, len(input), front{}); replaced != 0 || err != nil {
						b.Fatalf("replaced %d, error %v", replaced, err)
					}
				}
			})
		}
	}
}
