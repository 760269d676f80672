//go:build !race

package producer

import (
	"testing"
	"time"
)

// The race detector makes sync.Pool forget, so this is measured without it.
func TestSendAsyncAllocatesNothingPerRecord(t *testing.T) {
	const records = 1000
	r := newRig(t, Config{Linger: time.Minute, BatchBytes: 1 << 20}, 0)
	ctx, done := patient(t), func(Result, error) {}
	record := textRecord{Topic: "t", Key: "key", Value: string(make([]byte, 100)), Headers: []Header{{"name", []byte("value")}}}
	allocations := testing.AllocsPerRun(5, func() {
		for range records {
			if err := r.SendAsync(ctx, record, done); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations > records/50 { // the batch grows now and then, and the mock shares the process
		t.Errorf("%d records took %v allocations", records, allocations)
	}
}
