// Package e2e tests the built binary from outside, as a user would run it. Tests
// with the build tag "interop" need Apache Kafka or clients in other languages.
package e2e
