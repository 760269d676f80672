package kafka

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
)

var scramMechanisms = []string{"SCRAM-SHA-256", "SCRAM-SHA-512"}

// quickSettings make a cluster start, form groups and notice a dead broker sooner.
var quickSettings = map[string]string{
	"background.threads":                           "2",
	"broker.heartbeat.interval.ms":                 "300",
	"broker.session.timeout.ms":                    "6000",
	"group.consumer.heartbeat.interval.ms":         "500",
	"group.consumer.min.heartbeat.interval.ms":     "500",
	"group.initial.rebalance.delay.ms":             "0",
	"group.share.heartbeat.interval.ms":            "500",
	"group.share.min.heartbeat.interval.ms":        "500",
	"log.cleaner.dedupe.buffer.size":               "2097152",
	"num.io.threads":                               "4",
	"num.network.threads":                          "1",
	"offsets.topic.num.partitions":                 "3",
	"share.coordinator.state.topic.num.partitions": "1",
	"transaction.state.log.num.partitions":         "1",
}

// settings returns the node's server.properties.
func (n *Node) settings() (map[string]string, error) {
	config := n.cluster.config
	replicas, inSync := strconv.Itoa(min(config.Nodes, 3)), "1"
	if config.Nodes >= 3 {
		inSync = "2"
	}
	settings := map[string]string{
		"node.id":                    fmt.Sprint(n.ID),
		"log.dirs":                   n.dataDirectory(),
		"controller.quorum.voters":   fmt.Sprintf("%d@%s", n.cluster.controller.ID, n.cluster.controllerAddress),
		"controller.listener.names":  controllerListener,
		"inter.broker.listener.name": internalListener,

		"default.replication.factor":                       replicas,
		"offsets.topic.replication.factor":                 replicas,
		"share.coordinator.state.topic.replication.factor": replicas,
		"transaction.state.log.replication.factor":         replicas,
		"min.insync.replicas":                              inSync,
		"share.coordinator.state.topic.min.isr":            inSync,
		"transaction.state.log.min.isr":                    inSync,
	}
	if !config.Tuned {
		maps.Copy(settings, quickSettings)
	}
	n.addListeners(settings)
	addLogins(settings, config)
	if err := n.addCertificates(settings); err != nil {
		return nil, err
	}
	maps.Copy(settings, config.Properties)
	return settings, nil
}

func (n *Node) addListeners(settings map[string]string) {
	var roles, listeners []string
	protocols := []string{controllerListener + ":PLAINTEXT"}
	for _, listener := range n.cluster.config.Listeners {
		protocols = append(protocols, listener.Name+":"+listener.Protocol)
	}
	if n.ID != separateControllerID {
		roles = append(roles, "broker")
		for _, listener := range n.cluster.config.Listeners {
			listeners = append(listeners, listener.Name+"://"+n.Address(listener.Name))
		}
	}
	if n == n.cluster.controller {
		roles = append(roles, "controller")
		listeners = append(listeners, controllerListener+"://"+n.cluster.controllerAddress)
	}
	settings["process.roles"] = strings.Join(roles, ",")
	settings["listeners"] = strings.Join(listeners, ",")
	settings["listener.security.protocol.map"] = strings.Join(protocols, ",")
}

func addLogins(settings map[string]string, config Config) {
	plain := "org.apache.kafka.common.security.plain.PlainLoginModule required"
	for name, password := range config.Users {
		plain += fmt.Sprintf(" user_%s=%q", name, password)
	}
	for _, listener := range config.Listeners {
		if !strings.HasPrefix(listener.Protocol, "SASL_") {
			continue
		}
		prefix := "listener.name." + strings.ToLower(listener.Name) + "."
		settings["sasl.enabled.mechanisms"] = "PLAIN," + strings.Join(scramMechanisms, ",")
		settings[prefix+"plain.sasl.jaas.config"] = plain + ";"
		for _, mechanism := range scramMechanisms {
			settings[prefix+strings.ToLower(mechanism)+".sasl.jaas.config"] =
				"org.apache.kafka.common.security.scram.ScramLoginModule required;"
		}
	}
}

func (n *Node) addCertificates(settings map[string]string) error {
	config := n.cluster.config
	if config.CAFile != "" {
		settings["ssl.truststore.type"], settings["ssl.truststore.location"] = "PEM", config.CAFile
	}
	if config.CertificateFile == "" {
		return nil
	}
	key, err := os.ReadFile(config.KeyFile)
	if err != nil {
		return err
	}
	certificate, err := os.ReadFile(config.CertificateFile)
	if err != nil {
		return err
	}
	keyStore := n.path("keystore.pem") // Kafka wants both in one file
	settings["ssl.keystore.type"], settings["ssl.keystore.location"] = "PEM", keyStore
	return os.WriteFile(keyStore, slices.Concat(key, []byte("\n"), certificate), 0o600)
}

func writeProperties(path string, settings map[string]string) error {
	var text strings.Builder
	if _, err := properties.LoadMap(settings).Write(&text, properties.ISO_8859_1); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}
