package proxy

import (
	"encoding/binary"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/wire"
)

// An entrance is a server with two listeners, of which SASL_PLAINTEXT demands a login.
type entrance struct {
	*harness.Server
	t     *testing.T
	users string // the file that it checks logins against; empty if a broker checks them
}

func (d entrance) open() *connection    { return dial(d.t, d.Listeners["PLAINTEXT"]) }
func (d entrance) guarded() *connection { return dial(d.t, d.Listeners["SASL_PLAINTEXT"]) }

func (d entrance) loggedIn() *connection {
	c := d.guarded()
	equal(d.t, "accepted", c.logIn(1, "SCRAM-SHA-256", user, password), true)
	return c
}

// expectCount waits for a counter of the listener that demands a login.
func (d entrance) expectCount(want float64, name string, labels ...string) {
	d.t.Helper()
	harness.Eventually(d.t, name, func() bool { return d.Metric(name, append(labels, `listener="SASL_PLAINTEXT"`)...) == want })
}

// backEnds start an entrance in each way that Headgate can serve.
var backEnds = map[string]func(t *testing.T, arguments ...string) entrance{
	"embedded": func(t *testing.T, arguments ...string) entrance {
		users := usersFile(t, user, password)
		return entrance{harness.Serve(t, append(arguments, "--sasl-users-file", users)...), t, users}
	},
	"proxy with its own login": func(t *testing.T, arguments ...string) entrance {
		users := usersFile(t, user, password)
		arguments = append(arguments, "--upstream-auth=own", credentialsFlag(t, password), "--sasl-users-file", users)
		return entrance{startProxy(t, startGuardedBroker(t), arguments...), t, users}
	},
	"proxy passing logins through": func(t *testing.T, arguments ...string) entrance {
		return entrance{startProxy(t, "1="+startGuardedBroker(t), arguments...), t, ""}
	},
}

func topicError(c *connection, version int16, topic string) wire.ErrorCode {
	request := &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}, AllowAutoTopicCreation: true}
	return wire.ErrorCode(ask[*kmsg.MetadataResponse](c, request).Topics[0].ErrorCode)
}

func closesOn(frame []byte) func(entrance) {
	return func(d entrance) {
		c := d.loggedIn()
		c.write(append(c.encode(metadataRequest()), framed(frame)...))
		receive[*kmsg.MetadataResponse](c)
		c.expectEnd()
		d.WaitForLog("closing a connection", c.LocalAddr().String())
	}
}

