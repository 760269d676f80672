// Package client sends requests to Kafka brokers. It has three layers, each built on the one before:
//
//   - A [Conn] is the connection to one broker. It dials, negotiates versions, logs in, keeps requests in order,
//     times them out and backs off.
//   - A [Cluster] holds one Conn for each broker, and the metadata that says where brokers and partitions are.
//   - A [Client] runs a Cluster on a loop of its own, for use from any goroutine.
//
// Most programs want a Client. Conn and Cluster are for code that lives on a [reactor.Loop]: their methods are called
// on that loop, and they answer by callback on it, with no lock or goroutine between a request and its socket.
//
// A request is written as soon as its broker can take it. It does not wait for [Client.Poll], which only hands
// results over. No layer repeats a request that may have taken effect: that is the caller's decision.
package client
