package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
)

// A conclusion is one of the sentences with which a report ends, and its figures.
type conclusion struct {
	Kind string `json:"kind"` // cost, tls, sweep or outage
	Text string `json:"text"`

	AddedMicroseconds *change  `json:"added_us,omitempty"` // to the median latency; below zero if they are saved
	RateRatio         *change  `json:"rate_ratio,omitempty"`
	Flags             []string `json:"flags,omitempty"` // to use; none if no difference was beyond the noise

	err error
}

// A table is the outcome at one rate.
type table struct {
	harness.Result
	rate   float64
	rankBy harness.Metric
}

func (t table) row(target Target) harness.Row {
	return t.Rows[slices.IndexFunc(t.Rows, func(row harness.Row) bool { return row.Name == target.Name })]
}

// conclude answers what the run was set up to ask. Tables come by rising rate, with the closed loop last.
func (c Config) conclude(tables []table) (conclusions []conclusion) {
	if c.Through != "" {
		for _, row := range tables[0].Rows {
			conclusions = append(conclusions, c.concludeOutage(row))
		}
	}
	var direct, plain, encrypted []Target
	for _, target := range c.Targets {
		switch {
		case target.Direct:
			direct = append(direct, target)
		case target.TLS:
			encrypted = append(encrypted, target)
		case target.own() || !slices.ContainsFunc(c.Targets, Target.own) && len(plain) == 0:
			plain = append(plain, target) // Any further running cluster only stands beside these.
		}
	}
	var advice []conclusion
	for _, group := range [][]Target{plain, encrypted} {
		if len(group) == 0 {
			continue
		}
		subject, condition := group[0], ""
		if len(plain) > 0 && len(encrypted) > 0 {
			condition = map[bool]string{false: "without TLS", true: "with TLS"}[subject.TLS]
		}
		if len(group) > 1 && len(subject.Swept) > 0 {
			for _, t := range tables {
				var choice conclusion
				subject, choice = c.choose(t, group, condition)
				advice = append(advice, choice)
			}
		}
		if len(direct) > 0 {
			name := strings.Join(slices.Concat([]string{"Headgate"}, strings.Fields(condition), subject.with(condition)), " ")
			conclusions = append(conclusions, c.cost("cost", "Against going direct, "+name, tables, subject, direct[0]))
		}
		twin := slices.IndexFunc(plain, func(t Target) bool { return slices.Equal(t.Swept, subject.Swept) })
		if subject.TLS && twin >= 0 && c.Through == "" {
			name := strings.Join(append([]string{"TLS"}, subject.with("")...), " ")
			conclusions = append(conclusions, c.cost("tls", name, tables, subject, plain[twin]))
		}
	}
	return append(conclusions, advice...)
}

// with returns the words that add the target's swept flags to a name, which may already have a condition.
func (t Target) with(condition string) []string {
	switch {
	case len(t.Swept) == 0:
		return nil
	case condition != "":
		return append([]string{"and with"}, t.sweptFlags()...)
	}
	return append([]string{"with"}, t.sweptFlags()...)
}

func (t Target) sweptFlags() (flags []string) {
	for _, choice := range t.Swept {
		flags = append(flags, choice.Flag)
	}
	return flags
}

// whole formats a count.
func whole(count float64) string {
	if count < 100 {
		return fmt.Sprint(math.Round(count))
	}
	return harness.Number(count)
}

// list joins items as a sentence does.
func list(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}
