package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/headgate-kafka/headgate/bench"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

const benchHelp = `Measure a Kafka-protocol cluster, or a Headgate server of its own.

Without -b it starts its own server, as a second process on a temporary directory.
Any error fails the run, and so does a record that does not read back.

With --direct or --upstream it ends with what Headgate costs or saves, with --sweep with the
flags to use, and with --through with the longest pause and any lost or doubled record.

Workloads, and what latency means in each:
  produce      until the acknowledgement (the default)
  consume      of one Fetch, over records that are stored first
  end-to-end   until a waiting consumer has the record
  round-trip   of an ApiVersions request, which touches no log
  idle         the same, on one more connection while the others sit still
  churn        of connecting, logging in and one request
  short-lived  of a producer that connects, asks for metadata, sends one batch and leaves`

const benchExamples = `  headgate bench
  headgate bench --direct kafka:9092 -b headgate:9092
  headgate bench --through upgrade
  headgate bench end-to-end -b kafka:9092 --rate 5000 --acks all
  headgate bench --against kafka=127.0.0.1:9092 --rate 2000,5000,10000,max --html report.html
  headgate bench --sweep num-io-threads=1,4,16 --sweep turn-bytes=64KiB,1MiB --rate 20000
  headgate bench --upstream kafka:9092 --sweep fan-in=false,true -c 1000 --acks all
  headgate bench --upstream kafka:9092 --sweep busy-poll=0,50us --rate 5000`

const (
	// Telling a difference from noise takes many rounds, and shorter ones keep the wait bearable.
	comparisonDuration = time.Second
	comparisonWarmUp   = 500 * time.Millisecond
	// outageDuration leaves the time to cause one by hand.
	outageDuration  = time.Minute
	idleConnections = 5000
	// lightRate is for where latency matters, and not capacity.
	lightRate = 1000
)

type benchFlags struct {
	targets  benchTargetFlags
	config   bench.Config
	batches  batchFlags
	rates    []string
	json     bool
	htmlPath string
}

func newBenchCommand() *cobra.Command {
	f := benchFlags{config: bench.DefaultConfig()}
	command := &cobra.Command{
		Use:   "bench [WORKLOAD]",
		Short: "Measure throughput and latency, of any cluster or of a server of its own",
		Long:  benchHelp, Example: benchExamples, Args: cobra.MaximumNArgs(1), RunE: f.run,
	}
	flags, c := command.Flags(), &f.config
	flags.SortFlags = false
	flags.StringArrayVar(&f.rates, "rate", []string{"max"}, "requests per second, as `N,...`, in an open loop; max is a closed loop (idle, --through: 1000; --direct: 1000,max)")
	flags.Lookup("rate").DefValue = "max"
	flags.IntVarP(&c.Connections, "connections", "c", c.Connections, "connections to open (idle: 5000)")
	flags.IntVar(&c.Pipelining, "pipelining", c.Pipelining, "requests in flight on each connection")
	flags.DurationVarP(&c.Duration, "duration", "d", c.Duration, "length of a measurement (several targets: 1s; --through outage: 1m)")
	flags.DurationVar(&c.WarmUp, "warm-up", c.WarmUp, "load before each measurement (several targets: 500ms)")
	flags.IntVar(&c.Rounds, "rounds", c.Rounds, "measurements of each target, interleaved (several targets: enough to tell them from noise)")
	flags.IntVar(&c.Threads, "threads", c.Threads, "threads of the generator")
	flags.BoolVar(&c.Pin, "pin", c.Pin, "give our own server half of the CPUs and the generator the rest, on Linux")
	flags.StringVarP(&c.Topic, "topic", "t", "", "a `topic` that exists is written to and kept (default: a new one, removed afterwards)")
	flags.IntVar(&c.Partitions, "partitions", c.Partitions, "partitions of a new topic")
	flags.IntVar(&c.ReplicationFactor, "replication-factor", 0, "replicas of a new topic (default: the cluster's)")
	flags.Var(settings.SizeFlag{Bytes: &c.RecordBytes}, "record-size", "size of a record's value")
	flags.IntVar(&c.BatchRecords, "batch-records", c.BatchRecords, "records in each request's batch")
	flags.Float64Var(&c.Compressibility, "compressibility", c.Compressibility, "`share` of each record that a codec can remove, from 0 to 1")
	f.batches.register(command, "1")
	flags.BoolVar(&c.Idempotent, "idempotent", false, "give each connection a producer id, as Java and franz-go do; it needs --acks all")
	flags.Var(settings.SizeFlag{Bytes: &c.StoredBytes}, "stored-size", "how much consume stores first")
	flags.Var(settings.SizeFlag{Bytes: &c.FetchBytes}, "fetch-size", "the most that a Fetch asks for")
	flags.BoolVar(&f.json, "json", false, "print JSON in place of tables")
	flags.StringVar(&f.htmlPath, "html", "", "also write a page with charts to this `file`")
	f.targets.register(command)
	return command
}

