// Package storage holds the tests in which Kafka's own tools read the embedded broker's files.
package storage
