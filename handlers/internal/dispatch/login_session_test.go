package dispatch_test

import (
	"cmp"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const password, failureDelay = "correct horse", 100 * time.Millisecond

func saslListener(t *testing.T, config handlers.SASL) *handlers.Listener {
	config.Users, _ = testserver.Users(t, password, "alice")
	config.FailureDelay = cmp.Or(config.FailureDelay, failureDelay)
	return &handlers.Listener{SASL: &config}
}

func sendPlainLogin(client *testserver.Client, password string) {
	testserver.Ask[*kmsg.SASLHandshakeResponse](client, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	client.Send(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00alice\x00" + password)})
}

func receiveLoginError(client *testserver.Client) wire.ErrorCode {
	return wire.ErrorCode(testserver.Receive(client, &kmsg.SASLAuthenticateResponse{Version: 1}).ErrorCode)
}

func TestAPipelinedLoginWithBareTokens(t *testing.T) {
	client := serve(t, newTable(), saslListener(t, handlers.SASL{})).Dial(t)
	client.Send(versionsRequest(99)) // a refused one does not count
	client.Send(versionsRequest(3))
	client.Send(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
	client.SendFrame([]byte("\x00alice\x00" + password))
	client.Send(&kmsg.MetadataRequest{Version: 12})

	testserver.Receive(client, &kmsg.ApiVersionsResponse{})
	testserver.Receive(client, &kmsg.ApiVersionsResponse{Version: 3})
	testserver.Receive(client, &kmsg.SASLHandshakeResponse{})
	if token := client.ReceiveFrame(); len(token) != 0 {
		t.Errorf("got the token %q", token)
	}
	if principal := *testserver.Receive(client, &kmsg.MetadataResponse{Version: 12}).ClusterID; principal != "User:alice" {
		t.Errorf("logged in as %q", principal)
	}
}

func TestAFailedLoginWaitsThenAnswersThenCloses(t *testing.T) {
	metrics, listener := handlers.NewMetrics(), saslListener(t, handlers.SASL{})
	listener.Metrics = metrics.Listener("A")
	server := serve(t, newTable(), listener)
	client, start := server.Dial(t), time.Now()
	sendPlainLogin(client, "wrong-secret")
	client.Send(&kmsg.MetadataRequest{})
	if code := receiveLoginError(client); code != wire.SASLAuthenticationFailed || time.Since(start) < failureDelay {
		t.Errorf("got %v after %v", code, time.Since(start))
	}
	client.ExpectClose()
	testserver.Eventually(t, "the log line", func() bool { return len(server.Log.Lines(client.LocalAddr().String(), "alice")) == 1 })
	if lines := server.Log.Lines("wrong-secret"); lines != nil {
		t.Errorf("logged %q", lines)
	}
	expectSeries(t, metrics, `headgate_logins_total{listener="A",result="failed"} 1`, `headgate_logins_total{listener="A",result="succeeded"} 0`)
}

func TestFailedLoginsHoldNoWorkerAndHangingUpRevealsNothing(t *testing.T) {
	metrics, listener := handlers.NewMetrics(), saslListener(t, handlers.SASL{FailureDelay: time.Hour})
	listener.Metrics = metrics.Listener("A")
	server := serve(t, newTable(), listener)
	var waiting *testserver.Client
	for range 20 { // more than there are workers
		waiting = server.Dial(t)
		sendPlainLogin(waiting, "wrong")
	}
	expectSeries(t, metrics, `headgate_logins_total{listener="A",result="failed"} 20`)
	client := server.Dial(t)
	if sendPlainLogin(client, password); receiveLoginError(client) != wire.None {
		t.Error("the right password failed")
	}
	if err := waiting.Conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	waiting.ExpectClose()
}

func TestRequestsBeforeLoginAreNeverAnswered(t *testing.T) {
	listener := saslListener(t, handlers.SASL{})
	listener.Deny, _ = handlers.ParseDenyList("Produce")
	server := serve(t, newTable(), listener)
	for _, request := range []kmsg.Request{&kmsg.MetadataRequest{}, &kmsg.ProduceRequest{Version: 3, Acks: 1}, versionsRequest(0)} {
		client := server.Dial(t)
		testserver.Ask[*kmsg.ApiVersionsResponse](client, versionsRequest(0))
		client.Send(request)
		client.ExpectClose()
	}
	client := server.Dial(t)
	client.SendBytes(withLength(handlers.DefaultLoginFrameBytes+1, frameOf(&kmsg.ProduceRequest{Version: 3})))
	client.ExpectClose()
}

func TestOnlyAClientThatHasNotLoggedInMeetsTheDeadline(t *testing.T) {
	start := func(listener *handlers.Listener) *testserver.Server {
		return testserver.Start(t, reactor.ListenerConfig{NewSession: newTable().Sessions(listener), LoginTimeout: 2 * time.Second})
	}
	open, guarded := start(&handlers.Listener{}), start(saslListener(t, handlers.SASL{}))
	anonymous, alice := open.Dial(t), guarded.Dial(t)
	askPrincipal(anonymous)
	if sendPlainLogin(alice, password); receiveLoginError(alice) != wire.None {
		t.Fatal("the right password failed")
	}

	slow := guarded.Dial(t)
	testserver.Ask[*kmsg.SASLHandshakeResponse](slow, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	slow.ExpectClose()
	if askPrincipal(anonymous) != handlers.Anonymous || askPrincipal(alice) != "User:alice" {
		t.Error("wrong principals")
	}
}

func TestSASLOnAListenerWithoutItIsAnIllegalState(t *testing.T) {
	client := serve(t, newTable(), &handlers.Listener{}).Dial(t)
	sendPlainLogin(client, password)
	if code := receiveLoginError(client); code != wire.IllegalSASLState || askPrincipal(client) != handlers.Anonymous {
		t.Errorf("got %v", code)
	}
}
