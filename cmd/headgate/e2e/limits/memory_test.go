package limits

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// crowd is how many clients send the same request at once, each to a worker of its own.
const crowd = 8

// limitOf returns what a row allows under the trial's budget.
func (x *trial) limitOf(name string) int {
	rows := readTable(x.T)
	return rows[slices.IndexFunc(rows, func(r row) bool { return r.name == name })].under(x.budget)
}

// sendAsCrowd expects every client to get an answer.
func (x *trial) sendAsCrowd(request kmsg.Request) {
	var group sync.WaitGroup
	frame, failures := frameOf(request), make([]error, crowd)
	for i := range failures {
		c := x.dial()
		group.Go(func() {
			defer c.close()
			c.write(frame)
			failures[i] = c.awaitAnswer()
		})
	}
	group.Wait()
	x.must(errors.Join(failures...))
}

func TestACrowdAtALimitStaysWithinTheBudget(t *testing.T) {
	for name, request := range map[string]func(x *trial, limit int) kmsg.Request{
		"Any request": func(x *trial, limit int) kmsg.Request {
			return produceRequest(x.batchOfSize(limit-100, wire.Uncompressed))
		},
		"Batch, decompressed": func(x *trial, limit int) kmsg.Request { return produceRequest(x.batchOfSize(limit, wire.Gzip)) },
		"Topics and partitions in a Produce that Headgate answers": func(_ *trial, limit int) kmsg.Request {
			return produceRequest(make([][]byte, limit-1)...)
		},
		"Topics and partitions in a Fetch, on the embedded log": func(_ *trial, limit int) kmsg.Request {
			return fetchRequest(0, firstPartitions(limit-1)...)
		},
		"One commit": func(_ *trial, limit int) kmsg.Request { return commitOfSize(limit) },
	} {
		t.Run(testName(name), func(t *testing.T) {
			t.Parallel()
			x := &trial{T: t, budget: smallBudget}
			x.serveTopic(1, "num.io.threads="+strconv.Itoa(crowd), "compression.type=lz4")
			x.sendAsCrowd(request(x, x.limitOf(name)))
			x.checkSurvival()
		})
	}
}

// An element of one byte on the wire can be a struct of a hundred, and its answer larger still.
func TestTheDensestRequestsStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	x := &trial{T: t, budget: smallBudget}
	x.serve("num.io.threads=" + strconv.Itoa(crowd))
	bytes, lists := x.limitOf("Request other than Produce that Headgate answers"), 0
	elements := x.limitOf("List elements in such a request, such as topics and partitions") - 8 // The lists around it count too.
	for _, api := range mustAsk[*kmsg.ApiVersionsResponse](x, x.dial(), &kmsg.ApiVersionsRequest{}).ApiKeys {
		if key := wire.APIKey(api.ApiKey); key == wire.Produce || key == wire.Fetch {
			continue
		}
		request := kmsg.RequestForKey(api.ApiKey)
		request.SetVersion(api.MaxVersion)
		eachList(reflect.ValueOf(request).Elem(), func(resize func(length int)) {
			size := func(length int) int { resize(length); return len(frameOf(request)) }
			if empty, each := size(1), size(2)-size(1); each > 0 { // Otherwise this version lacks the list.
				resize(min((bytes-empty)/each, elements))
				x.sendAsCrowd(request)
				lists++
			}
		})
	}
	if lists < 20 {
		t.Errorf("only %d lists were found", lists)
	}
	x.checkSurvival()
}

// eachList visits each list of a message, nested ones too, while those around it have one element.
func eachList(message reflect.Value, visit func(resize func(length int))) {
	for i := range message.NumField() {
		list := message.Field(i)
		if list.Kind() != reflect.Slice || list.Type().Elem().Kind() == reflect.Uint8 {
			continue
		}
		resize := func(length int) { list.Set(reflect.MakeSlice(list.Type(), length, length)) }
		visit(resize)
		if resize(1); list.Index(0).Kind() == reflect.Struct {
			eachList(list.Index(0), visit)
		}
		list.SetZero()
	}
}
