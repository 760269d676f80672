// Package files tests settings, addresses, client files and certificates in the forms
// that Kafka's users have them in.
package files
