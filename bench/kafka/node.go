package kafka

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/bench/internal/process"
)

const (
	probeTimeout  = 5 * time.Second
	maxProbeBytes = 1 << 20
)

// A Node is one broker. It keeps its data and its ports across restarts.
type Node struct {
	ID      int32
	cluster *Cluster

	mutex     sync.Mutex
	addresses map[string]string // by listener name
	jvm       *process.Process  // the latest; nil before the first start
}

// Address returns the node's host:port on the named listener.
func (n *Node) Address(listener string) string {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.addresses[listener]
}

// Readdress gives the node new ports from its next start. Call it while the node is stopped.
func (n *Node) Readdress() error {
	addresses := make(map[string]string)
	for _, listener := range n.cluster.config.Listeners {
		address, err := process.FreeAddress()
		if err != nil {
			return err
		}
		addresses[listener.Name] = address
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.addresses = addresses
	return nil
}

// Start starts a stopped node, and returns once it serves and every running broker lists it.
func (n *Node) Start(ctx context.Context) error {
	if err := n.launch(ctx); err != nil {
		return err
	}
	return n.cluster.awaitBrokers(ctx, []*Node{n})
}

// Stop shuts the node down in Kafka's controlled way, which hands over its leaderships first.
func (n *Node) Stop(ctx context.Context) error {
	if jvm := n.current(); jvm != nil {
		return jvm.Stop(ctx)
	}
	return nil
}

// Kill ends the node with SIGKILL.
func (n *Node) Kill() {
	if jvm := n.current(); jvm != nil {
		jvm.Kill()
	}
}

// PID returns the id of the node's latest process.
func (n *Node) PID() int { return n.current().PID() }

// Log returns what the node has logged, across restarts.
func (n *Node) Log() string { return n.current().Log() }

// dataDirectory returns the node's log.dirs.
func (n *Node) dataDirectory() string { return n.path("data") }

func (n *Node) propertiesPath() string { return n.path("server.properties") }

func (n *Node) path(name string) string {
	return filepath.Join(n.cluster.directory, fmt.Sprintf("node-%d", n.ID), name)
}

func (n *Node) current() *process.Process {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.jvm
}

func (n *Node) launch(ctx context.Context) error {
	if jvm := n.current(); jvm != nil && jvm.Running() {
		return fmt.Errorf("node %d is already running", n.ID)
	}
	if err := n.prepare(ctx); err != nil {
		return fmt.Errorf("preparing node %d: %w", n.ID, err)
	}
	installation, config := n.cluster.installation, n.cluster.config
	options := installation.quickOptions()
	if config.Tuned {
		options = tunedOptions()
	}
	options = append(options, logLevel("info"), "-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-cp", installation.classPath(), "kafka.Kafka", n.propertiesPath())
	jvm, err := process.Start(exec.Command(installation.java, options...), config.CPUs, n.path("server.log"))
	if err != nil {
		return err
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.jvm = jvm
	return nil
}

// prepare writes the node's settings and, the first time, formats its directory.
func (n *Node) prepare(ctx context.Context) error {
	if err := os.MkdirAll(n.dataDirectory(), 0o750); err != nil {
		return err
	}
	settings, err := n.settings()
	if err != nil {
		return err
	}
	if err := writeProperties(n.propertiesPath(), settings); err != nil {
		return err
	}
	identity := filepath.Join(n.dataDirectory(), "meta.properties")
	if _, err := os.Stat(identity); err == nil {
		return nil
	}
	if n == n.cluster.controller {
		return n.formatController(ctx)
	}
	// For a plain broker this file is all that formatting amounts to, and writing it saves starting a JVM.
	return writeProperties(identity, map[string]string{
		"version": "1", "cluster.id": n.cluster.id, "node.id": fmt.Sprint(n.ID), "directory.id": newID(),
	})
}

func (n *Node) formatController(ctx context.Context) error {
	installation := n.cluster.installation
	arguments := append(installation.quickOptions(), logLevel("warn"), "-cp", installation.classPath(),
		"kafka.tools.StorageTool", "format", "--cluster-id="+n.cluster.id, "--config", n.propertiesPath())
	for name, password := range n.cluster.config.Users {
		for _, mechanism := range scramMechanisms {
			arguments = append(arguments, "--add-scram", fmt.Sprintf("%s=[name=%q,password=%q]", mechanism, name, password))
		}
	}
	return runQuietly(exec.CommandContext(ctx, installation.java, arguments...))
}

// lists asks the node for the cluster's brokers, and fails unless the wanted ones are among them.
func (n *Node) lists(wanted []*Node) error {
	brokers, err := describeBrokers(n.Address(internalListener))
	if err != nil {
		return err
	}
	for _, node := range wanted {
		if !slices.ContainsFunc(brokers, func(broker kmsg.MetadataResponseBroker) bool {
			return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))) == node.Address(internalListener)
		}) {
			return fmt.Errorf("it does not list node %d", node.ID)
		}
	}
	return nil
}

// describeBrokers does without Headgate's own client, so that the judge does not depend on what it judges.
func describeBrokers(address string) ([]kmsg.MetadataResponseBroker, error) {
	connection, err := net.DialTimeout("tcp", address, probeTimeout)
	if err != nil {
		return nil, err
	}
	defer func() { _ = connection.Close() }()
	if err := connection.SetDeadline(time.Now().Add(probeTimeout)); err != nil {
		return nil, err
	}
	request := kmsg.MetadataRequest{Version: 4, Topics: []kmsg.MetadataRequestTopic{}}
	if _, err := connection.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &request, 0)); err != nil {
		return nil, err
	}
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(connection, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(connection, min(int64(header.Size)-4, maxProbeBytes)))
	if err != nil {
		return nil, err
	}
	response := kmsg.MetadataResponse{Version: request.Version}
	err = response.ReadFrom(body)
	return response.Brokers, err
}

// newID returns a random id in Kafka's form.
func newID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return base64.RawURLEncoding.EncodeToString(id[:])
}
