package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/headgate-kafka/headgate/handlers/activity"
	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
)

// otherLabel stands for all that have no series of their own.
const otherLabel = "other"

type seriesDescription struct {
	description *prometheus.Desc
	value       func(*activity.Counts) float64
}

var (
	principalDescriptions = describeSeries("principal", "whole frames")
	topicDescriptions     = describeSeries("topic", "record batches")
)

func describeSeries(label, bytes string) []seriesDescription {
	describe := func(name, help string, value func(*activity.Counts) float64) seriesDescription {
		return seriesDescription{prometheus.NewDesc("headgate_"+label+"_"+name+"_total", help+", by "+label+".", []string{label}, nil), value}
	}
	return []seriesDescription{
		describe("requests", "Requests", func(c *activity.Counts) float64 { return float64(c.Requests) }),
		describe("received_bytes", "Bytes of "+bytes+" from clients", func(c *activity.Counts) float64 { return float64(c.BytesIn) }),
		describe("sent_bytes", "Bytes of "+bytes+" to clients", func(c *activity.Counts) float64 { return float64(c.BytesOut) }),
		describe("records", "Records in Produce requests", func(c *activity.Counts) float64 { return float64(c.Records) }),
		describe("errors", "Error codes in responses", func(c *activity.Counts) float64 { return float64(errorsIn(c)) }),
		describe("throttle_seconds", "Waits that responses asked for", func(c *activity.Counts) float64 { return c.ThrottleSeconds }),
	}
}

func errorsIn(counts *activity.Counts) (sum int64) {
	for _, e := range counts.Errors {
		sum += e.Count
	}
	return sum
}

// series adds up the samples by principal and by topic. It belongs to the sampler.
type series struct{ principals, topics cappedSums }

// cappedSums gives the first limit names a sum each, for good, since a counter must not move between series.
type cappedSums struct {
	limit  int
	byName map[string]*activity.Counts
}

func newCappedSums(limit int) cappedSums {
	if limit <= 0 {
		return cappedSums{}
	}
	return cappedSums{limit, map[string]*activity.Counts{otherLabel: {}}}
}

func (s *cappedSums) add(name string, counts activity.Counts, admitted bool) {
	if s.limit == 0 {
		return
	}
	if s.byName[name] == nil && admitted && len(s.byName) <= s.limit {
		s.byName[name] = new(activity.Counts)
	}
	if s.byName[name] == nil {
		name = otherLabel
	}
	s.byName[name].Add(counts)
}

// KeepSeries gives up to so many principals and topics series of their own. With two zeros it stops.
func (m *Set) KeepSeries(principals, topics int) {
	s := &m.sampler
	s.mu.Lock()
	defer s.mu.Unlock()
	s.series = nil
	if principals > 0 || topics > 0 {
		s.series = &series{newCappedSums(principals), newCappedSums(topics)}
	}
	m.adjustSampler()
}

func (s *series) add(sample *Sample, known *topicnames.Names) {
	report := &sample.report
	for _, row := range report.Clients.Rows {
		s.principals.add(row.Principal, row.Counts, row.Requests > 0)
	}
	s.principals.add(otherLabel, report.Clients.Rest, true)
	for _, row := range report.Topics.Rows {
		// A name that the back end has neither served nor described may be one that a client made up.
		served := row.BytesOut > 0 || row.Timed > errorsIn(&row.Counts) || known.Has(row.Name)
		s.topics.add(row.Name, row.Counts, served && !sample.unnamed[row.Name])
	}
	s.topics.add(otherLabel, report.Topics.Rest, true)
}

func (m *Set) collectSeries(metrics chan<- prometheus.Metric) {
	var collected []prometheus.Metric
	collect := func(sums *cappedSums, descriptions []seriesDescription) {
		for name, counts := range sums.byName {
			for _, d := range descriptions {
				collected = append(collected, prometheus.MustNewConstMetric(d.description, prometheus.CounterValue, d.value(counts), name))
			}
		}
	}
	m.sampler.mu.Lock()
	if s := m.sampler.series; s != nil {
		collect(&s.principals, principalDescriptions)
		collect(&s.topics, topicDescriptions)
	}
	m.sampler.mu.Unlock()
	for _, metric := range collected {
		metrics <- metric
	}
}
