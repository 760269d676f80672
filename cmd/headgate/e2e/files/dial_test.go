package files

import (
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestAnAddressMayHaveAScheme(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	plain, secure := startBroker(t), startBroker(t, showing(authority.Issue("broker")))
	for _, flags := range [][]string{{"--upstream=PLAINTEXT://" + plain}, {"--upstream=0=SSL://" + secure, "--upstream-ssl-ca-file=" + authority.File}} {
		proxy := harness.Serve(t, flags...)
		proxy.WaitUntilReady()
		wantRoundTrip(t, "-b", "internal://"+proxy.Address())
	}
	wantRoundTrip(t, "-b", "SSL://"+secure, "--ssl-ca-file", authority.File)
}

func TestASchemeWithTLSNeverGoesPlaintext(t *testing.T) {
	t.Parallel()
	plain := harness.Serve(t).Address() // Like Kafka, and unlike the fake, it hangs up on TLS.
	wantRefusal(t, produce(t, "-b", "SSL://"+plain), "TLS")
	wantRefusal(t, harness.Run(t, "bench", "round-trip", "--against", "SSL://"+plain, "-b", plain, "-d", "1s", "--warm-up", "0s"), "TLS")
	wantRefusal(t, produce(t, "-b", "SASL_SSL://"+plain), "needs a login")
	wantRefusal(t, produce(t, "-b", "SSL://"+plain, "--credentials-file", harness.WriteFile(t, "client", "security.protocol=PLAINTEXT")), "asks for TLS")
	wantRefusal(t, check(t, "upstream.ssl=false\nupstream=SSL://"+plain), "upstream.ssl is false")
	harness.Serve(t, "--upstream=SSL://"+plain).WaitForLog("cannot reach the Kafka cluster", "TLS")
}

func TestClientFilesWorkWhereverWeDial(t *testing.T) {
	t.Parallel()
	const password = `a\b"c d;#${e}`
	authority := harness.NewAuthority(t)
	own := authority.Issue("client")
	config := authority.ClientConfig(authority.Issue("broker"))
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	authorities, err := os.ReadFile(authority.File)
	harness.Must(t, err)
	for name, content := range map[string]string{
		"Java with files": "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\nacks=all\n" + jaas("scram.ScramLoginModule", "alice", password) +
			"ssl.truststore.type=PEM\nssl.truststore.location=" + authority.File +
			"\nssl.keystore.type=PEM\nssl.keystore.location=" + harness.WriteFile(t, "keystore.pem", own.KeyPEM+own.CertPEM),
		"Java with PEM inline": providers + "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n" + jaas("scram.ScramLoginModule", "alice", password) +
			fmt.Sprintf("ssl.truststore.certificates=%s\nssl.keystore.certificate.chain=%s\nssl.keystore.key=${dir:%s:key.pem}",
				inline(string(authorities)), inline(own.CertPEM), strings.TrimSuffix(own.KeyFile, "/key.pem")),
		"kcat": "security.protocol=sasl_ssl\nsasl.mechanisms=SCRAM-SHA-512\nsasl.username=alice\nsasl.password=" + password +
			fmt.Sprintf("\nssl.ca.location=%s\nssl.certificate.location=%s\nssl.key.location=%s\n", authority.File, own.CertFile, own.KeyFile),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := startBroker(t, kfake.TLS(config), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "alice", password))
			file := harness.WriteFile(t, "client.properties", "bootstrap.servers="+broker+"\n"+content)
			wantRoundTrip(t, "--credentials-file", file)
			proxy := harness.Serve(t, "--upstream="+broker, "--upstream-auth=own", "--upstream-credentials-file="+file)
			proxy.WaitUntilReady()
			wantRoundTrip(t, "-b", proxy.Address())
			wantSuccess(t, harness.Run(t, "bench", "round-trip", "--upstream", broker, "--credentials-file", file,
				"-c", "1", "-d", "1s", "--warm-up", "0s", "--rounds", "1"))
		})
	}
}

func TestAClientFileThatAsksForTLSGetsIt(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "alice", "secret"))
	login := "sasl.mechanism=PLAIN\n" + jaas("plain.PlainLoginModule", "alice", "secret")
	file := harness.WriteFile(t, "client.properties", login+"security.protocol=SASL_PLAINTEXT")
	proxy := harness.Serve(t, "--upstream="+broker, "--upstream-credentials-file="+file)
	proxy.WaitUntilReady()

	harness.ReplaceFile(t, file, login+"security.protocol=SASL_SSL")
	harness.ExpectText(t, fmt.Sprint(proxy.Reload("")), "reload refused", "restart")
	wantRefusal(t, produce(t, "-b", proxy.Address(), "--credentials-file", file), "TLS")
	wantRefusal(t, check(t, "upstream.ssl=false\nupstream="+broker+"\nupstream.credentials.file="+file), "asks for TLS")
}

func TestABrokersHostIsCheckedAsJavaChecksIt(t *testing.T) {
	t.Parallel()
	authority, stranger := harness.NewAuthority(t), harness.NewAuthority(t)
	const otherAddress = "192.0.2.1" // in a certificate, so that it has no DNS name
	for name, c := range map[string]struct {
		certificate   harness.Certificate
		host          string
		hostCheck     string
		refusalNaming string
	}{
		"the common name":                {authority.Issue("localhost", otherAddress), "localhost", "https", ""},
		"the common name of a stranger":  {stranger.Issue("localhost", otherAddress), "localhost", "https", "unknown authority"},
		"the common name beside another": {authority.Issue("localhost", "other.test"), "localhost", "https", "not localhost"},
		"another address":                {authority.Issue("127.0.0.1", otherAddress), "127.0.0.1", "https", "not 127.0.0.1"},
		"no check of the host":           {authority.Issue("other", "other.test"), "127.0.0.1", "", ""},
		"no check and a stranger":        {stranger.Issue("localhost"), "127.0.0.1", "", "unknown authority"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := fmt.Sprint(c.host, ":", harness.FreePorts(t, 1))
			harness.Serve(t, "--listeners=SSL://"+address, "--ssl-cert-file="+c.certificate.CertFile, "--ssl-key-file="+c.certificate.KeyFile)
			proxyFlags, flags := []string{"--upstream=" + address, "--upstream-ssl-ca-file=" + authority.File}, []string{"-b", address, "--ssl-ca-file", authority.File}
			if c.hostCheck == "" {
				proxyFlags = append(proxyFlags, "--upstream-ssl-endpoint-identification-algorithm=")
				flags = append(flags, "--credentials-file", harness.WriteFile(t, "client.properties", "ssl.endpoint.identification.algorithm="))
			}
			proxy := harness.Serve(t, proxyFlags...)
			if c.refusalNaming != "" {
				wantRefusal(t, produce(t, flags...), c.refusalNaming)
				proxy.WaitForLog("cannot reach the Kafka cluster", c.refusalNaming)
				return
			}
			wantRoundTrip(t, flags...)
			wantRoundTrip(t, "-b", proxy.Address())
		})
	}
}
