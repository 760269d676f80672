// Package storage holds the tests of the embedded broker's files: the binary serves those of every format, and Kafka's
// own tools read what it writes.
package storage
