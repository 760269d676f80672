package limits

import (
	"errors"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

var policyTrials = map[string]func(*trial){
	"Policy file": func(x *trial) {
		x.bothSides(func(n int) error {
			const policy = "principals: {}\n"
			return x.checked("--policy-file", harness.WriteFile(x, "policy.yaml", policy+strings.Repeat("\n", n-len(policy))))
		})
	},
	"Key set of an issuer": func(x *trial) {
		x.bothSides(func(n int) error {
			set := `{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}`
			return x.checked("--listeners=SASL_PLAINTEXT://127.0.0.1:0", "--sasl-oauthbearer-expected-issuer=i", "--sasl-oauthbearer-expected-audience=a",
				"--sasl-oauthbearer-jwks-endpoint-url", harness.WriteFile(x, "keys.json", set+strings.Repeat(" ", n-len(set))))
		})
	},
	"Parts of a policy file, with its aliases written out": func(x *trial) {
		x.definedIn("cmd/headgate/internal/policyfile/nodes.go", "maxNodes")
		x.triedIn("cmd/headgate/internal/policyfile/policyfile_test.go", "TestAliasesCannotMultiplyWithoutLimit")
	},
	"Quotas whose use is remembered": func(x *trial) {
		x.definedIn("handlers/internal/authorizer/quotas.go", "maxBuckets")
		x.triedIn("handlers/internal/authorizer/authorizer_test.go", "TestInventedClientIDsAreBounded")
	},
	"Topics that a listener knows by id": func(x *trial) { x.definedIn("handlers/internal/topicnames/topicnames.go", "maxTopics") },
	"Regular expression of a subscription": func(x *trial) {
		x.definedIn("handlers/internal/access/groups.go", "maxPatternBytes")
		x.triedIn("cmd/headgate/e2e/proxy/policy_test.go", "TestWhatCannotBeCheckedIsRefused")
	},
	"Large requests that wait for a quota, on a listener of the embedded log": func(x *trial) {
		x.serveTopic(1, "policy.file="+harness.WriteFile(x, "policy.yaml",
			`principals: {"User:*": {allow: [{topic: "*", operations: All}], quotas: {producer_byte_rate: 1}}}`))
		const size = 1 << 20
		request := produceRequest(x.batchOfSize(size, wire.Uncompressed))
		x.must(x.dial().answered(request))
		for range x.limit/size + 1 {
			x.dial().send(request)
		}
		x.server.WaitForLog("too many large requests wait")
	},
}

func (x *trial) checked(flags ...string) error {
	if result := harness.Run(x, append([]string{"config", "check"}, flags...)...); result.ExitCode != 0 {
		return errors.New("the start stops: " + result.Stderr)
	}
	return nil
}
