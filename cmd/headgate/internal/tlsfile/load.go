package tlsfile

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// bundle is what a file holds.
type bundle struct {
	key     crypto.PrivateKey // nil if there is none, or it was not asked for
	chain   []*x509.Certificate
	trusted []*x509.Certificate
}

// passwords open a file. Those for a file of authorities leave its keys alone.
type passwords struct {
	store, key string
	wantKey    bool
}

// Pair returns the certificate chain with its key.
func (s Sources) Pair() (tls.Certificate, error) {
	storePassword, storeErr := s[KeystorePassword].password()
	keyPassword, keyErr := s[KeyPassword].password()
	if err := cmp.Or(storeErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	open := passwords{store: cmp.Or(storePassword, keyPassword), key: cmp.Or(keyPassword, storePassword), wantKey: true}
	withKey, err := s.key().open(open)
	if err != nil {
		return tls.Certificate{}, err
	}
	withChain := withKey
	if s.key().value != s[Chain].value {
		open.wantKey = false
		if withChain, err = s[Chain].open(open); err != nil {
			return tls.Certificate{}, err
		}
	}
	switch {
	case withKey.key == nil:
		return tls.Certificate{}, fmt.Errorf("%s holds no private key", s.key())
	case len(withChain.chain) == 0:
		return tls.Certificate{}, fmt.Errorf("%s holds no certificate", s[Chain])
	case !belongsTo(withKey.key, withChain.chain[0]):
		return tls.Certificate{}, fmt.Errorf("the key in %s does not match the first certificate in %s", s.key(), s[Chain])
	}
	pair := tls.Certificate{PrivateKey: withKey.key, Leaf: withChain.chain[0]}
	for _, certificate := range withChain.chain {
		pair.Certificate = append(pair.Certificate, certificate.Raw)
	}
	return pair, nil
}

func belongsTo(key crypto.PrivateKey, certificate *x509.Certificate) bool {
	signer, signs := key.(crypto.Signer)
	public, known := certificate.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	return signs && known && public.Equal(signer.Public())
}

// Pool returns the authorities, or nil if none are given.
func (s Sources) Pool() (*x509.CertPool, error) {
	if s[Authorities].value == "" {
		return nil, nil
	}
	password, err := s[TruststorePassword].password()
	if err != nil {
		return nil, err
	}
	var trusted []*x509.Certificate
	for _, file := range s[Authorities].files() {
		found, err := file.open(passwords{store: password})
		if err != nil {
			return nil, err
		}
		trusted = append(trusted, found.trusted...)
	}
	if len(trusted) == 0 {
		return nil, fmt.Errorf("%s holds no certificate", s[Authorities])
	}
	pool := x509.NewCertPool()
	for _, certificate := range trusted {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// files returns the source itself, unless it is a directory. librdkafka takes one of
// authorities, and trusts the files in it that 'openssl rehash' has named.
func (s source) files() []source {
	if s.Inline {
		return []source{s}
	}
	entries, err := os.ReadDir(s.value)
	if err != nil {
		return []source{s}
	}
	var files []source
	for _, entry := range entries {
		if hashed, _ := filepath.Match("????????.[0-9]", entry.Name()); hashed {
			files = append(files, source{s.Setting, s.name, filepath.Join(s.value, entry.Name())})
		}
	}
	return files
}

func (s source) open(with passwords) (bundle, error) {
	content, err := s.read()
	if err != nil {
		return bundle{}, err
	}
	found, err := decode(content, with)
	if err != nil {
		return bundle{}, fmt.Errorf("%s: %w", s, err)
	}
	return found, nil
}

var (
	jksMagic   = []byte{0xFE, 0xED, 0xFE, 0xED}
	jceksMagic = []byte{0xCE, 0xCE, 0xCE, 0xCE}
)

func decode(content []byte, with passwords) (found bundle, err error) {
	// Block ciphers panic on a length that does not fit, and the libraries pass them what the file says.
	defer func() {
		if recover() != nil {
			found, err = bundle{}, errors.New("its encrypted content is damaged")
		}
	}()
	const sequence, longLength = 0x30, 0x80 // how DER starts, and text does not
	switch {
	case bytes.HasPrefix(content, jksMagic):
		return decodeJKS(content, with)
	case bytes.HasPrefix(content, jceksMagic):
		return bundle{}, errors.New("it is a JCEKS store; " + keytoolAdvice)
	case len(content) < 2 || content[0] != sequence || content[1] < longLength:
		return decodePEM(content, with)
	}
	if certificates, err := x509.ParseCertificates(content); err == nil {
		return bundle{chain: certificates, trusted: certificates}, nil
	}
	if key, err := parseKey(content); err == nil {
		return bundle{key: key}, nil
	}
	return decodePKCS12(content, with)
}

// CheckDates returns why peers would refuse a certificate for its dates, or nil.
func CheckDates(certificate *x509.Certificate, now time.Time) error {
	switch {
	case now.After(certificate.NotAfter):
		return fmt.Errorf("the certificate of %q expired at %s", certificate.Subject, certificate.NotAfter.Format(time.RFC3339))
	case now.Before(certificate.NotBefore):
		return fmt.Errorf("the certificate of %q is not valid until %s", certificate.Subject, certificate.NotBefore.Format(time.RFC3339))
	}
	return nil
}

// takeChain removes from certificates the one that the key belongs to and then each
// one's issuer, and returns both groups.
func takeChain(key crypto.PrivateKey, certificates []*x509.Certificate) (chain, rest []*x509.Certificate) {
	rest = certificates
	isNext := func(candidate *x509.Certificate) bool {
		if len(chain) == 0 {
			return belongsTo(key, candidate)
		}
		last := chain[len(chain)-1]
		return bytes.Equal(last.RawIssuer, candidate.RawSubject) && !bytes.Equal(last.RawIssuer, last.RawSubject)
	}
	for {
		at := slices.IndexFunc(rest, isNext)
		if at < 0 {
			return chain, rest
		}
		chain = append(chain, rest[at])
		rest = slices.Delete(rest, at, at+1)
	}
}
