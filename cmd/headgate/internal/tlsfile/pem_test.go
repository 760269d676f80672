package tlsfile

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"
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

// sources takes keys and values in turn.
func sources(pairs ...string) (s Sources) {
	for i := 0; i < len(pairs); i += 2 {
		at := slices.IndexFunc(Settings, func(setting Setting) bool { return setting.Key == pairs[i] })
		s.Set(Settings[at], pairs[i], pairs[i+1])
	}
	return s
}

func TestABundleLosesNoCertificate(t *testing.T) {
	first, key := newPair(t, "first")
	second, _ := newPair(t, "second")
	both := x509.NewCertPool()
	both.AppendCertsFromPEM([]byte(first + second))
	for name, content := range map[string]string{
		"byte-order marks":    "\uFEFF" + first + "\uFEFF" + second,
		"CRLF":                strings.ReplaceAll(first+second, "\n", "\r\n"),
		"notes between":       "subject=first\n" + first + "\n# second\n" + second,
		"CR":                  strings.ReplaceAll(first+second, "\n", "\r"),
		"indented":            strings.ReplaceAll("\n"+first+second, "\n", "\n    "),
		"one line":            strings.ReplaceAll(first+second, "\n", " "),
		"no line breaks":      strings.ReplaceAll(first+second, "\n", ""),
		"escaped line breaks": strings.ReplaceAll(first+second, "\n", `\n`),
		"UTF-16":              "\xFF\xFE" + strings.Join(strings.Split(first+second, ""), "\x00") + "\x00",
		"with the key":        first + key + second,
	} {
		if got, err := sources(CAFile, write(t, content)).Pool(); err != nil || !got.Equal(both) {
			t.Errorf("%s: got other authorities, or %v", name, err)
		}
		if pair, err := sources("ssl.cert.file", write(t, content), "ssl.key.file", write(t, "\uFEFF"+key)).Pair(); err != nil || len(pair.Certificate) != 2 {
			t.Errorf("%s: got a chain of %d, %v", name, len(pair.Certificate), err)
		}
	}
}

func TestADamagedBundleIsRefused(t *testing.T) {
	first, key := newPair(t, "first")
	second, _ := newPair(t, "second")
	lines := strings.SplitAfter(second, "\n")
	for content, want := range map[string]string{
		"":                             "holds no certificate",
		key:                            "holds no certificate",
		first + second[:len(second)/2]: "1 of its 2 PEM blocks",
		first + second[len(second)/2:]: "1 of its 2 PEM blocks",
		first + lines[0] + strings.Join(lines[2:], ""): "block 2 is a damaged certificate",
	} {
		if _, err := sources(CAFile, write(t, content)).Pool(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func encryptedKey(t *testing.T, key, password string) *pem.Block {
	block, _ := pem.Decode([]byte(key))
	private, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	der, err := pkcs8.MarshalPrivateKey(private, []byte(password), nil)
	if err != nil {
		t.Fatal(err)
	}
	return &pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der}
}

func TestAnEncryptedKeyOpensWithItsPasswordOnly(t *testing.T) {
	const password = " hünter2 # "
	certificate, key := newPair(t, "first")
	encrypted := write(t, string(pem.EncodeToMemory(encryptedKey(t, key, password))))
	for name, c := range map[string]struct{ passwordFile, want string }{
		"no newline":      {write(t, password), ""},
		"from Windows":    {write(t, "\uFEFF"+password+"\r\n\r\n"), ""},
		"none":            {"", "the key is encrypted; give its password"},
		"wrong":           {write(t, "hunter2"), "the password does not decrypt the key"},
		"Latin-1":         {write(t, " h\xFCnter2 # "), "save the file as UTF-8"},
		"empty":           {write(t, "\n"+password), "its first line is empty"},
		"in place of its": {password, "ssl.key.password.file: cannot read the file that it names: no such file"},
	} {
		_, err := sources("ssl.cert.file", write(t, certificate), "ssl.key.file", encrypted, "ssl.key.password.file", c.passwordFile).Pair()
		if got := fmt.Sprint(err); (err == nil) != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "nter2") {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestACiphertextOfTheWrongLengthIsAnError(t *testing.T) {
	_, key := newPair(t, "first")
	block := encryptedKey(t, key, "hunter2")
	var info struct {
		Algorithm asn1.RawValue
		Data      []byte
	}
	_, _ = asn1.Unmarshal(block.Bytes, &info)
	info.Data = info.Data[1:]
	block.Bytes, _ = asn1.Marshal(info)
	if _, err := decode(pem.EncodeToMemory(block), passwords{key: "hunter2", wantKey: true}); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("-----BEGIN CERTIFICATE----- MAA= -----END CERTIFICATE-----"))
	f.Add(append(jksMagic, 0, 0, 0, 2, 0xFF, 0xFF, 0xFF, 0xFF))
	f.Add([]byte{0x30, 0x81, 0x03, 0x02, 0x01, 0x03})
	f.Fuzz(func(t *testing.T, content []byte) {
		if found, err := decode(content, passwords{store: "s", key: "k"}); err == nil && slices.Contains(found.trusted, nil) {
			t.Error("a trusted certificate is nil")
		}
	})
}
