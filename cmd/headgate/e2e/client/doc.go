// Package client holds the end-to-end tests of the produce and consume commands, and of the producer behind them.
package client
