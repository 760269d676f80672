package network

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/wire"
)

// operatorCall is a request for /kick or /activity.
type operatorCall struct {
	tls            *tls.Config
	host           string
	header         http.Header
	user, password string
}

// forwarded makes a call from this machine count as one from elsewhere.
var forwarded = http.Header{"X-Forwarded-For": {"192.0.2.1"}}

func (c operatorCall) do(t *testing.T, server *harness.Server, method, path, body string) (status int, text string) {
	scheme := "http://"
	if c.tls != nil {
		scheme = "https://"
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, scheme+server.HTTP+path, strings.NewReader(body))
	harness.Must(t, err)
	request.Host = c.host
	request.Header.Set("Content-Type", "application/json")
	for name, values := range c.header {
		request.Header[name] = values
	}
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: c.tls, DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return response.StatusCode, string(content)
}

func (c operatorCall) expect(t *testing.T, server *harness.Server, want int, fragment string) {
	t.Helper()
	for _, route := range [][3]string{{http.MethodPost, "/kick", `{"client_id":"nobody"}`}, {http.MethodGet, "/activity?count=1"}} {
		if status, text := c.do(t, server, route[0], route[1], route[2]); status != want || !strings.Contains(text, fragment) {
			t.Errorf("%s with %+v: %d %s", route[1], c, status, text)
		}
	}
}

func TestNoWebPageAndNoStrangerReachesTheOperatorsRoutes(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, "--super-users=User:ANONYMOUS")
	operatorCall{}.expect(t, server, http.StatusOK, `"connections"`)
	operatorCall{host: "LOCALHOST:9644"}.expect(t, server, http.StatusOK, `"connections"`)
	operatorCall{host: "rebound.example:9644"}.expect(t, server, http.StatusForbidden, "own machine")
	operatorCall{header: forwarded}.expect(t, server, http.StatusForbidden, "own machine")
	operatorCall{header: http.Header{"Origin": {"null"}}}.expect(t, server, http.StatusForbidden, "web pages")
	operatorCall{header: http.Header{"Sec-Fetch-Site": {"cross-site"}}}.expect(t, server, http.StatusForbidden, "web pages")
	operatorCall{header: http.Header{"User-Agent": {"Mozilla/5.0"}}}.expect(t, server, http.StatusForbidden, "web pages")
	operatorCall{tls: harness.NewAuthority(t).ClientConfig()}.expect(t, server, 0, "tls")
	for body, want := range map[string]int{`{}`: 400, `{"principal":"a","clientid":"b"}`: 400, `{"address":"somewhere"}`: 400, `[`: 400} {
		if status, text := (operatorCall{}).do(t, server, http.MethodPost, "/kick", body); status != want {
			t.Errorf("%s: %d %s", body, status, text)
		}
	}
	form := operatorCall{header: http.Header{"Content-Type": {"text/plain"}}}
	if status, _ := form.do(t, server, http.MethodPost, "/kick", `{"client_id":"a"}`); status != http.StatusUnsupportedMediaType {
		t.Errorf("a form got %d", status)
	}
	operatorCall{}.expect(t, harness.Serve(t, "--metrics-requests=false"), http.StatusConflict, "metrics.requests")
}

func TestASuperUserReachesThemOverTLS(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	pair, users := authority.Issue("server"), filepath.Join(t.TempDir(), "users.json")
	harness.Must(t, handlers.AddUser(users, "admin", "right-password"))
	harness.Must(t, handlers.AddUser(users, "app", "right-password"))
	secured := []string{"--ssl-cert-file", pair.CertFile, "--ssl-key-file", pair.KeyFile, "--super-users=User:admin;User:CN=admin;User:ANONYMOUS"}
	call := func(config *tls.Config, user, password string) operatorCall {
		return operatorCall{tls: config, header: forwarded, user: user, password: password}
	}

	server, config := harness.Serve(t, append(secured, "--listeners=SASL_SSL://127.0.0.1:0", "--sasl-users-file", users)...), authority.ClientConfig()
	call(config, "admin", "right-password").expect(t, server, http.StatusOK, `"connections"`)
	call(nil, "admin", "right-password").expect(t, server, http.StatusForbidden, "over TLS")
	call(config, "admin", "wrong-password").expect(t, server, http.StatusForbidden, "")
	call(config, "app", "right-password").expect(t, server, http.StatusForbidden, "not in super.users")
	call(config, "", "").expect(t, server, http.StatusForbidden, "needs a user")
	server.WaitForLog("kicked clients", `"operator":"User:admin"`)
	if strings.Contains(server.Log(), "-password") {
		t.Error("a password is in the log")
	}
	if strings.Contains(server.Log(), "super.users has no effect") {
		t.Error("the log says that super.users has no effect")
	}

	server = harness.Serve(t, append(secured, "--listeners=SSL://127.0.0.1:0", "--ssl-ca-file", authority.File, "--ssl-client-auth=requested")...)
	call(authority.ClientConfig(authority.Issue("admin")), "", "").expect(t, server, http.StatusOK, `"connections"`)
	call(authority.ClientConfig(authority.Issue("app")), "admin", "x").expect(t, server, http.StatusForbidden, "not in super.users")
	call(config, "admin", "right-password").expect(t, server, http.StatusForbidden, "certificates")

	config = authority.ClientConfig(authority.Issue("admin"))
	config.ServerName = "localhost"
	kept := tls.Client(harness.Dial(t, server.HTTP), config)
	harness.Must(t, kept.HandshakeContext(t.Context()))
	harness.Must(t, server.Reload(""))
	_, err := io.WriteString(kept, "GET /activity HTTP/1.1\r\nHost: elsewhere\r\n\r\n")
	harness.Must(t, err)
	answer, _ := io.ReadAll(kept)
	harness.ExpectText(t, string(answer), "403", "connect again")
}

