package pemfile

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func newPair(t *testing.T, name string) (certificate, key string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, _ := x509.MarshalPKCS8PrivateKey(private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestABundleLosesNoCertificate(t *testing.T) {
	first, key := newPair(t, "first")
	second, _ := newPair(t, "second")
	both := x509.NewCertPool()
	both.AppendCertsFromPEM([]byte(first + second))
	for name, content := range map[string]string{
		"byte-order marks": "\uFEFF" + first + "\uFEFF" + second,
		"CRLF":             strings.ReplaceAll(first+second, "\n", "\r\n"),
		"notes between":    "subject=first\n" + first + "\n# second\n" + second,
		"with the key":     first + key + second,
	} {
		if got, err := ReadAuthorities(write(t, content)); err != nil || !got.Equal(both) {
			t.Errorf("%s: got other authorities, or %v", name, err)
		}
		if pair, err := ReadPair(write(t, content), write(t, "\uFEFF"+key)); err != nil || len(pair.Certificate) != 2 {
			t.Errorf("%s: got a chain of %d, %v", name, len(pair.Certificate), err)
		}
	}
}

func TestADamagedBundleIsRefused(t *testing.T) {
	first, key := newPair(t, "first")
	second, _ := newPair(t, "second")
	lines := strings.SplitAfter(second, "\n")
	for content, want := range map[string]string{
		"":                             "holds no PEM certificate",
		key:                            "holds no PEM certificate",
		first + second[:len(second)/2]: "1 of its 2 PEM blocks",
		first + lines[0] + strings.Join(lines[2:], ""): "block 2 is a damaged certificate",
	} {
		if _, err := ReadAuthorities(write(t, content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
