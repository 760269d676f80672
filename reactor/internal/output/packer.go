package output

import "github.com/headgate-kafka/headgate/reactor/internal/memory"

// MaxPackedBytes is the largest copy that shares a buffer with those of other connections.
const MaxPackedBytes = memory.MinBufferBytes / 4

// Packer is where a loop copies small output, one after the other. Hundreds of connections may get some in one turn,
// and a buffer for each would not stay in the CPU's cache. Each that keeps a part is charged for the whole.
type Packer struct {
	buffer *memory.Buffer // nil until the first use; the packer has a reference of its own
	used   int
}

// extend adds p to a segment that ends where the packer goes on, and reports whether it could.
func (k *Packer) extend(s *Segment, p []byte) bool {
	if s.owner != k.buffer || k.used == 0 || len(s.Data) == 0 || &s.Data[len(s.Data)-1] != &k.buffer.Bytes[k.used-1] || len(p) > len(k.buffer.Bytes)-k.used {
		return false
	}
	start := k.used - len(s.Data)
	k.used += copy(k.buffer.Bytes[k.used:], p)
	s.Data = k.buffer.Bytes[start:k.used:k.used]
	return true
}

func (k *Packer) pack(p []byte) Segment {
	switch {
	case k.buffer != nil && !k.buffer.Shared():
		k.used = 0
	case k.buffer == nil || len(k.buffer.Bytes)-k.used < MaxPackedBytes: // What is left also takes the rest of a small response.
		k.Release()
		k.buffer = memory.NewBuffer(memory.MinBufferBytes)
	}
	start := k.used
	k.used += copy(k.buffer.Bytes[start:], p)
	return Segment{Data: k.buffer.Bytes[start:k.used:k.used], owner: k.buffer.Retain(), cost: len(k.buffer.Bytes), packed: true}
}

// Release gives up the packer's own reference.
func (k *Packer) Release() {
	if k.buffer != nil {
		k.buffer.Release()
	}
	*k = Packer{}
}

// Packed reports whether the queue starts with a copy that a Packer has.
func (q *Queue) Packed() bool {
	pending := q.pending()
	return len(pending) > 0 && pending[0].packed
}

// Unpack gives that copy a buffer of its own, before the queue goes to another loop. Only one may count a buffer's references.
func (q *Queue) Unpack() {
	if q.Packed() {
		s, own := &q.pending()[0], memory.NewBuffer(memory.MinBufferBytes)
		size := copy(own.Bytes, s.Data)
		s.owner.Release()
		s.Data, s.owner, s.packed = own.Bytes[:size], own, false
	}
}
