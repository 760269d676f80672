package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"time"
)

// ConnConfig describes the connection to each broker. A zero field takes its default.
type ConnConfig struct {
	ClientID    string       // default "headgate"
	TLS         *tls.Config  // nil for plaintext; an empty ServerName stands for each broker's host
	Credentials *Credentials // nil for no SASL login
	Backoff     Backoff      // between attempts to connect

	// ConnectTimeout covers the dial, TLS, version negotiation and the login. Default 10 s.
	ConnectTimeout time.Duration
	// UnsentTimeout is how long a request may wait to be written. It then fails alone. Default 30 s.
	UnsentTimeout time.Duration
	// RequestTimeout is how long a written request may wait for its response, beyond any time that it allows the
	// broker. Responses come in order, so one that is overdue ends the connection. Default 30 s.
	RequestTimeout time.Duration

	// MaxUnsent is how many requests may wait to be written. More fail with ErrQueueFull. Default 1,024.
	MaxUnsent int
	// MaxInFlight is how many requests may await a response. More wait to be written. Default 100.
	MaxInFlight int
	// MaxResponseBytes is the size of the largest response. A larger one ends the connection. Default 128 MiB.
	MaxResponseBytes int
	// SendBufferBytes and ReceiveBufferBytes fix the kernel's buffers. By default it tunes them.
	SendBufferBytes, ReceiveBufferBytes int
}

func (c ConnConfig) withDefaults() ConnConfig {
	c.ClientID = cmp.Or(c.ClientID, "headgate")
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 10*time.Second)
	c.UnsentTimeout = cmp.Or(c.UnsentTimeout, 30*time.Second)
	c.RequestTimeout = cmp.Or(c.RequestTimeout, 30*time.Second)
	c.MaxUnsent = cmp.Or(c.MaxUnsent, 1024)
	c.MaxInFlight = cmp.Or(c.MaxInFlight, 100)
	c.MaxResponseBytes = cmp.Or(c.MaxResponseBytes, 128<<20)
	return c
}

var errNegative = errors.New("a client's timeouts and limits cannot be negative")

func (c ConnConfig) check() error {
	if len(c.ClientID) > math.MaxInt16 {
		return fmt.Errorf("the client id has %d bytes; the limit is %d", len(c.ClientID), math.MaxInt16)
	}
	if min(c.ConnectTimeout, c.UnsentTimeout, c.RequestTimeout, c.Backoff.Initial, c.Backoff.Max) < 0 ||
		min(c.MaxUnsent, c.MaxInFlight, c.MaxResponseBytes) < 0 {
		return errNegative
	}
	return nil
}

// Config describes a cluster and the connections to it. A zero field takes its default.
type Config struct {
	// Seeds are the host:port addresses to ask for the cluster's brokers, at first and whenever no broker answers.
	Seeds []string
	// MetadataMaxAge is how long a topic's metadata is trusted. Default 5 min.
	MetadataMaxAge time.Duration
	ConnConfig
}

func (c Config) check() error {
	if len(c.Seeds) == 0 {
		return errors.New("no broker address was given")
	}
	for _, seed := range c.Seeds {
		if err := checkAddress(seed); err != nil {
			return err
		}
	}
	if c.MetadataMaxAge < 0 {
		return errNegative
	}
	return c.ConnConfig.check()
}

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if number, _ := strconv.Atoi(port); err != nil || number < 1 || number > math.MaxUint16 {
		return fmt.Errorf("broker address %q is not HOST:PORT, as in 127.0.0.1:9092 or [::1]:9092", address)
	}
	return nil
}
