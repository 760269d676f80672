// Package deploy tests what leaves the checkout: the installed binary, the
// archives, the examples of docs/go-api.md and the files in deploy/.
//
// Each file is used as it is shipped, with only this machine's addresses and
// paths put in. The tests that need git, systemd, HAProxy or Kafka are tagged interop.
package deploy
