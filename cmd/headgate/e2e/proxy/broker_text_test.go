package proxy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func TestABrokersMessageStaysTextInEveryCommand(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	mock.handleAll(func(e *exchange) bool {
		switch e.Key {
		case wire.SASLHandshake:
			e.reply(&kmsg.SASLHandshakeResponse{SupportedMechanisms: []string{"PLAIN"}})
		case wire.SASLAuthenticate:
			e.reply(&kmsg.SASLAuthenticateResponse{ErrorCode: int16(wire.SASLAuthenticationFailed), ErrorMessage: new("no\x1b[2J\rentry")})
		default:
			return false
		}
		return true
	})
	login := filepath.Join(t.TempDir(), "login.properties")
	harness.Must(t, os.WriteFile(login, []byte("sasl.mechanism=PLAIN\nsasl.username=a\nsasl.password=b\n"), 0o600))
	client := []string{"-b", mock.address(1), "-t", "orders", "--credentials-file", login}
	for _, arguments := range [][]string{
		append([]string{"bench"}, client...), append([]string{"produce"}, client...), append([]string{"consume"}, client...),
		{"config", "check", "--probe", "--upstream", mock.address(1), "--upstream-credentials-file", login, listenOn(t, "PLAINTEXT")},
	} {
		result := harness.Run(t, arguments...)
		if output := result.Stdout + result.Stderr; result.ExitCode != 1 || !strings.Contains(output, `no\x1b[2J\x0dentry`) || strings.ContainsAny(output, "\x1b\r") {
			t.Errorf("%s: exit code %d, %q", arguments[0], result.ExitCode, output)
		}
	}
}
