// Package producer writes records to Kafka, typed, batched and by default exactly once.
//
// Synchronous and asynchronous sends share one pipeline:
//
//	caller:    serialize, partition, append to the partition's open batch
//	loop:      find the leaders, take the batches that are due, send one request per broker, retry
//	deliverer: run the callbacks
//
// A record is copied once, straight into its batch, and costs no allocation. A batch stays open until its broker can
// take it, so batches grow by themselves when the broker is the slower side.
//
// Every accepted record gets exactly one outcome. Within a partition, records are written, and their outcomes given,
// in the order in which they were accepted, through retries and changes of leader.
package producer
