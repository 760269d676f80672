package server

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

const (
	// maxQueuedLogBytes may wait for a slow reader. Further lines are counted and dropped.
	maxQueuedLogBytes = 4 << 20
	// logFlushTimeout bounds the wait for that reader at the exit.
	logFlushTimeout = 2 * time.Second
)

// formatted returns a writer that takes zerolog's JSON.
func formatted(output io.Writer, format string, stderr io.Writer) io.Writer {
	file, isFile := stderr.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd()))
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	if format == "console" || (format == "auto" && terminal) {
		return zerolog.ConsoleWriter{Out: output, NoColor: !terminal || os.Getenv("NO_COLOR") != "", TimeFormat: time.TimeOnly}
	}
	return output
}

// reactorLogger adapts a logger for the reactor, which as a library takes the standard one.
func reactorLogger(logger zerolog.Logger) *slog.Logger {
	return slog.New(zerolog.NewSlogHandler(logger))
}

// logWriter keeps a full pipe from stopping the loops, which log too.
type logWriter struct {
	wake    chan struct{} // holds a token when there may be something to do
	done    chan struct{} // closed once all is written after flush
	dropped atomic.Uint64

	mutex    sync.Mutex
	queued   []byte
	flushing bool
}

func newLogWriter(output io.Writer) *logWriter {
	w := &logWriter{wake: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(w.done)
		for last := false; !last; {
			<-w.wake
			w.mutex.Lock()
			lines := w.queued
			w.queued, last = nil, w.flushing
			w.mutex.Unlock()
			if n, err := output.Write(lines); err != nil {
				w.dropped.Add(uint64(bytes.Count(lines[n:], []byte{'\n'})))
			}
		}
	}()
	return w
}

func (w *logWriter) Write(line []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if len(w.queued)+len(line) > maxQueuedLogBytes {
		w.dropped.Add(1)
	} else {
		w.queued = append(w.queued, line...)
		w.signal()
	}
	return len(line), nil
}

func (w *logWriter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// flush writes what is queued and ends the writer. Later lines go nowhere.
func (w *logWriter) flush() {
	w.mutex.Lock()
	w.flushing = true
	w.mutex.Unlock()
	w.signal()
	select {
	case <-w.done:
	case <-time.After(logFlushTimeout):
	}
}
