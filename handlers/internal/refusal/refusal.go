// Package refusal builds the response that turns a whole request down. Kafka has
// no general form for that: each API has its own places for an error, and
// clients expect one for every topic, group or resource that they named.
package refusal

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// ErrNoResponse means that the request has no response that could refuse it.
var ErrNoResponse = errors.New("the request has no response that could say so")

// Reason says why a request is refused.
type Reason struct {
	// Code is the error to send. None stands for the authorization error that
	// fits what the request names.
	Code    wire.ErrorCode
	Message string // sent where the response has a place for it
}

func (r Reason) or(code wire.ErrorCode) int16 {
	if r.Code != wire.None {
		return int16(r.Code)
	}
	return int16(code)
}

func (r Reason) forTopic() int16   { return r.or(wire.TopicAuthorizationFailed) }
func (r Reason) forGroup() int16   { return r.or(wire.GroupAuthorizationFailed) }
func (r Reason) forCluster() int16 { return r.or(wire.ClusterAuthorizationFailed) }

func (r Reason) forResource(kind kmsg.ConfigResourceType) int16 {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return r.forTopic()
	case kmsg.ConfigResourceTypeGroupConfig:
		return r.forGroup()
	default:
		return r.forCluster()
	}
}

// builder fills an empty response with the refusal of a request.
type builder func(kmsg.Request, kmsg.Response, Reason)

func typed[Request kmsg.Request, Response kmsg.Response](build func(Request, Response, Reason)) builder {
	return func(request kmsg.Request, response kmsg.Response, reason Reason) {
		build(request.(Request), response.(Response), reason)
	}
}

// APIs returns the APIs that an operator may deny by name.
func APIs() []wire.APIKey {
	return append([]wire.APIKey{wire.Produce}, slices.Sorted(maps.Keys(builders))...)
}

// Append appends the refusal of a request, header included, in the form that Kafka gives it.
// An API whose response has one error for the whole needs a Code, unless it is one of [APIs].
func Append(dst []byte, header wire.RequestHeader, body []byte, reason Reason) ([]byte, error) {
	if header.Key == wire.Produce {
		return appendProduce(dst, header, body, reason)
	}
	if !header.Key.Known() {
		return nil, wire.ErrUnknownAPI
	}
	request := kmsg.RequestForKey(int16(header.Key))
	request.SetVersion(header.Version)
	if err := wire.Decode(request, body); err != nil {
		return nil, err
	}
	response, err := Response(request, reason)
	if err != nil {
		return nil, err
	}
	return wire.AppendResponse(dst, header.CorrelationID, response), nil
}

// Response is [Append] for a decoded request.
func Response(request kmsg.Request, reason Reason) (kmsg.Response, error) {
	key, response := wire.APIKey(request.Key()), request.ResponseKind()
	build := builders[key]
	if build == nil {
		build = otherBuilders[key]
	}
	if build != nil {
		build(request, response, reason)
		return response, nil
	}
	if reason.Code == wire.None {
		return nil, ErrNoResponse
	}
	carried := setWholeError(response, int16(reason.Code), reason.Message)
	if !carried {
		return nil, ErrNoResponse
	}
	return response, nil
}

// whole is the builder for an API whose response has a single error.
func whole(code wire.ErrorCode) builder {
	return func(_ kmsg.Request, response kmsg.Response, reason Reason) {
		setWholeError(response, reason.or(code), reason.Message)
	}
}

// setWholeError reports whether the response, in its version, carries the code.
// kmsg names the fields alike in every response, but gives them no setter.
func setWholeError(response kmsg.Response, code int16, message string) bool {
	fields := reflect.ValueOf(response).Elem()
	field := fields.FieldByName("ErrorCode")
	if !field.IsValid() {
		return false
	}
	without := response.AppendTo(nil)
	field.SetInt(int64(code))
	if slices.Equal(without, response.AppendTo(nil)) {
		return false
	}
	if text := fields.FieldByName("ErrorMessage"); text.IsValid() {
		text.Set(reflect.ValueOf(&message))
	}
	return true
}

func appendProduce(dst []byte, header wire.RequestHeader, body []byte, reason Reason) ([]byte, error) {
	request, err := wire.ReadProduceRequest(body, header.Version)
	if err != nil {
		return nil, err
	}
	if request.Acks == 0 {
		return nil, ErrNoResponse
	}
	dst = wire.AppendResponseHeader(dst, header.Key, header.Version, header.CorrelationID)
	response := wire.BeginProduceResponse(dst, header.Version, request.Topics)
	for range request.Topics {
		topic := request.NextTopic()
		response.Topic(topic)
		for range topic.Partitions {
			response.Partition(wire.ProduceResult{
				Index: request.NextPartition().Index, Error: wire.ErrorCode(reason.forTopic()), Message: reason.Message,
				BaseOffset: -1, LogAppendTime: -1, LogStartOffset: -1,
			})
		}
	}
	return response.End(), nil
}

// Interleave puts each refusal among the served results at its item's place, since some APIs match results by position.
func Interleave[Result any](served, refusals []Result, places []int) []Result {
	all := make([]Result, 0, len(served)+len(refusals))
	for index, refused := range refusals {
		before := min(max(places[index]-len(all), 0), len(served))
		all = append(append(all, served[:before]...), refused)
		served = served[before:]
	}
	return append(all, served...)
}
