package proxy

import (
	"net/http"
	"os"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/handlers"
)

func waitUntilUnready(t *testing.T, server *harness.Server) {
	t.Helper()
	harness.Eventually(t, "/readyz to fail", func() bool {
		status, _ := server.Get("/readyz")
		return status == http.StatusServiceUnavailable
	})
}

func TestAReloadChangesTheUpstreamCredentials(t *testing.T) {
	t.Parallel()
	users := usersFile(t, user, password)
	broker := harness.Serve(t, listenOn(t, "SASL_PLAINTEXT"), "--sasl-users-file", users)
	const login = "mechanism=SCRAM-SHA-512\nusername=" + user + "\npassword="
	credentials := harness.WriteFile(t, "credentials", login+password)
	server := startProxy(t, broker.Address(), "--upstream-auth=own", "--upstream-credentials-file", credentials)
	live := dial(t, server.Address())
	live.metadata()

	harness.ReplaceFile(t, credentials, login)
	equal(t, "a half-written file is refused", server.Reload("") != nil, true)
	dial(t, server.Address()).metadata()

	harness.ReplaceFile(t, credentials, "mechanism=SCRAM-SHA-512\nusername=successor\npassword=rotated")
	harness.Must(t, server.Reload(""))
	waitUntilUnready(t, server) // Kafka does not know that user yet

	harness.Must(t, handlers.AddUser(users, "successor", "rotated"))
	harness.Must(t, broker.Reload(""))
	server.WaitUntilReady()
	dial(t, server.Address()).metadata()
	live.metadata()
}

func TestALoginThatCannotBeRenewedUnderANewUserEndsItsConnection(t *testing.T) {
	t.Parallel()
	users := usersFile(t, user, password)
	harness.Must(t, handlers.AddUser(users, "second", password))
	broker := harness.Serve(t, listenOn(t, "SASL_PLAINTEXT"), "--sasl-users-file", users, "--connections-max-reauth-ms", sessionLifetime.String())
	const login = "mechanism=PLAIN\npassword=" + password + "\nusername="
	credentials := harness.WriteFile(t, "credentials", login+user)
	server := startProxy(t, broker.Address(), "--upstream-auth=own", "--upstream-credentials-file", credentials)
	old := dial(t, server.Address())
	old.metadata()

	harness.ReplaceFile(t, credentials, login+"second")
	harness.Must(t, server.Reload(""))
	harness.Eventually(t, "the connection to end", func() bool {
		old.send(metadataRequest())
		_, err := readFrame(old)
		return err != nil
	})
	dial(t, server.Address()).metadata()
}

func TestUpstreamAuthoritiesAreRenewedWithoutASignal(t *testing.T) {
	t.Parallel()
	authority, stranger := harness.NewAuthority(t), harness.NewAuthority(t)
	mock := newMockClusterWithTLS(t, brokerTLS(authority), 1)
	server := harness.Serve(t, "--upstream", mock.address(1), "--upstream-ssl-ca-file", stranger.File, "--ssl-reload-interval-ms=20")
	server.WaitForLog("cannot reach the Kafka cluster")

	trusted, err := os.ReadFile(authority.File)
	harness.Must(t, err)
	harness.ReplaceFile(t, stranger.File, string(trusted))
	server.WaitUntilReady()
	equal(t, "node", dial(t, server.Address()).node(), 1)
}

func TestAnExpiredCertificateNeverReplacesOne(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	mock := newMockCluster(t, 1)
	serving, expired := authority.Issue("serving"), authority.IssueExpired("expired")
	server := startProxy(t, mock.address(1), serveTLS(t, serving, "--ssl-reload-interval-ms=20")...)

	harness.ReplaceFile(t, serving.CertFile, expired.CertPEM)
	harness.ReplaceFile(t, serving.KeyFile, expired.KeyPEM)
	server.WaitForLog("keeping the old certificate", "expired at")
	equal(t, "the reload is refused", server.Reload("") != nil, true)
	server.WaitForLog("reload refused", "expired at")
	dialTLS(t, server.Address(), authority.ClientConfig(), "localhost").metadata()

	// One that is in use already is only named, and stands in the way of nothing.
	late := startProxy(t, mock.address(1), serveTLS(t, expired)...)
	late.WaitForLog(`"level":"warn"`, "expired at")
	harness.Must(t, late.Reload(""))
}
