// Package outages holds the outage table: each client library lives through each kind of outage of a real Kafka,
// directly and through Headgate at the same time, and must fare no worse through Headgate. Its test needs the build
// tag interop, and prints the table with -v.
//
// The fleet test runs the same libraries among a thousand producers through fan-in. It also has the tag soak.
//
// Each library is driven by a small program under testdata, whose arguments are ADDRESSES and TOPIC. For each number on
// its standard input, the program produces a record with that key and value. It also consumes the topic, in a group of
// the same name. It prints these lines:
//
//	started                the runtime is up, and the clients are about to be created
//	acknowledged NUMBER    the library reported success; PARTITION and OFFSET follow if it tells them
//	failed NUMBER REASON   the library gave up on the record
//	received NUMBER        the consumer returned the record
//	error REASON           the library reported another error; the program calls it again, as an application would
//
// If CA_FILE is set, the program uses TLS and logs in with PLAIN, as SASL_USER with SASL_PASSWORD. Every other setting
// is the library's default, except that a new group starts at the earliest offset. The kafka-python program also works
// around a fault that a dying broker sets off on either route: see its class Context.
package outages
