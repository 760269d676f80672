package broker

import (
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/groups"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
)

// openCoordinators loads them all in one replay of their journal.
func (b *Broker) openCoordinators() error {
	b.journal = journal.Open(b.store, time.Now, b.logger)
	b.groups = groups.New(b.store, b.journal, groups.Config(b.config.Groups), b.logger)
	b.offsets = b.groups.Offsets()
	b.transactions = transactions.New(transactions.Options{
		Config: transactions.Config(b.config.Transactions), Store: b.store, Journal: b.journal, Offsets: b.offsets, Now: time.Now, Logger: b.logger,
	})
	if err := b.journal.Replay(b.transactions.Readers(), b.groups.Readers(), b.offsets.Readers()); err != nil {
		return err
	}
	if err := b.transactions.Start(); err != nil { // first, since it commits offsets
		return err
	}
	if err := b.groups.Start(); err != nil {
		b.transactions.Close()
		return err
	}
	return nil
}

func (b *Broker) closeCoordinators() {
	b.transactions.Close()
	b.groups.Close()
	b.journal.Close()
}
