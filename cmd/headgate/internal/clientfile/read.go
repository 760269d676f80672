package clientfile

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/placeholders"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/propertiesfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/spelling"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/tlsfile"
	"github.com/headgate-kafka/headgate/wire/client"
)

// File is what a client file says about reaching brokers. Its other keys, such as
// acks and group.id, are ignored.
type File struct {
	Options
	Brokers     string              // bootstrap.servers as it was written
	Credentials *client.Credentials // nil for no login
	Password    func() string       // of Credentials; a function, so that no printing of the struct can show it

	path string
}

const (
	brokersKey   = "bootstrap.servers"
	protocolKey  = "security.protocol"
	mechanismKey = "sasl.mechanism"
	userKey      = "username"
	passwordKey  = "password"
	jaasKey      = "sasl.jaas.config"
	hostCheckKey = "ssl.endpoint.identification.algorithm"
	verifyKey    = "enable.ssl.certificate.verification"
	versionsKey  = "ssl.enabled.protocols"
)

// librdkafkaKeys are the keys that only librdkafka has, with the key that each is read as.
var librdkafkaKeys = map[string]string{
	"metadata.broker.list":     brokersKey,
	"sasl.mechanisms":          mechanismKey,
	"sasl.username":            userKey,
	"sasl.password":            passwordKey,
	"ssl.ca.location":          tlsfile.CAFile,
	"ssl.ca.pem":               "ssl.truststore.certificates",
	"ssl.certificate.location": "ssl.cert.file",
	"ssl.certificate.pem":      "ssl.keystore.certificate.chain",
	"ssl.key.location":         "ssl.key.file",
	"ssl.key.pem":              "ssl.keystore.key",
	verifyKey:                  verifyKey,
}

// safeguards ask for a check that Headgate cannot make.
var safeguards = []string{"ssl.crl.location", "ssl.engine.factory.class", "ssl.engine.location"}

// meanings maps each key that is read to the key that it is read as.
func meanings() map[string]string {
	keys := maps.Clone(librdkafkaKeys)
	keys["mechanism"] = mechanismKey
	for _, key := range append([]string{brokersKey, protocolKey, mechanismKey, userKey, passwordKey, jaasKey, hostCheckKey, versionsKey}, safeguards...) {
		keys[key] = key
	}
	for _, setting := range tlsfile.Settings {
		keys[setting.Key] = setting.Key
	}
	return keys
}

// Read returns what the client file at path says, or the zero File for an empty path.
func Read(path string) (File, error) {
	if path == "" {
		return File{}, nil
	}
	content, err := propertiesfile.ReadContent(path)
	if err != nil {
		return File{}, err
	}
	file, err := parse(content)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	file.path = path
	return file, nil
}

// values holds a file's entries under the keys that they are read as. Each keeps the
// key that it was written with.
type values map[string]propertiesfile.Entry

