package settings

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	kibibyte = 1 << 10
	mebibyte = 1 << 20
	gibibyte = 1 << 30
	tebibyte = 1 << 40

	day = 24 * time.Hour
)

var quantityPattern = regexp.MustCompile(`^([-+]?[0-9]+(?:\.[0-9]+)?)\s*(\pL*)$`)

// A lone K, M or G is left out: it means 1024 to Java and 1000 to Kubernetes.
var sizeUnits = map[string]int64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": kibibyte, "mib": mebibyte, "gib": gibibyte, "tib": tebibyte,
	"ki": kibibyte, "mi": mebibyte, "gi": gibibyte, "ti": tebibyte,
}

// scale multiplies a decimal number by unit exactly. A fraction needs a unit:
// alone, "1.000" is more likely a thousand than one.
func scale(decimal string, unit int64, unitGiven bool) (int64, bool) {
	amount, ok := new(big.Rat).SetString(decimal)
	if !ok || (!unitGiven && strings.Contains(decimal, ".")) {
		return 0, false
	}
	amount.Mul(amount, new(big.Rat).SetInt64(unit))
	whole := new(big.Int).Quo(amount.Num(), amount.Denom())
	return whole.Int64(), whole.IsInt64()
}

func parseSize(text string) (int64, error) {
	if match := quantityPattern.FindStringSubmatch(text); match != nil {
		if unit, known := sizeUnits[strings.ToLower(match[2])]; known {
			if size, ok := scale(match[1], unit, match[2] != ""); ok {
				return size, nil
			}
		}
	}
	return 0, errors.New("want a size, in bytes or with a unit such as KiB, MiB, GiB or MB")
}

func formatSize[T integer](size T) string {
	for _, unit := range []string{"TiB", "GiB", "MiB", "KiB"} {
		if bytes := sizeUnits[strings.ToLower(unit)]; size > 0 && int64(size)%bytes == 0 {
			return formatInteger(int64(size)/bytes) + unit
		}
	}
	return formatInteger(size)
}

func parseSizeWithin[T integer](text string, least, most T) (T, error) {
	size, err := parseSize(text)
	switch {
	case err != nil:
		return 0, err
	case size < int64(least):
		return 0, fmt.Errorf("want at least %s", formatSize(least))
	case size > int64(most):
		return 0, fmt.Errorf("want at most %s", formatSize(most))
	}
	return T(size), nil
}

func size[T integer](field *T, least, most T) value {
	return bind(field, "size", func(text string) (T, error) { return parseSizeWithin(text, least, most) }, formatSize)
}

// sizeOrAuto is a size, held as 0 when it is left to the system. Kafka writes that as -1, and takes any negative number.
func sizeOrAuto[T integer](field *T, least, most T) value {
	return bind(field, "size", func(text string) (T, error) {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && n <= 0 || strings.EqualFold(text, "auto") {
			return 0, nil
		}
		return parseSizeWithin(text, least, most)
	}, func(size T) string {
		if size <= 0 {
			return "auto"
		}
		return formatSize(size)
	})
}

// parseDuration reads a bare number in bareUnit, the unit that the key names. With
// a bareUnit of 0 only zero may go without a unit.
func parseDuration(text string, bareUnit time.Duration) (time.Duration, error) {
	if duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", "")); err == nil {
		return duration, nil
	}
	if match := quantityPattern.FindStringSubmatch(text); match != nil {
		unit := map[string]time.Duration{"": bareUnit, "m": time.Minute, "h": time.Hour, "d": day}[match[2]]
		if nanoseconds, ok := scale(match[1], int64(unit), match[2] != ""); ok && unit != 0 {
			return time.Duration(nanoseconds), nil
		}
		// Kafka's users write "for ever" as the largest int32 or int64, whatever the unit.
		if n, err := strconv.ParseInt(match[1], 10, 64); err == nil && unit != 0 {
			return time.Duration(cmp.Compare(n, 0)) * math.MaxInt64, nil
		}
	}
	return 0, errors.New("want a duration with a unit, such as 50us, 250ms, 30s, 10m, 12h or 7d")
}

func formatDuration(duration time.Duration) string {
	units := []struct {
		length time.Duration
		name   string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}, {time.Millisecond, "ms"}, {time.Microsecond, "us"}}
	if duration == 0 {
		return "0"
	}
	for _, unit := range units {
		if duration%unit.length == 0 {
			return formatInteger(duration/unit.length) + unit.name
		}
	}
	return formatInteger(duration) + "ns"
}

// longestDuration leaves room to add a duration to the clock without overflow.
const longestDuration = 100 * 365 * day

func duration(field *time.Duration, bareUnit, least time.Duration) value {
	return bind(field, "duration", func(text string) (time.Duration, error) {
		parsed, err := parseDuration(text, bareUnit)
		if err == nil && parsed < least {
			err = fmt.Errorf("want at least %s", formatDuration(least))
		}
		return min(parsed, longestDuration), err
	}, formatDuration)
}

// durationOrOff is a duration in milliseconds, held as 0 when it is off. Kafka
// writes that as 0 or -1.
func durationOrOff(field *time.Duration) value {
	return bind(field, "duration", func(text string) (time.Duration, error) {
		if strings.EqualFold(text, Off) {
			return 0, nil
		}
		parsed, err := parseDuration(text, time.Millisecond)
		return min(max(parsed, 0), longestDuration), err
	}, func(duration time.Duration) string {
		if duration <= 0 {
			return Off
		}
		return formatDuration(duration)
	})
}
