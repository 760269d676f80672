package fanin

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

var errMismatch = errors.New("its response to Produce does not name the partitions of the request")

// done takes the broker's response, or the reason why there will be none.
func (m *mergedRequest) done(version int16, body []byte, err error) {
	p, l, now := m.pool, m.link, clock()
	l.merged = slices.DeleteFunc(l.merged, func(other *mergedRequest) bool { return other == m })
	var unsplit []byte
	if err == nil {
		unsplit = m.unsplitResponse(version, body)
	}
	if unsplit != nil {
		p.noteResponse(m, now, 0)
	} else if err == nil {
		err = m.readResponse(version, body, now)
	}
	if err != nil && !errors.Is(err, client.ErrUnsupportedVersion) {
		err = l.lose(err)
	}
	l.finished(now)

	var again []*produce
	for _, r := range m.requests {
		s := r.sender
		s.inFlight, r.merged = s.inFlight-1, nil
		switch {
		case err != nil:
			s.fail(err)
		case unsplit != nil:
			r.recipient.Respond(unsplit, Plain, now-m.sentAt)
		case slices.ContainsFunc(r.parts, func(part part) bool { return part.result == nil }):
			s.waiting++
			again = append(again, r)
			continue
		case r.recipient != nil:
			r.respond(&p.siblings.scratch, now-m.sentAt)
		default:
			r.reportFailure()
		}
		if s.waiting > 0 {
			p.unblocked(s, now)
		}
		r.end()
	}
	if len(again) > 0 {
		p.waiting = slices.Insert(p.waiting, 0, again...) // before all that their senders sent later
		p.unblocked(again[0].sender, now)
	}
	m.recycle()
}

// unsplitResponse returns the frame of a plain success that is all one client's, which saves decoding it. Otherwise it returns nil.
func (m *mergedRequest) unsplitResponse(version int16, body []byte) []byte {
	r := m.requests[0]
	if len(m.requests) > 1 || r.recipient == nil || len(r.parts) != len(m.entries) {
		return nil
	}
	for i, e := range m.entries {
		if e.first != &r.parts[i] { // They were sorted, and the client gets its own order.
			return nil
		}
	}
	scratch := &m.pool.siblings.scratch
	frame := append(wire.AppendResponseHeader(scratch.response[:0], wire.Produce, version, 0), body...)
	scratch.response = frame
	if !lacks(remarks, wire.Produce, version, frame) {
		return nil
	}
	return frame
}

// readResponse gives each part its result, unless it is to be sent again.
func (m *mergedRequest) readResponse(version int16, body []byte, now time.Duration) error {
	p, response := m.pool, kmsg.ProduceResponse{Version: version} // The results outlive this call, so it is not reused.
	if err := wire.Decode(&response, body); err != nil {
		return err
	}
	answered := 0
	for i := range response.Topics {
		topic := &response.Topics[i]
		name := topic.Topic
		if version >= firstTopicIDVersion {
			name = string(topic.TopicID[:])
		}
		for j := range topic.Partitions {
			result := &topic.Partitions[j]
			index, found := slices.BinarySearchFunc(m.entries, partition{name, result.Partition}, comparePartitions)
			if !found || m.entries[index].rank < 0 {
				return errMismatch
			}
			p.answer(m.entries[index], result)
			m.entries[index].rank = -1
			answered++
		}
	}
	if answered != len(m.entries) {
		return errMismatch
	}
	for _, r := range m.requests {
		r.throttleMillis = max(r.throttleMillis, response.ThrottleMillis)
		r.leaders = append(r.leaders, response.Brokers...)
	}
	p.noteResponse(m, now, time.Duration(response.ThrottleMillis)*time.Millisecond)
	return nil
}