func (f *benchFlags) run(command *cobra.Command, arguments []string) error {
	if err := f.resolve(command, arguments); err != nil {
		return err
	}
	if err := checkWritable(f.htmlPath); err != nil { // before the run, not after it
		return fmt.Errorf("--html: %w", err)
	}
	ctx, stop := untilSignal(command, syscall.SIGHUP) // A closed terminal must not leave a topic behind.
	defer stop()
	erase := f.showProgress(command.ErrOrStderr())
	report, err := bench.Run(ctx, f.config)
	erase()
	if err != nil {
		// The error may also name a topic that could not be removed.
		return errors.New(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted"))
	}
	write := report.WriteText
	if f.json {
		write = report.WriteJSON
	}
	if err := write(command.OutOrStdout()); err != nil {
		return err
	}
	return errors.Join(f.writePage(report), report.Err())
}

func (f *benchFlags) writePage(report *bench.Report) error {
	if f.htmlPath == "" {
		return nil
	}
	page, err := os.Create(f.htmlPath)
	if err != nil {
		return err
	}
	return errors.Join(report.WriteHTML(page), page.Close())
}

func (f *benchFlags) resolve(command *cobra.Command, arguments []string) (err error) {
	c := &f.config
	if len(arguments) == 1 {
		c.Workload = arguments[0]
	}
	c.Rates, err = parseRates(strings.Join(f.rates, ","))
	if err != nil {
		return err
	}
	c.Acks, c.Codec, err = f.batches.resolve()
	if err != nil {
		return err
	}
	c.Targets, err = f.targets.resolve(command)
	if err != nil {
		return err
	}
	c.Through = bench.Outage(f.targets.through)
	f.adaptDefaults(command.Flags().Changed)
	if err := c.Check(); err != nil {
		return exit.Usagef("%w", err)
	}
	if err := checkBenchFlags(*c, command.Flags()); err != nil {
		return err
	}
	return f.targets.checkServeFlags(*c)
}

// adaptDefaults fits what was not given to the question that the run asks.
func (f *benchFlags) adaptDefaults(given func(flag string) bool) {
	c := &f.config
	if c.Workload == "idle" && !given("connections") {
		c.Connections = idleConnections
	}
	switch {
	case given("rate"):
	case c.Workload == "idle" || c.Through != "":
		c.Rates = []float64{lightRate}
	case given("direct"):
		c.Rates = []float64{lightRate, 0}
	}
	if c.Through == bench.External && !given("duration") {
		c.Duration = outageDuration
	}
	if len(c.Targets) < 2 {
		return
	}
	if !given("rounds") {
		c.Rounds = c.RoundsToDecide()
	}
	if !given("duration") {
		c.Duration = comparisonDuration
	}
	if !given("warm-up") {
		c.WarmUp = comparisonWarmUp
	}
}

func parseRates(list string) (rates []float64, err error) {
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		// Whole numbers with no leading zero, so that 10,000 and 10.000 are refused and not misread.
		rate, err := strconv.ParseUint(text, 10, 32)
		if text != "max" && (err != nil || text[0] == '0') {
			return nil, exit.Usagef("--rate takes whole numbers above zero or max, as in 5000,20000,max, not %q", list)
		}
		rates = append(rates, float64(rate))
	}
	return rates, nil
}

// checkWritable leaves a file as it found it.
func checkWritable(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, os.ErrNotExist) {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			defer func() { _ = os.Remove(path) }()
		}
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// showProgress keeps one line up to date, if the output is a terminal, and returns what erases it.
func (f *benchFlags) showProgress(output io.Writer) (erase func()) {
	const eraseLine = "\r\x1b[K"
	if file, ok := output.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return func() {}
	}
	var last bench.Progress
	warmUp, duration := f.config.WarmUp, f.config.Duration
	f.config.Progress = func(now bench.Progress) {
		state := "preparing"
		if now.Step == last.Step && now.Elapsed > last.Elapsed {
			state = "warming up"
			if now.Elapsed >= warmUp {
				state = fmt.Sprintf("%.1f s of %s", (now.Elapsed - warmUp).Seconds(), duration)
			}
			state += fmt.Sprintf(", %.0f requests/s", float64(now.Requests-last.Requests)/(now.Elapsed-last.Elapsed).Seconds())
		}
		fmt.Fprintf(output, "%s[%d/%d] %.60s: %s", eraseLine, now.Step, now.Steps, now.Target, state)
		last = now
	}
	return func() { fmt.Fprint(output, eraseLine) }
}
