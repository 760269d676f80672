// Package feeder sends lines as records, and accounts for every line that it has read. It is the produce command.
package feeder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/lines"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/producer"
)

// maxListedFailures is how many failed lines are named. The summary counts them all.
const maxListedFailures = 10

// Options says where and how lines are sent.
type Options struct {
	Producer  producer.Config // its MaxRecordBytes must be set
	Topic     string
	Partition *int32 // nil leaves it to the partitioner
	Delimiter []byte // what ends a line's key; empty for no keys
	Headers   []producer.Header
	Sync      bool
}

type feeder struct {
	Options
	producer *producer.Producer[[]byte, []byte]
	report   io.Writer
	giveUp   context.CancelCauseFunc

	// sending is held while a line is handed over, and never during a read, which nothing can interrupt.
	sending                  sync.Mutex
	lastLine, empty, keyless int

	mu                  sync.Mutex
	sent, failed, bytes int
}

// Run sends the lines of input until that or the context ends, waits for their outcomes, and writes a summary to
// report. It returns an error if any record failed, or if it could not read on.
func Run(ctx context.Context, options Options, input io.Reader, report io.Writer) error {
	p, err := producer.New(options.Producer, producer.Bytes, producer.Bytes)
	if err != nil {
		return err
	}
	patient := context.WithoutCancel(ctx)
	if err := checkTopic(ctx, p, options); err != nil {
		return errors.Join(err, p.Close(patient))
	}
	began := time.Now()
	reading, giveUp := context.WithCancelCause(ctx)
	f := &feeder{Options: options, producer: p, report: report, giveUp: giveUp}
	go func() { giveUp(f.feed(reading, input)) }()
	<-reading.Done()

	f.sending.Lock()
	defer f.sending.Unlock()
	if err := p.Close(patient); err != nil {
		return err
	}
	f.summarize(time.Since(began))
	switch cause := context.Cause(reading); {
	case !errors.Is(cause, io.EOF) && f.lastLine == 0:
		return cause
	case !errors.Is(cause, io.EOF):
		return fmt.Errorf("stopped after line %d: %w", f.lastLine, cause)
	case f.failed > 0:
		return fmt.Errorf("%d of %s failed", f.failed, records(f.sent+f.failed))
	}
	return nil
}

// checkTopic finds an unreachable broker before any input is awaited.
func checkTopic(ctx context.Context, p *producer.Producer[[]byte, []byte], options Options) error {
	count, err := p.Partitions(ctx, options.Topic)
	if err == nil && options.Partition != nil && *options.Partition >= count {
		return fmt.Errorf("topic %q has partitions 0 to %d, not %d", options.Topic, count-1, *options.Partition)
	}
	return err
}

// feed returns why it stopped, which is io.EOF if all went well.
func (f *feeder) feed(ctx context.Context, input io.Reader) error {
	reader := lines.NewReader(input, f.Producer.MaxRecordBytes)
	patient := context.WithoutCancel(ctx) // a line that was begun gets its outcome
	for {
		line, err := reader.Next()
		if err != nil && !errors.Is(err, lines.ErrTooLong) {
			return err
		}
		f.sending.Lock()
		if ctx.Err() != nil {
			f.sending.Unlock()
			return ctx.Err()
		}
		f.lastLine = reader.Number()
		if err != nil {
			f.count(f.lastLine, 0, fmt.Errorf("%w: the limit is %d bytes", producer.ErrRecordTooLarge, f.Producer.MaxRecordBytes))
		} else {
			f.send(patient, f.lastLine, line)
		}
		f.sending.Unlock()
	}
}

func (f *feeder) send(ctx context.Context, number int, line []byte) {
	record := producer.Record[[]byte, []byte]{Topic: f.Topic, Value: line, Headers: f.Headers, Partition: f.Partition}
	if len(line) == 0 {
		f.empty++
	} else if len(f.Delimiter) > 0 {
		if key, value, found := bytes.Cut(line, f.Delimiter); found {
			record.Key, record.Value = key, value
		} else {
			f.keyless++
		}
	}
	size := len(record.Key) + len(record.Value)
	if f.Sync {
		_, err := f.producer.Send(ctx, record)
		f.count(number, size, err)
	} else if err := f.producer.SendAsync(ctx, record, func(_ producer.Result, err error) { f.count(number, size, err) }); err != nil {
		f.count(number, size, err)
	}
}

func (f *feeder) count(number, size int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		f.sent++
		f.bytes += size
		return
	}
	f.failed++
	if f.failed <= maxListedFailures {
		hint := ""
		if errors.Is(err, producer.ErrRecordTooLarge) {
			hint = " (see --max-record-bytes)"
		}
		_, _ = fmt.Fprintf(f.report, "line %d: %v%s\n", number, err, hint)
	}
	// Other failures are not the line's fault, and would meet every line after it, perhaps a timeout at a time.
	if !errors.Is(err, producer.ErrRecordTooLarge) && !errors.Is(err, wire.MessageTooLarge) && !errors.Is(err, wire.InvalidRecord) {
		f.giveUp(fmt.Errorf("line %d failed: %w", number, err))
	}
}

func (f *feeder) summarize(elapsed time.Duration) {
	summary := fmt.Sprintf("sent %s (%d bytes) to %s in %v", records(f.sent), f.bytes, f.Topic, elapsed.Round(time.Millisecond))
	if f.empty > 0 {
		summary += fmt.Sprintf("; %d empty", f.empty)
	}
	if f.keyless > 0 {
		summary += fmt.Sprintf("; %d had no %q, and so no key", f.keyless, f.Delimiter)
	}
	if f.failed > 0 {
		summary += fmt.Sprintf("; %d failed", f.failed)
	}
	_, _ = fmt.Fprintln(f.report, summary)
}

func records(count int) string {
	if count == 1 {
		return "1 record"
	}
	return fmt.Sprintf("%d records", count)
}
