package server

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// openConnections is the one gauge that a successor adds its predecessor's to.
const openConnections = metricPrefix + "connections"

// continuity keeps counters and histograms rising through upgrades. A successor shows its own counts plus the latest that
// its predecessor has reported, so the connections that still drain there are counted too. Before any upgrade it changes nothing.
type continuity struct {
	own prometheus.Gatherer // nil without HTTP; set before the first use

	mu        sync.Mutex
	inherited tally
	// latest has this process's series as last seen, since some go away with their listener. ended has the counts of those that began
	// again, as they do when the log is reopened. Both are nil until there is an upgrade.
	latest, ended tally
	frozen        []*dto.MetricFamily // what a retired process shows; never more than its successor does
}

// series is one that is carried over. Other releases read it, so fields may only be added.
type series struct {
	Name   string         `json:"name"`
	Help   string         `json:"help"`
	Type   dto.MetricType `json:"type"`
	Labels [][2]string    `json:"labels"`
	Value  float64        `json:"value"` // of a histogram, the sum
	Count  uint64         `json:"count,omitempty"`
	Bounds []float64      `json:"bounds,omitempty"`
	Counts []uint64       `json:"counts,omitempty"`
}

type tally map[string]series

func (s series) key() string {
	key := []string{s.Name}
	for _, label := range s.Labels {
		key = append(key, label[:]...)
	}
	return strings.Join(key, "\xff")
}

// add leaves out a series whose form another release had otherwise.
func (t tally) add(more series) {
	key := more.key()
	sum, known := t[key]
	if !known {
		t[key] = more
		return
	}
	if sum.Type != more.Type || !slices.Equal(sum.Bounds, more.Bounds) || len(sum.Counts) != len(more.Counts) {
		return
	}
	sum.Value, sum.Count, sum.Counts = sum.Value+more.Value, sum.Count+more.Count, slices.Clone(sum.Counts)
	for i, count := range more.Counts {
		sum.Counts[i] += count
	}
	t[key] = sum
}

// isCarried leaves out what describes one process: its runtime, and its threads' idle time, which would add up to more than all the time.
func isCarried(family *dto.MetricFamily) bool {
	name := strings.TrimPrefix(family.GetName(), metricPrefix)
	if strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_") || strings.HasSuffix(name, "_idle_seconds_total") {
		return false
	}
	if strings.HasPrefix(name, "principal_") || strings.HasPrefix(name, "topic_") { // Each upgrade could add as many names again.
		return false
	}
	return family.GetType() == dto.MetricType_COUNTER || family.GetType() == dto.MetricType_HISTOGRAM || family.GetName() == openConnections
}

func seriesOf(family *dto.MetricFamily, metric *dto.Metric) series {
	histogram := metric.GetHistogram()
	s := series{
		Name: family.GetName(), Help: family.GetHelp(), Type: family.GetType(), Count: histogram.GetSampleCount(),
		Value: metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + histogram.GetSampleSum(),
	}
	for _, label := range metric.GetLabel() {
		s.Labels = append(s.Labels, [2]string{label.GetName(), label.GetValue()})
	}
	for _, bucket := range histogram.GetBucket() {
		s.Bounds, s.Counts = append(s.Bounds, bucket.GetUpperBound()), append(s.Counts, bucket.GetCumulativeCount())
	}
	return s
}

func (s series) metric() *dto.Metric {
	metric := new(dto.Metric)
	for _, label := range s.Labels {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &label[0], Value: &label[1]})
	}
	switch s.Type {
	case dto.MetricType_COUNTER:
		metric.Counter = &dto.Counter{Value: &s.Value}
	case dto.MetricType_HISTOGRAM:
		metric.Histogram = &dto.Histogram{SampleCount: &s.Count, SampleSum: &s.Value}
		for i := range min(len(s.Bounds), len(s.Counts)) {
			metric.Histogram.Bucket = append(metric.Histogram.Bucket, &dto.Bucket{UpperBound: &s.Bounds[i], CumulativeCount: &s.Counts[i]})
		}
	default:
		metric.Gauge = &dto.Gauge{Value: &s.Value}
	}
	return metric
}

// Gather implements prometheus.Gatherer.
func (c *continuity) Gather() ([]*dto.MetricFamily, error) {
	c.mu.Lock()
	if c.latest == nil {
		c.mu.Unlock()
		return c.own.Gather()
	}
	defer c.mu.Unlock()
	if c.frozen != nil {
		return c.frozen, nil
	}
	own, total, err := c.sum()
	return withTotals(own, total), err
}

// sum returns this process's metrics, and the totals of those that are carried. It needs mu.
func (c *continuity) sum() (own []*dto.MetricFamily, total tally, err error) {
	if c.latest == nil {
		c.latest, c.ended = tally{}, tally{}
	}
	if c.own != nil {
		own, err = c.own.Gather()
	}
	c.latest.dropGauges()
	for _, family := range own {
		for _, metric := range family.GetMetric() {
			if !isCarried(family) {
				break
			}
			now := seriesOf(family, metric)
			if was := c.latest[now.key()]; now.Value < was.Value || now.Count < was.Count {
				c.ended.add(was)
			}
			c.latest[now.key()] = now
		}
	}
	total = maps.Clone(c.latest)
	for _, part := range []tally{c.ended, c.inherited} {
		for _, more := range part {
			total.add(more)
		}
	}
	return own, total, err
}

func (t tally) dropGauges() {
	maps.DeleteFunc(t, func(_ string, s series) bool { return s.Type == dto.MetricType_GAUGE })
}

// withTotals changes own.
func withTotals(own []*dto.MetricFamily, total tally) []*dto.MetricFamily {
	families := map[string]*dto.MetricFamily{}
	for _, family := range own {
		if families[family.GetName()] = family; isCarried(family) {
			family.Metric = nil
		}
	}
	for _, key := range slices.Sorted(maps.Keys(total)) {
		s := total[key]
		if families[s.Name] == nil {
			families[s.Name] = &dto.MetricFamily{Name: &s.Name, Help: &s.Help, Type: &s.Type}
		}
		if family := families[s.Name]; family.GetType() == s.Type && isCarried(family) {
			family.Metric = append(family.Metric, s.metric())
		}
	}
	maps.DeleteFunc(families, func(_ string, family *dto.MetricFamily) bool { return len(family.Metric) == 0 })
	return slices.SortedFunc(maps.Values(families), func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
}

// keepCounts notes the present counts, before or after some of them begin again.
func (c *continuity) keepCounts() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _, _ = c.sum() // What cannot be gathered shows at the next scrape.
}

// freeze is report, and has later scrapes show that very state.
func (c *continuity) freeze() json.RawMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	own, total, _ := c.sum()
	c.frozen = withTotals(own, total)
	return total.encode()
}

// report returns the argument for a successor's inherit.
func (c *continuity) report() json.RawMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, total, _ := c.sum()
	return total.encode()
}

func (t tally) encode() json.RawMessage {
	report, _ := json.Marshal(slices.Collect(maps.Values(t))) // Counts are finite. Without a report, they would only begin again.
	return report
}

func (c *continuity) inherit(report json.RawMessage) error {
	var reported []series
	if err := json.Unmarshal(report, &reported); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inherited = (tally{}); c.latest == nil {
		c.latest, c.ended = tally{}, tally{}
	}
	for _, s := range reported {
		c.inherited.add(s)
	}
	return nil
}

func (c *continuity) predecessorEnded() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inherited.dropGauges()
}