// admissionCases hold for every back end. Each server denies the APIs of deniedAPIs.
var admissionCases = map[string]func(entrance){
	"a frame too short for a header": closesOn([]byte{0, 3, 0}),
	"an unknown API":                 closesOn(wire.RequestHeader{Key: 999}.AppendTo(nil)),
	"an API between brokers":         closesOn(wire.AppendRequest(nil, 1, clientID, &kmsg.VoteRequest{})),
	"a version from the future":      closesOn(wire.RequestHeader{Key: wire.Metadata, Version: 99}.AppendTo(nil)),
	"a header that is cut short":     closesOn(wire.AppendRequest(nil, 1, clientID, &kmsg.HeartbeatRequest{})[:11]),
	"a denied Produce with acks=0":   closesOn(wire.AppendRequest(nil, 1, clientID, produceRequest(9, 0, nil))),
	"ApiVersions from the future": func(d entrance) {
		c, request := d.guarded(), &kmsg.ApiVersionsRequest{Version: 99}
		c.send(request)
		request.Version = 0
		equal(d.t, "error", wire.ErrorCode(receive[*kmsg.ApiVersionsResponse](c).ErrorCode), wire.UnsupportedVersion)
		equal(d.t, "the retry's error", ask[*kmsg.ApiVersionsResponse](c, request).ErrorCode, 0)
	},
	"a request before the login": func(d entrance) {
		c := d.guarded()
		ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "hasty", ClientSoftwareVersion: "1.0"})
		c.send(metadataRequest())
		c.expectEnd()
		d.WaitForLog("SASL login failed", "Metadata", "the client is hasty 1.0")
		d.expectCount(1, "headgate_logins_total", `result="failed"`)
	},
	"a large frame before the login": func(d entrance) {
		c := d.guarded()
		c.write(append(binary.BigEndian.AppendUint32(nil, 1<<20), wire.AppendRequest(nil, 1, clientID, metadataRequest())...))
		c.expectEnd()
		d.WaitForLog("sasl.server.max.receive.size")
	},
	"right and wrong passwords": func(d entrance) {
		for _, handshake := range []int16{0, 1} {
			for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256"} {
				equal(d.t, "accepted", d.guarded().logIn(handshake, mechanism, user, password), true)
				c := d.guarded()
				equal(d.t, "a wrong password accepted", c.logIn(handshake, mechanism, user, "wrong"), false)
				c.expectEnd()
				d.WaitForLog("SASL login failed", c.LocalAddr().String())
			}
		}
		d.expectCount(4, "headgate_logins_total", `result="succeeded"`)
		d.expectCount(4, "headgate_logins_total", `result="failed"`)
	},
	"a denied API": func(d entrance) {
		c := d.loggedIn()
		c.send(metadataRequest(), &kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}}, metadataRequest())
		receive[*kmsg.MetadataResponse](c)
		equal(d.t, "error", wire.ErrorCode(receive[*kmsg.DeleteTopicsResponse](c).Topics[0].ErrorCode), wire.TopicAuthorizationFailed)
		receive[*kmsg.MetadataResponse](c)
		d.WaitForLog("denied a request", `"principal":"User:`+user, `"client_id":"`+clientID, `"api":"DeleteTopics"`, c.LocalAddr().String())
		d.expectCount(1, "headgate_denied_requests_total")
	},
	"the other API that alters configs": func(d entrance) {
		response := ask[*kmsg.IncrementalAlterConfigsResponse](d.loggedIn(), &kmsg.IncrementalAlterConfigsRequest{
			Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t"}},
		})
		equal(d.t, "error", wire.ErrorCode(response.Resources[0].ErrorCode), wire.TopicAuthorizationFailed)
	},
	"a topic that Metadata would create": func(d entrance) {
		c := d.loggedIn()
		for version := range wire.Metadata.MaxVersion() + 1 {
			equal(d.t, "error", topicError(c, version, "new"), wire.UnknownTopicOrPartition)
		}
		all := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 1})
		equal(d.t, "topics", len(all.Topics), 0)
		old := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("new")}}})
		equal(d.t, "the broker's port in an old version", old.Brokers[0].Port, all.Brokers[0].Port)
	},
}

const deniedAPIs = "--deny-apis=Produce,CreateTopics,DeleteTopics,AlterConfigs"

// checkedLoginCases hold wherever Headgate checks the logins itself.
var checkedLoginCases = map[string]func(entrance){
	"SASL where none is asked for": func(d entrance) {
		c := d.open()
		handshake := ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
		equal(d.t, "error", wire.ErrorCode(handshake.ErrorCode), wire.IllegalSASLState)
		c.metadata()
	},
	"a reload that removes a user or changes a password": func(d entrance) {
		for _, name := range []string{"changed", "kept"} {
			harness.Must(d.t, handlers.AddUser(d.users, name, password))
		}
		harness.Must(d.t, d.Reload(""))
		sessions := map[string]*connection{}
		for _, name := range []string{user, "changed", "kept"} {
			sessions[name] = d.guarded()
			equal(d.t, "accepted", sessions[name].logIn(1, "PLAIN", name, password), true)
			sessions[name].metadata()
		}
		harness.Must(d.t, handlers.RemoveUser(d.users, user))
		harness.Must(d.t, handlers.AddUser(d.users, "changed", "another"))
		harness.Must(d.t, d.Reload(""))
		for name, why := range map[string]string{user: "removed", "changed": "password was changed"} {
			d.WaitForLog("ended a session", why, `"principal":"User:`+name+`"`, sessions[name].LocalAddr().String())
			sessions[name].expectEnd()
		}
		sessions["kept"].metadata()
	},
}

func TestEveryBackEndAdmitsAlike(t *testing.T) {
	t.Parallel()
	for backEnd, start := range backEnds {
		run := func(cases map[string]func(entrance)) {
			for name, check := range cases {
				t.Run(backEnd+"/"+name, func(t *testing.T) {
					t.Parallel()
					listeners := listenOn(t, "PLAINTEXT") + ",SASL_PLAINTEXT://" + harness.Loopback(harness.FreePorts(t, 16))
					check(start(t, listeners, deniedAPIs))
				})
			}
		}
		run(admissionCases)
		if backEnd != "proxy passing logins through" {
			run(checkedLoginCases)
		}
	}
}
