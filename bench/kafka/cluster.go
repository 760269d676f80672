// Package kafka runs real Apache Kafka on loopback, for tests and benchmarks: KRaft clusters, Kafka's own tools,
// and single-file Java programs. It needs Java 17, and Maven the first time, to fetch the jars into a cache.
//
// A cluster of one node is a single process, broker and controller. A larger one has a controller process of its
// own, so any broker can be stopped. Brokers reach one another, and this package reaches them, on a listener that
// is not shown, so whatever arrives on the others came from a client. On Linux every JVM dies with this process.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/process"
)

const (
	plaintextListener  = "PLAINTEXT"
	internalListener   = "BETWEEN_BROKERS"
	controllerListener = "CONTROLLER"

	separateControllerID = 1000
	startTimeout         = 5 * time.Minute // for contexts without a deadline
)

// Config describes a cluster. The zero value is one plaintext node.
type Config struct {
	// Nodes is the number of brokers. Their ids start at 1.
	Nodes int
	// Listeners are added to the one named PLAINTEXT, which every broker has.
	Listeners []Listener
	// Users maps names to passwords, for PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512 on every SASL listener.
	Users map[string]string
	// CertificateFile and KeyFile (PKCS #8) serve every TLS listener, and CAFile verifies clients. All are PEM.
	CertificateFile, KeyFile, CAFile string
	// Properties override any setting, on every node.
	Properties map[string]string
	// Tuned selects the JVM options of Kafka's own start script and leaves Kafka's defaults alone, for
	// benchmarks. Otherwise both are set to start quickly.
	Tuned bool
	// CPUs pins the JVMs, on Linux.
	CPUs []int
}

// A Listener is a port on every broker.
type Listener struct {
	Name     string
	Protocol string // PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL
}

// A Cluster is a set of running nodes and their temporary directory. Its methods are safe from any goroutine.
type Cluster struct {
	installation      *installation
	config            Config
	id                string
	directory         string
	controller        *Node
	controllerAddress string
	brokers           []*Node
}

// Start formats and starts a cluster. It returns once every broker serves and knows all the others. The context
// bounds only the start.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	installation, err := install(ctx)
	if err != nil {
		return nil, err
	}
	c, err := newCluster(installation, config)
	if err != nil {
		return nil, err
	}
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func newCluster(installation *installation, config Config) (*Cluster, error) {
	config.Nodes = max(config.Nodes, 1)
	config.Listeners = append([]Listener{{plaintextListener, "PLAINTEXT"}, {internalListener, "PLAINTEXT"}}, config.Listeners...)
	c := &Cluster{installation: installation, config: config, id: newID()}
	var err error
	c.controllerAddress, err = process.FreeAddress()
	if err != nil {
		return nil, err
	}
	for index := range config.Nodes {
		node := &Node{ID: int32(index + 1), cluster: c}
		if err := node.Readdress(); err != nil {
			return nil, err
		}
		c.brokers = append(c.brokers, node)
	}
	c.controller = c.brokers[0]
	if config.Nodes > 1 {
		c.controller = &Node{ID: separateControllerID, cluster: c}
	}
	c.directory, err = os.MkdirTemp("", "headgate-kafka-")
	return c, err
}

func (c *Cluster) start(ctx context.Context) error {
	if c.controller.ID == separateControllerID {
		if err := c.controller.launch(ctx); err != nil {
			return err
		}
	}
	for _, node := range c.Nodes() {
		if err := node.launch(ctx); err != nil {
			return err
		}
	}
	err := c.awaitBrokers(ctx, c.Nodes())
	if controller := c.controller.current(); err != nil && c.controller.ID == separateControllerID {
		return errors.Join(err, controller.Explain(errors.New("logged this as the controller")))
	}
	return err
}

// awaitBrokers waits until every running broker lists all the wanted ones at their present addresses.
func (c *Cluster) awaitBrokers(ctx context.Context, wanted []*Node) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for _, node := range slices.Concat(wanted, c.Nodes()) {
		jvm, isWanted := node.current(), slices.Contains(wanted, node)
		if !isWanted && (jvm == nil || !jvm.Running()) {
			continue
		}
		if err := jvm.Await(ctx, func() error { return node.lists(wanted) }); err != nil && (isWanted || jvm.Running()) {
			return fmt.Errorf("node %d: %w", node.ID, err)
		}
	}
	return nil
}

// Nodes returns the brokers in order of id, running or not.
func (c *Cluster) Nodes() []*Node { return slices.Clone(c.brokers) }

// Node returns the broker with this id. It panics if there is none.
func (c *Cluster) Node(id int32) *Node { return c.Nodes()[id-1] }

// Addresses returns every broker's host:port on the named listener.
func (c *Cluster) Addresses(listener string) []string {
	var addresses []string
	for _, node := range c.Nodes() {
		addresses = append(addresses, node.Address(listener))
	}
	return addresses
}

// Bootstrap returns the PLAINTEXT addresses, separated by commas.
func (c *Cluster) Bootstrap() string { return strings.Join(c.Addresses(plaintextListener), ",") }

// Close kills every node and removes the cluster's data.
func (c *Cluster) Close() {
	for _, node := range append(c.Nodes(), c.controller) {
		node.Kill()
	}
	_ = os.RemoveAll(c.directory) // at worst a temporary directory stays behind
}
