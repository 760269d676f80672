package access

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/wire"
)

// amend adds a change to the response, after those that were added before.
func amend[Response kmsg.Response](c *check, change func(Response)) {
	earlier := c.Amend
	c.Amend = func(response kmsg.Response) {
		if earlier != nil {
			earlier(response)
		}
		change(response.(Response))
	}
}

// takeOut removes from a list of the request each item that judge gives a code. It returns their
// results, and where they stood.
func takeOut[Response kmsg.Response, Item, Result any](
	c *check, request kmsg.Request, items *[]Item, results func(Response) *[]Result, judge func(Item) wire.ErrorCode,
) (refused []Result, places []int) {
	all := *items
	kept := make([]Item, 0, len(all))
	for place, item := range all {
		code := judge(item)
		if code == wire.None {
			kept = append(kept, item)
			continue
		}
		*items = all[place : place+1]
		alone, _ := refusal.Response(request, refusal.Reason{Code: code, Message: deniedMessage}) // Each API that comes here has a form.
		for _, result := range *results(alone.(Response)) {
			refused, places = append(refused, result), append(places, place)
		}
	}
	*items = all
	if len(kept) < len(all) {
		*items, c.Changed = kept, true
	}
	return refused, places
}

// each fails the denied items of a request singly. If none is left, the request goes no further: an empty list can mean all.
func each[Response kmsg.Response, Item, Result any](
	c *check, request kmsg.Request, items *[]Item, results func(Response) *[]Result, judge func(Item) wire.ErrorCode,
) {
	before := len(*items)
	refused, places := takeOut(c, request, items, results, judge)
	switch len(*items) {
	case before:
	case 0:
		answer := request.ResponseKind().(Response)
		*results(answer) = refused
		c.Refused, c.Answer = true, answer
	default:
		amend(c, func(response Response) { *results(response) = refusal.Interleave(*results(response), refused, places) })
	}
}

// keep filters a list of a response.
func keep[Item any](list *[]Item, visible func(Item) bool) {
	*list = slices.DeleteFunc(*list, func(item Item) bool { return !visible(item) })
}

// narrow lowers the operations that the back end allows on a resource, if it was asked for them, to those of the policy.
func (c *check) narrow(operations *int32, kind kmsg.ACLResourceType, name string) {
	if *operations != math.MinInt32 {
		*operations &= c.Rights.Operations(kind, name)
	}
}
