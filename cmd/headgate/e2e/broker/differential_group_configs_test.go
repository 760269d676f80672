//go:build interop

package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// groupConfigValues are tried on every key. The test's Kafka has its own bounds for the heartbeats of share groups, from 500 to 5000.
var groupConfigValues = []string{
	"", "x", "-1", "0", "1", "2", "3", "10", "11", "21", "99", "100", "5000", " 15000 ", "15001", "45000", "60000", "60001", "900001", "2147483648",
	"TRUE", "earliest", "by_duration:PT1H", "by_duration:", "read_committed", "sticky", "a,b", "__a",
}

func (p *pair) compareGroupConfigs() {
	describe := func(group string, names ...string) *kmsg.DescribeConfigsRequest {
		return &kmsg.DescribeConfigsRequest{Version: p.version(wire.DescribeConfigs), IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group, ConfigNames: names},
		}}
	}
	alter := func(group string, validateOnly bool, changes ...kmsg.IncrementalAlterConfigsRequestResourceConfig) {
		compare[kmsg.Response](p, &kmsg.IncrementalAlterConfigsRequest{
			Version: p.version(wire.IncrementalAlterConfigs), ValidateOnly: validateOnly,
			Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group, Configs: changes}},
		})
	}
	type change = kmsg.IncrementalAlterConfigsRequestResourceConfig

	theirs, ours := askEach[*kmsg.DescribeConfigsResponse](p, describe("tuned"))
	if want, got := len(theirs.Resources[0].Configs), len(ours.Resources[0].Configs); want != got {
		p.t.Errorf("a group has %d configs in Kafka, and %d in Headgate", want, got)
	}
	names := []string{"consumer.assignor.offload.enable", "streams.num.warmup.replicas", "streams.acceptable.recovery.lag", "no.such.key"}
	for _, config := range theirs.Resources[0].Configs {
		if config.Name != "share.heartbeat.interval.ms" { // the test's Kafka has another default
			names = append(names, config.Name)
		}
	}
	for _, name := range names {
		for _, value := range groupConfigValues {
			alter("tuned", true, change{Name: name, Value: &value})
		}
	}
	compare[kmsg.Response](p, describe(""))
	alter("", false, change{Name: "consumer.session.timeout.ms", Value: new("60000")})

	c := &consumer{member: member{group: "tuned", id: "only"}, topics: []string{"absent"}}
	p.enter(c)
	for range 30 {
		choice := pick(p,
			[2]string{"consumer.heartbeat.interval.ms", "7000"}, [2]string{"consumer.heartbeat.interval.ms", "1"},
			[2]string{"consumer.session.timeout.ms", "800000"}, [2]string{"streams.num.warmup.replicas", "3"},
			[2]string{"streams.rack.aware.assignment.tags", "zone"}, [2]string{"streams.assignor.name", "sticky"},
		)
		if p.random.IntN(6) > 0 {
			alter("tuned", false, change{Name: choice[0], Op: pick[kmsg.IncrementalAlterConfigOp](p, 0, 0, 0, 1, 1, 2, 3), Value: &choice[1]})
		} else {
			compare[kmsg.Response](p, &kmsg.AlterConfigsRequest{Version: p.version(wire.AlterConfigs), Resources: []kmsg.AlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "tuned",
				Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: choice[0], Value: &choice[1]}},
			}}})
		}
		p.settle()
		compare[kmsg.Response](p, describe("tuned", names...))
		compare[kmsg.Response](p, &kmsg.ListConfigResourcesRequest{Version: 1, ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeGroupConfig)}})
		p.acknowledge(c)
	}
	p.depart(c, -1)
}
