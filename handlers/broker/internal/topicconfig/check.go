package topicconfig

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxValueBytes is the longest string that the older protocol versions can describe.
const maxValueBytes = math.MaxInt16

// Normalize checks a value and returns it as Kafka would describe it.
func (k *Key) Normalize(value string) (string, error) {
	if len(value) > maxValueBytes {
		return "", fmt.Errorf("the value of %s is longer than %d bytes", k.Name, maxValueBytes)
	}
	normal, err := k.parse(strings.TrimSpace(value))
	if err == nil && k.check != nil {
		err = k.check(normal)
	}
	if err != nil {
		return "", fmt.Errorf("invalid value %.100q for %s: %w", value, k.Name, err)
	}
	return normal, nil
}

func (k *Key) parse(value string) (string, error) {
	switch k.Type {
	case boolean:
		value = strings.ToLower(value)
		return value, oneOf("true", "false")(value)
	case integer:
		return parseInteger(value, 32)
	case long:
		return parseInteger(value, 64)
	case double:
		return parseDouble(value)
	case list:
		return strings.Join(SplitList(value), ","), nil
	default:
		return value, nil
	}
}

func parseInteger(value string, bits int) (string, error) {
	number, err := strconv.ParseInt(value, 10, bits)
	if err != nil {
		return "", fmt.Errorf("must be a whole number of at most %d bits", bits)
	}
	return strconv.FormatInt(number, 10), nil
}

func parseDouble(value string) (string, error) {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return "", errors.New("must be a number")
	}
	if number == math.Trunc(number) {
		return strconv.FormatFloat(number, 'f', 1, 64), nil // Java prints 1 as 1.0
	}
	return strconv.FormatFloat(number, 'f', -1, 64), nil
}

// SplitList returns the distinct items of a list value, in order.
func SplitList(value string) []string {
	if strings.TrimSpace(value) == "" {
		return nil
	}
	var items []string
	seen := make(map[string]bool)
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); !seen[item] {
			seen[item] = true
			items = append(items, item)
		}
	}
	return items
}

// Normalize checks a whole set of values, alone and together with the defaults
// under it, and returns a normalized copy.
func Normalize(values, defaults map[string]string) (map[string]string, error) {
	normal := make(map[string]string, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key := Find(name)
		if key == nil {
			return nil, fmt.Errorf("unknown topic config %.100q", name)
		}
		value, err := key.Normalize(values[name])
		if err != nil {
			return nil, err
		}
		normal[name] = value
	}
	merged := Values{Overrides: normal, Defaults: defaults}
	if least, most := merged.Integer("min.compaction.lag.ms"), merged.Integer("max.compaction.lag.ms"); least > most {
		return nil, fmt.Errorf("min.compaction.lag.ms (%d) exceeds max.compaction.lag.ms (%d)", least, most)
	}
	return normal, nil
}

// CheckStored checks overrides that were read from disk, each on its own: the
// server's defaults may have changed since. It passes over unknown keys, which a
// later version may have written.
func CheckStored(values map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key := Find(name)
		if key == nil {
			continue
		}
		normal, err := key.Normalize(values[name])
		if err != nil {
			return err
		}
		if normal != values[name] {
			return fmt.Errorf("write the value %.100q of %s as %.100q", values[name], name, normal)
		}
	}
	return nil
}

func atLeast(least int64) func(string) error {
	return func(value string) error {
		if toInteger(value) < least {
			return fmt.Errorf("must be at least %d", least)
		}
		return nil
	}
}

func between(least, most int64) func(string) error {
	return func(value string) error {
		if number := toInteger(value); number < least || number > most {
			return fmt.Errorf("must be from %d to %d", least, most)
		}
		return nil
	}
}

func gzipLevel(value string) error {
	if value == "-1" {
		return nil
	}
	return between(1, 9)(value)
}

func ratio(value string) error {
	if number := toDouble(value); number < 0 || number > 1 {
		return errors.New("must be from 0 to 1")
	}
	return nil
}

func oneOf(choices ...string) func(string) error {
	return func(value string) error {
		if !slices.Contains(choices, value) {
			return fmt.Errorf("must be %s", strings.Join(choices, " or "))
		}
		return nil
	}
}

func eachOneOf(choices ...string) func(string) error {
	return func(value string) error {
		for _, item := range SplitList(value) {
			if err := oneOf(choices...)(item); err != nil {
				return fmt.Errorf("each item %w", err)
			}
		}
		return nil
	}
}

var replicaList = regexp.MustCompile(`^(\*|(\d+:\d+)?(,(\d+:\d+)?)*)$`)

func throttledReplicas(value string) error {
	if !replicaList.MatchString(value) {
		return errors.New("must be * or a list of partition:broker pairs")
	}
	return nil
}
