// Package rewrite replaces the broker addresses in Kafka responses, so that a
// client of a proxy never learns a way round it.
//
// A response is edited, not decoded and encoded again. Package schema finds its
// addresses. Those are replaced, and every other byte, known to us or not, stays
// as the broker sent it:
//
//	| header | fields stepped over | addresses | rest |
//	|<------- the head, written anew -------->|
//
// [Response] needs only the head, so a long Metadata response can be streamed
// once its brokers have arrived. Fetch and ShareFetch responses end in leader
// hints: the addresses of the new leaders of partitions that have moved. When
// those arrive in a streamed response, its length has already been sent on. A
// [Scanner] finds them, and [RemoveHints] swaps them for padding of the same size.
//
// Only versions whose layout is known can be shown to hold no address.
// [Relayable] names them, and ApiVersions responses are cut down to match.
//
// Everywhere, a response is the bytes after its four-byte length.
package rewrite
