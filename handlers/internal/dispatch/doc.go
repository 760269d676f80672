// Package dispatch takes a request from its frame to its handler.
//
// A back end that answers requests itself registers its APIs in a [Table] and
// gives the reactor [Table.Sessions]. A session shows each frame to the gate:
// first its size, API and version, before the frame is buffered, and then the
// whole of it, on a worker. What the gate forwards goes to the API's handler.
//
// Input that cannot be answered closes that connection alone, after the
// responses to the requests before it.
package dispatch
