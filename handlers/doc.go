// Package handlers describes a listener to whatever answers on it: the address
// that it advertises, who may log in, which APIs are denied, and where requests
// are counted.
//
// The same [Listener] fits each of the three packages below this one:
//
//	broker    answers from an embedded log
//	proxy     relays to a Kafka cluster
//	control   shows and changes the server's settings
//
// They serve on a reactor that the caller owns.
package handlers
