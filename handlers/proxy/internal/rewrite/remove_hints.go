package rewrite

import (
	"encoding/binary"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// firstPaddingTag lies far above any tag that Kafka has assigned. Clients must
// step over a tag that they do not know.
const firstPaddingTag = 10000

// RemoveHints takes the end of a [Streamable] response, from where a [Scanner]
// stopped, and returns one of the same length in which zeros under an unknown
// tag stand for the leader hints. It returns nil if there are no hints.
//
// The directory is still told of each broker, so that it is served by the time
// that the client asks for metadata.
func RemoveHints(key int16, tail []byte, directory Directory) ([]byte, error) {
	if hasNoHints(key, tail) {
		return nil, nil
	}
	e := editor{directory: directory, flexible: true, input: tail}
	tagged := key == int16(kmsg.Fetch)
	var result, keptTags []byte
	if !tagged {
		e.brokers(e.skipRack)
		result = e.appendArrayLength(result, 0)
	}
	found := !tagged
	kept, paddingTag := 0, firstPaddingTag
	for count := e.uvarint(); count > 0 && e.err == nil; count-- {
		from := e.offset
		tag := e.uvarint()
		content := e.take(e.uvarint())
		if tagged && tag == hintsTag {
			hints := editor{directory: directory, flexible: true, input: content}
			hints.brokers(hints.skipRack)
			if hints.err != nil || hints.offset != len(content) {
				return nil, ErrMalformed
			}
			if !hasNoHints(int16(kmsg.ShareFetch), content) {
				found = true
				continue
			}
		}
		keptTags = append(keptTags, e.since(from)...)
		kept++
		paddingTag = max(paddingTag, tag+1) // tags must rise
	}
	if e.err != nil || e.offset != len(tail) {
		return nil, ErrMalformed
	}
	if !found {
		return nil, nil
	}
	result = append(binary.AppendUvarint(result, uint64(kept)+1), keptTags...)
	return pad(result, paddingTag, len(tail))
}

// pad appends one tagged field that brings the length to exactly size. A length
// field grows in steps, which leaves some totals out of reach; a tag that is one
// byte wider reaches those.
func pad(to []byte, tag, size int) ([]byte, error) {
	for _, tag := range [...]int{tag, tag << 7} {
		if tag > math.MaxInt32 {
			break
		}
		tagged := binary.AppendUvarint(to, uint64(tag))
		for width := 1; width <= binary.MaxVarintLen32; width++ {
			zeros := size - len(tagged) - width
			if zeros < 0 {
				break
			}
			if field := binary.AppendUvarint(tagged, uint64(zeros)); len(field)+zeros == size {
				return append(field, make([]byte, zeros)...), nil
			}
		}
	}
	return nil, ErrMalformed
}
