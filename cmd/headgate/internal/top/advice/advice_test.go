package advice

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

// healthy is one second of a proxy with 200 producers that batch, and a consumer that keeps up with them all.
func healthy() *activity.Report {
	r := &activity.Report{Seconds: 1, Server: activity.Server{
		Backend: "proxy", CPUs: 4, LoopsBusy: []float64{0.6, 0.7}, Workers: 8, WorkersBusy: 0.5, QueueCapacity: 500,
		Pools: []activity.Pool{{Name: "requests", LimitBytes: 64 << 20, Depleted: 0.01}, {Name: "responses", LimitBytes: 64 << 20}},
	}}
	for i := range int64(200) {
		rate := 2 + i%10
		r.Clients.Rows = append(r.Clients.Rows, activity.Client{
			Identity: activity.Identity{Principal: "User:ANONYMOUS", ClientID: fmt.Sprint("app-", i), Address: "10.0.0.7"}, Connections: 3,
			Counts: activity.Counts{Requests: rate, Produces: rate, Records: 20 * rate, BytesIn: 2000 * rate},
		})
	}
	r.Clients.Rows = append(r.Clients.Rows, activity.Client{
		Identity: activity.Identity{ClientID: "reader"}, Counts: activity.Counts{Requests: 1500, BytesIn: 150_000, BytesOut: 3 << 20},
	})
	r.Topics.Rows = []activity.Topic{{Name: "orders"}, {Name: "clicks"}}
	for _, node := range []int32{1, 2, 3, activity.BootstrapNode} {
		r.Brokers.Rows = append(r.Brokers.Rows, activity.Broker{
			Node: node, Address: fmt.Sprintf("kafka%d:9092", node), InFlight: activity.InFlight{Pending: 9, OldestSeconds: 0.02},
			Counts: activity.Counts{Timed: 400, LatencySeconds: 400 * 0.004, BytesOut: 9000},
		})
	}
	return r
}

// judge changes each of five seconds, and gives the rules their sum.
func judge(change func(r *activity.Report, second int)) []Advice {
	e := Evidence{Report: healthy(), KickCommand: "headgate kick"}
	change(e.Report, 4)
	for second := range 5 {
		part := healthy()
		change(part, second)
		e.Parts = append(e.Parts, part)
		for i, client := range part.Clients.Rows {
			if e.Total.Add(client.Counts); second < 4 {
				e.Clients.Rows[i].Add(client.Counts)
				e.Clients.Rows[i].Closed += client.Closed
			}
		}
	}
	e.Seconds = 5
	return From(e)
}

type report = *activity.Report

func always(change func(report)) func(report, int) { return func(r report, _ int) { change(r) } }

func fail(r report, client int, api, name string) {
	r.Clients.Rows[client].Errors = []activity.ErrorCount{{API: api, Error: name, Count: 10}}
}

func shout(r report) {
	r.Clients.Rows[7].Counts = activity.Counts{Requests: 2000, Produces: 2000, Records: 2000}
}

func unbatch(r report) {
	for i, client := range r.Clients.Rows {
		r.Clients.Rows[i].Records = client.Produces
	}
}