func (p *pool) answer(e *entry, result *kmsg.ProduceResponseTopicPartition) {
	code := wire.ErrorCode(result.ErrorCode)
	switch {
	case meansStaleMetadata(code):
		p.fanIn.Invalidate()
	case !refusesContent(code):
	case !e.isFused():
		e.first.request.sender.distrusted = true
	default:
		p.unfuse(e, code)
		return
	}
	offset := result.BaseOffset
	for part := e.first; part != nil; part = part.next {
		part.result, part.baseOffset = result, offset
		if offset >= 0 {
			offset += int64(part.batch.Count())
		}
	}
}

// unfuse has each part of a refused batch sent by itself, so that only the guilty one fails.
func (p *pool) unfuse(e *entry, code wire.ErrorCode) {
	p.fanIn.Counters.Unfused.Add(1)
	if refusesSize(code) {
		p.fuseLimits.lower(e.first.topic, e.fusedBytes()/2)
	}
	for part := e.first; part != nil; part = part.next {
		part.fusing = whole
	}
}

// reportFailure does as Kafka does for acks=0: it closes the connection, which makes the client refresh its metadata.
func (r *produce) reportFailure() {
	for i := range r.parts {
		if err := wire.ErrorCode(r.parts[i].result.ErrorCode).Err(); err != nil {
			r.sender.client.Fail(fmt.Errorf("the broker refused its Produce with acks=0: %w", err))
			return
		}
	}
}

func (r *produce) respond(scratch *scratch, atBroker time.Duration) {
	frame := wire.AppendResponseHeader(scratch.response[:0], wire.Produce, r.version, 0)
	if r.throttleMillis != 0 || slices.ContainsFunc(r.parts, func(part part) bool { return part.result.ErrorCode != 0 }) {
		r.recipient.Respond(r.fullResponse().AppendTo(frame), Borrowed, atBroker)
		return
	}
	topics := 0
	for rest := r.parts; len(rest) > 0; rest = rest[sameTopic(rest):] {
		topics++
	}
	response := wire.BeginProduceResponse(frame, r.version, topics)
	for rest := r.parts; len(rest) > 0; {
		scratch.key = append(scratch.key[:0], rest[0].topic...)
		topic := wire.TopicHeader{Name: scratch.key, Partitions: sameTopic(rest)}
		copy(topic.ID[:], topic.Name)
		response.Topic(topic)
		for i := range topic.Partitions {
			part := &rest[i]
			response.Partition(wire.ProduceResult{
				Index: part.index, BaseOffset: part.baseOffset, LogAppendTime: part.result.LogAppendTime, LogStartOffset: part.result.LogStartOffset,
			})
		}
		rest = rest[topic.Partitions:]
	}
	scratch.response = response.End()
	r.recipient.Respond(scratch.response, Plain, atBroker)
}

// sameTopic counts the parts at the start that have the first one's topic.
func sameTopic(parts []part) int {
	count := 1
	for count < len(parts) && parts[count].topic == parts[0].topic {
		count++
	}
	return count
}

// fullResponse has all that a success lacks: errors, their messages, leader hints and the throttle time.
func (r *produce) fullResponse() *kmsg.ProduceResponse {
	response := &kmsg.ProduceResponse{Version: r.version, ThrottleMillis: r.throttleMillis}
	for rest := r.parts; len(rest) > 0; rest = rest[sameTopic(rest):] {
		topic := kmsg.ProduceResponseTopic{Topic: rest[0].topic}
		copy(topic.TopicID[:], topic.Topic)
		for _, part := range rest[:sameTopic(rest)] {
			result := *part.result
			result.BaseOffset = part.baseOffset
			topic.Partitions = append(topic.Partitions, result)
			isLeader := func(broker kmsg.ProduceResponseBroker) bool { return broker.NodeID == result.CurrentLeader.LeaderID }
			if index := slices.IndexFunc(r.leaders, isLeader); index >= 0 && !slices.ContainsFunc(response.Brokers, isLeader) {
				response.Brokers = append(response.Brokers, r.leaders[index])
			}
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}
