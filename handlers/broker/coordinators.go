package broker

import (
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/groups"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
)

// openCoordinators loads them all in one replay of their journal.
func (b *Broker) openCoordinators() error {
	b.journal = journal.Open(b.store, time.Now, b.logger)
	b.groups = groups.New(b.store, b.journal, groups.Config(b.config.Groups), b.logger)
	b.offsets = b.groups.Offsets()
	if err := b.journal.Replay(b.groups.Readers(), b.offsets.Readers()); err != nil {
		return err
	}
	return b.groups.Start()
}

func (b *Broker) closeCoordinators() {
	b.groups.Close()
	b.journal.Close()
}
