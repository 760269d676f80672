package broker

import (
	"errors"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

var (
	errUnknownTopic = wire.Errorf(wire.UnknownTopicOrPartition, "the topic or partition does not exist")
	errNamedTwice   = wire.Errorf(wire.InvalidRequest, "named more than once in the request")
)

var storageCodes = []struct {
	err  error
	code wire.ErrorCode
}{
	{storage.ErrStorage, wire.KafkaStorageError},
	{storage.ErrUnknownTopic, wire.UnknownTopicOrPartition},
	{storage.ErrOffsetOutOfRange, wire.OffsetOutOfRange},
	{storage.ErrOutOfOrderSequence, wire.OutOfOrderSequenceNumber},
	{storage.ErrStaleProducerEpoch, wire.InvalidProducerEpoch},
	{storage.ErrOpenTransaction, wire.InvalidTxnState},
	{storage.ErrBatchTooLarge, wire.RecordListTooLarge},
	{storage.ErrTopicExists, wire.TopicAlreadyExists},
	{storage.ErrInvalidTopic, wire.InvalidTopicException},
	{storage.ErrInvalidPartitions, wire.InvalidPartitions},
	{storage.ErrInvalidConfig, wire.InvalidConfig},
}

// codeOf returns Kafka's code for an error of the log or of this package.
func codeOf(err error) wire.ErrorCode {
	if err == nil {
		return wire.None
	}
	for _, known := range storageCodes {
		if errors.Is(err, known.err) {
			return known.code
		}
	}
	return wire.CodeOf(err)
}

// messageOf returns what a client is told about a failure.
func messageOf(err error) string {
	if errors.Is(err, storage.ErrStorage) {
		return "the server cannot use its disk; its log has the cause" // which names paths
	}
	if coded, ok := errors.AsType[*wire.Error](err); ok {
		return coded.Message
	}
	return err.Error()
}

// outcome returns the error fields of a kmsg response.
func outcome(err error) (code int16, message *string) {
	if err == nil {
		return 0, nil
	}
	return int16(codeOf(err)), new(messageOf(err))
}
