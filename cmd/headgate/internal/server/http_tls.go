package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
)

// tlsHandshakeByte starts every TLS connection, and no HTTP request.
const tlsHandshakeByte = 22

var errNoHTTPTLS = errors.New("the HTTP port speaks TLS only if a listener does")

// eitherListener lets the HTTP port take TLS too, so that a super user can log in without showing a password to the network.
type eitherListener struct {
	net.Listener
	server *server
}

func (l eitherListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &eitherConn{Conn: conn, server: l.server}, nil
}

// eitherConn decides at its first Read, which net/http calls before any Write and under its own deadline.
type eitherConn struct {
	net.Conn
	server *server

	stream  net.Conn  // nil until then
	issuer  *listener // whose certificate it shows; nil without TLS
	changes uint64    // of the settings, at the handshake
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *eitherConn) Read(p []byte) (int, error) {
	if c.stream == nil {
		peeked := peekedConn{c.Conn, bufio.NewReader(c.Conn)}
		first, err := peeked.reader.Peek(1)
		if err != nil {
			return 0, err
		}
		c.stream = peeked
		if first[0] == tlsHandshakeByte {
			c.stream = tls.Server(peeked, &tls.Config{GetConfigForClient: c.chooseTLS, MinVersion: tls.VersionTLS12})
		}
	}
	return c.stream.Read(p)
}

func (c *eitherConn) Write(p []byte) (int, error) {
	if c.stream == nil {
		return c.Conn.Write(p)
	}
	return c.stream.Write(p)
}

// chooseTLS takes the control listener's TLS, or else the first that there is.
func (c *eitherConn) chooseTLS(*tls.ClientHelloInfo) (*tls.Config, error) {
	c.changes = c.server.applied.Load()
	now := c.server.current.Load()
	for _, options := range now.config.Listeners {
		if l := now.listeners[options.Name]; l != nil && options.TLS() && (c.issuer == nil || options.Control) {
			c.issuer = l
		}
	}
	if c.issuer == nil {
		return nil, errNoHTTPTLS
	}
	return c.issuer.tls.Load(), nil
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

func connOf(request *http.Request) *eitherConn {
	return request.Context().Value(connKey{}).(*eitherConn)
}
