// Package tlsfile reads certificates, keys and authorities in the forms that Kafka's
// users have them in: PEM, DER, PKCS #12 and JKS. A file's content tells its form,
// so no setting has to.
//
// Settings lists every way to name them. The server's settings, the commands' flags
// and the keys of a client file all come from that list.
package tlsfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/inputfile"
)

const (
	maxFileBytes         = 4 << 20 // A system's whole bundle of authorities has about 250 KiB.
	maxPasswordFileBytes = 64 << 10
)

// The keys that mean more than the place of an input.
const (
	// CAFile is Headgate's own name for the authorities, which on a listener demands client certificates.
	CAFile = "ssl.ca.file"
	// keystore holds the key as well as the chain.
	keystore = "ssl.keystore.location"
)

// Part is one of the inputs to TLS.
type Part int

// The parts.
const (
	Chain Part = iota
	Key
	Authorities
	KeyPassword
	KeystorePassword
	TruststorePassword
	parts
)

// Setting is one way to give a part.
type Setting struct {
	Key    string
	Part   Part
	Inline bool // The value is the content, not a path, and must never be shown.
	Help   string
}

// Settings has Headgate's own keys and those that Kafka's brokers and Java clients use.
var Settings = []Setting{
	{"ssl.cert.file", Chain, false, "The certificate chain to show, as PEM."},
	{"ssl.key.file", Key, false, "Its private key, as PEM, which may be encrypted."},
	{"ssl.key.password.file", KeyPassword, false, "A file whose first line is the password of the key."},
	{"ssl.key.password", KeyPassword, true, "The password of the key itself."},
	{keystore, Chain, false, "The chain and its key in one file, as PKCS #12, JKS or PEM."},
	{"ssl.keystore.password.file", KeystorePassword, false, "A file whose first line is the password of the keystore."},
	{"ssl.keystore.password", KeystorePassword, true, "The password of the keystore itself."},
	{"ssl.keystore.certificate.chain", Chain, true, "The chain itself, as PEM."},
	{"ssl.keystore.key", Key, true, "The key itself, as PEM."},
	{CAFile, Authorities, false, "The authorities that sign the other side's certificates, as PEM."},
	{"ssl.truststore.location", Authorities, false, "The authorities as PKCS #12, JKS or PEM."},
	{"ssl.truststore.password.file", TruststorePassword, false, "A file whose first line is the password of the truststore."},
	{"ssl.truststore.password", TruststorePassword, true, "The password of the truststore itself."},
	{"ssl.truststore.certificates", Authorities, true, "The authorities themselves, as PEM."},
}

// Sources says where each part comes from. The zero value has none.
type Sources [parts]source

type source struct {
	Setting
	name  string // as the user spelt the setting
	value string
}

// Set gives a part through a setting, which messages will call name. An empty value
// withdraws what the same setting gave.
func (s *Sources) Set(setting Setting, name, value string) {
	if value != "" {
		s[setting.Part] = source{setting, name, value}
	} else if s[setting.Part].Key == setting.Key {
		s[setting.Part] = source{}
	}
}

// Get returns the value that a setting gave, if its part still comes from it.
func (s Sources) Get(setting Setting) string {
	if s[setting.Part].Key != setting.Key {
		return ""
	}
	return s[setting.Part].value
}

// Origin returns the key of the setting that gave a part, or "".
func (s Sources) Origin(part Part) string { return s[part].Key }

// Or returns s with the parts that it lacks taken from other.
func (s Sources) Or(other Sources) Sources {
	for part := range s {
		s[part] = cmp.Or(s[part], other[part])
	}
	return s
}

// Empty reports whether no part is given.
func (s Sources) Empty() bool { return s == Sources{} }

// HasPair reports whether both a chain and its key are given.
func (s Sources) HasPair() bool { return s[Chain].value != "" && s.key().value != "" }

// HasHalfAPair reports whether only one of the two is given.
func (s Sources) HasHalfAPair() bool { return !s.HasPair() && s[Chain].value+s[Key].value != "" }

func (s Sources) key() source {
	if s[Chain].Key == keystore {
		return s[Chain]
	}
	return s[Key]
}

// String names the source for a message, without its content.
func (s source) String() string {
	if s.Inline {
		return s.name
	}
	return s.name + " " + s.value
}

func (s source) read() ([]byte, error) {
	if s.Inline {
		return []byte(s.value), nil
	}
	content, err := inputfile.Read(s.value, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return content, nil
}

// password returns "" for a source that is not given.
func (s source) password() (string, error) {
	if s.Inline || s.value == "" {
		return s.value, nil
	}
	content, err := inputfile.Read(s.value, maxPasswordFileBytes)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		// The path is left out, because it may be the password, given in the wrong place.
		return "", fmt.Errorf("%s: cannot read the file that it names: %w", s.name, failure.Err)
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", s.name, err)
	}
	password := inputfile.Text(content)
	if end := strings.IndexAny(password, "\r\n"); end >= 0 {
		password = password[:end]
	}
	if password == "" {
		return "", fmt.Errorf("%s: its first line is empty", s)
	}
	if err := inputfile.CheckText(password); err != nil {
		return "", fmt.Errorf("%s: %w", s, err)
	}
	return password, nil
}
