package tlsfile

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

const keytoolAdvice = "convert it with 'keytool -importkeystore -srckeystore OLD -destkeystore NEW -deststoretype PKCS12'"

func wrongStorePassword(password string) error {
	if password == "" {
		return errors.New("the store needs a password; give it with the keystore's or truststore's password.file or password setting")
	}
	return errors.New("the password does not open the store, or the store is damaged")
}

// decodePKCS12 trusts what Java does: the certificates that were imported as trusted,
// and a key's own certificate, but not the issuers that only stand in its chain.
func decodePKCS12(content []byte, with passwords) (bundle, error) {
	trusted, err := pkcs12.DecodeTrustStore(content, with.store)
	if err == nil {
		return bundle{trusted: trusted}, nil
	}
	key, first, others, err := pkcs12.DecodeChain(content, with.store)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return bundle{}, wrongStorePassword(with.store)
	} else if err != nil {
		return bundle{}, fmt.Errorf("%w; want a keystore with one key, or a truststore that keytool made: "+
			"convert any other to PEM with 'openssl pkcs12 -in OLD -out NEW.pem'", err)
	}
	chain, rest := takeChain(key, append(others, first))
	return bundle{key: key, chain: chain, trusted: append(rest, chain[:min(len(chain), 1)]...)}, nil
}

func decodeJKS(content []byte, with passwords) (found bundle, err error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	err = store.Load(bytes.NewReader(content), []byte(with.store))
	// The password only guards the digest at the end. Without one, Java leaves that unchecked too.
	if wrongDigest := err != nil && err.Error() == "got invalid digest"; wrongDigest && with.store != "" {
		return found, wrongStorePassword(with.store)
	} else if err != nil && !wrongDigest {
		return found, fmt.Errorf("the JKS store is damaged: %w", err)
	}
	var keys []string
	for _, alias := range store.Aliases() {
		chain, _ := certificatesOf(store, alias) // As in a PEM bundle, one that Go cannot parse is left out.
		found.trusted = append(found.trusted, chain[:min(len(chain), 1)]...)
		if store.IsPrivateKeyEntry(alias) {
			keys, found.chain = append(keys, alias), chain
		}
	}
	if !with.wantKey || len(keys) == 0 {
		return found, nil
	}
	if len(keys) > 1 {
		return found, fmt.Errorf("it holds the keys %q; %s, and choose one with -srcalias", keys, keytoolAdvice)
	}
	entry, err := store.GetPrivateKeyEntry(keys[0], []byte(with.key))
	if err != nil && with.key == "" {
		return found, wrongStorePassword("")
	} else if err != nil {
		return found, errKeyPassword
	}
	found.key, err = parseKey(entry.PrivateKey)
	return found, err
}

// certificatesOf returns a key's chain, or a trusted certificate alone.
func certificatesOf(store jks.KeyStore, alias string) ([]*x509.Certificate, error) {
	if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
		return x509.ParseCertificates(entry.Certificate.Content)
	}
	chain, err := store.GetPrivateKeyEntryCertificateChain(alias)
	if err != nil {
		return nil, err
	}
	var der []byte
	for _, certificate := range chain {
		der = append(der, certificate.Content...)
	}
	return x509.ParseCertificates(der)
}
