// Package figure writes numbers for people, in few characters.
package figure

import (
	"fmt"
	"strconv"
)

// Count writes 0.2, 12, 1.2k or 34M.
func Count(value float64) string {
	if value > 0 && value < 0.05 {
		return "<0.1"
	}
	return scaled(value, 1000, "", "k", "M", "G")
}

// Bytes writes 512B, 1.5K or 34M, in powers of 1,024.
func Bytes(value float64) string { return scaled(value, 1024, "B", "K", "M", "G", "T") }

// Seconds writes 850µs, 2.1ms or 12s, and from 100 seconds on what [Age] does.
func Seconds(value float64) string {
	if value == 0 || value >= 100 {
		return Age(value)
	}
	return scaled(value*1e6, 1000, "µs", "ms", "s")
}

// Age writes 12s, 3m20s, 2h13m or 4d6h.
func Age(seconds float64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch whole := int64(seconds); {
	case whole < minute:
		return fmt.Sprintf("%ds", whole)
	case whole < hour:
		return fmt.Sprintf("%dm%02ds", whole/minute, whole%minute)
	case whole < day:
		return fmt.Sprintf("%dh%02dm", whole/hour, whole%hour/minute)
	default:
		return fmt.Sprintf("%dd%dh", whole/day, whole%day/hour)
	}
}

// Percent writes a part of one.
func Percent(part float64) string { return fmt.Sprintf("%.0f%%", 100*part) }

// Plural writes "1 client" or "2 clients".
func Plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}

// Ratio is 0 where there is nothing to divide by.
func Ratio[A, B int | int64 | float64](amount A, per B) float64 {
	if per <= 0 {
		return 0
	}
	return float64(amount) / float64(per)
}

func scaled(value, step float64, units ...string) string {
	for value >= 999.5 && len(units) > 1 {
		value, units = value/step, units[1:]
	}
	if value == 0 || value >= 9.95 {
		return fmt.Sprintf("%.0f%s", value, units[0])
	}
	return fmt.Sprintf("%.1f%s", value, units[0])
}
