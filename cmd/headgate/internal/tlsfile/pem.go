package tlsfile

import (
	"crypto"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/inputfile"
)

var (
	boundary = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)
	// A line break, as editors and variables spell it, with the spaces around it. Files that were joined with cat
	// can have a byte-order mark there.
	lineBreak = regexp.MustCompile(`[ \t]*(\r|\n|\\r|\\n)(\s|\x{FEFF}|\\r|\\n)*`)
)

// pemBlocks also reads blocks that are indented, or on one line as in a properties
// file. Go's decoder passes over what it cannot read, so a bundle that was cut short
// would lose a certificate without a word. Here that is an error.
func pemBlocks(content []byte) ([]*pem.Block, error) {
	text := inputfile.Text(content)
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("it is none of PEM, DER, PKCS #12 and JKS; if it is text, save it as UTF-8")
	}
	text = lineBreak.ReplaceAllString(boundary.ReplaceAllString(text, "\n$0\n"), "\n")
	var blocks []*pem.Block
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if begun := max(strings.Count(text, "-----BEGIN"), strings.Count(text, "-----END")); begun > len(blocks) {
		return nil, fmt.Errorf("%d of its %d PEM blocks are cut short or otherwise damaged", begun-len(blocks), begun)
	}
	return blocks, nil
}

func decodePEM(content []byte, with passwords) (found bundle, err error) {
	blocks, err := pemBlocks(content)
	if err != nil {
		return found, err
	}
	for i, block := range blocks {
		switch {
		case block.Type == "CERTIFICATE":
			certificate, err := x509.ParseCertificate(block.Bytes)
			if err == nil {
				found.chain = append(found.chain, certificate)
			} else if !isWhole(block.Bytes) { // Systems' bundles hold old certificates that are whole, and that Go cannot parse.
				return found, fmt.Errorf("PEM block %d is a damaged certificate", i+1)
			}
		case strings.HasSuffix(block.Type, "PRIVATE KEY") && with.wantKey && found.key == nil:
			if found.key, err = decodeKey(block, with.key); err != nil {
				return found, err
			}
		}
	}
	found.trusted = found.chain
	return found, nil
}

// isWhole finds a lost line, which leaves valid base64.
func isWhole(der []byte) bool {
	extra, err := asn1.Unmarshal(der, new(asn1.RawValue))
	return err == nil && len(extra) == 0
}

var errKeyPassword = errors.New("the password does not decrypt the key")

func decodeKey(block *pem.Block, password string) (crypto.PrivateKey, error) {
	_, traditional := block.Headers["DEK-Info"]
	switch {
	case !traditional && block.Type != "ENCRYPTED PRIVATE KEY":
		return parseKey(block.Bytes)
	case password == "":
		return nil, errors.New("the key is encrypted; give its password with ssl.key.password.file or ssl.key.password")
	case traditional:
		der, err := x509.DecryptPEMBlock(block, []byte(password)) //nolint:staticcheck // Its weakness needs a remote oracle, and this is a local file.
		if err != nil || !isWhole(der) {
			return nil, errKeyPassword
		}
		return parseKey(der)
	}
	key, _, err := pkcs8.ParsePrivateKey(block.Bytes, []byte(password))
	switch {
	case err == nil:
		return key, nil
	case strings.Contains(err.Error(), "incorrect password"): // The library has no value to compare with.
		return nil, errKeyPassword
	default:
		return nil, fmt.Errorf("%w; encrypt the key anew with 'openssl pkcs8 -topk8 -v2 aes-256-cbc -in OLD -out NEW'", err)
	}
}

func parseKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("the key is damaged, or none of RSA, ECDSA and Ed25519")
}
