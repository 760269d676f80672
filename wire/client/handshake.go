package client

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// newestAPIVersions is the version of ApiVersions that a socket tries first. The next one adds only a check of the
// cluster's and the node's id, which we do not use.
const newestAPIVersions = 4

// handshake is the state of a socket on its way to being ready.
type handshake struct {
	readyBy    time.Time
	asked      int16 // the version of the newest ApiVersions request
	versionsID int32 // and its correlation id
	login      *Login
	hashing    bool      // a worker has the login
	tokenSent  time.Time // a session's lifetime is counted from its last token, which errs on the early side
	renewAt    time.Time // zero if the session does not expire
}

func (s *socket) askVersions(version int16) {
	s.stage, s.asked = negotiating, version
	request := kmsg.ApiVersionsRequest{Version: s.asked, ClientSoftwareName: "headgate", ClientSoftwareVersion: "1"}
	s.frame = nil // a broker that answers before it has read must not make us change bytes still being written
	s.versionsID = s.writeFrame(wire.APIVersions, s.asked, func(dst []byte, _ int16) []byte { return request.AppendTo(dst) })
}

func (s *socket) receiveVersions(frame []byte) error {
	body, err := responseBody(frame, wire.APIVersions, s.asked, s.versionsID)
	if err != nil {
		return err
	}
	versions, retryWith, err := readVersions(body, s.asked)
	switch {
	case err != nil:
		return err
	case versions == nil:
		s.askVersions(retryWith)
	case s.owner.config.Credentials != nil:
		s.versions = versions
		s.logIn(time.Now())
	default:
		s.versions = versions
		s.becomeReady()
	}
	return nil
}

// readVersions returns the broker's versions or, if it does not know the version that was asked, a lower one to try.
func readVersions(body []byte, asked int16) (versions map[wire.APIKey]wire.VersionRange, retryWith int16, err error) {
	response := kmsg.ApiVersionsResponse{Version: asked}
	if asked > 0 && len(body) >= 2 && wire.ErrorCode(binary.BigEndian.Uint16(body)) == wire.UnsupportedVersion {
		response.Version = 0 // the refusal is in the one format that every client knows
		if wire.Decode(&response, body) == nil {
			for _, api := range response.ApiKeys {
				if api.ApiKey == response.Key() {
					retryWith = max(min(api.MaxVersion, asked-1), 0)
				}
			}
		}
		return nil, retryWith, nil
	}
	if err := wire.Decode(&response, body); err != nil {
		return nil, 0, fmt.Errorf("malformed ApiVersions response: %w", err)
	}
	if err := wire.ErrorCode(response.ErrorCode).Err(); err != nil {
		return nil, 0, fmt.Errorf("it refused ApiVersions: %w", err)
	}
	versions = make(map[wire.APIKey]wire.VersionRange, len(response.ApiKeys))
	for _, api := range response.ApiKeys {
		versions[wire.APIKey(api.ApiKey)] = wire.VersionRange{Min: api.MinVersion, Max: api.MaxVersion}
	}
	return versions, 0, nil
}

// mustRenewLogin lets each session carry at least one request, or a very short lifetime would starve them all.
func (s *socket) mustRenewLogin(now time.Time) bool {
	return !s.renewAt.IsZero() && !now.Before(s.renewAt) && s.lastUsed.After(s.tokenSent)
}

func (s *socket) logIn(now time.Time) {
	if s.stage == ready {
		s.readyBy = now.Add(s.owner.config.ConnectTimeout)
	}
	var frame []byte
	s.stage = loggingIn
	s.login, frame = s.owner.config.Credentials.NewLogin(s.owner.config.ClientID)
	s.conn.WriteOwned(frame)
}

func (s *socket) receiveLogin(response []byte) error {
	if s.hashing {
		return errors.New("it sent a response to no request")
	}
	if !s.login.Slow() {
		return s.continueLogin(s.login.Step(response))
	}
	var (
		login, owned = s.login, bytes.Clone(response)
		frame        []byte
		err          error
	)
	s.hashing = true
	s.conn.Offload(func() { frame, err = login.Step(owned) }, func() {
		s.hashing = false
		if !s.current() {
			return
		}
		if err := s.continueLogin(frame, err); err != nil {
			s.fail(err)
		}
	})
	return nil
}

func (s *socket) continueLogin(frame []byte, err error) error {
	switch {
	case err != nil:
		return err
	case frame != nil:
		s.tokenSent = time.Now()
		s.conn.WriteOwned(frame)
		return nil
	}
	s.renewAt = time.Time{}
	if after := s.login.RenewAfter(); after > 0 {
		s.renewAt = s.tokenSent.Add(after)
	}
	s.login = nil
	s.becomeReady()
	return nil
}

func (s *socket) becomeReady() {
	s.stage = ready
	s.owner.failures = 0
}
