package server

import (
	"bytes"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

const (
	// maxQueuedLogLines may wait for a slow reader. Further lines are counted and dropped.
	maxQueuedLogLines = 1024
	// logFlushTimeout bounds the wait for that reader at the exit.
	logFlushTimeout = 2 * time.Second
)

func newLogger(output io.Writer, format string, stderr io.Writer) zerolog.Logger {
	file, isFile := stderr.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd()))
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	if format == "console" || (format == "auto" && terminal) {
		output = zerolog.ConsoleWriter{Out: output, NoColor: !terminal || os.Getenv("NO_COLOR") != "", TimeFormat: time.TimeOnly}
	}
	return zerolog.New(output).With().Timestamp().Logger()
}

// logWriter keeps a full pipe from stopping the loops, which log too.
type logWriter struct {
	lines   chan []byte // a nil line ends the writer, which then closes flushed
	flushed chan struct{}
	dropped atomic.Uint64
}

func newLogWriter(output io.Writer) *logWriter {
	w := &logWriter{lines: make(chan []byte, maxQueuedLogLines), flushed: make(chan struct{})}
	go func() {
		defer close(w.flushed)
		for line := range w.lines {
			if line == nil {
				return
			}
			if _, err := output.Write(line); err != nil {
				w.dropped.Add(1)
			}
		}
	}()
	return w
}

func (w *logWriter) Write(line []byte) (int, error) {
	if len(line) == 0 {
		return 0, nil
	}
	select {
	case w.lines <- bytes.Clone(line):
	default:
		w.dropped.Add(1)
	}
	return len(line), nil
}

// flush writes what is queued and ends the writer. Later lines go nowhere.
func (w *logWriter) flush() {
	deadline := time.After(logFlushTimeout)
	select {
	case w.lines <- nil:
	case <-deadline:
		return
	}
	select {
	case <-w.flushed:
	case <-deadline:
	}
}
