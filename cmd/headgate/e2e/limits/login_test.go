package limits

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const plainToken = "\x00alice\x00secret"

var loginTrials = map[string]func(*trial){
	"Request before login": func(x *trial) {
		x.serveLogin()
		x.bothSides(func(n int) error {
			request := tokenRequest(plainToken)
			return x.beginLogin("PLAIN").authenticate(withFrameSize(n, request, &request.UnknownTags))
		})
	},
	"SCRAM message": func(x *trial) {
		x.serveLogin()
		x.bothSides(func(n int) error {
			const start = "n,,n=alice,r="
			return x.beginLogin("SCRAM-SHA-256").authenticate(tokenRequest(start + strings.Repeat("x", n-len(start))))
		})
		x.server.WaitForLog("SCRAM message", fmt.Sprint(x.limit))
	},
	"Body of a request out of place in a login": func(x *trial) {
		x.serveLogin()
		x.bothSides(func(n int) error {
			request := &kmsg.HeartbeatRequest{Version: 4}
			return x.beginLogin("PLAIN").answered(withBodySize(n, request, &request.UnknownTags))
		})
	},
	"Renewals of a login a second": func(x *trial) {
		x.serveLogin("connections.max.reauth.ms=1h")
		c := x.beginLogin("PLAIN")
		x.must(c.authenticate(tokenRequest(plainToken)))
		began, renewals := time.Now(), 0
		var refusal error
		renew := func() bool {
			if refusal = c.handshake("PLAIN"); refusal == nil {
				x.must(c.authenticate(tokenRequest(plainToken)))
				renewals++
			}
			return refusal == nil
		}
		harness.Eventually(x, "a refusal", func() bool { return !renew() })
		x.refused(refusal)
		x.withinRate(renewals, began)
		harness.Eventually(x, "another renewal", renew)
		x.withinRate(renewals, began)
	},
	"User name": func(x *trial) {
		x.bothSides(func(n int) error {
			return x.addUser(filepath.Join(x.TempDir(), "users"), strings.Repeat("u", n), "secret")
		})
	},
	"Password on standard input": func(x *trial) {
		x.bothSides(func(n int) error {
			return x.addUser(filepath.Join(x.TempDir(), "users"), "alice", strings.Repeat("p", n))
		})
	},
}

func (x *trial) addUser(file, name, password string) error {
	result := harness.Command{Arguments: []string{"config", "add-user", name, "--sasl-users-file", file}, Stdin: password + "\n"}.Run(x)
	if result.ExitCode == 0 {
		return nil
	}
	harness.ExpectText(x, result.Stderr, fmt.Sprint(x.limit))
	return errors.New("add-user fails: " + result.Stderr)
}

func (x *trial) serveLogin(settings ...string) {
	users := filepath.Join(x.TempDir(), "users")
	x.must(x.addUser(users, "alice", "secret"))
	x.serve(append(settings, "listener.security.protocol.map=TRIED:SASL_PLAINTEXT", "sasl.users.file="+users)...)
}

func (x *trial) beginLogin(mechanism string) *client {
	c := x.dialTried()
	x.must(c.handshake(mechanism))
	return c
}

func (c *client) handshake(mechanism string) error {
	response, err := ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism})
	return errors.Join(err, errorOf(response.ErrorCode))
}

func tokenRequest(token string) *kmsg.SASLAuthenticateRequest {
	return &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)}
}

func (c *client) authenticate(request kmsg.Request) error {
	response, err := ask[*kmsg.SASLAuthenticateResponse](c, request)
	return errors.Join(err, errorOf(response.ErrorCode))
}
