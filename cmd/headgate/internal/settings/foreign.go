package settings

import (
	"fmt"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/spelling"
)

// safeguards are Kafka's security settings that Headgate cannot honour. To ignore
// one would leave a server more open than its file says, so each stops the start
// unless it is empty or has its harmless value.
var safeguards = []struct{ key, harmless, advice string }{
	{key: "authorizer.class.name", advice: "Headgate has no authorizer; put it before a cluster that has one, or use deny.apis"},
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
var listenerGuards = []string{
	"ssl.ca.file", "ssl.truststore.location", "ssl.truststore.certificates", "ssl.client.auth",
	"sasl.users.file", "sasl.enabled.mechanisms", "deny.apis", "policy.file",
}

// pemDashes stand before and after a key or a certificate. Paths and ignored keys
// are shown in logs and to the control plane, so neither may be PEM.
const pemDashes = "-----"

const pluginAdvice = "Headgate loads no Java classes"

// checkForeign decides about a key that is not in the table. Without an error it
// is ignored, with a warning.
func checkForeign(a assignment, keys []string) error {
	if strings.HasPrefix(a.Key, pemDashes) {
		return fmt.Errorf("%s holds PEM in place of settings; PEM in a value needs a backslash at the end of each line", a.Origin)
	}
	for _, safeguard := range safeguards {
		matches := a.Key == safeguard.key || strings.HasSuffix(a.Key, "."+safeguard.key)
		if matches && a.Value != "" && !strings.EqualFold(a.Value, safeguard.harmless) {
			return a.refuse("this security setting cannot be honoured: %s", safeguard.advice)
		}
	}
	if key, near := spelling.Nearest(a.Key, keys); near {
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
