// Package storage keeps the embedded broker's topics on disk. docs/storage.md
// states the format.
//
// A [Store] owns a locked data directory and its catalogue of topics. Each
// partition is a [Log]: a list of segments in Kafka's own layout, of which the
// last takes appends. Three offsets describe how safe a record is:
//
//	recovery point <= synced <= end
//
// Below the end it is written to the operating system, and readable. Below
// synced it survives a power cut. Below the recovery point the log's checkpoint
// describes it, so a start need not read it.
//
// Only the log files are the truth. Indexes are guarded by checksums and
// rebuilt, and a checkpoint can be done without. A byte of a log file that was
// handed to a reader never changes: retention and compaction unlink whole
// files, and a reader keeps its [File] open.
//
// Everything is safe for concurrent use. Locks are taken in this order:
//
//	Store.catalogue, Log.cleaning, Log.saving, Log.syncing, Log.verifying, Log.mu, filePool.mu
package storage
