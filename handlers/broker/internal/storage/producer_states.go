package storage

import (
	"cmp"
	"slices"
)

// ProducerState is what a log knows of a producer. A field without a value is -1.
type ProducerState struct {
	ID            int64
	Epoch         int16
	LastSequence  int32
	LastTimestamp int64
	HasMarker     bool  // the log has ended one of its transactions
	FirstOffset   int64 // of its open transaction
}

func (p *producer) state() ProducerState {
	state := ProducerState{ID: p.id, Epoch: p.epoch, LastSequence: -1, LastTimestamp: p.lastSeen, HasMarker: p.marker != noMarker, FirstOffset: -1}
	if count := len(p.batches); count > 0 {
		state.LastSequence = p.batches[count-1].lastSequence
		if p.marker != markerIsLast {
			state.LastTimestamp = p.batches[count-1].maxTimestamp
		}
	}
	return state
}

// Producers lists, by id, those that the log remembers or that have a transaction open.
func (l *Log) Producers() []ProducerState {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producers.mu.Lock()
	defer l.producers.mu.Unlock()
	states := make([]ProducerState, 0, len(l.producers.byID))
	for id := range l.producers.byID {
		states = append(states, l.producerState(id))
	}
	for _, open := range l.transactions.snapshot() {
		if l.producers.byID[open.ProducerID] == nil {
			states = append(states, l.producerState(open.ProducerID))
		}
	}
	slices.SortFunc(states, func(a, b ProducerState) int { return cmp.Compare(a.ID, b.ID) })
	return states
}

// Producer is Producers for one id. The epoch of an unknown one is -1.
func (l *Log) Producer(id int64) ProducerState {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producers.mu.Lock()
	defer l.producers.mu.Unlock()
	return l.producerState(id)
}

// producerState must be called with l.mu and l.producers.mu held.
func (l *Log) producerState(id int64) ProducerState {
	state := ProducerState{ID: id, Epoch: -1, LastSequence: -1, LastTimestamp: -1, FirstOffset: -1}
	if p := l.producers.byID[id]; p != nil {
		state = p.state()
	}
	if open := l.transactions.of(id); open != nil {
		state.Epoch, state.FirstOffset = max(state.Epoch, open.ProducerEpoch), open.FirstOffset
	}
	return state
}
