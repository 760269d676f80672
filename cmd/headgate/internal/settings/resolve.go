package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/placeholders"
	"github.com/headgate-kafka/headgate/reactor"
)

const listenerPrefix = "listener.name."

// resolver holds what one call of resolve has seen so far.
type resolver struct {
	config   *Config
	table    []setting
	prefixed []assignment // for listeners, weakest first
	foreign  []string     // keys that are not Headgate's
	unused   []string     // keys of the other back end
}

// resolve checks the assignments, which come weakest first, and returns the settings that they come to.
func resolve(sources Sources, assignments []assignment) (*Config, error) {
	r := &resolver{config: defaults()}
	r.table = r.config.table()
	r.config.sources, r.config.assignments = sources, assignments
	for _, a := range assignments {
		if err := r.collect(a); err != nil {
			return nil, err
		}
	}
	for _, step := range []func() error{r.applyPlain, r.resolveListeners, r.checkListenerSecurity, r.checkBackend, r.checkLimits} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	r.warn("these settings do not apply to Headgate and are ignored", r.foreign)
	r.warn("these settings have no effect in proxy mode", r.unused)
	return r.config, nil
}

func (r *resolver) warn(message string, keys []string) {
	if slices.Sort(keys); len(keys) > 0 {
		r.config.Warnings = append(r.config.Warnings, message+": "+strings.Join(slices.Compact(keys), ", "))
	}
}

func findSetting(table []setting, key string) (setting, bool) {
	at := slices.IndexFunc(table, func(row setting) bool { return slices.Contains(row.keys(), key) })
	if at < 0 {
		return setting{}, false
	}
	return table[at], true
}

// collect keeps the assignment if it is the strongest so far. Within one source a
// setting's own key beats its aliases, as log.retention.ms beats log.retention.hours.
func (r *resolver) collect(a assignment) error {
	a.Value = strings.TrimSpace(a.Value)
	if placeholders.IsProviderKey(a.Key) {
		return nil
	}
	if strings.HasPrefix(a.Key, listenerPrefix) {
		r.prefixed = append(r.prefixed, a)
		return nil
	}
	row, ours := findSetting(r.table, a.Key)
	if !ours {
		return r.ignore(a, allKeys(r.table))
	}
	earlier, given := r.config.given[row.key]
	if !given || earlier.Source < a.Source || slices.Index(row.keys(), a.Key) <= slices.Index(row.keys(), earlier.Key) {
		r.config.given[row.key] = a
	}
	return nil
}

func (r *resolver) ignore(a assignment, keys []string) error {
	if a.Source == FromVariable {
		r.foreign = append(r.foreign, a.Origin)
	} else {
		r.foreign = append(r.foreign, a.Key)
	}
	return checkForeign(a, keys)
}

func (r *resolver) applyPlain() error {
	for _, row := range r.table {
		a, given := r.config.given[row.key]
		if !given {
			continue
		}
		for _, alias := range row.aliases {
			if match := quantityPattern.FindStringSubmatch(a.Value); alias.key == a.Key && match != nil && match[2] == "" {
				a.Value += alias.unit
			}
		}
		if err := r.config.apply(a, row.value); err != nil {
			return err
		}
	}
	return checkAlternatives("", r.config.given)
}

func (c *Config) apply(a assignment, target value) error {
	if err := a.checkForm(target.kind); err != nil {
		return a.refuse("%w", err)
	}
	if nearest := target.nearest(a.Value); nearest != a.Value {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s=%s is outside the range that Headgate supports, and is taken as %s", a.Key, a.shown(), nearest))
		a.Value = nearest
	}
	err := target.set(a.Value)
	quotesItem := target.kind == "list"
	switch {
	case err == nil:
		return nil
	case quotesItem && a.written != "":
		return a.refuse("%q resolves to a list that is not valid for this setting", a.written)
	case quotesItem || a.shown() == "":
		return a.refuse("%w", err)
	default:
		return a.refuse("%q: %w", a.shown(), err)
	}
}

