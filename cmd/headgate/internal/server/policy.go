package server

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/clientfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/inputfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/policyfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/policy"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	// policyInterval is how often the file is looked at. A change counts once it has stayed for one more, so that no half-written file applies.
	policyInterval    = 500 * time.Millisecond
	maxLoginFileBytes = 1 << 20
)

// policyFile is the policy and what it was read from. Its zero value is no policy. Changes are made under server.changing.
type policyFile struct {
	current *handlers.Policy // never replaced; it follows each reload

	// logins keeps the credentials of a file that has not changed, since new ones end the connections that use the old.
	logins map[[sha256.Size]byte]*client.Credentials
	// seen is the file at the latest look, and tried is the file when it was last read.
	seen, tried fileStamp
}

// fileStamp changes with a file, also when a link to it is moved to another.
type fileStamp struct {
	info os.FileInfo // nil if there is no file
}

func stampOf(path string) fileStamp {
	info, _ := os.Stat(path)
	return fileStamp{info}
}

func (a fileStamp) equal(b fileStamp) bool {
	if a.info == nil || b.info == nil {
		return a.info == nil && b.info == nil
	}
	return os.SameFile(a.info, b.info) && a.info.Size() == b.info.Size() && a.info.ModTime().Equal(b.info.ModTime())
}

// OpenPolicy reads the policy that the settings name, without its credentials files.
func OpenPolicy(config *settings.Config) (*handlers.Policy, error) {
	document, err := readPolicy(config, func(string) (*client.Credentials, error) { return nil, nil })
	return handlers.NewPolicy(document, false), err
}

func openPolicy(config *settings.Config) (file policyFile, err error) {
	if config.PolicyFile == "" {
		return file, nil
	}
	file.current = handlers.NewPolicy(policy.Document{}, config.PolicyDryRun)
	commit, err := file.prepare(config)
	if err == nil {
		commit()
	}
	return file, err
}

func readPolicy(config *settings.Config, logins policyfile.Logins) (document policy.Document, err error) {
	content, err := policyfile.Read(config.PolicyFile)
	if err == nil {
		document, err = policyfile.Parse(config.PolicyFile, content, logins)
	}
	if err != nil {
		return document, fmt.Errorf("policy.file: %w", err)
	}
	document.SuperUsers, document.ClusterCreatesNoTopics = config.SuperUsers, !config.Broker.AutoCreateTopics
	return document, nil
}

// prepare reads the file, which takes effect when commit is called.
func (f *policyFile) prepare(config *settings.Config) (commit func(), err error) {
	if f.current == nil {
		return func() {}, nil
	}
	f.tried = stampOf(config.PolicyFile)
	logins := map[[sha256.Size]byte]*client.Credentials{}
	document, err := readPolicy(config, func(path string) (*client.Credentials, error) { return f.readLogin(config, path, logins) })
	return func() {
		f.logins = logins
		f.current.Replace(document)
	}, err
}

func (f *policyFile) readLogin(config *settings.Config, path string, logins map[[sha256.Size]byte]*client.Credentials) (*client.Credentials, error) {
	switch {
	case !config.Proxying(): // The same policy may serve both back ends.
		return nil, nil
	case !slices.ContainsFunc(config.Listeners, func(l *settings.Listener) bool { return l.OwnAuth }):
		return nil, errors.New("it needs a listener with upstream.auth=own")
	}
	content, err := inputfile.Read(path, maxLoginFileBytes)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(bytes.TrimSpace(content))
	if logins[sum] == nil {
		logins[sum] = f.logins[sum]
	}
	if logins[sum] != nil {
		return logins[sum], nil
	}
	file, err := clientfile.Read(path)
	if err == nil && file.Credentials == nil {
		err = fmt.Errorf("%s holds no login", path)
	}
	logins[sum] = file.Credentials
	return file.Credentials, err
}

// followPolicyFile applies a file that has changed and has then been left alone.
func (s *server) followPolicyFile() {
	s.changing.Lock()
	defer s.changing.Unlock()
	config, f := s.current.Load().config, &s.policy
	before := f.seen
	f.seen = stampOf(config.PolicyFile)
	if !f.seen.equal(before) || f.seen.equal(f.tried) || f.seen.info != nil && !f.seen.info.Mode().IsRegular() {
		return
	}
	commit, err := f.prepare(config)
	switch {
	case !stampOf(config.PolicyFile).equal(f.seen): // It changed while it was read.
	case err != nil:
		s.refused.Add(1)
		s.always(zerolog.ErrorLevel).Err(err).Msg("policy refused, and the old one stays")
	default:
		commit()
		s.applied.Add(1)
		s.always(zerolog.InfoLevel).Str("file", config.PolicyFile).Msg("policy applied")
	}
}
