package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/consumer"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
)

const (
	// newPartitionDelay is how long consume may take to see a partition that was added.
	newPartitionDelay = 30 * time.Second
	// giveUpAfter is how long a partition may fail under -e. A change of leader is quicker.
	giveUpAfter = time.Minute
)

type consumeFlags struct {
	dial      dialFlags
	records   recordFlags
	from      string
	isolation string
	json      bool
	options   consumer.Options
}

func newConsumeCommand() *cobra.Command {
	var f consumeFlags
	command := &cobra.Command{
		Use:     "consume -t TOPIC",
		Short:   "Print a topic's records",
		Long:    "Print a topic's records, a value on each line. It joins no group and commits no offset.",
		Example: "  headgate consume -t greetings -e\n  headgate consume -b kafka:9092 -t orders --from 15m --json",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	f.dial.register(command)
	f.records.register(command, "print each key too, with this `text` after it")
	flags := command.Flags()
	flags.StringVar(&f.from, "from", "beginning", "`where` to start: beginning, end, an offset, a time (2026-03-01T12:00:00Z) or an age (15m)")
	flags.Int32SliceVarP(&f.options.Partitions, "partition", "p", nil, "the partitions' `numbers` (default: all)")
	flags.BoolVarP(&f.options.StopAtEnd, "exit-at-end", "e", false, "stop at the end that the topic had at the start")
	flags.Int64VarP(&f.options.Limit, "count", "c", 0, "stop after this `number` of records")
	flags.StringVar(&f.isolation, "isolation-level", "read_committed", "`level`: read_committed, or read_uncommitted to print open and aborted transactions too")
	flags.BoolVar(&f.json, "json", false, "print each record as JSON, with its key, headers, time and place")
	return command
}

func (f *consumeFlags) run(command *cobra.Command, _ []string) (err error) {
	if err := f.records.check(command); err != nil {
		return err
	}
	f.options.Topic = f.records.topic
	f.options.From, err = consumer.ParsePosition(f.from, time.Now())
	if err != nil {
		return exit.Usagef("--from: %w", err)
	}
	switch strings.ReplaceAll(strings.ToLower(f.isolation), "-", "_") {
	case "read_committed":
	case "read_uncommitted":
		f.options.ReadUncommitted = true
	default:
		return exit.Usagef("--isolation-level is read_committed or read_uncommitted, not %q", f.isolation)
	}
	if command.Flags().Changed("count") && f.options.Limit < 1 {
		return exit.Usagef("-c must be at least 1")
	}
	sink := consumer.NewTextSink(command.OutOrStdout(), f.records.delimiter)
	if f.json {
		if f.records.delimiter != "" {
			return exit.Usagef("--json prints keys already, so it takes no -K")
		}
		sink = consumer.NewJSONSink(command.OutOrStdout(), f.options.Topic)
	}
	f.options.Client, err = f.dial.config()
	if err != nil {
		return err
	}
	f.options.Client.MetadataMaxAge, f.options.GiveUpAfter = newPartitionDelay, giveUpAfter
	f.options.StartTimeout = startTimeout(f.options.Client)
	ctx, stop := untilSignal(command)
	defer stop()
	return consumer.Run(ctx, f.options, sink, printable.Messages{To: command.ErrOrStderr()})
}
