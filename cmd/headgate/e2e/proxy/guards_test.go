package proxy

import (
	"crypto/tls"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func TestALoginThatPassesThroughEndsWithItsLastToken(t *testing.T) {
	t.Parallel()
	broker := "1=" + startGuardedBroker(t, "--sasl-login-timeout-ms=10m")
	handshake := &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}
	deletion := &kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}}
	server := startProxy(t, broker, listenOn(t, "SASL_PLAINTEXT"), "--deny-apis=DeleteTopics,Produce", "--sasl-login-timeout-ms=10m")

	c := dial(t, server.Address())
	ask[*kmsg.SASLHandshakeResponse](c, handshake)
	c.send(deletion)
	c.expectEnd()

	c = dial(t, server.Address())
	c.write(binary.BigEndian.AppendUint32(nil, 1<<20))
	c.expectEnd()
	server.WaitForLog("sasl.server.max.receive.size")

	// What is sent behind the last token waits for the broker's verdict.
	token := &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00" + user + "\x00" + password)}
	c = dial(t, server.Address())
	c.send(handshake, token, produceRequest(7, 1, noise(80<<10)))
	receive[*kmsg.SASLHandshakeResponse](c)
	receive[*kmsg.SASLAuthenticateResponse](c)
	equal(t, "produce", wire.ErrorCode(receive[*kmsg.ProduceResponse](c).Topics[0].Partitions[0].ErrorCode), wire.TopicAuthorizationFailed)

	c = dial(t, server.Address())
	c.send(handshake, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00" + user + "\x00wrong")}, deletion)
	receive[*kmsg.SASLHandshakeResponse](c)
	receive[*kmsg.SASLAuthenticateResponse](c)
	c.expectEnd()

	for _, version := range []int16{0, 1} {
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256"} {
			c = dial(t, server.Address())
			equal(t, "accepted", c.logIn(version, mechanism, user, password), true)
			equal(t, "brokers", len(c.brokers()), 1)
		}
	}

	c = dial(t, startProxy(t, broker, listenOn(t, "SASL_PLAINTEXT"), "--sasl-login-timeout-ms=1s").Address())
	c.send(handshake)
	_, _ = readFrame(c) // On a slow machine the deadline comes first.
	c.expectEnd()
}

func TestHeadgatesIdentityIsLentOnlyByOptIn(t *testing.T) {
	t.Parallel()
	pair := harness.NewAuthority(t).Issue("headgate")
	certificate := "--upstream-ssl-cert-file=" + pair.CertFile + " --upstream-ssl-key-file=" + pair.KeyFile
	own := "--upstream-auth=own " + credentialsFlag(t, password)
	const open, balanced = " --listeners=PLAINTEXT://:9092", " --proxy-protocol-trusted-addresses=127.0.0.1"
	for arguments, refused := range map[string]bool{
		certificate:            false,
		certificate + open:     true,
		certificate + balanced: true,
		certificate + open + " --upstream-allow-unauthenticated": false,
		certificate + " --listeners=SASL_PLAINTEXT://:9092":      false,
		own:                                 false,
		own + balanced:                      true,
		credentialsFlag(t, password) + open: false,
	} {
		result := harness.Run(t, strings.Fields("config check --upstream=127.0.0.1:1 "+arguments)...) // It opens no socket.
		if (result.ExitCode != 0) != refused || strings.Contains(result.Stderr, "--upstream-allow-unauthenticated") != refused {
			t.Errorf("%s: got exit code %d, %q", arguments, result.ExitCode, result.Stderr)
		}
	}
}

func TestTheCertificateShownToBrokersIsRenewed(t *testing.T) {
	t.Parallel()
	for _, interval := range []string{"off", "20ms"} {
		authority := harness.NewAuthority(t)
		demanding := brokerTLS(authority)
		demanding.ClientAuth, demanding.ClientCAs = tls.RequireAndVerifyClientCert, authority.ClientConfig().RootCAs
		mock := newMockClusterWithTLS(t, demanding, 1)
		mock.handle(func(e *exchange) bool {
			e.reply(&kmsg.MetadataResponse{ClusterID: &e.conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName})
			return true
		})
		first, second := authority.Issue("first"), authority.Issue("second")
		server := startProxy(t, mock.address(1), "--ssl-reload-interval-ms", interval, "--upstream-ssl-ca-file", authority.File,
			"--upstream-ssl-cert-file", first.CertFile, "--upstream-ssl-key-file", first.KeyFile)
		live := dial(t, server.Address())
		live.metadata()
		for _, step := range []struct{ file, content, logged, shown string }{
			{first.CertFile, second.CertPEM, "keeping the old certificate", "first"},
			{first.KeyFile, second.KeyPEM, "certificate renewed", "second"},
		} {
			harness.ReplaceFile(t, step.file, step.content)
			if interval == "off" {
				equal(t, "refused", server.Reload("") != nil, step.shown == "first")
			} else {
				server.WaitForLog(step.logged, "upstream")
			}
			equal(t, "on a new connection", *dial(t, server.Address()).metadata().ClusterID, step.shown)
			equal(t, "on the live one", *live.metadata().ClusterID, "first")
		}
	}
}

func TestAReloadCannotLendHeadgatesIdentity(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	server := harness.Start(t, harness.Options{
		Config: "ssl.ca.file=" + authority.File,
		Arguments: serveTLS(t, authority.Issue("headgate"), "--upstream", startGuardedBroker(t), "--upstream-auth=own",
			credentialsFlag(t, password), "--proxy-protocol-trusted-addresses=127.0.0.1"),
	})
	for _, weaker := range []string{"ssl.ca.file=", "ssl.client.auth=requested\nssl.ca.file=" + authority.File} {
		if err := server.Reload(weaker); err == nil || !strings.Contains(err.Error(), "--upstream-allow-unauthenticated") {
			t.Errorf("%s: got %v", weaker, err)
		}
	}
}
