package storage_test

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/groups"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
)

// coordinators are those of a broker, which keep their state in the store.
type coordinators struct {
	*groups.Coordinator
	transactions *transactions.Coordinator
}

func openCoordinators(store *storage.Store, now func() time.Time, logger zerolog.Logger) (*coordinators, error) {
	log := journal.Open(store, now, logger)
	c := &coordinators{Coordinator: groups.New(store, log, groups.Config{}, logger)}
	c.transactions = transactions.New(transactions.Options{
		Config: transactions.Config{CheckInterval: time.Hour}, Store: store, Journal: log, Offsets: c.Offsets(), Now: now, Logger: logger,
	})
	err := log.Replay(c.Readers(), c.Offsets().Readers(), c.transactions.Readers())
	if err == nil {
		err = c.transactions.Start()
	}
	if err == nil {
		err = c.Start()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *coordinators) Close() {
	c.transactions.Close()
	c.Coordinator.Close()
}
