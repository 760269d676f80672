// Package bench holds the end-to-end tests of the bench command.
package bench
