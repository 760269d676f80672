package cli

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/feeder"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/producer"
)

type produceFlags struct {
	dial        dialFlags
	records     recordFlags
	acks, codec string
	headers     []string
	partition   int32
	options     feeder.Options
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
	flags.StringVar(&f.acks, "acks", "all", "`who` must have a record: all (idempotent), 1 (the leader) or 0 (nobody)")
	flags.StringVarP(&f.codec, "compression", "z", "none", "`codec`: none, gzip, snappy, lz4 or zstd")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a header for every record, as `NAME=VALUE`; may be repeated")
	flags.Int32VarP(&f.partition, "partition", "p", 0, "the partition's `number` (default: by key)")
	flags.BoolVar(&f.options.Sync, "sync", false, "wait for each record's outcome before sending the next")
	flags.DurationVar(&f.options.Producer.Linger, "linger", 5*time.Millisecond, "how long a batch waits for more lines")
	flags.DurationVar(&f.options.Producer.DeliveryTimeout, "delivery-timeout", time.Minute, "how long a record may take, retries included")
	flags.IntVar(&f.options.Producer.MaxRecordBytes, "max-record-bytes", 1<<20+12, "the largest record, as a broker's message.max.bytes counts it")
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
	// The first signal stops the reading, and what was read is still delivered. The second ends the process.
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return feeder.Run(ctx, f.options, input, command.ErrOrStderr())
}

func (f *produceFlags) resolve(command *cobra.Command) (err error) {
	if err := f.records.check(command); err != nil {
		return err
	}
	f.options.Topic, f.options.Delimiter = f.records.topic, []byte(f.records.delimiter)
	config := &f.options.Producer
	acks, known := map[string]producer.Acks{
		"all": producer.AcksAll, "-1": producer.AcksAll, "1": producer.AcksLeader, "0": producer.AcksNone,
	}[strings.ToLower(f.acks)]
	if config.Acks = acks; !known {
		return exit.Usagef("--acks is all, 1 or 0, not %q", f.acks)
	}
	if config.Compression, err = wire.ParseCodec(f.codec); err != nil {
		return exit.Usagef("-z: %w", err)
	}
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
	// Enough to try every seed, and then for the broker to create the topic.
	config.TopicTimeout = f.dial.connectTimeout * time.Duration(len(config.Client.Seeds)+1)
	return err
}
