// Package decoding bounds the memory that decoding and answering a request takes.
//
// A request's size says little about that. Its bytes are copied a few times, but
// each element of a list, which can be one byte long, becomes a struct of up to
// a hundred bytes and gets an answer that is larger still. So bytes and elements
// have a limit each, and the elements are counted before anything is decoded.
package decoding

import (
	"fmt"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// The defaults, and the ceilings, of a listener's limits.
	mostBytes    = 100 << 20
	mostElements = 1_000_000

	// FullWeight is the weight of a request at a listener's limits. Requests that
	// are answered at the same time should weigh no more than this together.
	FullWeight = 1024
	// negligibleWeight is what every worker may take on at once, without asking.
	negligibleWeight = FullWeight / 32

	// configsFactor is how many elements a resource of DescribeConfigs weighs. Its answer lists dozens of configs.
	configsFactor = 16

	// Every worker may be refusing a request at once, so those have lower limits.
	mostRefusedBytes      = 2 << 20
	refusedBytesDivisor   = 4
	mostRefusedElements   = 250_000
	refusedElementDivisor = 2
)

// limits are the most that one request may hold.
type limits struct{ bytes, elements int }

func limitsOf(listener *handlers.Listener) limits {
	within := func(given, most int) int {
		if given <= 0 {
			return most
		}
		return min(given, most)
	}
	return limits{within(listener.MaxDecodedBytes, mostBytes), within(listener.MaxDecodedElements, mostElements)}
}

// MaxElements returns how many list elements a request may have.
func MaxElements(listener *handlers.Listener) int { return limitsOf(listener).elements }

// CheckSize returns why a request of this size is too large to decode, or nil.
func CheckSize(listener *handlers.Listener, key wire.APIKey, size int) error {
	if limit := limitsOf(listener).bytes; size > limit {
		return overLimit(key, size, "bytes", limit, mostBytes)
	}
	return nil
}

// Weigh returns how much of FullWeight a request takes, which is 0 for all but
// large ones. It fails if the body is malformed or has too many elements.
func Weigh(listener *handlers.Listener, header wire.RequestHeader, body []byte) (int, error) {
	limits := limitsOf(listener)
	factor := 1
	if header.Key == wire.DescribeConfigs {
		factor = configsFactor
	}
	if limits.weigh(len(body), factor*len(body)) == 0 { // An element has at least one byte, so there is no need to count.
		return 0, nil
	}
	elements, err := countElements(header, body, limits.elements, mostElements)
	if err != nil {
		return 0, err
	}
	return limits.weigh(len(body), factor*elements), nil
}

func (l limits) weigh(bytes, elements int) int {
	weight := bytes*FullWeight/l.bytes + elements*FullWeight/l.elements
	if weight <= negligibleWeight {
		return 0
	}
	return min(weight, FullWeight)
}

// CheckRefusedSize is CheckSize for a request that is decoded only to be refused.
func CheckRefusedSize(listener *handlers.Listener, key wire.APIKey, size int) error {
	if limit := min(limitsOf(listener).bytes/refusedBytesDivisor, mostRefusedBytes); size > limit {
		return overLimit(key, size, "bytes", limit, mostRefusedBytes)
	}
	return nil
}

// CheckRefused returns why a request cannot be decoded in order to refuse it, or nil.
func CheckRefused(listener *handlers.Listener, header wire.RequestHeader, body []byte) error {
	if err := CheckRefusedSize(listener, header.Key, len(body)); err != nil {
		return err
	}
	limit := refusedElements(listener)
	if len(body) <= limit {
		return nil
	}
	_, err := countElements(header, body, limit, mostRefusedElements)
	return err
}

// CheckExamined is CheckRefused for a request that may go on as it is once it has been decoded. It always walks the
// whole: kmsg skips what a tagged field's size holds beyond its value, where Kafka would read on. The records of a Produce are not copied, so its bytes do not count.
func CheckExamined(listener *handlers.Listener, header wire.RequestHeader, body []byte) error {
	if err := CheckRefusedSize(listener, header.Key, len(body)); err != nil && header.Key != wire.Produce {
		return err
	}
	_, err := countElements(header, body, refusedElements(listener), mostRefusedElements)
	return err
}

func refusedElements(listener *handlers.Listener) int {
	return min(limitsOf(listener).elements/refusedElementDivisor, mostRefusedElements)
}

func countElements(header wire.RequestHeader, body []byte, limit, ceiling int) (int, error) {
	elements, err := schema.CountRequest(header.Key, header.Version, body)
	if err != nil {
		return 0, fmt.Errorf("malformed request: %v version %d: %w", header.Key, header.Version, err)
	}
	if elements > limit {
		return 0, overLimit(header.Key, elements, "list elements", limit, ceiling)
	}
	return elements, nil
}

func overLimit(key wire.APIKey, amount int, unit string, limit, ceiling int) error {
	return fmt.Errorf("a %v request of %d %s is over the limit of %d%s", key, amount, unit, limit, Advice(limit, ceiling))
}

// Advice returns the end of a refusal's message, which names the setting that would lift a limit below its ceiling.
func Advice(limit, ceiling int) string {
	if limit < ceiling {
		return ": raise memory.limit"
	}
	return ""
}
