package client

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// newestAPIVersions is the version of ApiVersions that a socket tries first. The next one adds only a check of the
// cluster's and the node's id, which we do not use.
const newestAPIVersions = 4

// maxKnownVersionsBytes is the largest answer that is remembered. Kafka's is under a kilobyte.
const maxKnownVersionsBytes = 16 << 10

// handshake is the state of a socket on its way to being ready.
type handshake struct {
	readyBy    time.Time
	asked      int16    // the version of the newest ApiVersions request
	versionsID int32    // and its correlation id
	session    *Session // nil without credentials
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
	versions, retryWith, err := s.shared.versions.read(body, s.asked)
	switch {
	case err != nil:
		return err
	case versions == nil:
		s.askVersions(retryWith)
	case s.owner.config.Credentials != nil:
		s.versions = versions
		s.session = s.owner.config.Credentials.NewSession(s.conn, s.owner.config.ClientID, s.loginEnded)
		s.logIn(time.Now())
	default:
		s.versions = versions
		s.becomeReady()
	}
	return nil
}

// A versionTable holds what a broker serves. It never changes, since sockets share it.
type versionTable map[wire.APIKey]wire.VersionRange

// knownVersions is the latest answer to ApiVersions. A cluster's brokers nearly always give the same.
type knownVersions struct {
	asked int16
	body  []byte // its own copy
	table versionTable
}

// read is readVersions, which it spares for an answer that it knows.
func (k *knownVersions) read(body []byte, asked int16) (versions versionTable, retryWith int16, err error) {
	if k.table != nil && asked == k.asked && bytes.Equal(body, k.body) {
		return k.table, 0, nil
	}
	versions, retryWith, err = readVersions(body, asked)
	if versions != nil && len(body) <= maxKnownVersionsBytes {
		*k = knownVersions{asked, bytes.Clone(body), versions}
	}
	return versions, retryWith, err
}

// readVersions returns the broker's versions or, if it does not know the version that was asked, a lower one to try.
func readVersions(body []byte, asked int16) (versions versionTable, retryWith int16, err error) {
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
	versions = make(versionTable, len(response.ApiKeys))
	for _, api := range response.ApiKeys {
		versions[wire.APIKey(api.ApiKey)] = wire.VersionRange{Min: api.MinVersion, Max: api.MaxVersion}
	}
	return versions, 0, nil
}

func (s *socket) mustRenewLogin() bool { return s.session != nil && s.session.MustRenew() }

func (s *socket) logIn(now time.Time) {
	if s.stage == ready {
		s.readyBy = now.Add(s.owner.config.ConnectTimeout)
	}
	s.stage = loggingIn
	s.session.LogIn()
}

func (s *socket) loginEnded(err error) {
	if err != nil {
		s.fail(err)
		return
	}
	s.becomeReady()
	s.owner.advance()
}

func (s *socket) becomeReady() {
	s.stage = ready
	s.owner.failures = 0
}
