package wire

import (
	"math"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// APIKey names a kind of request.
type APIKey int16

// VersionRange is a range of versions, both ends included.
type VersionRange struct{ Min, Max int16 }

// Contains reports whether version lies in the range.
func (r VersionRange) Contains(version int16) bool { return r.Min <= version && version <= r.Max }

// encoding holds what kmsg knows of an API, asked once so that reading a header
// costs an array lookup.
type encoding struct {
	maxVersion    int16
	firstFlexible int32 // above every version if there is none
}

var encodings = func() (table [MaxAPIKey + 1]encoding) {
	for key := range table {
		request := kmsg.RequestForKey(int16(key))
		table[key] = encoding{maxVersion: request.MaxVersion(), firstFlexible: math.MaxInt32}
		for version := request.MaxVersion(); version >= 0; version-- {
			request.SetVersion(version)
			if request.IsFlexible() {
				table[key].firstFlexible = int32(version)
			}
		}
	}
	return table
}()

// ParseAPIKey finds an API by Kafka's name for it, in any case.
func ParseAPIKey(name string) (APIKey, bool) {
	for key := range apiNames {
		if strings.EqualFold(apiNames[key], name) {
			return APIKey(key), true
		}
	}
	return 0, false
}

// Known reports whether this package knows the API.
func (k APIKey) Known() bool { return 0 <= k && k <= MaxAPIKey }

// String returns Kafka's name for the API.
func (k APIKey) String() string {
	if !k.Known() {
		return "API " + strconv.Itoa(int(k))
	}
	return apiNames[k]
}

// Flexible reports whether a version uses tags and compact lengths. Kafka
// requires that of every new API, so it is true for an unknown key.
func (k APIKey) Flexible(version int16) bool {
	return !k.Known() || int32(version) >= encodings[k].firstFlexible
}

// MaxVersion returns the highest version that [Decode] understands, or -1 for
// an unknown key.
func (k APIKey) MaxVersion() int16 {
	if !k.Known() {
		return -1
	}
	return encodings[k].maxVersion
}
