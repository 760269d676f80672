package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatMayChangeWhileRunning(t *testing.T) {
	const both = "listeners=PLAINTEXT://127.0.0.1:9092,SSL://127.0.0.1:9093"
	running := mustLoad(t)
	for inputs, want := range map[string]string{
		"queued.max.requests=7":                       "queued.max.requests cannot change while running",
		"socket.listen.backlog.size=7":                "listener.name.plaintext.socket.listen.backlog.size cannot change",
		"listeners=PLAINTEXT://127.0.0.1:1":           "PLAINTEXT cannot change its address",
		"upstream=a:1":                                "restart to change the back end",
		"connections.max.idle.ms=600000":              "[] <nil>",
		"max.connections=5|log.level=debug":           "[max.connections=5 log.level=debug] <nil>",
		"listener.name.plaintext.max.connections=5":   "[listener.name.plaintext.max.connections=5] <nil>",
		both + "|ssl.cert.file=cert|ssl.key.file=key": "[" + both + "] <nil>",
	} {
		if got := fmt.Sprint(running.Changes(mustLoad(t, strings.Split(inputs, "|")...))); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", inputs, got, want)
		}
	}
}

func TestOverridesLastUntilDeletedOrReloaded(t *testing.T) {
	overridden, err := mustLoad(t, "--max-connections=5").With([]Override{{Key: "max.connections", Value: "9"}})
	if err != nil {
		t.Fatal(err)
	}
	deleted, err := overridden.With([]Override{{Key: "max.connections", Delete: true}})
	if err != nil {
		t.Fatal(err)
	}
	reloaded, err := overridden.Reload()
	if err != nil {
		t.Fatal(err)
	}
	for config, want := range map[*Config]int{overridden: 9, deleted: 5, reloaded: 5} {
		if got := config.Reactor.Limits.MaxConnections; got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestWhatTheControlPlaneMayNotSet(t *testing.T) {
	running := mustLoad(t, "listener.security.protocol.map=MORE:PLAINTEXT")
	for override, want := range map[Override]string{
		{Key: "listeners", Value: "PLAINTEXT://127.0.0.1:9092,MORE://127.0.0.1:1"}: "cannot be added",
		{Key: "super.users", Value: "User:me"}:                                     "send SIGHUP",
		{Key: "listener.name.plaintext.ssl.cert.file", Value: "c"}:                 "send SIGHUP",
		{Key: "listener.name.more.max.connections", Value: "1"}:                    "names no listener",
		{Key: "data.dir", Value: "d"}:                                              "restart",
		{Key: "max.connection", Value: "1"}:                                        "did you mean max.connections?",
	} {
		if _, err := running.With([]Override{override}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", override, err, want)
		}
	}
}

func TestHandshakesFollowTheMemoryLimit(t *testing.T) {
	for limit, want := range map[string]int{"256MiB": 170, "64GiB": 1024} {
		if got := mustLoad(t, "memory.limit="+limit).Reactor.MaxHandshakes; got != want {
			t.Errorf("%s: %d handshakes, want %d", limit, got, want)
		}
	}
}

func TestGoMemoryLimitLeavesHeadroom(t *testing.T) {
	for limit, want := range map[string]int64{"32MiB": 16 << 20, "128MiB": 96 << 20, "1000MiB": 900 << 20} {
		if got := mustLoad(t, "memory.limit="+limit).GoMemoryLimit(); got != want {
			t.Errorf("%s: got %d, want %d", limit, got, want)
		}
	}
}
