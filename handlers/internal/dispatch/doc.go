// Package dispatch takes a request from its frame to its handler.
//
// A back end that answers requests itself registers its APIs in a [Table] and
// gives the reactor [Table.Sessions]. Each frame then passes these gates, in
// this order:
//
//	size, API and version   by its first bytes, before it is gathered
//	login                   only ApiVersions and SASL until the client is known
//	deny list               answered with an authorization error
//	the API's handler       on a worker
//
// Input that cannot be answered closes that connection alone, after the replies
// that it is owed.
//
// A back end that relays bytes on an event loop uses the same gates one by one:
// [Login] and [AppendDenial] do no I/O.
package dispatch
