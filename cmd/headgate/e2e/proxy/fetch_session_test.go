package proxy

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func (c *connection) fetchInSession(session, epoch int32, added ...[16]byte) *kmsg.FetchResponse {
	request := fetchByID(added...)
	request.SessionID, request.SessionEpoch = session, epoch
	return ask[*kmsg.FetchResponse](c, request)
}

func expectNoSession(t *testing.T, what string, response *kmsg.FetchResponse) {
	t.Helper()
	equal(t, what, wire.ErrorCode(response.ErrorCode), wire.FetchSessionIDNotFound)
	equal(t, what+": topics", len(response.Topics), 0)
}

func TestAFetchSessionReadsNothingThatThePolicyDenies(t *testing.T) {
	onEachBackEnd(t, ordersPolicy, func(t *testing.T, g guarded) {
		root, alice := g.as("root"), g.as("alice")
		_, ids := root.topics(true, "orders-eu", "secret")
		root.produceErrors("value", "orders-eu", "secret")

		equal(t, "a session that begins with a denied topic", alice.fetchInSession(0, 0, ids["orders-eu"], ids["secret"]).SessionID, 0)
		expectNoSession(t, "a super user's", alice.fetchInSession(root.fetchInSession(0, 0, ids["secret"]).SessionID, 1))
		session := alice.fetchInSession(0, 0, ids["orders-eu"]).SessionID
		expectNoSession(t, "adding a denied topic", alice.fetchInSession(session, 1, ids["secret"]))
		topics := alice.fetchInSession(session, 1).Topics
		equal(t, "what the session holds", len(topics) == 1 && topics[0].TopicID == ids["orders-eu"], true)

		g.change(strings.Replace(ordersPolicy, "orders-audit", "orders-eu", 1))
		expectNoSession(t, "after the right is gone", alice.fetchInSession(session, 2))
	})
}

func TestAFetchSessionCountsAgainstTheQuota(t *testing.T) {
	onEachBackEnd(t, ordersPolicy+"    quotas: {consumer_byte_rate: 100KiB}\n", func(t *testing.T, g guarded) {
		root, alice := g.as("root"), g.as("alice")
		_, ids := root.topics(true, "orders-eu")
		opened := alice.fetchInSession(0, 0, ids["orders-eu"])
		equal(t, "a session, and no throttle", opened.SessionID != 0 && opened.ThrottleMillis == 0, true)
		root.produceErrors(strings.Repeat("v", 500<<10), "orders-eu")
		equal(t, "throttled", alice.fetchInSession(opened.SessionID, 1).ThrottleMillis > 1000, true)
	})
}

func TestWithoutAPolicyAFetchSessionIsStillItsPrincipals(t *testing.T) {
	t.Parallel()
	g := guarded{Server: harness.Serve(t, listenOn(t, "SASL_PLAINTEXT"), "--sasl-users-file", usersFileOf(t, "alice", "bob")), t: t}
	alice, bob := g.as("alice"), g.as("bob")
	_, ids := alice.topics(true, "orders")
	session := alice.fetchInSession(0, 0, ids["orders"]).SessionID
	expectNoSession(t, "another's", bob.fetchInSession(session, 1))
	bob.fetchInSession(session, -1)
	again := g.as("alice").fetchInSession(session, 1)
	equal(t, "its own, which the other could not close", again.ErrorCode == 0 && again.SessionID == session, true)
}
