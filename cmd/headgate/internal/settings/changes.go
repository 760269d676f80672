package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/spelling"
)

// Entry is one setting's value, and where it came from.
type Entry struct {
	Key, Value, Help string
	Source           Source
	Origin           string
	Live             bool // it can be changed over the control plane
	Secret           bool
}

// show returns a value as others may see it.
func show(v value, a assignment) string {
	switch {
	case v.kind == secretKind && v.text() != "":
		return "[hidden]"
	case a.written != "":
		return a.written
	default:
		return v.text()
	}
}

// Entries returns every setting of the chosen back end, and then the values that
// listeners have of their own. A secret is hidden, and a placeholder is not resolved.
func (c *Config) Entries() []Entry {
	var entries []Entry
	add := func(key, text string, row setting, a assignment) {
		if a.Source == FromDefault {
			a.Origin = "default"
		}
		entries = append(entries, Entry{
			Key: key, Value: text, Help: row.help, Source: a.Source, Origin: a.Origin, Live: row.change == live, Secret: row.value.kind == secretKind,
		})
	}
	for _, row := range c.table() {
		if c.affectedBy(row) {
			add(row.key, show(row.value, c.given[row.key]), row, c.given[row.key])
		}
	}
	for _, l := range c.Listeners {
		table := c.tableFor(&l.ListenerOptions)
		for _, key := range slices.Sorted(maps.Keys(l.given)) {
			if row, ok := findSetting(table, key); ok {
				add(prefixOf(l.Name)+key, show(row.listenerValue, l.given[key]), row, l.given[key])
			} else { // a mechanism's session lifetime
				add(prefixOf(l.Name)+key, l.given[key].shown(), setting{}, l.given[key])
			}
		}
	}
	return entries
}

func (c *Config) affectedBy(row setting) bool {
	return row.backend == bothBackends || (row.backend == proxyOnly) == c.Proxying()
}

// Changes lists how next differs from c, as KEY=VALUE. It is an error if any
// difference needs a restart.
func (c *Config) Changes(next *Config) ([]string, error) {
	if c.Proxying() != next.Proxying() {
		return nil, errors.New("upstream cannot be set or removed while running: restart to change the back end")
	}
	var changes []string
	compare := func(key string, how change, was, now value, wasFrom, nowFrom assignment) error {
		if was.text() == now.text() {
			return nil
		}
		if how == byRestart {
			return fmt.Errorf("%s cannot change while running (from %q to %q): restart to change it", key, show(was, wasFrom), show(now, nowFrom))
		}
		changes = append(changes, key+"="+show(now, nowFrom))
		return nil
	}

	nextTable := next.table()
	for i, row := range c.table() {
		// What listeners merely inherit is compared below, for those that stay.
		if !c.affectedBy(row) || row.onlyInherited {
			continue
		}
		if err := compare(row.key, row.change, row.value, nextTable[i].value, c.given[row.key], next.given[row.key]); err != nil {
			return nil, err
		}
	}
	for _, was := range c.Listeners {
		now := next.Listener(was.Name)
		if now == nil {
			continue
		}
		if was.Endpoint != now.Endpoint || was.Advertised != now.Advertised || was.Protocol != now.Protocol {
			return nil, fmt.Errorf("listener %s cannot change its address, advertised address or protocol while running: add one under a new name, then remove it", was.Name)
		}
		if was.Login && !maps.Equal(was.SASL.MechanismLifetimes, now.SASL.MechanismLifetimes) {
			return nil, fmt.Errorf("%s of listener %s cannot change while running: restart to change it", sessionLifetimeKey, was.Name)
		}
		nextTable := next.tableFor(&now.ListenerOptions)
		for i, row := range c.tableFor(&was.ListenerOptions) {
			if !row.perListener || !was.meets(row.needs) {
				continue
			}
			wasFrom, nowFrom := c.assignmentOf(was, row.key), next.assignmentOf(now, row.key)
			if err := compare(prefixOf(was.Name)+row.key, row.change, row.listenerValue, nextTable[i].listenerValue, wasFrom, nowFrom); err != nil {
				return nil, err
			}
		}
	}
	return changes, nil
}

// ErrFileEmptied refuses a file that was caught as it is rewritten, which would drop every listener and guard that it names.
var ErrFileEmptied = errors.New("the file holds no setting any more; to go back to the defaults, keep one line in it, or restart")

// FileHasSettings reports whether a file gave any value.
func (c *Config) FileHasSettings() bool {
	return slices.ContainsFunc(c.assignments, func(a assignment) bool { return a.Source == FromFile })
}

// Reload reads the sources again. What the control plane had set is forgotten.
func (c *Config) Reload() (*Config, error) {
	next, err := c.sources.Load()
	if err == nil && c.FileHasSettings() && !next.FileHasSettings() {
		return nil, ErrFileEmptied
	}
	return next, err
}

// Override sets or, with Delete, stops overriding one key.
type Override struct {
	Key, Value string
	Delete     bool
}

// Overrides returns the values that were set over the control plane, by key.
func (c *Config) Overrides() map[string]string {
	overrides := map[string]string{}
	for _, a := range c.assignments {
		if a.Source == FromControlPlane {
			overrides[a.Key] = a.Value
		}
	}
	return overrides
}

// With returns the settings with overrides from the control plane on top. It does
// not read the file again, which may be half edited.
func (c *Config) With(overrides []Override) (*Config, error) {
	assignments := slices.Clone(c.assignments)
	for _, override := range overrides {
		key, err := c.checkLive(override.Key)
		if err != nil {
			return nil, err
		}
		assignments = slices.DeleteFunc(assignments, func(a assignment) bool { return a.Source == FromControlPlane && a.Key == key })
		if !override.Delete {
			assignments = append(assignments, assignment{Key: key, Value: override.Value, Source: FromControlPlane, Origin: "the control plane"})
		}
	}
	next, err := resolve(c.sources, assignments)
	if err != nil {
		return nil, err
	}
	for _, listener := range next.Listeners {
		if c.Listener(listener.Name) == nil {
			return nil, fmt.Errorf("listener %s cannot be added over the control plane: edit the file and send SIGHUP", listener.Name)
		}
	}
	return next, nil
}

// checkLive refuses a key that the control plane may not set or delete. It returns
// the key's one spelling.
func (c *Config) checkLive(key string) (string, error) {
	prefix, plain := "", key
	if strings.HasPrefix(key, listenerPrefix) {
		var names []string
		for _, l := range c.Listeners {
			names = append(names, l.Name)
		}
		var name string
		name, plain = c.splitPrefix(key, true, names)
		if name == "" {
			return "", fmt.Errorf("%s names no listener", key)
		}
		prefix = prefixOf(name)
	}
	table := c.table()
	row, ours := findSetting(table, plain)
	if !ours {
		if nearest, near := spelling.Nearest(plain, allKeys(table)); near {
			return "", fmt.Errorf("%s is no setting of Headgate; did you mean %s?", key, prefix+nearest)
		}
		return "", fmt.Errorf("%s is no setting of Headgate", key)
	}
	switch row.change {
	case byRestart:
		return "", fmt.Errorf("%s cannot change while running: restart to change it", key)
	case byReload:
		return "", fmt.Errorf("%s cannot change over the control plane: edit the file and send SIGHUP", key)
	default:
		return prefix + row.key, nil
	}
}