func parse(content []byte) (file File, err error) {
	entries, err := parseEntries(content)
	if err != nil {
		return file, err
	}
	v, err := collect(entries)
	if err != nil {
		return file, err
	}
	protocol := strings.ToUpper(v[protocolKey].Value)
	if !slices.Contains([]string{"", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, protocol) {
		return file, fmt.Errorf("%s must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL, with no quotes and no comment after it", protocolKey)
	}
	file.Brokers = v[brokersKey].Value
	if strings.HasSuffix(protocol, "PLAINTEXT") {
		file.Encryption = Forbidden
	} else if file.Options, err = v.options(protocol != ""); err != nil {
		return file, err
	}
	mentionsLogin := v[mechanismKey].Value+v[userKey].Value+v[passwordKey].Value+v[jaasKey].Value != ""
	if strings.HasPrefix(protocol, "SASL_") || protocol == "" && mentionsLogin {
		err = v.readLogin(&file)
	}
	return file, err
}

// parseEntries takes a backslash as an escape, unless the file is librdkafka's.
func parseEntries(content []byte) ([]propertiesfile.Entry, error) {
	entries, err := propertiesfile.ParseWithoutEscapes(content)
	isLibrdkafkas := func(entry propertiesfile.Entry) bool { return librdkafkaKeys[entry.Key] != "" }
	isJavas := func(entry propertiesfile.Entry) bool { return entry.Key == jaasKey }
	if err == nil && slices.ContainsFunc(entries, isLibrdkafkas) && !slices.ContainsFunc(entries, isJavas) {
		return entries, nil
	}
	return propertiesfile.Parse(content)
}

func collect(entries []propertiesfile.Entry) (values, error) {
	providers := placeholders.Providers{Settings: map[string]string{}, Environment: os.Environ()}
	for _, entry := range entries {
		providers.Settings[entry.Key] = entry.Value
	}
	v, meanings := values{}, meanings()
	known := slices.Sorted(maps.Keys(meanings))
	for i, entry := range entries {
		key, read := meanings[entry.Key]
		if !read {
			// The key is never quoted: in a malformed file it may be the password.
			if nearest, near := spelling.Nearest(entry.Key, known); near {
				return nil, fmt.Errorf("entry %d is no client setting; did you mean %s?", i+1, nearest)
			}
			if _, plain := providers.Settings[protocolKey]; !plain && strings.HasSuffix(spelling.Dotted(entry.Key), "."+protocolKey) {
				return nil, fmt.Errorf("entry %d has a prefix before %s; write the keys without prefixes", i+1, protocolKey)
			}
			continue
		}
		var err error
		if entry.Value, err = providers.ResolveSecret(entry.Value); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Key, err)
		}
		v[key] = entry
	}
	if len(v) == 0 {
		return nil, errors.New("it holds no client setting, such as security.protocol, sasl.mechanism or sasl.jaas.config")
	}
	return v, nil
}

// options returns what the file says about TLS, which its protocol may have required.
func (v values) options(required bool) (options Options, err error) {
	for _, key := range safeguards {
		if v[key].Value != "" {
			return options, fmt.Errorf("Headgate cannot honour %s; remove it to connect without that check", key) //nolint:staticcheck // It is a name.
		}
	}
	for _, setting := range tlsfile.Settings {
		entry := v[setting.Key]
		switch {
		case !setting.Inline && strings.Contains(entry.Value, "-----BEGIN"):
			return options, fmt.Errorf("%s: want the path of a PEM file, not its content", entry.Key)
		case entry.Key == "ssl.ca.location" && entry.Value == "probe": // librdkafka's word for the system's authorities
			required = true
		default:
			options.Files.Set(setting, entry.Key, entry.Value)
		}
	}
	if required || !options.Files.Empty() {
		options.Encryption = Required
	}
	if entry, given := v[hostCheckKey]; given {
		if options.Check, err = ParseHostCheck(entry.Value); err != nil {
			return options, fmt.Errorf("%s: %w", hostCheckKey, err)
		}
	}
	if slices.Contains([]string{"false", "f", "0"}, strings.ToLower(v[verifyKey].Value)) {
		options.Check = Unchecked
	}
	if versions := v[versionsKey].Value; strings.Contains(versions, "TLSv1.3") && !strings.Contains(versions, "TLSv1.2") {
		options.minVersion = tls.VersionTLS13
	}
	return options, nil
}

// ParseHostCheck reads a value of ssl.endpoint.identification.algorithm. Java turns
// the check off with an empty value, and librdkafka with "none".
func ParseHostCheck(text string) (Check, error) {
	switch strings.ToLower(text) {
	case "https":
		return AuthorityAndHost, nil
	case "", "none":
		return AuthorityOnly, nil
	default:
		return AuthorityAndHost, errors.New("want https, or else none or an empty value")
	}
}

func (v values) readLogin(file *File) (err error) {
	var module map[string]string
	if text := v[jaasKey].Value; text != "" {
		if module, err = parseJAAS(text); err != nil {
			return fmt.Errorf("%s: %w", jaasKey, err)
		}
	}
	mechanism := v[mechanismKey].Value
	user, password := cmp.Or(module[userKey], v[userKey].Value), cmp.Or(module[passwordKey], v[passwordKey].Value)
	if mechanism == "" || user == "" || password == "" {
		return errors.New("a login needs values for sasl.mechanism and either sasl.jaas.config or both username and password")
	}
	file.Password = func() string { return password }
	file.Credentials, err = client.NewCredentials(mechanism, user, password)
	return err
}
