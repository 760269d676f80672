// Package proxy tests "headgate serve --upstream" from the outside.
//
// The quick tests put it before a scripted mock, kfake or a second Headgate.
// Those tagged interop put it before Apache Kafka.
package proxy
