package rewrite

import (
	"encoding/binary"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	fetchHintsTag = 0
	// firstPaddingTag lies far above any tag that Kafka has assigned. Clients must
	// step over a tag that they do not know.
	firstPaddingTag = 10000
)

// RemoveHints takes the end of a [Streamable] response, from where a [Scanner]
// stopped, and returns one of the same length in which zeros under an unknown
// tag stand for the leader hints. It returns nil if there are no hints.
//
// The directory is still told of each broker, so that it is served by the time
// that the client asks for metadata.
func RemoveHints(key int16, tail []byte, directory Directory) ([]byte, error) {
	api, rule := wire.APIKey(key), &rules[key]
	// The hints have the same layout in every version that has them.
	e := editor{directory: directory, flexible: true, walker: rule.query.Walk(api, rule.maxVersion, len(tail)), input: tail}
	e.walker.SkipToFirstField()
	found := false
	for field := e.next(); field.Kind != schema.End; field = e.next() {
		if field.Kind == schema.Array && field.Number > 0 {
			found = true
			e.brokers(field)
		}
	}
	if e.err != nil || !found {
		return nil, e.err
	}

	// Fetch has its hints in a tag, and ShareFetch in an array before its tags.
	var result, keptTags []byte
	tags := kbin.Reader{Src: tail}
	if api == wire.ShareFetch {
		result, tags.Src = e.array(0, nil), tail[e.walker.Offset():]
	}
	kept, paddingTag := 0, firstPaddingTag
	for count := tags.Uvarint(); count > 0 && tags.Ok(); count-- {
		field := tags.Src
		tag := int(tags.Uvarint())
		tags.Span(int(tags.Uvarint()))
		if api == wire.ShareFetch || tag != fetchHintsTag {
			keptTags = append(keptTags, field[:len(field)-len(tags.Src)]...)
			kept++
			paddingTag = max(paddingTag, tag+1) // tags must rise
		}
	}
	if !tags.Ok() || len(tags.Src) > 0 {
		return nil, ErrMalformed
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
