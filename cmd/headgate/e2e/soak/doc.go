// Package soak runs numbered, checksummed streams through the real binary while
// faults strike it, and checks what arrives. "make soak" runs it.
//
//	franz-go - tap - [TLS] - link - headgate - link - relay - Kafka
//
// A link injects the network's faults. A tap checks every byte that a client
// receives, since a client library would hide a bad response by reconnecting. A
// ledger checks one partition's records, and a book what is read of transactions.
// They all report to a verdict.
//
// Without the build tag "soak", only the tests of those checks run.
package soak
