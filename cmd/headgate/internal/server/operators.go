package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const (
	// localOperator is who a caller on the server's own machine is in the log.
	localOperator = "local"
	// browserAgent starts every browser's User-Agent. It is all that marks a page's plain GET to an address that is not loopback.
	browserAgent = "Mozilla/"
	// operatorFailureDelay follows a wrong password, and holds up the next attempt too.
	operatorFailureDelay = 250 * time.Millisecond
)

// A browser adds one of the first two to what a page asks for, also if the page sets its own User-Agent. The others show a caller that a local proxy has passed on.
var (
	browserHeaders   = []string{"Origin", "Sec-Fetch-Site"}
	forwardedHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Via"}
)

// forOperators serves a route only to the local machine and to super.users, and never to a web page.
func (s *server) forOperators(serve func(response http.ResponseWriter, request *http.Request, operator string)) http.HandlerFunc {
	return func(response http.ResponseWriter, request *http.Request) {
		operator, err := s.identifyOperator(request)
		if err != nil {
			response.Header().Set("Connection", "close")
			http.Error(response, err.Error(), http.StatusForbidden)
			return
		}
		if !s.current.Load().config.RequestMetrics {
			http.Error(response, "the server runs with metrics.requests off, so it does not know its clients", http.StatusConflict)
			return
		}
		serve(response, request, operator)
	}
}

func (s *server) identifyOperator(request *http.Request) (string, error) {
	conn := connOf(request)
	secured, _ := conn.stream.(*tls.Conn)
	switch {
	case hasAny(request.Header, browserHeaders) || strings.HasPrefix(request.UserAgent(), browserAgent):
		return "", errors.New("this route is not served to web pages; use headgate top or headgate kick")
	case isLocal(request, conn.LocalAddr()):
		return localOperator, nil
	case secured == nil:
		return "", errors.New("this route is served only to the server's own machine, asked by its IP address or as localhost, and over TLS to super.users")
	}
	// Passwords take turns, so that guessing is slow and hashing cannot take the loops' CPU.
	select {
	case s.operatorLogins <- struct{}{}:
		defer func() { <-s.operatorLogins }()
	case <-request.Context().Done():
		return "", request.Context().Err()
	}
	if s.changedSince(conn) { // only now, since the turn may have been long in coming
		return "", errors.New("the server's settings have changed since this connection's handshake: connect again")
	}
	user, password, _ := request.BasicAuth()
	principal, err := conn.issuer.kafka.Identify(secured.ConnectionState(), user, password)
	if err == nil && !slices.Contains(s.current.Load().config.SuperUsers, principal) {
		err = fmt.Errorf("%q is not in super.users", principal)
	}
	if err != nil {
		s.logger.Warn().Str("peer", request.RemoteAddr).Str("route", request.URL.Path).Err(err).Msg("refused an HTTP client")
		time.Sleep(operatorFailureDelay)
	}
	return principal, err
}

// changedSince reports whether the authority, the listener or the user that a TLS connection relies on may be gone.
func (s *server) changedSince(conn *eitherConn) bool { return conn.changes != s.applied.Load() }

// isLocal also looks at the name that was asked for: a page can make its own name resolve to this machine.
func isLocal(request *http.Request, local net.Addr) bool {
	from, fromErr := netip.ParseAddrPort(request.RemoteAddr)
	to, toErr := netip.ParseAddrPort(local.String())
	if fromErr != nil || toErr != nil || hasAny(request.Header, forwardedHeaders) {
		return false
	}
	host, _, err := net.SplitHostPort(request.Host)
	if err != nil {
		host = strings.Trim(request.Host, "[]")
	}
	_, err = netip.ParseAddr(host)
	sameMachine := from.Addr() == to.Addr() || from.Addr().IsLoopback() && to.Addr().IsLoopback()
	return sameMachine && (err == nil || strings.EqualFold(host, "localhost"))
}

func hasAny(header http.Header, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return len(header.Values(name)) > 0 })
}