// checkForm finds the mistakes that any setting's value can have.
func (a assignment) checkForm(kind string) error {
	switch {
	case a.unresolved != nil:
		return a.unresolved
	case a.Source == FromControlPlane && placeholders.Contains(a.Value):
		return errors.New("placeholders are not resolved over the control plane")
	case kind == secretKind && a.Source == FromFlag && a.written == "" && a.Value != "":
		return errors.New("other users of the machine can see a flag; give this in the file, in a variable or by a placeholder")
	case kind == secretKind:
		return nil
	case strings.Contains(a.Value, pemDashes+"BEGIN"):
		return errors.New("want the path of a PEM file, not its content")
	case strings.HasPrefix(a.Value, `"`) || strings.HasPrefix(a.Value, "'"):
		return fmt.Errorf("remove the quotes around %s", a.shown())
	case strings.Contains(a.Value, " #") || strings.Contains(a.Value, "\t#"):
		return fmt.Errorf("%q: a comment needs a line of its own", a.shown())
	}
	return nil
}

// checkBackend keeps a proxy whose upstream went missing from starting as an empty
// broker, which would accept records that belong in the cluster.
func (r *resolver) checkBackend() error {
	c := r.config
	for _, row := range r.table {
		for _, a := range c.assignmentsOf(row.key) {
			if row.backend == proxyOnly && !c.Proxying() {
				return a.refuse("this is a setting of the proxy, but upstream is not set")
			}
			if row.backend == embeddedOnly && c.Proxying() && (c.PolicyFile == "" || row.key != "auto.create.topics.enable") {
				r.unused = append(r.unused, a.Key)
			}
		}
	}
	if c.Proxying() {
		return c.checkUpstreamTLS()
	}
	for _, listener := range c.Listeners {
		if !listener.Control && !listener.loopback() && !c.isGiven("data.dir") {
			return fmt.Errorf("listener %s reaches beyond loopback: set data.dir to serve the embedded log there, or upstream to stand before Kafka", listener.Endpoint)
		}
	}
	if err := c.chooseDirectory(); err != nil {
		return err
	}
	return c.withPlaceholders(c.Broker.Check())
}

// withPlaceholders puts each placeholder back where err quotes what it resolved to.
func (c *Config) withPlaceholders(err error) error {
	for _, a := range c.given {
		if err != nil && a.written != "" {
			err = errors.New(strings.ReplaceAll(err.Error(), fmt.Sprintf("%.100q", a.Value), strconv.Quote(a.written)))
		}
	}
	return err
}

// assignmentsOf returns the plain and the prefixed assignments of a key.
func (c *Config) assignmentsOf(key string) []assignment {
	var assignments []assignment
	if a, given := c.given[key]; given {
		assignments = append(assignments, a)
	}
	for _, listener := range c.Listeners {
		if a, given := listener.given[key]; given {
			assignments = append(assignments, a)
		}
	}
	return assignments
}

func (r *resolver) checkLimits() error {
	c := r.config
	if limits := c.Reactor.Limits; limits.MaxConnectionsPerAddress == reactor.RefuseAll && len(limits.AddressOverrides) == 0 {
		return errors.New("max.connections.per.ip=0 admits nobody without max.connections.per.ip.overrides")
	}
	if c.Pprof && c.HTTPAddress == Off {
		c.Warnings = append(c.Warnings, "http.pprof has no effect while http.listen is off")
	}
	if !c.RequestMetrics && (c.PrincipalSeries > 0 || c.TopicSeries > 0 || c.SlowRequestThreshold > 0 || c.AccessLogSample > 0) {
		return errors.New("metrics.max.principals, metrics.max.topics, slow.request.threshold and access.log.sample need metrics.requests")
	}
	if c.PolicyDryRun && c.PolicyFile == "" {
		return errors.New("policy.dry.run needs policy.file")
	}
	c.budgetMemory()
	c.Reactor.Limits.MaxDescriptors = c.Descriptors().Data
	if c.isGiven("max.in.flight.requests") { // A relayed request costs less, so the proxy's own default is higher.
		c.Proxy.MaxInFlight = c.Reactor.MaxInFlight
	} else if c.Proxying() {
		c.Reactor.MaxInFlight = c.Proxy.MaxInFlight // "config show" reads this field.
	}
	if pools := uint64(c.Reactor.RequestMemoryBytes) + uint64(c.Reactor.ResponseMemoryBytes); c.memoryLimit > 0 && pools > uint64(c.memoryLimit) {
		return fmt.Errorf("queued.max.request.bytes (%s) and queued.max.response.bytes (%s) do not fit in memory.limit (%s)",
			formatSize(c.Reactor.RequestMemoryBytes), formatSize(c.Reactor.ResponseMemoryBytes), formatSize(c.memoryLimit))
	}
	return nil
}