func TestQuietWhereTheFiguresAreNotPlain(t *testing.T) {
	for name, change := range map[string]func(report, int){
		"healthy":                    always(func(report) {}),
		"idle":                       always(func(r report) { *r = activity.Report{Seconds: 1} }),
		"a busy producer among few":  always(func(r report) { shout(r); r.Clients.Rows = r.Clients.Rows[:9] }),
		"a large producer, not huge": always(func(r report) { r.Clients.Rows[7].Produces, r.Clients.Rows[7].Records = 300, 9000 }),
		"a fleet with fan-in":        always(func(r report) { unbatch(r); r.Server.FanIn = true }),
		"a fleet on the log":         always(func(r report) { unbatch(r); r.Server.Backend = "embedded" }),
		"a few that do not batch":    always(func(r report) { unbatch(r); r.Clients.Rows = r.Clients.Rows[:12] }),
		"steps of the protocol": always(func(r report) {
			fail(r, 0, "ApiVersions", "UNSUPPORTED_VERSION")
			fail(r, 1, "JoinGroup", "MEMBER_ID_REQUIRED")
		}),
		"a change of leader": func(r report, second int) {
			if second >= 3 {
				fail(r, 0, "Produce", "NOT_LEADER_OR_FOLLOWER")
			}
		},
		"each client errs once": func(r report, second int) { fail(r, second, "Produce", "MESSAGE_TOO_LARGE") },
		"a fleet that stops":    func(r report, second int) { r.Clients.Rows[0].Closed = 900 * (second / 4) },
		"slower, yet quick":     always(func(r report) { r.Brokers.Rows[1].LatencySeconds *= 10 }),
		"one slow request":      always(func(r report) { r.Brokers.Rows[1].Timed = 1 }),
		"a slow bootstrap":      always(func(r report) { r.Brokers.Rows[3].LatencySeconds *= 100 }),
		"one pause of a broker": func(r report, second int) { r.Brokers.Rows[1].LatencySeconds *= float64(1 + 500*(second/4)) },
		"a queue that peaks":    func(r report, second int) { r.Server.QueuedRequests = 500 * (second / 4) },
		"all brokers far away": always(func(r report) {
			for i := range r.Brokers.Rows {
				r.Brokers.Rows[i].LatencySeconds *= 50
			}
		}),
	} {
		if found := judge(change); len(found) > 0 {
			t.Errorf("%s: %+v", name, found)
		}
	}
}

func TestEachTroubleGetsItsAdviceAndNoOther(t *testing.T) {
	stall := func(r report) {
		for i := range 3 {
			r.Brokers.Rows[i].OldestSeconds = 4
		}
	}
	for _, test := range []struct {
		change func(report)
		kind   string
		says   []string
	}{
		{shout, "loud_producer", []string{`"app-7" at 10.0.0.7`, "61% of all Produce", "2.0k a second", "sends 6.0", "linger.ms", "headgate kick --client-id app-7 --address 10.0.0.7"}},
		{func(r report) { r.Clients.Rows[7].BytesIn = 50 << 20 }, "loud_producer", []string{`"app-7"`, "50M a second", "quota"}},
		{unbatch, "small_requests", []string{"1.3k Produce requests a second", "--fan-in"}},
		{func(r report) { r.Brokers.Rows[1].Failure = "connection refused" }, "broker_down", []string{"Broker 2 at kafka2:9092", "refused", "--probe"}},
		{func(r report) { stall(r); r.Brokers.Rows[1].Failure, r.Brokers.Rows[0].BytesOut = "timed out", 0 }, "broker_down", []string{"Broker 2 ", "2 other brokers"}},
		{func(r report) { stall(r); r.Brokers.Rows[2].BytesOut = 0 }, "broker_stalled", []string{"Broker 3 ", "9 requests", "4.0s", "answers nothing"}},
		{func(r report) { r.Brokers.Rows[0].OldestSeconds = 4 }, "broker_stalled", []string{"Broker 1 ", "answers other requests"}},
		{func(r report) { r.Brokers.Rows[1].LatencySeconds *= 50 }, "broker_slow", []string{"Broker 2 ", "200ms", "4.0ms"}},
		{func(r report) { r.Brokers.Rows[1].LatencySeconds *= 50; r.Brokers.Rows = r.Brokers.Rows[:2] }, "broker_slow", []string{"Broker 2 "}},
		{func(r report) {
			fail(r, 3, "Produce", "TOPIC_AUTHORIZATION_FAILED")
			r.Clients.Rows[3].Principal, r.Topics.Rows[1].Errors = "User:bob", r.Clients.Rows[3].Errors
		}, "lasting_error", []string{`"app-3" of "User:bob"`, `TOPIC_AUTHORIZATION_FAILED from Produce on topic "clicks", 10 a second`, "ACLs"}},
		{func(r report) {
			for client := range 40 {
				fail(r, client, "Produce", "NOT_LEADER_OR_FOLLOWER")
			}
			r.Topics.Rows[0].Errors, r.Topics.Rows[1].Errors = r.Clients.Rows[0].Errors, r.Clients.Rows[0].Errors
		}, "lasting_error", []string{"from Produce, 10 a second", "39 other clients"}},
		{func(r report) { r.Server.LoopsBusy = []float64{0.1, 0.99} }, "loop_busy", []string{"Loop 1 ", "more connections"}},
		{func(r report) { r.Server.LoopsBusy = []float64{1, 0.99} }, "loop_busy", []string{"--num-network-threads from 2"}},
		{func(r report) { r.Server.LoopsBusy = []float64{1, 1, 1, 1} }, "loop_busy", []string{"more CPUs"}},
		{func(r report) { r.Server.WorkersBusy = 0.99 }, "workers_busy", []string{"--num-io-threads from 8"}},
		{func(r report) { r.Server.QueuedRequests = 500 }, "workers_busy", []string{"500 of 500"}},
		{func(r report) { r.Server.Pools[0].Depleted = 0.4 }, "pool_full", []string{"64M", "40%", "--queued-max-request-bytes"}},
		{func(r report) { r.Server.Pools[1].Depleted = 0.4 }, "pool_full", []string{"--queued-max-response-bytes"}},
		{func(r report) { r.Server.NotReady = "the disk is full" }, "not_ready", []string{"the disk is full"}},
		{func(r report) { r.Clients.Rows[5].DroppedVersion = "Produce v2" }, "dropped_version", []string{`"app-5"`, "Produce v2"}},
		{func(r report) { r.Clients.Rows[5].ThrottleSeconds = 0.8 }, "throttled", []string{`"app-5"`, "4.0s in the last 5.0s"}},
		{func(r report) { r.Clients.Rows[5].Closed = 30 }, "reconnecting", []string{`"app-5"`, "30 connections a second"}},
	} {
		found := judge(always(test.change))
		if len(found) != 1 || found[0].Kind != test.kind {
			t.Errorf("want only %s, got %+v", test.kind, found)
			continue
		}
		text := found[0].Finding + " " + found[0].Remedy + " " + found[0].Command
		for _, fragment := range test.says {
			if !strings.Contains(text, fragment) {
				t.Errorf("%q lacks %q", text, fragment)
			}
		}
	}
}

