package consumer

import (
	"bufio"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/headgate-kafka/headgate/wire"
)

const outputBufferBytes = 64 << 10

type textSink struct {
	output    *bufio.Writer
	delimiter string
}

// NewTextSink prints each value on a line, after its key and the delimiter if there is one. Null prints as nothing.
func NewTextSink(output io.Writer, delimiter string) Sink {
	return textSink{bufio.NewWriterSize(output, outputBufferBytes), delimiter}
}

func (s textSink) Write(_ int32, record wire.Record) error {
	// The writer's error sticks, so the last write reports it.
	if s.delimiter != "" {
		_, _ = s.output.Write(record.Key)
		_, _ = s.output.WriteString(s.delimiter)
	}
	_, _ = s.output.Write(record.Value)
	return s.output.WriteByte('\n')
}

func (s textSink) Flush() error { return s.output.Flush() }

type jsonSink struct {
	output  *bufio.Writer
	encoder *json.Encoder
	topic   string
}

// NewJSONSink prints each record as a JSON object on a line. Bytes that are not UTF-8 appear as {"base64": "..."}.
func NewJSONSink(output io.Writer, topic string) Sink {
	buffered := bufio.NewWriterSize(output, outputBufferBytes)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	return jsonSink{buffered, encoder, topic}
}

type jsonRecord struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Timestamp int64  `json:"timestamp"`
	jsonPair
	Headers []jsonPair `json:"headers"`
}

// A jsonPair's fields are each null, a string or a jsonBinary.
type jsonPair struct {
	Key   any `json:"key"`
	Value any `json:"value"`
}

type jsonBinary struct {
	Base64 []byte `json:"base64"`
}

func jsonBytes(data []byte) any {
	switch {
	case data == nil:
		return nil
	case utf8.Valid(data):
		return string(data)
	}
	return jsonBinary{data}
}

func (s jsonSink) Write(partition int32, record wire.Record) error {
	object := jsonRecord{
		Topic: s.topic, Partition: partition, Offset: record.Offset, Timestamp: record.Timestamp,
		jsonPair: jsonPair{jsonBytes(record.Key), jsonBytes(record.Value)}, Headers: []jsonPair{},
	}
	for key, value := range record.Headers.All() {
		object.Headers = append(object.Headers, jsonPair{jsonBytes(key), jsonBytes(value)})
	}
	return s.encoder.Encode(object)
}

func (s jsonSink) Flush() error { return s.output.Flush() }
