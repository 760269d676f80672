package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/spelling"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/tlsfile"
	"github.com/headgate-kafka/headgate/handlers"
)

// Listener is one listener with all of its settings.
type Listener struct {
	Endpoint
	ListenerOptions
	Protocol string
	// Advertised has an empty host, or port 0, where clients are told what they dialled.
	Advertised Endpoint
	Control    bool
	// Login says that Headgate checks logins here, rather than passing them to Kafka.
	Login bool

	given map[string]assignment // the winner for each key, without the listener's prefix
}

// TLS reports whether the listener's protocol is encrypted.
func (l *Listener) TLS() bool { return l.Protocol == ssl || l.Protocol == saslSSL }

// SpeaksSASL reports whether clients must log in, here or at a broker.
func (l *Listener) SpeaksSASL() bool { return l.Protocol == saslPlaintext || l.Protocol == saslSSL }

func (l *Listener) meets(needs requirement) bool {
	return [...]bool{anyListener: true, tlsListener: l.TLS(), saslListener: l.SpeaksSASL(), loginListener: l.Login}[needs]
}

func prefixOf(listenerName string) string {
	return listenerPrefix + strings.ToLower(listenerName) + "."
}

func (r *resolver) resolveListeners() error {
	c := r.config
	var skipped []string
	for _, endpoint := range c.endpoints {
		if slices.Contains(c.kafkaListeners, endpoint.Name) {
			skipped = append(skipped, endpoint.Name)
		} else if err := c.addListener(endpoint); err != nil {
			return fmt.Errorf("listeners: %w", err)
		}
	}
	r.warn("these listeners belong to Kafka's controller and are skipped", skipped)
	if c.controlListener != "" && c.ControlListener() == nil {
		return fmt.Errorf("control.plane.listener.name: %s is not among the listeners", cmp.Or(c.given["control.plane.listener.name"].written, c.controlListener))
	}
	if !slices.ContainsFunc(c.Listeners, func(l *Listener) bool { return !l.Control }) {
		return errors.New("listeners: there is none for clients")
	}
	if err := c.advertise(); err != nil {
		return fmt.Errorf("advertised.listeners: %w", err)
	}
	for _, a := range r.prefixed {
		if err := r.collectPrefixed(a); err != nil {
			return err
		}
	}
	for _, listener := range c.Listeners {
		if err := c.applyPrefixed(listener); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) addListener(endpoint Endpoint) error {
	for _, other := range c.Listeners {
		if other.Name == endpoint.Name {
			return fmt.Errorf("%s is named twice", endpoint.Name)
		}
		if other.collides(endpoint) {
			return fmt.Errorf("%s and %s want the same port", other.Endpoint, endpoint)
		}
	}
	protocol, mapped := c.protocols[endpoint.Name]
	if !mapped {
		protocol = endpoint.Name
		if !slices.Contains(protocols, protocol) {
			return fmt.Errorf("%s has no protocol: add %[1]s:PLAINTEXT, or another, to listener.security.protocol.map", endpoint.Name)
		}
	}
	listener := &Listener{
		Endpoint: endpoint, ListenerOptions: c.inherited, Protocol: protocol,
		Advertised: Endpoint{Name: endpoint.Name},
		Control:    endpoint.Name == c.controlListener,
		given:      map[string]assignment{},
	}
	if !endpoint.wildcard() {
		listener.Advertised.Host = endpoint.Host
	}
	c.Listeners = append(c.Listeners, listener)
	return nil
}

func (c *Config) advertise() error {
	for i, endpoint := range c.advertised {
		listener := c.Listener(endpoint.Name)
		switch {
		case slices.Contains(c.kafkaListeners, endpoint.Name):
		case listener == nil:
			return fmt.Errorf("%s is not among the listeners", endpoint.Name)
		case slices.ContainsFunc(c.advertised[:i], func(earlier Endpoint) bool { return earlier.Name == endpoint.Name }):
			return fmt.Errorf("%s is named twice", endpoint.Name)
		case endpoint.Host != "" && endpoint.wildcard():
			return fmt.Errorf("clients cannot dial %s; name a host that they can reach", endpoint.Host)
		default:
			listener.Advertised = endpoint
		}
	}
	return nil
}

// splitPrefix finds which of names a key is prefixed with.
//
// A variable cannot tell a dot from an underscore or a dash, so SASL_SSL_CA_FILE may
// be for listener SASL or for SASL_SSL. The wrong reading would drop a security
// setting. The best is the name as it is spelt, then one that leaves a known key,
// then one that is served, then the longest.
func (c *Config) splitPrefix(key string, spelt bool, names []string) (name, rest string) {
	table := c.table()
	var best []int
	for _, candidate := range names {
		prefix := prefixOf(candidate)
		if len(key) < len(prefix) || spelling.Dotted(key[:len(prefix)]) != spelling.Dotted(prefix) {
			continue
		}
		_, known := findSetting(table, key[len(prefix):])
		exact := spelt && strings.EqualFold(key[:len(prefix)], prefix)
		rank := []int{oneIf(exact), oneIf(known), oneIf(c.Listener(candidate) != nil), len(candidate)}
		if slices.Compare(rank, best) > 0 {
			name, rest, best = candidate, key[len(prefix):], rank
		}
	}
	return name, rest
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func mechanismLifetimeKey(mechanism string) string {
	return strings.ToLower(mechanism) + "." + sessionLifetimeKey
}

func (r *resolver) collectPrefixed(a assignment) error {
	c := r.config
	names := slices.Concat(protocols, c.kafkaListeners, slices.Collect(maps.Keys(c.protocols)))
	name, key := c.splitPrefix(a.Key, a.Source != FromVariable, names)
	if name == "" {
		return a.refuse("it names no listener in listeners or listener.security.protocol.map")
	}
	listener := c.Listener(name)
	if listener == nil { // It was skipped or removed, and nothing of it is served.
		r.foreign = append(r.foreign, a.Key)
		return nil
	}
	for _, mechanism := range mechanisms {
		if lifetimeKey := mechanismLifetimeKey(mechanism); spelling.Dotted(key) == spelling.Dotted(lifetimeKey) {
			listener.given[lifetimeKey] = a
			return nil
		}
	}
	if rest, found := strings.CutPrefix(key, "oauthbearer."); found && strings.HasPrefix(rest, "sasl.oauthbearer.") { // as Kafka has it
		key = rest
	}
	var keys []string
	for _, row := range r.table {
		if row.perListener && row.key == key {
			listener.given[key] = a
			return nil
		} else if row.perListener {
			keys = append(keys, prefixOf(name)+row.key)
		}
	}
	// Kafka has threads per listener, so a file of Kafka's may well say this one.
	if _, ours := findSetting(r.table, key); ours && (key != "num.network.threads" || a.Source != FromFile) {
		return a.refuse("%s is for the whole server and takes no listener's prefix", key)
	}
	return r.ignore(a, keys)
}

func (c *Config) applyPrefixed(l *Listener) error {
	for _, row := range c.tableFor(&l.ListenerOptions) {
		if a, given := l.given[row.key]; given {
			if err := c.apply(a, row.listenerValue); err != nil {
				return err
			}
		}
	}
	l.Login = l.SpeaksSASL() && (l.Control || !c.Proxying() || l.OwnAuth)
	l.SASL.MechanismLifetimes = map[string]time.Duration{}
	for _, mechanism := range mechanisms {
		if a, given := l.given[mechanismLifetimeKey(mechanism)]; given {
			var lifetime time.Duration
			if err := c.apply(a, durationOrOff(&lifetime)); err != nil {
				return err
			}
			l.SASL.MechanismLifetimes[mechanism] = lifetime
		}
	}
	if l.ClientAuth == "auto" {
		l.ClientAuth = "none"
		origin := l.Files.Origin(tlsfile.Authorities)
		if c.assignmentOf(l, tlsfile.CAFile).Value != "" { // even if the listener has a truststore in its place
			l.ClientAuth = "required"
		} else if origin != "" && l.TLS() {
			c.Warnings = append(c.Warnings, fmt.Sprintf("listener %s asks clients for no certificate: as in Kafka, %s counts only with ssl.client.auth", l.Name, origin))
		}
	}
	var tlsErr, loginErr error
	if l.TLS() {
		if len(l.TLSVersions) == 0 { // Kafka then leaves the choice to Java.
			l.TLSVersions = tlsVersions
		}
		l.TLSVersions, tlsErr = c.keepSupported(l, tlsVersionsKey, l.TLSVersions, tlsVersions, kafkaTLSVersions)
	}
	if l.Login {
		l.SASL.Mechanisms, loginErr = c.chooseMechanisms(l)
	}
	return cmp.Or(tlsErr, loginErr, checkAlternatives("", l.given))
}

// chooseMechanisms offers by default all that the listener has the files for.
func (c *Config) chooseMechanisms(l *Listener) ([]string, error) {
	checkable := slices.DeleteFunc(slices.Clone(mechanisms), func(mechanism string) bool { return mechanism == oauthBearer && l.Tokens.KeySet == "" })
	if l.Tokens.KeySet == "" {
		delete(l.SASL.MechanismLifetimes, oauthBearer)
	}
	switch {
	case c.assignmentOf(l, mechanismsKey).Source != FromDefault:
		return c.keepSupported(l, mechanismsKey, l.SASL.Mechanisms, checkable, kafkaMechanisms)
	case l.UsersFile == "" && l.Tokens.KeySet != "":
		return []string{oauthBearer}, nil
	}
	return checkable, nil
}

// assignmentOf returns what gave a listener its value for a key.
func (c *Config) assignmentOf(l *Listener, key string) assignment {
	if a, own := l.given[key]; own {
		return a
	}
	return c.given[key]
}

// keepSupported returns those of the listed names that Headgate supports. It leaves
// out with a warning those that only Kafka does, and refuses any other.
func (c *Config) keepSupported(l *Listener, key string, listed, supported, kafkaOnly []string) ([]string, error) {
	var kept []string
	for _, name := range listed {
		if slices.Contains(supported, name) {
			kept = append(kept, name)
		} else if known, err := parseChoice(name, kafkaOnly); err == nil {
			c.Warnings = append(c.Warnings, fmt.Sprintf("listener %s: %s lists %s, which Headgate does not offer", l.Name, key, known))
		} else {
			kept = nil
			break
		}
	}
	if a := c.assignmentOf(l, key); len(kept) == 0 {
		return nil, a.refuse("%q: listener %s needs one or more of %s", a.shown(), l.Name, strings.Join(supported, ", "))
	}
	return kept, nil
}

func (r *resolver) checkListenerSecurity() error {
	c := r.config
	for _, l := range c.Listeners {
		switch idle := c.Reactor.Limits.IdleTimeout; {
		case l.TLS() && !l.Files.HasPair():
			return fmt.Errorf("listener %s speaks TLS and needs ssl.cert.file and ssl.key.file, or ssl.keystore.location", l.Name)
		case l.TLS() && l.ClientAuth != "none" && l.Files.Origin(tlsfile.Authorities) == "":
			return fmt.Errorf("listener %s has ssl.client.auth=%s and needs ssl.ca.file or ssl.truststore.location", l.Name, l.ClientAuth)
		case l.Login && l.Tokens.KeySet != "" && (l.Tokens.Rules.Issuer == "" || len(l.Tokens.Rules.Audiences) == 0):
			return fmt.Errorf("listener %s checks tokens and needs sasl.oauthbearer.expected.issuer and sasl.oauthbearer.expected.audience", l.Name)
		case l.Login && l.UsersFile == "" && !slices.Equal(l.SASL.Mechanisms, []string{oauthBearer}):
			return fmt.Errorf("listener %s speaks SASL and needs sasl.users.file; 'headgate config add-user' writes one", l.Name)
		case l.Login && idle > 0 && l.SASL.FailureDelay >= idle:
			return errors.New("connection.failed.authentication.delay.ms must be below connections.max.idle.ms")
		}
	}
	var withoutTLS, withoutLogin []string
	passthrough := slices.ContainsFunc(c.Listeners, func(l *Listener) bool { return l.SpeaksSASL() && !l.Login })
	for _, row := range r.table {
		for _, a := range c.ineffective(row) {
			switch {
			case row.needs == tlsListener:
				withoutTLS = append(withoutTLS, a.Key)
			case (row.key == "sasl.users.file" || row.key == keySetKey) && passthrough:
				return a.refuse("logins pass through to Kafka, so nobody would be checked against it; set upstream.auth=own, or remove it")
			default:
				withoutLogin = append(withoutLogin, a.Key)
			}
		}
	}
	r.warn("these settings have no effect without an SSL or SASL_SSL listener", withoutTLS)
	r.warn("these settings have no effect without a SASL listener whose logins Headgate checks", withoutLogin)
	if warning := c.superUsersWarning(); warning != "" {
		c.Warnings = append(c.Warnings, warning)
	}
	return nil
}

// admitsRemoteOperators reports whether the HTTP port, which borrows the first TLS listener's security, can tell who calls.
func (c *Config) admitsRemoteOperators() bool {
	for _, l := range c.Listeners {
		if l.TLS() {
			return c.HTTPAddress != Off && (l.Login || l.ClientAuth != "none")
		}
	}
	return false
}

func (c *Config) superUsersWarning() string {
	switch l := c.ControlListener(); {
	case len(c.SuperUsers) == 0, c.PolicyFile != "" && !slices.Contains(c.SuperUsers, handlers.Anonymous):
	case c.PolicyFile != "":
		return "super.users holds " + handlers.Anonymous + ": a client that does not log in may do everything"
	case l == nil && c.admitsRemoteOperators():
	case l == nil:
		return "super.users has no effect without policy.file or control.plane.listener.name, or for top and kick a first TLS listener that authenticates"
	case !slices.ContainsFunc(c.SuperUsers, func(principal string) bool { return strings.HasPrefix(principal, "User:") }):
		return "super.users has no effect: each of Headgate's principals starts with User:"
	case slices.Contains(c.SuperUsers, handlers.Anonymous):
		if !l.Login && (!l.TLS() || l.ClientAuth != "required") {
			return "super.users holds " + handlers.Anonymous + ": anyone who reaches listener " + l.Name + " can change settings"
		}
	case !l.Login && (!l.TLS() || l.ClientAuth == "none"):
		return "super.users has no effect: listener " + l.Name + " does not authenticate its clients"
	}
	return ""
}

// ineffective returns the assignments of a setting that reach no listener that it is for.
func (c *Config) ineffective(row setting) []assignment {
	var assignments []assignment
	reached := false
	for _, l := range c.Listeners {
		reached = reached || l.meets(row.needs)
		if a := l.given[row.key]; a.Value != "" && !l.meets(row.needs) {
			assignments = append(assignments, a)
		}
	}
	if a := c.given[row.key]; a.Value != "" && !reached {
		assignments = append(assignments, a)
	}
	return assignments
}
