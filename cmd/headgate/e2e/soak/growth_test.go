package soak

import (
	"errors"
	"fmt"
	"slices"
)

const (
	// heapSlackBytes covers buffers in flight, those that a new loop has yet to take, and the bookkeeping of a longer log.
	heapSlackBytes = 3 << 20
	// residentSlackBytes covers what Go has freed and not yet given back.
	residentSlackBytes = 16 << 20
)

var errGrowth = errors.New("memory grew")

// levels returns the medians of the second and last quarters. The first is the warm-up.
func levels(samples []int64) (early, late int64) {
	quarter := len(samples) / 4
	median := func(part []int64) int64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	return median(samples[quarter : 2*quarter]), median(samples[len(samples)-quarter:])
}

func checkFlat(what string, samples []int64, slackBytes int64) error {
	if early, late := levels(samples); late > early+slackBytes {
		return fmt.Errorf("%w: %s from %d to %d bytes, by way of %v", errGrowth, what, early, late, samples)
	}
	return nil
}
