// Package upgrade tests the upgrade in place. The quick tests put a proxy before an embedded log. With the build tag
// interop, real clients live through twenty upgrades of each kind of server, and the proxies stand before Apache Kafka.
//
// Those clients are the programs under testdata, whose arguments are ADDRESS, TOPIC and optionally UNACKNOWLEDGED_TOPIC.
// Until it gets a line of input, a program produces the numbers from 0 up to each topic, the second with acks=0, and consumes
// the first in a group of the same name. It stays at most 200 numbers ahead of its consumer. On a busy machine it would
// otherwise outrun Kafka, and an old process would take minutes to relay the backlog. It prints these lines:
//
//	assigned, revoked   the group gave it partitions, or took some
//	received NUMBER     the consumer returned a record
//	connections COUNT   Java's consumer has so many open, as a poll returns
//	failed REASON       the library gave up on a record, was refused a connection, or returned an error from a poll
//	sent COUNT          the line has come, and both producers have been flushed
//
// They use TLS with the authority in CA_FILE, and log in with PLAIN as SASL_USER with SASL_PASSWORD. Every other setting is the
// library's default, except that a new group starts at the earliest offset.
package upgrade
