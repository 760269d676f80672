package settings

import (
	"fmt"
	"strings"
)

// safeguards are Kafka's security settings that Headgate cannot honour. To ignore
// one would leave a server more open than its file says, so each stops the start
// unless it is empty or has its harmless value.
var safeguards = []struct{ key, harmless, advice string }{
	{key: "authorizer.class.name", advice: "Headgate has no authorizer; put it before a cluster that has one, or use deny.apis"},
	{key: "ssl.keystore.location", advice: pemAdvice},
	{key: "ssl.keystore.key", advice: pemAdvice},
	{key: "ssl.keystore.certificate.chain", advice: pemAdvice},
	{key: "ssl.truststore.location", advice: "give the authorities as PEM in ssl.ca.file"},
	{key: "ssl.truststore.certificates", advice: "give the authorities as PEM in ssl.ca.file"},
	{key: "ssl.cipher.suites", advice: "Go chooses the cipher suites; ssl.enabled.protocols=TLSv1.3 narrows them"},
	{key: "ssl.principal.mapping.rules", harmless: "DEFAULT", advice: "a certificate's principal is its whole subject"},
	{key: "ssl.engine.factory.class", advice: pluginAdvice},
	{key: "security.providers", advice: pluginAdvice},
	{key: "sasl.jaas.config", advice: "put users in sasl.users.file with 'headgate config add-user'"},
	{key: "sasl.server.callback.handler.class", advice: pluginAdvice},
	{key: "principal.builder.class", harmless: "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder", advice: pluginAdvice},
	{key: "create.topic.policy.class.name", advice: pluginAdvice},
	{key: "alter.config.policy.class.name", advice: pluginAdvice},
	{key: "delete.topic.enable", harmless: "true", advice: "use deny.apis=DeleteTopics"},
}

// listenerGuards are our own settings that keep clients out. Under a mistyped prefix
// they would leave a listener open.
var listenerGuards = []string{"ssl.ca.file", "ssl.client.auth", "sasl.users.file", "sasl.enabled.mechanisms", "deny.apis"}

// pemStart opens a key or a certificate. Values and ignored keys are shown in logs
// and to the control plane, so neither may be PEM.
const pemStart = "-----BEGIN"

const (
	pemAdvice    = "give the pair as PEM in ssl.cert.file and ssl.key.file"
	pluginAdvice = "Headgate loads no Java classes"
)

// checkForeign decides about a key that is not in the table. Without an error it
// is ignored, with a warning.
func checkForeign(a assignment, keys []string) error {
	if strings.HasPrefix(a.Key, pemStart) {
		return fmt.Errorf("%s holds PEM, not settings", a.Origin)
	}
	for _, safeguard := range safeguards {
		matches := a.Key == safeguard.key || strings.HasSuffix(a.Key, "."+safeguard.key)
		if matches && a.Value != "" && !strings.EqualFold(a.Value, safeguard.harmless) {
			return a.refuse("this security setting cannot be honoured: %s", safeguard.advice)
		}
	}
	if key, near := nearestKey(a.Key, keys); near {
		return a.refuse("no such setting; did you mean %s?", key)
	}
	for _, key := range listenerGuards {
		if strings.HasSuffix(a.Key, "."+key) {
			return a.refuse("no such setting; for one listener, write %sNAME.%s", listenerPrefix, key)
		}
	}
	// Kafka has no key with "upstream" in it, and whoever writes one wants a proxy.
	if a.Source >= FromFlag || strings.Contains(strings.ToLower(a.Key), "upstream") {
		return a.refuse("no such setting; 'headgate serve --help' lists them")
	}
	return nil
}

var separators = strings.NewReplacer("-", ".", "_", ".")

// nearestKey finds the key that name was probably meant to be. It forgives case,
// the spelling of a flag or a variable, a forgotten unit, and a slip or two.
func nearestKey(name string, keys []string) (nearest string, found bool) {
	name = strings.TrimPrefix(strings.Trim(separators.Replace(strings.ToLower(name)), `."'`), "headgate.")
	const shortKey = 9
	best := 3
	if len(name) < shortKey {
		best = 2
	}
	for _, key := range keys {
		distance := editDistance(name, key)
		if key == name+".ms" || key == name+".bytes" || key+".ms" == name {
			distance = 1
		}
		if distance < best {
			nearest, found, best = key, true, distance
		}
	}
	return nearest, found
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	older, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		current[0] = i
		for j := 1; j <= len(b); j++ {
			replace := previous[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			current[j] = min(replace, previous[j]+1, current[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				current[j] = min(current[j], older[j-2]+1)
			}
		}
		older, previous, current = previous, current, older
	}
	return previous[len(b)]
}
