package handlers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/wire"
)

// DenyList is a set of APIs that are refused to every client. The zero value
// denies nothing.
type DenyList struct {
	denied [wire.MaxAPIKey/64 + 1]uint64 // a bit for each key
}

// DeniableAPIs returns the APIs that a deny list may name, in order of key.
func DeniableAPIs() []wire.APIKey { return refusal.APIs() }

// ParseDenyList reads Kafka's names of APIs, in any case, separated by commas.
// AlterConfigs and IncrementalAlterConfigs do the same, so either denies both.
func ParseDenyList(names string) (DenyList, error) {
	var list DenyList
	deniable := DeniableAPIs()
	for name := range strings.SplitSeq(names, ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		key, ok := wire.ParseAPIKey(name)
		if !ok || !slices.Contains(deniable, key) {
			return DenyList{}, fmt.Errorf("%q is not an API that can be denied: choose from %s", name, joinAPIs(deniable, ", "))
		}
		list.add(key)
		if key == wire.AlterConfigs || key == wire.IncrementalAlterConfigs {
			list.add(wire.AlterConfigs)
			list.add(wire.IncrementalAlterConfigs)
		}
	}
	return list, nil
}

func (d *DenyList) add(key wire.APIKey) { d.denied[key/64] |= 1 << (key % 64) }

// Denies reports whether the list holds an API.
func (d DenyList) Denies(key wire.APIKey) bool {
	return key.Known() && d.denied[key/64]&(1<<(key%64)) != 0
}

// String returns the list in the form that [ParseDenyList] reads.
func (d DenyList) String() string {
	return joinAPIs(slices.DeleteFunc(DeniableAPIs(), func(key wire.APIKey) bool { return !d.Denies(key) }), ",")
}

func joinAPIs(keys []wire.APIKey, separator string) string {
	names := make([]string, len(keys))
	for index, key := range keys {
		names[index] = key.String()
	}
	return strings.Join(names, separator)
}
