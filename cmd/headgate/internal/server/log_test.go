package server

import (
	"bytes"
	"fmt"
	"io"
	"testing"
)

func TestAnUnreadLogDropsWholeLinesAndBlocksNobody(t *testing.T) {
	const lineBytes, lines = 1024, 3 * maxQueuedLogBytes / 1024
	reader, pipe := io.Pipe()
	writer := newLogWriter(pipe)
	for i := range lines {
		fmt.Fprintf(writer, "%0*d\n", lineBytes-1, i)
	}
	go func() {
		writer.flush()
		<-writer.done
		_ = pipe.Close()
	}()

	written, err := io.ReadAll(reader)
	kept, dropped := bytes.Count(written, []byte("\n")), int(writer.dropped.Load())
	if err != nil || dropped == 0 || kept+dropped != lines || len(written) != kept*lineBytes || len(written) < maxQueuedLogBytes {
		t.Errorf("of %d lines, %d were kept in %d bytes and %d dropped: %v", lines, kept, len(written), dropped, err)
	}
}
