package cli

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/feeder"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/producer"
)

// kafkaMessageMaxBytes is a broker's default message.max.bytes.
const kafkaMessageMaxBytes = 1<<20 + 12

type produceFlags struct {
	dial      dialFlags
	records   recordFlags
	batches   batchFlags
	headers   []string
	partition int32
	options   feeder.Options
}

func newProduceCommand() *cobra.Command {
	var f produceFlags
	command := &cobra.Command{
		Use:   "produce -t TOPIC [FILE]",
		Short: "Send each line of standard input, or of a file, as a record",
		Long: "Send each line of standard input, or of a file, as a record.\n" +
			"It ends with a summary, and exits with 1 if any record failed.",
		Example: "  echo hello | headgate produce -t greetings\n  headgate produce -b kafka:9092 -t orders -K : -z zstd orders.txt",
		Args:    cobra.MaximumNArgs(1),
		RunE:    f.run,
	}
	f.dial.register(command)
	f.records.register(command, "the `text` that ends a line's key")
	flags := command.Flags()
	f.batches.register(command, "all")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a header for every record, as `NAME=VALUE`; may be repeated")
	flags.Int32VarP(&f.partition, "partition", "p", 0, "the partition's `number` (default: by key)")
	flags.BoolVar(&f.options.Sync, "sync", false, "wait for each record's outcome before sending the next")
	flags.DurationVar(&f.options.Producer.Linger, "linger", 5*time.Millisecond, "how long a batch waits for more lines")
	flags.DurationVar(&f.options.Producer.DeliveryTimeout, "delivery-timeout", time.Minute, "how long a record may take, retries included")
	f.options.Producer.MaxRecordBytes = kafkaMessageMaxBytes
	flags.Var(settings.SizeFlag{Bytes: &f.options.Producer.MaxRecordBytes}, "max-record-bytes", "the largest record, as a broker's message.max.bytes counts it")
	return command
}

func (f *produceFlags) run(command *cobra.Command, arguments []string) error {
	if err := f.resolve(command); err != nil {
		return err
	}
	input := command.InOrStdin()
	if len(arguments) == 1 && arguments[0] != "-" {
		file, err := os.Open(arguments[0])
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	// A signal stops the reading, and what was read is still delivered.
	ctx, stop := untilSignal(command)
	defer stop()
	return feeder.Run(ctx, f.options, input, printable.Messages{To: command.ErrOrStderr()})
}

func (f *produceFlags) resolve(command *cobra.Command) (err error) {
	if err := f.records.check(command); err != nil {
		return err
	}
	f.options.Topic, f.options.Delimiter = f.records.topic, []byte(f.records.delimiter)
	config := &f.options.Producer
	acks, codec, err := f.batches.resolve()
	if err != nil {
		return err
	}
	config.Acks = map[int16]producer.Acks{-1: producer.AcksAll, 1: producer.AcksLeader, 0: producer.AcksNone}[acks]
	config.Compression = codec
	if command.Flags().Changed("partition") {
		f.options.Partition = &f.partition
	}
	switch {
	case f.partition < 0:
		return exit.Usagef("-p cannot be negative")
	case config.Linger < 0 || config.DeliveryTimeout <= config.Linger:
		return exit.Usagef("--linger must be from zero to below --delivery-timeout")
	case config.MaxRecordBytes <= 0 || config.MaxRecordBytes > wire.MaxDecompressedBytes:
		return exit.Usagef("--max-record-bytes must be from 1 to %d", wire.MaxDecompressedBytes)
	}
	for _, header := range f.headers {
		name, value, found := strings.Cut(header, "=")
		if !found || name == "" {
			return exit.Usagef("-H: %q is not NAME=VALUE", header)
		}
		f.options.Headers = append(f.options.Headers, producer.Header{Key: name, Value: []byte(value)})
	}
	config.Client, err = f.dial.config()
	config.TopicTimeout = startTimeout(config.Client)
	return err
}