func TestFaultsComeFirst(t *testing.T) {
	var kinds []string
	for _, found := range judge(always(func(r report) {
		unbatch(r)
		shout(r)
		fail(r, 0, "Metadata", "UNKNOWN_TOPIC_OR_PARTITION")
		r.Brokers.Rows[0].Failure = "refused"
	})) {
		kinds = append(kinds, found.Kind)
	}
	if want := []string{"broker_down", "lasting_error", "loud_producer", "small_requests"}; !slices.Equal(kinds, want) {
		t.Errorf("got %v, want %v", kinds, want)
	}
}

func TestASuggestedKickSparesOtherUsersOfTheSameClientID(t *testing.T) {
	for principal, flag := range map[string]string{"User:CN=a b": " --principal 'User:CN=a b'", "User:ANONYMOUS": "", "": ""} {
		found := judge(always(func(r report) { shout(r); r.Clients.Rows[7].Principal = principal }))[0]
		if want := "headgate kick --client-id app-7" + flag + " --address 10.0.0.7"; found.Command != want {
			t.Errorf("%q: %q, want %q", principal, found.Command, want)
		}
	}
}

func TestAClientsNameStaysText(t *testing.T) {
	for id, word := range map[string]string{
		"a b; echo $(x)":          `'a b; echo $(x)'`,
		"\x1b[2J' \u202e":         `$'\x1b[2J\x27 \xe2\x80\xae'`,
		"":                        `''`,
		"ends\x00early":           "",
		strings.Repeat("x", 2000): "",
	} {
		found := judge(always(func(r report) { shout(r); r.Clients.Rows[7].ClientID = id }))[0]
		want := "headgate kick --client-id " + word + " --address 10.0.0.7"
		if word == "" {
			want = ""
		}
		if found.Command != want || strings.ContainsAny(found.Finding, "\x00\x1b\u202e") || len(found.Finding) > 300 {
			t.Errorf("%.40q: %+v", id, found)
		}
	}
}
