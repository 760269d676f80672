// Package broker tests the embedded back end through the real binary: its memory
// under clients that misbehave and, with the build tag interop, its log under
// real producers and its answers beside those of Apache Kafka.
package broker
