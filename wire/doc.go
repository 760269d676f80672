// Package wire reads and writes the bytes of the Kafka protocol. It opens no
// socket.
//
// Every message travels as a length and a frame:
//
//	request:   length | key, version, correlation id, client id, [tags] | body
//	response:  length | correlation id, [tags]                          | body
//
// In this package "frame" means what follows the length. Tags appear in the
// flexible versions of an API, which also use shorter lengths in the body.
//
// Headers, Produce, Fetch and record batches are read in place, without
// allocating: every byte slice that comes back borrows from the input and lives
// only as long as it does. All other bodies go through kmsg, by [Decode].
// Functions named Append add to a slice and return it, as append does.
package wire