func TestAReloadAlsoStopsAnOperatorWhoWaitsToLogIn(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	pair := authority.Issue("server")
	server := harness.Serve(t, "--listeners=SSL://127.0.0.1:0", "--ssl-cert-file", pair.CertFile, "--ssl-key-file", pair.KeyFile,
		"--ssl-ca-file", authority.File, "--ssl-client-auth=requested", "--super-users=User:CN=admin")
	watch := func(config *tls.Config) net.Conn {
		config.ServerName = "localhost"
		conn := tls.Client(harness.Dial(t, server.HTTP), config)
		harness.Must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		_, err := io.WriteString(conn, "GET /activity HTTP/1.0\r\nHost: elsewhere\r\n\r\n")
		harness.Must(t, err)
		return conn
	}
	for range 4 { // Each refusal holds up the next login.
		watch(authority.ClientConfig())
	}
	waiting := watch(authority.ClientConfig(authority.Issue("admin")))
	server.WaitForLog("refused an HTTP client")
	harness.Must(t, server.Reload(""))
	// If its turn came before the reload after all, its reports end instead.
	if answer, err := io.ReadAll(waiting); err != nil {
		t.Errorf("it is still served: %v, after %.200q", err, answer)
	}
}

// askAs sends a Metadata request under each client id, in one write, and reads the responses.
func askAs(conn net.Conn, ids ...string) error {
	var frames []byte
	for _, id := range ids {
		frame := wire.AppendRequest(nil, 1, id, &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{}})
		frames = append(binary.BigEndian.AppendUint32(frames, uint32(len(frame))), frame...)
	}
	_, err := conn.Write(frames)
	for reader, left := bufio.NewReader(conn), len(ids); err == nil && left > 0; left-- {
		var size int32
		if err = binary.Read(reader, binary.BigEndian, &size); err == nil {
			_, err = reader.Discard(int(size))
		}
	}
	return err
}

func TestAKickClosesOnlyThoseItNames(t *testing.T) {
	t.Parallel()
	embedded := harness.Serve(t)
	proxy := harness.Serve(t, "--upstream", embedded.Address(), "--fan-in")
	proxy.WaitUntilReady()
	for _, server := range []*harness.Server{proxy, embedded} {
		conns := []net.Conn{harness.Dial(t, server.Address()), harness.Dial(t, server.Address()), harness.Dial(t, server.Address())}
		for i, id := range []string{"loud\x1b\xff", "loud\x1b\xff", "quiet"} {
			harness.Must(t, askAs(conns[i], id))
		}
		_, text := operatorCall{}.do(t, server, http.MethodPost, "/kick", `{"client_id":"loud\u001b\ufffd"}`)
		harness.ExpectText(t, text, `{"connections":2}`)
		for _, conn := range conns[:2] {
			if n, err := conn.Read(make([]byte, 1)); err == nil {
				t.Errorf("read %d bytes", n)
			}
		}
		harness.Must(t, askAs(conns[2], "quiet"))
	}
}

func TestAMillionClientIDsLeaveMemoryLevel(t *testing.T) {
	t.Parallel()
	const ids, batch, allowedGrowth = 1_000_000, 500, 32 << 20 // Keeping each would take over 200 MiB.
	server := harness.Start(t, harness.Options{WithoutRace: true, Arguments: []string{"--metrics-max-principals=10"}})
	conn, early := harness.Dial(t, server.Address()), int64(0)
	for sent := 0; sent < ids; sent += batch {
		names := make([]string, batch)
		for i := range names {
			names[i] = fmt.Sprintf("%0200d", sent+i)
		}
		harness.Must(t, askAs(conn, names...))
		if sent == ids/5 {
			early = server.PeakResidentBytes()
		}
	}
	harness.Eventually(t, "all to be counted", func() bool { return server.Metric("headgate_principal_requests_total") == ids })
	late := server.PeakResidentBytes()
	t.Logf("the peak was %d MiB after a fifth of them, and %d MiB after all", early>>20, late>>20)
	if late > early+allowedGrowth {
		t.Fail()
	}
}
