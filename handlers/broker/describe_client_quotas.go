package broker

// DescribeClientQuotas, v0-1. It shows the policy's quotas, and is served only if there is a policy.

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/policy"
)

type quotaEntity = kmsg.DescribeClientQuotasResponseEntryEntity

// entityOf gives a default a null name, as Kafka does.
func entityOf(kind, name string) quotaEntity {
	if name == wildcard {
		return quotaEntity{Type: kind}
	}
	return quotaEntity{Type: kind, Name: &name}
}

func (b *Broker) describeClientQuotas(_ *dispatch.Call, filter *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	response := kmsg.NewPtrDescribeClientQuotasResponse()
	response.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	add := func(quotas policy.Quotas, entities ...quotaEntity) {
		if values := quotaValues(quotas); len(values) > 0 && matchesEntities(filter, entities) {
			response.Entries = append(response.Entries, kmsg.DescribeClientQuotasResponseEntry{Entity: entities, Values: values})
		}
	}
	addClients := func(quotas map[string]policy.Quotas, user ...quotaEntity) {
		for _, id := range slices.Sorted(maps.Keys(quotas)) {
			add(quotas[id], append(slices.Clip(user), entityOf("client-id", id))...)
		}
	}
	rules := b.rules()
	for _, name := range slices.Sorted(maps.Keys(rules.Principals)) {
		user := entityOf("user", strings.TrimPrefix(name, "User:"))
		add(rules.Principals[name].Quotas, user)
		addClients(rules.Principals[name].ClientQuotas, user)
	}
	addClients(rules.ClientQuotas)
	return response
}

func quotaValues(quotas policy.Quotas) (values []kmsg.DescribeClientQuotasResponseEntryValue) {
	add := func(key string, limit int64) {
		if limit > 0 {
			values = append(values, kmsg.DescribeClientQuotasResponseEntryValue{Key: key, Value: float64(limit)})
		}
	}
	for rate := range authorizer.RateCount {
		add(rate.String(), authorizer.LimitOf(quotas, rate))
	}
	add("connections", quotas.Connections)
	return values
}

func matchesEntities(filter *kmsg.DescribeClientQuotasRequest, entities []quotaEntity) bool {
	for _, component := range filter.Components {
		matches := func(entity quotaEntity) bool {
			switch {
			case entity.Type != component.EntityType:
				return false
			case component.MatchType == kmsg.QuotasMatchTypeExact:
				return entity.Name != nil && component.Match != nil && *entity.Name == *component.Match
			}
			return component.MatchType == kmsg.QuotasMatchTypeAny || entity.Name == nil
		}
		if !slices.ContainsFunc(entities, matches) {
			return false
		}
	}
	return !filter.Strict || len(entities) == len(filter.Components)
}
