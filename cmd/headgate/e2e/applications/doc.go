// Package applications tests the embedded broker with unmodified Kafka clients and tools. Its tests need the build tag
// interop.
//
// Each client library is driven by a small program under testdata, and all of them take the same arguments:
//
//	produce ADDRESS TOPIC        sends each line of standard input, a key and a value with a tab between
//	consume ADDRESS TOPIC GROUP  prints each value on a line, until SIGTERM makes it leave the group
//
// They keep their library's default settings, except that a new group starts at the earliest offset.
//
// The programs under testdata/transactions take ADDRESS SOURCE NAME. Each aborts one transaction, and then copies the
// topic SOURCE to the topic NAME exactly once, with NAME as its group and transactional id. In a transaction that has a
// value beginning with "hold", it prints "holding" and reads a line of standard input before it commits. An error that
// its library does not get over ends it.
package applications
