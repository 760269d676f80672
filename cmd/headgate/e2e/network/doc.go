// Package network tests the command and its network layer from outside: the start,
// listeners, quotas, the control plane, changes while running, metrics and the stop.
//
// The clients here are bare sockets. A library would reconnect and retry, and so
// hide the very faults that these tests look for.
package network
