package sasl

import (
	"crypto/x509/pkix"
	"encoding/asn1"
)

// Subject spells a certificate's subject as Kafka does. The parsed Subject of
// crypto/x509 would put the parts in Go's order, not the certificate's.
func Subject(raw []byte) (string, error) {
	var subject pkix.RDNSequence
	_, err := asn1.Unmarshal(raw, &subject)
	return subject.String(), err
}
