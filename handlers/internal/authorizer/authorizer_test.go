package authorizer

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/headgate-kafka/headgate/handlers/policy"
)

const topic, read, write = kmsg.ACLResourceTypeTopic, kmsg.ACLOperationRead, kmsg.ACLOperationWrite

func rightsOf(rules ...policy.Rule) Rights {
	return Compile(policy.Document{Principals: map[string]policy.Principal{"User:a": {Rules: rules}}}).Of("User:a")
}

func TestAShortDenialShadowsLongerGrants(t *testing.T) {
	rule := func(deny bool, prefix string) policy.Rule {
		return policy.Rule{Deny: deny, Type: topic, Name: prefix, Prefix: true, Operations: []kmsg.ACLOperation{read}}
	}
	rights := rightsOf(rule(false, "foobar"), rule(false, "fooa"), rule(true, "f"))
	if rights.Allows(policy.Act{Operation: read, Type: topic, Name: "foobar"}) || rights.AllowsSome(read, topic) {
		t.Error("foobar may be read")
	}
	if !rights.Allows(policy.Act{Operation: kmsg.ACLOperationDescribe, Type: topic, Name: "foobar"}) {
		t.Error("denying Read has denied Describe")
	}
}

// Every name of up to four letters is tried, and a rule has at most two, so that "some" and "all" can be counted.
func TestTheIndexAgreesWithTheRulesOneByOne(t *testing.T) {
	names := []string{""}
	for i := 0; len(names[i]) < 4; i++ {
		names = append(names, names[i]+"a", names[i]+"b", names[i]+"c")
	}
	operations := rapid.SampledFrom([]kmsg.ACLOperation{read, write, kmsg.ACLOperationDescribe, kmsg.ACLOperationAll})
	rapid.Check(t, func(t *rapid.T) {
		rights := rightsOf(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) policy.Rule {
			return policy.Rule{
				Deny: rapid.Bool().Draw(t, "deny"), Type: topic, Name: rapid.StringMatching("[ab]{0,2}").Draw(t, "name"),
				Prefix: rapid.Bool().Draw(t, "prefix"), Operations: []kmsg.ACLOperation{operations.Draw(t, "operation")},
			}
		}), 0, 6).Draw(t, "rules")...)
		some, all := false, true
		for _, name := range names {
			act := policy.Act{Operation: read, Type: topic, Name: name}
			allowed := rights.Explain(act).Allowed
			if rights.Allows(act) != allowed {
				t.Fatalf("%q: Explain says %v", name, allowed)
			}
			some, all = some || allowed, all && (allowed || name == "" || name[0] != 'a')
		}
		if rights.AllowsSome(read, topic) != some || rights.AllowsAll(policy.Act{Operation: read, Type: topic, Name: "a"}) != all {
			t.Fatalf("want some %v, and all under a %v", some, all)
		}
	})
}

func TestAnUnknownPrincipalHasNoRights(t *testing.T) {
	rules := Compile(policy.Document{Principals: map[string]policy.Principal{policy.Everyone: {Rules: []policy.Rule{{Type: topic, Prefix: true, Operations: []kmsg.ACLOperation{read}}}}}})
	for principal, want := range map[string]bool{"User:anyone": true, "Unknown:GSSAPI": false} {
		if rights := rules.Of(principal); rights.Allows(policy.Act{Operation: read, Type: topic, Name: "t"}) != want {
			t.Errorf("%s: want %v", principal, want)
		}
	}
}

func TestTheMostSpecificQuotaApplies(t *testing.T) {
	for level := int64(1); level <= 8; level++ {
		from := func(own int64) (quotas policy.Quotas) {
			if own >= level {
				quotas.RequestRate = own
			}
			return quotas
		}
		byClient := func(first int64) map[string]policy.Quotas {
			return map[string]policy.Quotas{"c": from(first), policy.AnyClient: from(first + 1)}
		}
		rights := Compile(policy.Document{ClientQuotas: byClient(7), Principals: map[string]policy.Principal{
			"User:a": {ClientQuotas: byClient(1), Quotas: from(3)}, policy.Everyone: {ClientQuotas: byClient(4), Quotas: from(6)},
		}}).Of("User:a")
		if key := rights.bucketFor(Requests, "c"); key.limit != level || key.byClient != (level != 3 && level != 6) || (key.principal == "") != (level > 6) {
			t.Errorf("level %d: got %+v", level, key)
		}
	}
}

func TestAClientThatWaitsGetsItsQuotaAndNoMore(t *testing.T) {
	bucket, now := &Bucket{Limit: 1000}, time.Hour
	for range 200 {
		now += bucket.Charge(100, now)
		if debt := bucket.Debt(now); debt != 0 {
			t.Fatalf("it would wait again, for %v", debt)
		}
	}
	if took := now - time.Hour; took != 20*time.Second-burst {
		t.Errorf("20 seconds of quota took %v", took)
	}
}

func TestInventedClientIDsAreBounded(t *testing.T) {
	live := NewLive(policy.Document{ClientQuotas: map[string]policy.Quotas{policy.AnyClient: {RequestRate: 1}}}, false)
	rights := live.Rules().Of("User:a")
	for id := range 3 * maxBuckets {
		buckets := live.Join(&rights, fmt.Sprint(id), 0)
		buckets[Requests].Charge(1, 0)
		live.Leave(buckets)
	}
	if len(live.buckets) != maxBuckets+1 {
		t.Errorf("%d quotas are remembered", len(live.buckets))
	}
	for id := range maxBuckets + 1 {
		live.Leave(live.Join(&rights, fmt.Sprint("later ", id), 1000*time.Hour))
	}
	if len(live.buckets) > 2*firstSweep {
		t.Errorf("%d quotas that nobody uses are remembered", len(live.buckets))
	}
}
