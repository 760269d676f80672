package broker

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// Each test offers the server well over memoryLimit, so one that kept what it is
// offered would fail.
const (
	memoryLimit = 96 << 20
	requestPool = 16 << 20
)

// serveWithinLimit starts a server with the topics "load" and "other", and checks
// its peak memory when the test ends.
func serveWithinLimit(t *testing.T) *harness.Server {
	server := harness.Start(t, harness.Options{WithoutRace: true, Arguments: []string{
		"--memory-limit=" + strconv.Itoa(memoryLimit),
		"--queued-max-request-bytes=" + strconv.Itoa(requestPool),
		"--socket-request-stall-ms=1h", // others must be served beside a stalled client, not after it is closed
		"--fsync=never",
	}})
	admin := dial(t, server.Address())
	createTopic(t, admin, "load", 1, kmsg.CreateTopicsRequestTopicConfig{Name: "max.message.bytes", Value: new("8000000")})
	createTopic(t, admin, "other", 1)
	t.Cleanup(func() {
		peak := server.PeakResidentBytes()
		t.Logf("peak memory: %d MiB", peak>>20)
		if peak > memoryLimit {
			t.Errorf("the peak is over the limit of %d MiB", memoryLimit>>20)
		}
	})
	return server
}

// expectOthersServed has a new client write a record and read it back.
func expectOthersServed(t *testing.T, server *harness.Server) {
	t.Helper()
	c, value := dial(t, server.Address()), []byte("still served")
	written := ask[*kmsg.ProduceResponse](t, c, produceRequest("other", batchOf(t, value))).Topics[0].Partitions[0]
	harness.Must(t, wire.ErrorCode(written.ErrorCode).Err())
	read := ask[*kmsg.FetchResponse](t, c, fetchRequest("other", written.BaseOffset)).Topics[0].Partitions[0]
	if !bytes.Contains(read.RecordBatches, value) {
		t.Fatalf("read back %q", read.RecordBatches)
	}
}

// writeUntilHeldBack reports whether the server took all the bytes.
func writeUntilHeldBack(c connection, data []byte) (bool, error) {
	const quiet = 500 * time.Millisecond
	for len(data) > 0 {
		if err := c.SetWriteDeadline(time.Now().Add(quiet)); err != nil {
			return false, err
		}
		written, err := c.Write(data)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return false, err
		}
		if written == 0 {
			return false, nil
		}
		data = data[written:]
	}
	return true, nil
}

// inParallel runs work for each of count new connections.
func inParallel(t *testing.T, server *harness.Server, count int, work func(connection) error) (wait func()) {
	var group sync.WaitGroup
	failures := make([]error, count)
	for i := range count {
		c := dial(t, server.Address())
		group.Go(func() { failures[i] = work(c) })
	}
	return func() {
		t.Helper()
		group.Wait()
		harness.Must(t, errors.Join(failures...))
	}
}

func TestClientThatNeverReadsIsHeldBack(t *testing.T) {
	server := serveWithinLimit(t)
	ask[*kmsg.ProduceResponse](t, dial(t, server.Address()), produceRequest("load", batchOf(t, make([]byte, 30_000))))
	fetches := bytes.Repeat(frameOf(fetchRequest("load", 0)), 10_000) // each reply is 400 times its request

	inParallel(t, server, 8, func(c connection) error {
		for sent := 0; sent < 2*memoryLimit; sent += len(fetches) {
			if taken, err := writeUntilHeldBack(c, fetches); !taken {
				return err
			}
		}
		return errors.New("the server never stopped reading")
	})()
	expectOthersServed(t, server)
}

func TestStalledLargeFramesLeaveRoomForOthers(t *testing.T) {
	server := serveWithinLimit(t)
	frame := frameOf(produceRequest("load", batchOf(t, make([]byte, 1<<20))))
	inParallel(t, server, 200, func(c connection) error {
		_, err := writeUntilHeldBack(c, frame[:len(frame)-1000])
		return err
	})()
	for range 20 {
		expectOthersServed(t, server)
	}
}

func TestSendersOfTenTimesThePoolAllFinish(t *testing.T) {
	const senders = 50
	server := serveWithinLimit(t)
	request := produceRequest("load", batchOf(t, make([]byte, 10*requestPool/senders)))
	frame := frameOf(request)
	var offsets sync.Map
	wait := inParallel(t, server, senders, func(c connection) error {
		if err := c.write(frame); err != nil {
			return err
		}
		response, err := c.read(request)
		if err != nil {
			return err
		}
		result := response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		if _, taken := offsets.Swap(result.BaseOffset, true); taken || result.ErrorCode != 0 {
			return fmt.Errorf("offset %d, error %d", result.BaseOffset, result.ErrorCode)
		}
		return nil
	})
	expectOthersServed(t, server)
	wait()
}

func TestLongPollsOutnumberingWorkersAndPoolAreWoken(t *testing.T) {
	const polls = 1100
	server := serveWithinLimit(t)
	request := fetchRequest("load", 0)
	request.MaxWaitMillis = int32(time.Hour.Milliseconds())
	request.Rack = strings.Repeat("r", 2*requestPool/polls) // their frames alone would fill the pool twice
	frame, value := frameOf(request), bytes.Repeat([]byte("w"), 2*memoryLimit/polls)
	wait := inParallel(t, server, polls, func(c connection) error {
		if err := c.write(frame); err != nil {
			return err
		}
		response, err := c.read(request)
		if err == nil && !bytes.Contains(response.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches, value) {
			return errors.New("a poll ended without the record")
		}
		return err
	})
	harness.Eventually(t, "every poll waits", func() bool { return server.Metric("headgate_waiting_fetches") == polls })
	expectOthersServed(t, server)
	ask[*kmsg.ProduceResponse](t, dial(t, server.Address()), produceRequest("load", batchOf(t, value)))
	wait()
}
