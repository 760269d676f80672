package gate

import (
	"fmt"
	"sync/atomic"
	"unique"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/access"
	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// standing is a client's place under the policy, from its first request after any login.
type standing struct {
	rights   authorizer.Rights
	loggedIn bool // when those were looked up
	// session is the fetch session that was opened on this connection under these rights, or zero.
	// Each set of rights has its own, since the response to an earlier Fetch may still write it.
	session *atomic.Int32
	// asked is the response to the gate's question about the request that is being judged.
	asked *kmsg.MetadataResponse
	// sought is the topic id that was last asked for while that request was still arriving.
	sought [16]byte

	clientID   unique.Handle[string]
	buckets    authorizer.Buckets
	used       [authorizer.RateCount]bool
	mutedUntil atomic.Int64 // on the gate's clock; responses write it too
}

// followPolicy makes the standing fit the present rules, principal and client id. An error means that the principal has too many connections.
func (c *Client) followPolicy() error {
	live, s := c.gate.policy, c.standing
	rules := live.Rules()
	if s != nil && s.rights.Rules == rules && s.loggedIn == c.LoggedIn() {
		if s.clientID != c.id {
			c.joinBuckets()
		}
		return nil
	}
	rights := rules.Of(c.Principal())
	if s != nil {
		live.Disconnect(s.rights.Principal)
	}
	if limit := live.Connect(&rights); limit > 0 {
		err := fmt.Errorf("%s has reached its quota of %d connections", rights.Principal, limit)
		if !live.DryRun() {
			if s != nil {
				live.Leave(s.buckets)
			}
			c.standing = nil
			c.gate.metrics.CountDenial()
			return err
		}
		c.warn().Err(err).Msg("would close a connection")
	}
	if s == nil {
		s = new(standing)
		c.standing = s
	}
	s.rights, s.loggedIn, s.session = rights, c.LoggedIn(), new(atomic.Int32)
	before := s.buckets
	c.joinBuckets()
	if s.buckets != before { // A quota that was raised takes effect at once.
		s.mutedUntil.Store(0)
	}
	return nil
}

func (c *Client) joinBuckets() {
	live, s := c.gate.policy, c.standing
	before := s.buckets
	s.clientID, s.buckets = c.id, live.Join(&s.rights, c.ID(), c.gate.clock())
	live.Leave(before)
	for rate := range authorizer.RateCount {
		s.used[rate] = s.used[rate] && s.buckets[rate] == before[rate]
	}
}

func (c *Client) leavePolicy() {
	if s := c.standing; s != nil {
		c.gate.policy.Leave(s.buckets)
		c.gate.policy.Disconnect(s.rights.Principal)
		c.standing = nil
	}
}

// UpstreamLogin returns the login that the policy gives the client's principal at the brokers, or nil.
func (c *Client) UpstreamLogin() *client.Credentials {
	if c.standing == nil {
		return nil
	}
	return c.standing.rights.Upstream()
}

// followQuotas returns false if the client may send a request of this API now.
func (c *Client) followQuotas(key wire.APIKey) (verdict Verdict, decided bool) {
	if err := c.followPolicy(); err != nil {
		return Verdict{Action: Reset, Err: err}, true
	}
	wait := c.mute(key)
	return Verdict{Action: Wait, Delay: wait}, wait > 0
}

// judgeByPolicy returns false if the policy lets a request pass as it is.
func (c *Client) judgeByPolicy(request *Request) (verdict Verdict, decided bool) {
	verdict, decided = c.followQuotas(request.Header.Key)
	if !decided && request.Header.Key == wire.Fetch && !c.gate.policy.DryRun() {
		verdict, decided = c.prepareFetch(request)
	}
	if decided || c.standing.rights.Super {
		return verdict, decided
	}
	return c.screen(request)
}

// examineByPolicy is judgeByPolicy for a request that must be decoded.
func (c *Client) examineByPolicy(request Request) (verdict Verdict, decided bool) {
	s, header := c.standing, request.Header
	if s == nil || s.rights.Super {
		return Verdict{}, false
	}
	message, err := c.decode(request)
	if err != nil {
		return closeFor(fmt.Errorf("cannot check a %v request: %w", header.Key, err)), true
	}
	rights := s.rights // A review may outlive a reload.
	decision := access.Decide(access.Subject{
		Rights: &rights, TopicName: c.gate.TopicName, Asked: s.asked, NeverCreates: c.gate.Listener.Deny.Denies(wire.CreateTopics),
		Denied: c.denialRecorder(header.Key, &rights), MatchesPatterns: c.gate.MatchesPatterns,
	}, message)

	switch {
	case decision.Ask != nil:
		return c.ask(header, decision.Ask, func(response *kmsg.MetadataResponse) { s.asked = response }), true
	case c.gate.policy.DryRun():
		return Verdict{}, false
	}
	produce, _ := message.(*kmsg.ProduceRequest)
	unanswered := produce != nil && produce.Acks == 0
	switch {
	case decision.Refused && (decision.Answer == nil || unanswered):
		return closeFor(fmt.Errorf("the policy denies a %v request, and no response could say so", header.Key)), true
	case decision.Refused:
		return answer(wire.AppendResponse(nil, header.CorrelationID, decision.Answer)), true
	}
	verdict = Verdict{Action: Forward}
	if decision.Changed {
		header.Version = message.GetVersion()
		verdict.Frame = message.AppendTo(header.AppendTo(nil))
	}
	if decision.Amend != nil && unanswered {
		verdict.Err = fmt.Errorf("the policy denies a part of a %v request with acks=0", header.Key)
	} else if decision.Amend != nil {
		verdict.Review = amend(message.ResponseKind(), decision.Amend)
	}
	return verdict, decision.Changed || decision.Amend != nil
}

func (c *Client) ask(header wire.RequestHeader, question *kmsg.MetadataRequest, answered func(*kmsg.MetadataResponse)) Verdict {
	return Verdict{
		Action: Ask, Frame: wire.AppendRequest(nil, header.CorrelationID, c.ID(), question),
		Review: amend(&kmsg.MetadataResponse{Version: question.Version}, func(response *kmsg.MetadataResponse) {
			for _, topic := range response.Topics {
				if topic.Topic != nil {
					c.gate.topics.Learn(topic.TopicID, []byte(*topic.Topic))
				}
			}
			answered(response)
		}),
	}
}

// denialRecorder returns a function for any goroutine.
func (c *Client) denialRecorder(key wire.APIKey, rights *authorizer.Rights) func(access.Denial) {
	gate, peer, clientID := c.gate, c.peer, c.ID()
	return func(denial access.Denial) {
		message := "would deny a request"
		if !gate.policy.DryRun() {
			message = "denied a request"
			gate.countDenial()
		}
		line := gate.warn(peer, rights.Principal, clientID)
		if !line.Enabled() {
			return
		}
		if denial.Reason == "" {
			denial.Reason = rights.Explain(denial.Act).Reason
		}
		if denial.Type != 0 {
			line.Stringer("operation", denial.Operation).Stringer("resource_type", denial.Type).
				Str("resource", denial.Name[:min(len(denial.Name), maxLoggedNameBytes)])
		}
		line.Stringer("api", key).Str("reason", denial.Reason).Msg(message)
	}
}
