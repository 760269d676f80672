// Package control answers the control-plane listener. To a client it is a
// cluster of one broker and no topics, whose broker settings are Headgate's own,
// so that Kafka's kafka-configs can describe and alter them with either back end.
//
// Settings are shown to, and changed by, only a client on loopback or one whose
// principal is a super user. Every change is logged with who made it.
package control

import (
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// Source says where a setting's value came from.
type Source int

// The sources of a value.
const (
	SourceDefault Source = iota
	SourceStatic         // a file, a variable or a flag
	SourceDynamic        // the control plane
)

// Setting is one setting and its value now.
type Setting struct {
	Name, Value, Documentation string
	Source                     Source
	ReadOnly                   bool // it cannot change while running
	Sensitive                  bool // its value reaches neither a client nor the log
}

// Change sets a setting, or with Delete takes back what the control plane set.
type Change struct {
	Name, Value string
	Delete      bool
}

// Config is what the control plane answers from.
type Config struct {
	// Describe returns the running server's settings. It is called on a worker.
	Describe func() []Setting
	// Alter applies all of the changes or none, and with validateOnly none. It is
	// called on a worker. The error's text goes to the client and the log.
	Alter func(changes []Change, validateOnly bool) error

	NodeID    int32
	ClusterID string
	// SuperUsers returns principals such as "User:admin". It may be nil.
	SuperUsers func() []string
	Logger     zerolog.Logger
}

// Plane answers the requests of control-plane listeners.
type Plane struct {
	config         Config
	table          *dispatch.Table
	strangerLogger zerolog.Logger
}

// New returns a control plane. It holds nothing that needs closing.
func New(config Config) (*Plane, error) {
	if config.Describe == nil || config.Alter == nil {
		return nil, errors.New("the control plane needs both Describe and Alter")
	}
	table := dispatch.NewTable()
	plane := &Plane{
		config:         config,
		table:          table,
		strangerLogger: config.Logger.Sample(&zerolog.BurstSampler{Burst: maxStrangerLinesPerSecond, Period: time.Second}),
	}
	dispatch.Handle(table, plane.metadata)
	dispatch.Handle(table, plane.describeCluster)
	dispatch.Handle(table, plane.describeConfigs)
	dispatch.Handle(table, plane.alterConfigs)
	dispatch.Handle(table, plane.incrementalAlterConfigs)
	return plane, nil
}

// Sessions returns the reactor.ListenerConfig.NewSession of one listener.
func (p *Plane) Sessions(listener *handlers.Listener) func(*reactor.Peer) reactor.Session {
	return p.table.Sessions(listener)
}

// outcome returns the two error fields that each resource has in a response.
func outcome(fault *wire.Error) (code int16, message *string) {
	if fault == nil {
		return 0, nil
	}
	return int16(fault.Code), &fault.Message
}
