package client

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func connect(t *testing.T, config Config, seeds ...string) *Client {
	t.Helper()
	config.Seeds = seeds
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = mockbroker.Patience
	}
	c, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func start(t *testing.T, config ConnConfig) (*mockbroker.Cluster, *Client) {
	t.Helper()
	brokers := mockbroker.Start(t, 1)
	return brokers, connect(t, Config{ConnConfig: config}, brokers.Address(0))
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), mockbroker.Patience)
	t.Cleanup(cancel)
	return ctx
}

// numbered returns a request that carries a number, which echo sends back.
func numbered(number int) *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Generation: int32(number)}
}

func numberOf(request *mockbroker.Request) int {
	return int(request.Body.(*kmsg.HeartbeatRequest).Generation)
}

func echo(request *mockbroker.Request) {
	request.Reply(&kmsg.HeartbeatResponse{ErrorCode: int16(numberOf(request))})
}

func expectNumber(t *testing.T, brokers *mockbroker.Cluster, want int) *mockbroker.Request {
	t.Helper()
	request := brokers.Next()
	if got := numberOf(request); got != want {
		t.Fatalf("request %d arrived where %d was due", got, want)
	}
	return request
}

func resultOf(t *testing.T, f *Future) (kmsg.Response, error) {
	t.Helper()
	if err := f.client.Poll(mockbroker.Patience, f.Done); err != nil || !f.Done() {
		t.Fatalf("the future is not done; Poll returned %v", err)
	}
	return f.Result()
}

func expectEcho(t *testing.T, f *Future, want int) {
	t.Helper()
	response, err := resultOf(t, f)
	if err != nil || int(response.(*kmsg.HeartbeatResponse).ErrorCode) != want {
		t.Fatalf("got %+v, %v; want the echo of %d", response, err, want)
	}
}

func expectFailure(t *testing.T, f *Future, kind error, text string) {
	t.Helper()
	_, err := resultOf(t, f)
	expectError(t, err, kind, text)
}

func expectError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %q, want %q with %q", err, kind, text)
	}
}

// onLoop reads the loop's state, once all that was sent before has reached it.
func onLoop[T any](t *testing.T, c *Client, read func() T) T {
	t.Helper()
	value, err := await(patient(t), c, func(done func(T, error)) { done(read(), nil) })
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(mockbroker.Patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
