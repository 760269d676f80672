// Package remote calls the operator's routes of a running server.
package remote

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

const (
	// patience is how long a server may be silent. It reports every second.
	patience = 10 * time.Second
	// maxReportBytes and maxAnswerBytes bound what another program on that port can make us hold.
	maxReportBytes = 64 << 20
	maxAnswerBytes = 1 << 10
	// noTLSAlert is all that a server without a certificate can say. crypto/tls exports no type for it.
	noTLSAlert = "remote error: tls: internal error"
)

var errSilent = fmt.Errorf("no answer for %v", patience)

// Server says how to reach a server's HTTP port.
type Server struct {
	Address  string      // host:port
	TLS      *tls.Config // nil for plaintext
	User     string      // empty for no login
	Password func() string
}

// Watch calls each with every report, until it returns false or the stream fails.
// Unless match is empty, the reports hold only rows that contain it.
func (s Server) Watch(ctx context.Context, match string, each func(*activity.Report) bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer silence.Stop()
	route := "/activity"
	if match != "" {
		route += "?match=" + url.QueryEscape(match)
	}
	body, err := s.call(ctx, http.MethodGet, route, nil)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()

	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxReportBytes)
	for lines.Scan() && lines.Err() == nil { // after an error, Scan still hands over half a line
		silence.Stop() // each may wait for a slow reader of our own output
		report := new(activity.Report)
		if json.Unmarshal(lines.Bytes(), report) != nil || report.Seconds <= 0 {
			return s.stranger()
		}
		if !each(report) {
			return nil
		}
		silence.Reset(patience)
	}
	if err := lines.Err(); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return s.explain(ctx, err)
	}
	return fmt.Errorf("the server at %s has ended its reports", s.Address)
}

// Kick closes the connections that match, and returns their number.
func (s Server) Kick(ctx context.Context, kick activity.Kick) (int, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilent)
	defer cancel()
	if kick.ClientID != nil { // as the server keeps it; JSON would replace each bad byte, and not each run of them
		kick.ClientID = new(strings.ToValidUTF8(*kick.ClientID, "\ufffd"))
	}
	request, err := json.Marshal(kick)
	if err != nil {
		return 0, err
	}
	body, err := s.call(ctx, http.MethodPost, "/kick", request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = body.Close() }()
	kicked := activity.Kicked{Connections: -1}
	if json.NewDecoder(io.LimitReader(body, maxAnswerBytes)).Decode(&kicked) != nil || kicked.Connections < 0 {
		return 0, s.stranger()
	}
	return kicked.Connections, nil
}

// call returns the body of a successful answer.
func (s Server) call(ctx context.Context, method, route string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.Address+route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if s.TLS == nil {
		request.Host = "localhost" // The server refuses other names, which a web page could have pointed at it.
	} else if request.URL.Scheme = "https"; s.User != "" {
		request.SetBasicAuth(s.User, s.Password())
	}
	// A bare transport follows no redirect and uses no proxy, so the password goes only where it was told to.
	transport := &http.Transport{TLSClientConfig: s.tlsFor(request.URL.Hostname()), DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNotFound {
		return nil, s.stranger()
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // the status is reason enough
	reason, _, _ := strings.Cut(string(text), "\n")
	if s.TLS == nil && s.User != "" && response.StatusCode == http.StatusForbidden {
		reason += "; the password was not sent, because that needs --ssl"
	}
	return nil, fmt.Errorf("the server at %s refuses with status %d: %s", s.Address, response.StatusCode, printable.Text(reason))
}

// tlsFor names the host also to VerifyConnection, which crypto/tls tells no IP address.
func (s Server) tlsFor(host string) *tls.Config {
	config := s.TLS.Clone()
	if config != nil && config.VerifyConnection != nil {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			state.ServerName = host
			return s.TLS.VerifyConnection(state)
		}
	}
	return config
}

func (s Server) stranger() error {
	return fmt.Errorf("what answers at %s is not Headgate's HTTP port, or is a version without top and kick", s.Address)
}

func (s Server) explain(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return fmt.Errorf("the server at %s: %w", s.Address, cause)
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("nothing listens at %s; --http names the address of a server's --http-listen", s.Address)
	}
	var hint string
	_, unknown := errors.AsType[*net.DNSError](err)
	switch {
	case !unknown && s.TLS == nil:
		hint = " (--http takes the address of --http-listen, not of a Kafka listener)"
	case strings.HasSuffix(err.Error(), noTLSAlert):
		hint = " (the HTTP port speaks TLS only if one of the server's listeners does)"
	}
	// The error may quote the peer, as in the names of its certificate.
	return fmt.Errorf("the server at %s: %s%s", s.Address, printable.Text(err.Error()), hint)
}
