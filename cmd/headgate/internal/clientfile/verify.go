package clientfile

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"slices"
)

var subjectAlternativeName = asn1.ObjectIdentifier{2, 5, 29, 17}

// verifier checks a broker's certificate as Java does.
type verifier struct {
	authorities *x509.CertPool // nil for the system's
	check       Check
}

// verify relies on the reactor's dial for the host. crypto/tls itself names no
// server that was dialled by its IP address, and x509 would then skip the host.
func (v verifier) verify(state tls.ConnectionState) error {
	if len(state.PeerCertificates) == 0 || state.ServerName == "" {
		return errors.New("the broker's certificate cannot be checked without it and the host that was dialled")
	}
	options := x509.VerifyOptions{Roots: v.authorities, Intermediates: x509.NewCertPool()}
	for _, intermediate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	leaf := state.PeerCertificates[0]
	if v.check == AuthorityAndHost {
		options.DNSName = state.ServerName
		if leaf.VerifyHostname(state.ServerName) != nil {
			leaf = withCommonNameAsHost(leaf)
		}
	}
	if _, err := leaf.Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	return nil
}

// withCommonNameAsHost lets the common name stand in if a certificate has no DNS name.
// It never matches an IP address. x509 holds a certificate to its authorities' name
// constraints only if it has the extension for names, so the copy gets that too.
func withCommonNameAsHost(certificate *x509.Certificate) *x509.Certificate {
	if len(certificate.DNSNames) > 0 || certificate.Subject.CommonName == "" {
		return certificate
	}
	named := *certificate
	named.DNSNames = []string{certificate.Subject.CommonName}
	named.Extensions = append(slices.Clip(certificate.Extensions), pkix.Extension{Id: subjectAlternativeName})
	return &named
}
