package rewrite

// A layout is a small program that steps over the start of a response, up to
// the fields that are edited. It is data, not code, so that a Scanner can stop
// at any step and go on when more bytes arrive.
type layout []step

type step struct {
	kind stepKind
	// argument is a size for stepFixed, and a step to jump to for the two ends
	// of an array.
	argument uint8
}

type stepKind uint8

const (
	stepFixed    stepKind = iota
	stepBytes             // a compact string or byte field, which may be null
	stepTags              // a tag buffer
	stepArray             // a compact array's length; jumps past the array if it is empty
	stepArrayEnd          // jumps back while elements remain
)

// maxArrayDepth is the deepest nesting of arrays in any layout.
const maxArrayDepth = 3

type builder struct {
	steps layout
}

func (b *builder) fixed(size uint8) { b.steps = append(b.steps, step{stepFixed, size}) }
func (b *builder) bytes()           { b.steps = append(b.steps, step{kind: stepBytes}) }
func (b *builder) tags()            { b.steps = append(b.steps, step{kind: stepTags}) }

// array describes an array of structures, each of which ends in a tag buffer.
func (b *builder) array(fields func()) {
	start := len(b.steps)
	b.steps = append(b.steps, step{kind: stepArray})
	fields()
	b.tags()
	b.steps = append(b.steps, step{stepArrayEnd, uint8(start + 1)})
	b.steps[start].argument = uint8(len(b.steps))
}

const uuidBytes = 16

func produceLayout(b *builder, version int16) {
	b.array(func() {
		if version >= 13 {
			b.fixed(uuidBytes)
		} else {
			b.bytes() // topic
		}
		b.array(func() {
			b.fixed(4 + 2 + 8 + 8 + 8) // partition, error, base offset, append time, log start
			b.array(func() {
				b.fixed(4) // index of a refused record
				b.bytes()  // its message
			})
			b.bytes() // error message
		})
	})
	b.fixed(4) // throttle
}

func fetchLayout(b *builder, _ int16) {
	b.fixed(4 + 2 + 4) // throttle, error, session
	b.array(func() {
		b.fixed(uuidBytes)
		b.array(func() {
			b.fixed(4 + 2 + 8 + 8 + 8)         // partition, error, high watermark, last stable, log start
			b.array(func() { b.fixed(8 + 8) }) // aborted transactions
			b.fixed(4)                         // preferred replica
			b.bytes()                          // records
		})
	})
}

func metadataLayout(b *builder, version int16) {
	if version >= 3 {
		b.fixed(4) // throttle
	}
}

func findCoordinatorLayout(b *builder, version int16) {
	if version >= 1 {
		b.fixed(4) // throttle
	}
}

func describeQuorumLayout(b *builder, _ int16) {
	replica := func() { b.fixed(4 + uuidBytes + 8 + 8 + 8) }
	b.fixed(2) // error
	b.bytes()  // its message
	b.array(func() {
		b.bytes() // topic
		b.array(func() {
			b.fixed(4 + 2)     // partition, error
			b.bytes()          // its message
			b.fixed(4 + 4 + 8) // leader, epoch, high watermark
			b.array(replica)   // voters
			b.array(replica)   // observers
		})
	})
}

func describeClusterLayout(b *builder, _ int16) {
	b.fixed(4 + 2) // throttle, error
	b.bytes()      // its message
}

func shareFetchLayout(b *builder, version int16) {
	shareLayout(b, version >= 1, func() {
		b.fixed(2)     // acknowledgement error
		b.bytes()      // its message
		b.fixed(4 + 4) // current leader
		b.tags()
		b.bytes()                              // records
		b.array(func() { b.fixed(8 + 8 + 2) }) // acquired ranges
	})
}

func shareAcknowledgeLayout(b *builder, version int16) {
	shareLayout(b, version >= 2, func() {
		b.fixed(4 + 4) // current leader
		b.tags()
	})
}

func shareLayout(b *builder, hasLockTimeout bool, restOfPartition func()) {
	b.fixed(4 + 2) // throttle, error
	b.bytes()      // its message
	if hasLockTimeout {
		b.fixed(4)
	}
	b.array(func() {
		b.fixed(uuidBytes)
		b.array(func() {
			b.fixed(4 + 2) // partition, error
			b.bytes()      // its message
			restOfPartition()
		})
	})
}
