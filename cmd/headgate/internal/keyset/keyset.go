// Package keyset keeps a token issuer's keys current, from a file or over HTTP.
package keyset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/inputfile"
	"github.com/headgate-kafka/headgate/handlers"
)

const (
	maxKeySetBytes = 1 << 20
	fetchTimeout   = 10 * time.Second
	maxRedirects   = 5
	// leastInterval keeps tokens with made-up key ids from flooding the issuer. A failed read is retried as often.
	leastInterval = 5 * time.Second
)

// Source is where an issuer's keys come from.
type Source struct {
	Issuer *handlers.TokenIssuer

	location string
	first    []byte        // what Open read
	wanted   chan struct{} // holds a token once a login has missed a key
	stop     context.CancelFunc
}

// Open reads the keys once.
func Open(location string, rules handlers.TokenRules) (source *Source, err error) {
	s := &Source{location: location, wanted: make(chan struct{}, 1), stop: func() {}}
	rules.UnknownKey = func() {
		select {
		case s.wanted <- struct{}{}:
		default:
		}
	}
	if s.Issuer, err = handlers.NewTokenIssuer(rules); err != nil {
		return nil, err
	}
	if s.first, err = read(context.Background(), location); err != nil {
		return nil, err
	}
	return s, s.use(s.first)
}

func (s *Source) use(set []byte) error {
	commit, err := s.Issuer.PrepareKeys([]byte(inputfile.Text(set)))
	if err == nil {
		commit()
	}
	return err
}

// Adopt takes the keys that another source has been opened with.
func (s *Source) Adopt(other *Source) { _ = s.use(other.first) } // Open has checked them.

// Follow reads the keys again at each interval, and sooner for an unknown key, until Stop. After a failure the old ones stay.
func (s *Source) Follow(interval time.Duration, logger zerolog.Logger) {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	go func() {
		for wait := interval; ctx.Err() == nil; {
			select {
			case <-s.wanted:
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
			set, err := read(ctx, s.location)
			if err == nil {
				err = s.use(set)
			}
			pause := min(interval, leastInterval)
			wait = interval - pause
			if err != nil && ctx.Err() == nil {
				logger.Warn().Err(err).Msg("cannot read sasl.oauthbearer.jwks.endpoint.url again, so the old keys stay")
				wait = 0
			}
			time.Sleep(pause)
		}
	}()
}

// Stop ends what Follow began.
func (s *Source) Stop() { s.stop() }

func read(ctx context.Context, location string) ([]byte, error) {
	address, err := url.Parse(location)
	switch {
	case err != nil || address.Scheme == "":
		return inputfile.Read(location, maxKeySetBytes)
	case address.Scheme == "file":
		return inputfile.Read(address.Opaque+address.Path, maxKeySetBytes)
	}
	if err := checkURL(address); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{Timeout: fetchTimeout, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) > maxRedirects || next.URL.Scheme != address.Scheme {
			return errors.New("it redirects too often, or to another scheme")
		}
		return checkURL(next.URL)
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered with status %d", address.Redacted(), response.StatusCode)
	}
	set, err := io.ReadAll(io.LimitReader(response.Body, maxKeySetBytes+1))
	if len(set) > maxKeySetBytes {
		return nil, fmt.Errorf("%s is too large: the limit for a key set is %d KiB", address.Redacted(), maxKeySetBytes>>10)
	}
	return set, err
}

// checkURL refuses plain HTTP across a network: whoever can change the keys on their way can log in as anybody.
func checkURL(address *url.URL) error {
	host, _ := netip.ParseAddr(address.Hostname())
	if address.Scheme == "https" || address.Scheme == "http" && (host.IsLoopback() || address.Hostname() == "localhost") {
		return nil
	}
	return fmt.Errorf("%s: want an https URL, a file: URL or a path; http is only for loopback", address.Redacted())
}
